//! The kernels' arguments, laid out as in `kernels.cu`. An address is one of the device's.

use cudarc::driver::DeviceRepr;

use crate::camera::Projection;
use crate::detect::Fit;

pub trait Job: DeviceRepr {
    const KERNEL: &str;

    fn threads(&self) -> u32;
}

#[repr(C)]
pub struct Letterbox {
    photo: u64,
    input: u64,
    count: u32,
    columns: u32,
    photo_size: [u32; 2],
    filled: [u32; 2],
    padding: u32,
}

impl Letterbox {
    pub fn new(photo: u64, input: u64, fit: &Fit) -> Self {
        let (photo_size, filled, (columns, rows)) = (fit.photo.into(), fit.filled.into(), fit.input);
        Self { photo, input, count: columns * rows, columns, photo_size, filled, padding: fit.padding.into() }
    }
}

// SAFETY: plain numbers, in C's layout.
unsafe impl DeviceRepr for Letterbox {}

impl Job for Letterbox {
    const KERNEL: &str = "letterbox";

    fn threads(&self) -> u32 {
        self.count
    }
}

#[repr(C)]
pub struct Registration {
    pub depths: u64,
    pub rays: u64,
    pub registered: u64,
    pub count: u32,
    pub projection: Projection,
    pub lens: [f32; 8],
}

impl Registration {
    /// The depth that the kernel's value stands for. Its zero becomes NaN.
    pub fn metres(stored: u32) -> f32 {
        f32::from_bits(!stored)
    }
}

// SAFETY: as above.
unsafe impl DeviceRepr for Registration {}

impl Job for Registration {
    const KERNEL: &str = "registration";

    fn threads(&self) -> u32 {
        self.count
    }
}
