//! Generators and scenes that the unit tests share.

use std::time::Duration;

use image::{Rgb, RgbImage};
use nalgebra::{Isometry3, Point3};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::camera::{DepthImage, Intrinsics, RgbdFrame};
use crate::detect::BBox;

pub fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

pub fn any_box() -> impl Strategy<Value = BBox> {
    (0f32..200.0, 0f32..200.0, 4f32..150.0, 4f32..150.0).prop_map(|(x, y, w, h)| BBox::around([x, y], [w, h]))
}

pub const K: [f64; 9] = [600.0, 0.0, 319.5, 0.0, 600.0, 239.5, 0.0, 0.0, 1.0];

pub fn camera() -> Intrinsics {
    Intrinsics::new((640, 480), &K, "", &[]).unwrap()
}

#[derive(Clone, Copy)]
pub struct Ball {
    pub centre: Point3<f64>,
    pub radius: f64,
}

impl Ball {
    /// Its exact outline in `camera()`.
    pub fn bbox(&self) -> BBox {
        let edge = |axis: usize, side: f64| {
            let (offset, z) = (self.centre[axis], self.centre.z);
            (600.0 * (offset.atan2(z) + side * (self.radius / offset.hypot(z)).asin()).tan() + [320.0, 240.0][axis])
                as f32
        };
        [edge(0, -1.0), edge(1, -1.0), edge(0, 1.0), edge(1, 1.0)].into()
    }
}

pub fn depth_from((width, height): (u32, u32), depth: impl Fn([f64; 2]) -> f32) -> DepthImage {
    let centres = (0..width * height).map(|index| [f64::from(index % width) + 0.5, f64::from(index / width) + 0.5]);
    DepthImage::new((width, height), centres.map(depth).collect()).unwrap()
}

/// Balls in front of a wall at 1.5 m.
pub fn depth_of(camera: &Intrinsics, balls: &[Ball]) -> DepthImage {
    depth_from(camera.size(), |at| {
        let ray = camera.ray(at);
        let hit = |ball: &Ball| {
            let along = ray.dot(&ball.centre.coords) / ray.norm_squared();
            along
                - ((ball.radius.powi(2) - (ray * along - ball.centre.coords).norm_squared()) / ray.norm_squared())
                    .sqrt()
        };
        balls.iter().map(hit).fold(1.5, f64::min) as f32
    })
}

/// An all-red frame at time zero from `camera()` at the origin.
pub fn frame_with(depth: impl Fn([f64; 2]) -> f32) -> RgbdFrame {
    let colour = RgbImage::from_pixel(640, 480, Rgb([200, 40, 30]));
    RgbdFrame::new(Duration::ZERO, colour, depth_from((640, 480), depth), camera(), Isometry3::identity()).unwrap()
}
