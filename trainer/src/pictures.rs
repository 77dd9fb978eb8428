//! Labelled photos at a size for looking at.

use anyhow::Result;
use image::RgbImage;
use tomatobot::detect::BBox;
use tomatobot::photo;
use tomatobot::report::draw;

use crate::data::{LabelledPhoto, spread};

const SHEET_COLUMNS: u32 = 6;
const SHEET_PHOTOS: usize = 48;
const SHEET_CELL: u32 = 320;

pub struct Picture {
    pub image: RgbImage,
    scale: f32,
}

impl Picture {
    pub fn of(photo: &LabelledPhoto, long_side: u32) -> Result<Self> {
        let image = photo::open(&photo.path)?.resize(long_side, long_side, image::imageops::Triangle).into_rgb8();
        Ok(Self { image, scale: photo.scale_to(long_side) })
    }

    /// `bbox` is in the original photo's pixels.
    pub fn outline(&mut self, bbox: &BBox, caption: &str, colour: [u8; 3]) {
        draw::labelled_box(&mut self.image, &bbox.scaled([self.scale; 2]), caption, colour);
    }
}

/// A grid of photos from all over the data set, with their labels.
pub fn contact_sheet(photos: &[LabelledPhoto]) -> Result<RgbImage> {
    let shown = spread(photos, SHEET_PHOTOS);
    let count = shown.len() as u32;
    let mut sheet = RgbImage::new(count.min(SHEET_COLUMNS) * SHEET_CELL, count.div_ceil(SHEET_COLUMNS) * SHEET_CELL);
    for (index, photo) in (0..).zip(shown) {
        let mut picture = Picture::of(photo, SHEET_CELL)?;
        photo
            .labels
            .iter()
            .for_each(|label| picture.outline(&label.bbox, &label.class, draw::class_colour(&label.class)));
        let [x, y] = [index % SHEET_COLUMNS, index / SHEET_COLUMNS].map(|cell| i64::from(cell * SHEET_CELL));
        image::imageops::replace(&mut sheet, &picture.image, x, y);
    }
    Ok(sheet)
}
