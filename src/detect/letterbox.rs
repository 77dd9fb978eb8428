//! Fits a photo of any size to a network's input.

use fast_image_resize::images::{TypedCroppedImageMut, TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;

use super::{BBox, Preprocessing};

/// The grey that new models are padded with, in training and afterwards.
pub const PADDING: u8 = 114;

/// The widths and heights on a photo's way to a network.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fit {
    /// As it comes.
    pub photo: (u32, u32),
    /// Resized, in the input's upper left corner.
    pub filled: (u32, u32),
    /// With the padding.
    pub input: (u32, u32),
    /// The padding's grey.
    pub padding: u8,
}

impl Fit {
    /// For a photo of this size.
    pub fn new(photo: (u32, u32), how: Preprocessing) -> Self {
        let scale = f64::from(how.long_side) / f64::from(photo.0.max(photo.1).max(1));
        let fit = |side: u32| ((f64::from(side) * scale).round() as u32).max(1);
        let filled = (fit(photo.0), fit(photo.1));
        let input = (filled.0.next_multiple_of(how.multiple), filled.1.next_multiple_of(how.multiple));
        Self { photo, filled, input, padding: how.padding }
    }

    /// The input as a tensor.
    pub(crate) fn shape(&self) -> [usize; 4] {
        [1, self.input.1 as usize, self.input.0 as usize, 3]
    }

    /// Takes a box from the input back to the photo, and cuts it to the photo's edges.
    pub fn to_photo(&self, bbox: &BBox) -> BBox {
        let ((width, height), (columns, rows)) = (self.photo, self.filled);
        bbox.scaled([width as f32 / columns as f32, height as f32 / rows as f32])
            .clipped_to(&BBox::of_image(self.photo))
    }
}

/// A network input whose buffers are reused from photo to photo.
#[derive(Default)]
pub struct Letterbox {
    resizer: Resizer,
    input: RgbImage,
    fit: Fit,
}

impl Letterbox {
    /// The photo, resized and padded.
    pub fn of(&mut self, photo: &RgbImage, how: Preprocessing) -> &RgbImage {
        self.fill(photo, &Fit::new(photo.dimensions(), how))
    }

    pub(crate) fn fill(&mut self, photo: &RgbImage, fit: &Fit) -> &RgbImage {
        let &Fit { photo: (width, height), filled, input: (columns, rows), padding } = fit;
        if std::mem::replace(&mut self.fit, *fit) != *fit {
            self.input = RgbImage::from_pixel(columns, rows, image::Rgb([padding; 3]));
        }
        let whole = "an RgbImage holds all its pixels";
        let source = TypedImageRef::<U8x3>::from_buffer(width, height, photo).expect(whole);
        let mut input = TypedImage::<U8x3>::from_buffer(columns, rows, &mut self.input).expect(whole);
        let mut corner =
            TypedCroppedImageMut::from_ref(&mut input, 0, 0, filled.0, filled.1).expect("padding only adds");
        let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
        self.resizer.resize_typed(&source, &mut corner, &options).expect("no crop is asked for");
        &self.input
    }
}

#[cfg(test)]
mod tests {
    use image::Rgb;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_filled_corner_maps_back_to_the_whole_photo(sizes in prop::collection::vec((1u32..200, 1u32..200), 2)) {
            let mut letterbox = Letterbox::default();
            for (width, height) in sizes {
                let fit = Fit::new((width, height), Preprocessing { long_side: 64, multiple: 32, padding: PADDING });
                let input = letterbox.fill(&RgbImage::from_pixel(width, height, Rgb([255, 0, 0])), &fit);
                let filled = input.enumerate_pixels().filter(|(.., pixel)| pixel.0 != [PADDING; 3]);
                let corner = filled.fold((0, 0), |(right, bottom), (x, y, _)| (right.max(x + 1), bottom.max(y + 1)));
                prop_assert_eq!((input.width() % 32, input.height() % 32, corner.0.max(corner.1)), (0, 0, 64));
                prop_assert!(fit.to_photo(&BBox::of_image(corner)).iou(&BBox::of_image((width, height))) > 0.9999);
            }
        }
    }
}
