//! A rendered frame with a real camera's errors, and the boxes that a detector would draw on it.

use std::time::Duration;

use anyhow::Result;
use image::{Rgb, RgbImage};
use nalgebra::{Isometry3, Point3};
use rand::RngExt;
use tomatobot::camera::{DepthImage, Intrinsics, RgbdFrame};
use tomatobot::detect::BBox;

use crate::render::{WALL, encode, shade, trace, visible_parts};
use crate::shape::{Colour, Shape};
use crate::stereo::{self, normal};

/// The standard deviation of each side of a box, as a share of its size.
const BOX_ERROR: f64 = 0.03;
const MAX_HIDDEN: f64 = 0.7;
/// Of each colour value, in grey levels.
const GRAIN: f32 = 5.0;

/// A fruit of which enough shows.
pub struct Sighted {
    /// Its index among the shapes.
    pub shape: usize,
    /// In the optical frame.
    pub centre: Point3<f64>,
    pub radius: f64,
    /// Behind something, or outside the image.
    pub hidden: f64,
    /// Around the visible part only.
    pub bbox: BBox,
}

/// How a frame is taken.
pub struct Optics {
    /// In pixels.
    pub focal: f64,
    /// The lamps' colour.
    pub light: Colour,
    /// The stereo matcher's reach in pixels.
    pub window: usize,
}

impl Optics {
    pub const USUAL: Self = Self { focal: 600.0, light: Colour::new(1.0, 1.0, 1.0), window: 2 };
}

pub struct Shot {
    pub frame: RgbdFrame,
    pub fruit: Vec<Sighted>,
}

impl Shot {
    pub fn take(
        shapes: &[Shape],
        stamp: Duration,
        pose: Isometry3<f64>,
        Optics { focal, light, window }: Optics,
        rng: &mut impl RngExt,
    ) -> Result<Self> {
        let camera = Intrinsics::new((640, 480), &[focal, 0.0, 319.5, 0.0, focal, 239.5, 0.0, 0.0, 1.0], "", &[])?;
        let ((width, height), origin) = (camera.size(), Point3::from(pose.translation.vector));
        let hits = trace(shapes, &camera, &pose, [0.5; 2]);
        let colour = RgbImage::from_fn(width, height, |x, y| {
            let hit = hits[(y * width + x) as usize].as_ref();
            let ray = pose * camera.ray([f64::from(x) + 0.5, f64::from(y) + 0.5]);
            let Rgb(clean) = encode(shade(hit.map(|(_, hit)| hit), &origin, &ray).component_mul(&light));
            Rgb(clean.map(|value| (f32::from(value) + rng.random_range(-1.7..1.7) * GRAIN) as u8))
        });
        let metres: Vec<_> = hits.iter().map(|hit| hit.as_ref().map_or(WALL, |(_, hit)| hit.distance) as f32).collect();
        let depth =
            DepthImage::from_millimetres(&stereo::measure(&metres, &colour, camera.focal() as f32, window, rng))?;

        let sighted = |(index, (corners, pixels)): (usize, ([u32; 4], u32))| {
            let Shape::Fruit { centre, radius, turn, flattening, .. } = shapes[index] else { return None };
            let along = (turn.inverse() * (centre - origin).normalize()).z.powi(2);
            let centre = pose.inverse_transform_point(&centre);
            let outline = std::f64::consts::PI * radius * radius * (along + (1.0 - along) * flattening.powi(2)).sqrt();
            let hidden = 1.0
                - f64::from(pixels) / (outline * (camera.focal() / centre.z).powi(2) * centre.coords.norm() / centre.z);
            let size = [corners[2] - corners[0], corners[3] - corners[1]].map(f64::from);
            let bbox = [0, 1, 2, 3]
                .map(|side| (f64::from(corners[side]) + BOX_ERROR * size[side % 2] * normal(rng)) as f32)
                .into();
            (hidden <= MAX_HIDDEN).then_some(Sighted { shape: index, centre, radius, hidden: hidden.max(0.0), bbox })
        };
        let fruit = visible_parts(&hits, width, Some).into_iter().filter_map(sighted).collect();
        Ok(Self { frame: RgbdFrame::new(stamp, colour, depth, camera, pose)?, fruit })
    }
}
