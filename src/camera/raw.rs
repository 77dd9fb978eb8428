//! Decodes the bytes of `sensor_msgs/Image`.

use image::RgbImage;

use super::{DepthImage, FrameError, Stream};

/// The fields of an image message.
#[derive(Clone, Debug, PartialEq)]
pub struct RawImage {
    /// Width and height.
    pub size: (u32, u32),
    /// Such as `rgb8` or `16UC1`.
    pub encoding: String,
    /// The byte order of values wider than one.
    pub big_endian: bool,
    /// Bytes from one row to the next.
    pub step: u32,
    /// The rows.
    pub data: Vec<u8>,
    /// The metres that one step of a 16-bit value stands for.
    pub depth_unit: f32,
}

impl RawImage {
    /// The longest side of a frame.
    pub const MAX_SIDE: u32 = 8192;
    /// The depth unit of all ROS topics (REP 118).
    pub const MILLIMETRE: f32 = 1e-3;

    /// Little-endian rows without padding.
    pub fn packed(size: (u32, u32), encoding: &str, data: Vec<u8>) -> Self {
        let step = data.len() as u32 / size.1.max(1);
        Self { size, encoding: encoding.into(), big_endian: false, step, data, depth_unit: Self::MILLIMETRE }
    }

    pub(super) fn stream(&self) -> Option<Stream> {
        match &*self.encoding {
            "16UC1" | "mono16" | "32FC1" => Some(Stream::Depth),
            "mono8" | "8UC1" => None,
            _ => Some(Stream::Colour),
        }
    }

    /// Decodes `rgb8`, `bgr8`, `rgba8` or `bgra8`.
    pub fn colour(&self) -> Result<RgbImage, FrameError> {
        let pixels = match &*self.encoding {
            "rgb8" => self.pixels(|&rgb: &[u8; 3]| rgb),
            "bgr8" => self.pixels(|&[b, g, r]| [r, g, b]),
            "rgba8" => self.pixels(|&[r, g, b, _]| [r, g, b]),
            "bgra8" => self.pixels(|&[b, g, r, _]| [r, g, b]),
            other => {
                Err(FrameError::Pixels(format!("the colour encoding {other:?} is not rgb8, bgr8, rgba8 or bgra8")))
            }
        }?;
        Ok(RgbImage::from_raw(self.size.0, self.size.1, pixels.into_flattened()).expect("every row was read"))
    }

    /// Decodes `16UC1` or `mono16` in its unit, or `32FC1` in metres.
    pub fn depth(&self) -> Result<DepthImage, FrameError> {
        let scaled = |value| DepthImage::from_units(value, self.depth_unit);
        let metres = match (&*self.encoding, self.big_endian) {
            ("16UC1" | "mono16", false) => self.pixels(|&bytes| scaled(u16::from_le_bytes(bytes))),
            ("16UC1" | "mono16", true) => self.pixels(|&bytes| scaled(u16::from_be_bytes(bytes))),
            ("32FC1", false) => self.pixels(|&bytes| f32::from_le_bytes(bytes)),
            ("32FC1", true) => self.pixels(|&bytes| f32::from_be_bytes(bytes)),
            (other, _) => {
                Err(FrameError::Pixels(format!("the depth encoding {other:?} is not 16UC1, mono16 or 32FC1")))
            }
        }?;
        DepthImage::new(self.size, metres)
    }

    fn pixels<const BYTES: usize, T>(&self, convert: impl Fn(&[u8; BYTES]) -> T) -> Result<Vec<T>, FrameError> {
        let Self { size: (width, height), ref encoding, step, ref data, .. } = *self;
        let refuse = |cause| Err(FrameError::Pixels(format!("the {width}x{height} {encoding} image {cause}")));
        if ![width, height].iter().all(|side| (1..=Self::MAX_SIDE).contains(side)) {
            return refuse(format!("has a side outside 1 to {} pixels", Self::MAX_SIDE));
        }
        let (row_bytes, step, height) = (width as usize * BYTES, step as usize, height as usize);
        if step < row_bytes || data.len() < step * height {
            return refuse(format!("is cut short: its step is {step} and its data {} bytes", data.len()));
        }
        let mut pixels = Vec::with_capacity(width as usize * height);
        data.chunks(step)
            .take(height)
            .for_each(|row| pixels.extend(row[..row_bytes].as_chunks().0.iter().map(&convert)));
        Ok(pixels)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// One pixel, in a row with two bytes of padding.
    fn with<T>(encoding: &str, big_endian: bool, pixel: &[u8], read: impl Fn(RawImage) -> T) -> T {
        let data = [pixel, &[9, 9]].concat();
        read(RawImage { big_endian, ..RawImage::packed((1, 1), encoding, data) })
    }

    #[test]
    fn every_encoding_gives_the_same_pixel() {
        for (encoding, pixel) in
            [("rgb8", &[1, 2, 3][..]), ("bgr8", &[3, 2, 1]), ("rgba8", &[1, 2, 3, 4]), ("bgra8", &[3, 2, 1, 4])]
        {
            assert_eq!(with(encoding, false, pixel, |raw| raw.colour().unwrap().into_raw()), [1, 2, 3]);
        }
        let (short, float) = (500u16, 0.5f32);
        for (encoding, big_endian, pixel) in [
            ("16UC1", false, &short.to_le_bytes()[..]),
            ("mono16", true, &short.to_be_bytes()),
            ("32FC1", false, &float.to_le_bytes()),
            ("32FC1", true, &float.to_be_bytes()),
        ] {
            assert_eq!(with(encoding, big_endian, pixel, |raw| raw.depth().unwrap().at([0.5, 0.5])), Some(0.5));
        }
    }

    #[test]
    fn special_depth_values_are_no_measurement() {
        for value in [0.0, -1.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            assert!(with("32FC1", false, &value.to_le_bytes(), |raw| raw.depth().unwrap().is_empty()));
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn only_enough_bytes_make_an_image(width in 0u32..5, height in 0u32..5, step in 0u32..20, length in 0usize..80) {
            let raw = RawImage { step, ..RawImage::packed((width, height), "rgb8", vec![0; length]) };
            prop_assert_eq!(raw.colour().is_ok(), width * height > 0 && step >= 3 * width && length as u32 >= step * height);
        }
    }
}
