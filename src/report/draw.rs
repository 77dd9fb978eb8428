//! Boxes and labels on photos.

use std::convert::Infallible;

use base64::Engine;
use embedded_graphics::mono_font::{MonoTextStyleBuilder, iso_8859_1};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{PrimitiveStyle, Rectangle};
use embedded_graphics::text::{Baseline, Text};
use image::codecs::jpeg::JpegEncoder;
use image::{ImageResult, Rgb, RgbImage};

use crate::camera::RgbdFrame;
use crate::detect::{BBox, Detection};
use crate::perception::Observation;

/// The colour of a class, the same in pictures, plans and markers.
pub fn class_colour(class: &str) -> [u8; 3] {
    const OTHERS: [[u8; 3]; 5] = [[200, 130, 255], [90, 200, 255], [255, 140, 210], [190, 170, 130], [130, 150, 255]];
    match class {
        "red" => [255, 70, 70],
        "turning" => [255, 160, 40],
        "green" | "healthy" => [110, 230, 90],
        "flower" => [255, 240, 70],
        _ => OTHERS[class.bytes().map(usize::from).sum::<usize>() % OTHERS.len()],
    }
}

struct Canvas<'a>(&'a mut RgbImage);

impl OriginDimensions for Canvas<'_> {
    fn size(&self) -> Size {
        Size::new(self.0.width(), self.0.height())
    }
}

impl DrawTarget for Canvas<'_> {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(&mut self, pixels: I) -> Result<(), Infallible> {
        for Pixel(point, colour) in pixels {
            // A negative coordinate wraps to one far outside the image.
            if let Some(pixel) = self.0.get_pixel_mut_checked(point.x as u32, point.y as u32) {
                *pixel = Rgb([colour.r(), colour.g(), colour.b()]);
            }
        }
        Ok(())
    }
}

/// Draws a box with a caption above it.
pub fn labelled_box(image: &mut RgbImage, bbox: &BBox, caption: &str, [r, g, b]: [u8; 3]) {
    let (colour, long_side) = (Rgb888::new(r, g, b), image.width().max(image.height()));
    let bbox = bbox.clipped_to(&BBox::of_image(image.dimensions()));
    let font = if long_side > 1000 { &iso_8859_1::FONT_10X20 } else { &iso_8859_1::FONT_6X10 };
    let text = MonoTextStyleBuilder::new().font(font).text_color(Rgb888::BLACK).background_color(colour).build();
    let corner = Point::new(bbox.x0 as i32, bbox.y0 as i32);
    let outline = Rectangle::with_corners(corner, Point::new(bbox.x1 as i32, bbox.y1 as i32));
    let caption_at = Point::new(corner.x, (corner.y - font.character_size.height as i32).max(0));
    let mut canvas = Canvas(image);
    let Ok(()) = outline.into_styled(PrimitiveStyle::with_stroke(colour, (long_side / 400).max(2))).draw(&mut canvas);
    let Ok(_) = Text::with_baseline(caption, caption_at, text, Baseline::Top).draw(&mut canvas);
}

/// Marks points in a colour that no plant has.
pub fn dots(image: &mut RgbImage, points: &[[f32; 2]]) {
    let dot = |&[x, y]: &[f32; 2]| Rectangle::new(Point::new(x as i32, y as i32), Size::new_equal(2)).points();
    let Ok(()) = Canvas(image).draw_iter(points.iter().flat_map(dot).map(|point| Pixel(point, Rgb888::CYAN)));
}

/// Draws each detection with its class and score.
pub fn annotate<'a>(image: &mut RgbImage, detections: impl IntoIterator<Item = &'a Detection>) {
    for Detection { bbox, called, .. } in detections {
        labelled_box(image, bbox, &called.to_string(), class_colour(&called.class));
    }
}

/// A frame's colour image with its detections drawn.
pub fn annotated(frame: &RgbdFrame, observations: &[Observation]) -> RgbImage {
    let mut image = frame.colour().clone();
    annotate(&mut image, observations.iter().map(|seen| &seen.detection));
    image
}

/// The image as a JPEG `data:` URL, so that a report is one file.
pub fn data_url(image: &RgbImage) -> ImageResult<String> {
    let mut jpeg = Vec::new();
    JpegEncoder::new_with_quality(&mut jpeg, 85).encode_image(image)?;
    Ok(format!("data:image/jpeg;base64,{}", base64::engine::general_purpose::STANDARD.encode(jpeg)))
}
