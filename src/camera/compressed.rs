//! `sensor_msgs/CompressedImage`, as image_transport's `compressed` and `compressedDepth` plugins write it.

use image::{DynamicImage, RgbImage};

use super::{DepthImage, FrameError, Stream};
use crate::photo;

const PNG: &[u8] = b"\x89PNG";
/// Where a PNG gives its bit depth and colour type.
const PNG_KIND: std::ops::Range<usize> = 24..26;

/// The fields of the message.
#[derive(Clone, Debug, PartialEq)]
pub struct CompressedImage {
    /// Such as `rgb8; jpeg compressed bgr8` or `16UC1; compressedDepth png`.
    pub format: String,
    /// A JPEG or PNG file. `compressedDepth` puts three 32-bit values in front.
    pub data: Vec<u8>,
}

impl CompressedImage {
    pub(super) fn stream(&self) -> Option<Stream> {
        let is_deep_grey = self.data.starts_with(PNG) && self.data.get(PNG_KIND) == Some(&[16, 0]);
        if is_deep_grey || self.format.contains("compressedDepth") {
            return Some(Stream::Depth);
        }
        (!self.format.starts_with("mono")).then_some(Stream::Colour)
    }

    pub(super) fn colour(&self) -> Result<RgbImage, FrameError> {
        let image = self.decode(&self.data)?;
        if image.color().has_color() { Ok(image.into_rgb8()) } else { Err(self.refuse("it has no colour")) }
    }

    pub(super) fn depth(&self) -> Result<DepthImage, FrameError> {
        if self.format.ends_with("rvl") {
            return Err(self.refuse("RVL is not read, so set the publisher's format to png"));
        }
        let (header, png) = self.data.split_at(if self.data.starts_with(PNG) { 0 } else { self.data.len().min(12) });
        let DynamicImage::ImageLuma16(image) = self.decode(png)? else {
            return Err(self.refuse("it is not a 16-bit grey PNG"));
        };
        match (self.format.starts_with("32FC1"), header.as_chunks().0) {
            (false, _) => DepthImage::from_millimetres(&image),
            // Floats are stored as quantised inverse depth.
            (true, &[_, gain, offset]) => {
                let [gain, offset] = [gain, offset].map(f32::from_le_bytes);
                let metres = |&value: &u16| if value == 0 { 0.0 } else { gain / (f32::from(value) - offset) };
                DepthImage::new(image.dimensions(), image.iter().map(metres).collect())
            }
            (true, _) => Err(self.refuse("it lacks the header that gives its scale")),
        }
    }

    fn decode(&self, file: &[u8]) -> Result<DynamicImage, FrameError> {
        photo::decode(file).map_err(|cause| self.refuse(cause))
    }

    fn refuse(&self, cause: impl std::fmt::Display) -> FrameError {
        FrameError::Pixels(format!("cannot decode the {:?} image: {cause}", self.format))
    }
}
