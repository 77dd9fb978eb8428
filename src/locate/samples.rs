//! A grid of measured points under a box.

use nalgebra::Vector3;

use crate::camera::RgbdFrame;
use crate::detect::BBox;

/// Points each way. More would only repeat stereo's correlated errors.
const GRID: usize = 16;
/// A D435's disparity noise in pixels, over its baseline in metres.
const NOISE_PER_BASELINE: f64 = 0.08 / 0.05;
/// What a pixel that is not reddish counts for in a red fruit's box. It may be a highlight, but is likelier a leaf.
const OFF_COLOUR_WEIGHT: f64 = 0.2;

pub struct Sample {
    /// A unit vector from the camera.
    pub ray: Vector3<f64>,
    /// Metres along it.
    pub range: f64,
    /// How well its colour suits the object.
    pub weight: f64,
}

pub struct Samples {
    pub points: Vec<Sample>,
    /// The number of grid points, with or without depth.
    pub tried: usize,
    /// A unit vector through the middle of the box.
    pub axis: Vector3<f64>,
    /// From the axis to the middles of the box's right and bottom edges; their lengths are angles.
    pub half_sides: [Vector3<f64>; 2],
    focal: f64,
}

impl Samples {
    pub fn of(frame: &RgbdFrame, bbox: &BBox, is_reddish: bool) -> Self {
        let ([width, height], camera) = (bbox.size().map(f64::from), frame.intrinsics());
        let pixel =
            |[across, down]: [f64; 2]| [f64::from(bbox.x0) + across * width, f64::from(bbox.y0) + down * height];
        let [columns, rows] = [width, height].map(|side| (side as usize).clamp(1, GRID));
        let sample = |cell: usize| {
            let at = pixel([
                ((cell % columns) as f64 + 0.5) / columns as f64,
                ((cell / columns) as f64 + 0.5) / rows as f64,
            ])
            .map(|v| v.floor() + 0.5);
            let (depth, ray) = (frame.depth().at(at)?, camera.ray(at));
            let [red, green, _] = frame.colour()[(at[0] as u32, at[1] as u32)].0;
            let weight = if is_reddish && red <= green { OFF_COLOUR_WEIGHT } else { 1.0 };
            Some(Sample { ray: ray.normalize(), range: depth * ray.norm(), weight })
        };
        let [left, right, top, bottom] =
            [[0.0, 0.5], [1.0, 0.5], [0.5, 0.0], [0.5, 1.0]].map(|at| camera.ray(pixel(at)).normalize());
        Self {
            points: (0..columns * rows).filter_map(sample).collect(),
            tried: columns * rows,
            axis: (left + right + top + bottom).normalize(),
            half_sides: [(right - left) / 2.0, (bottom - top) / 2.0],
            focal: camera.focal(),
        }
    }

    /// Half the box's mean side, in radians.
    pub fn angular_radius(&self) -> f64 {
        (self.half_sides[0].norm() + self.half_sides[1].norm()) / 2.0
    }

    /// The standard deviation of stereo depth at this range.
    pub fn noise(&self, range: f64) -> f64 {
        range * range * NOISE_PER_BASELINE / self.focal
    }
}
