//! Depth images.

use image::{ImageBuffer, Luma};

use super::{FrameError, RawImage};

/// In metres. Drivers mark "too near" and "too far" with values outside this.
const MEASURABLE: std::ops::Range<f32> = 0.005..1000.0;

/// Metres along the optical axis, for each pixel.
#[derive(Clone, Debug, PartialEq)]
pub struct DepthImage {
    size: (u32, u32),
    /// Zero where there is no measurement.
    metres: Vec<f32>,
}

impl DepthImage {
    /// Takes the values row by row. Zero, NaN and impossible ones are no measurement (REP 117).
    pub fn new(size: (u32, u32), mut metres: Vec<f32>) -> Result<Self, FrameError> {
        if metres.len() as u64 != u64::from(size.0) * u64::from(size.1) {
            return Err(FrameError::Pixels(format!(
                "{} depth values do not fill {}x{} pixels",
                metres.len(),
                size.0,
                size.1
            )));
        }
        metres.iter_mut().for_each(|value| *value = if MEASURABLE.contains(value) { *value } else { 0.0 });
        Ok(Self { size, metres })
    }

    /// From an image of millimetres.
    pub fn from_millimetres(image: &ImageBuffer<Luma<u16>, Vec<u16>>) -> Result<Self, FrameError> {
        Self::new(
            image.dimensions(),
            image.iter().map(|&value| Self::from_units(value, RawImage::MILLIMETRE)).collect(),
        )
    }

    /// The metres that a 16-bit value stands for. Cameras write the largest for "too far".
    pub(super) fn from_units(value: u16, unit: f32) -> f32 {
        if value == u16::MAX { 0.0 } else { f32::from(value) * unit }
    }

    /// As a `32FC1` image, in which no measurement is NaN (REP 117).
    pub fn to_raw(&self) -> RawImage {
        let bytes = self.metres.iter().flat_map(|&metres| if metres > 0.0 { metres } else { f32::NAN }.to_le_bytes());
        RawImage::packed(self.size, "32FC1", bytes.collect())
    }

    /// Width and height.
    pub fn size(&self) -> (u32, u32) {
        self.size
    }

    /// Row by row, with zero where there is no measurement.
    pub fn metres(&self) -> &[f32] {
        &self.metres
    }

    /// The measurement in the pixel that holds this point, if there is one.
    #[inline]
    pub fn at(&self, [u, v]: [f64; 2]) -> Option<f64> {
        let is_inside = (0.0..f64::from(self.size.0)).contains(&u) && (0.0..f64::from(self.size.1)).contains(&v);
        is_inside
            .then(|| f64::from(self.metres[v as usize * self.size.0 as usize + u as usize]))
            .filter(|&metres| metres > 0.0)
    }

    /// Whether no pixel has a measurement.
    pub fn is_empty(&self) -> bool {
        self.metres.iter().all(|&metres| metres == 0.0)
    }

    /// Whether all but one pixel in 500 are within a millimetre of another image's. Rounding moves the rest.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let differing = self.metres.iter().zip(&other.metres).filter(|&(one, another)| (one - another).abs() > 1e-3);
        self.size == other.size && 500 * differing.count() <= self.metres.len()
    }
}
