//! A grid of measured points in and around a box, each with the likelihood that it is the object's.
//!
//! A box ends where its object does. So whatever colour and depth also occur just outside it are
//! likely a leaf's, a neighbour's or the background's, and nothing need be known of the object's colour.

use nalgebra::{Isometry3, Translation3, UnitQuaternion, Vector2, Vector3};

use crate::camera::RgbdFrame;
use crate::detect::BBox;

/// Points each way in the box. More would only repeat stereo's correlated errors.
const GRID: i32 = 14;
/// Rows of points around it.
const RING: i32 = 2;
/// How many points of the box, and of the ring, the others are compared with.
const EXAMPLES: usize = 32;
/// How much more a likeness to the ring counts against a point than one to the box counts for it.
const RING_WEIGHT: f32 = 3.0;
/// The likeness that every point has to the box, as it is in it.
const UNSEEN: f32 = 0.006;
/// A D435's disparity noise in pixels, over its baseline in metres.
const NOISE_PER_BASELINE: f32 = 0.08 / 0.05;

/// In a frame at the camera whose z goes through the middle of the box.
#[derive(Clone, Copy)]
pub struct Sample {
    /// Where its ray is at z = 1.
    pub at: Vector2<f32>,
    pub z: f32,
    /// From 0 to 1 in the box, and 0 around it.
    pub own: f32,
    pub pixel: [f32; 2],
}

impl Sample {
    pub fn point(&self) -> Vector3<f32> {
        self.at.push(1.0) * self.z
    }
}

pub struct Samples {
    /// Those in the box come first.
    pub points: Vec<Sample>,
    pub inside: usize,
    /// The box's grid points, with or without depth.
    pub cells: f32,
    /// Half the box's width and height at z = 1.
    pub half: Vector2<f32>,
    /// Left, right, top and bottom: each side's outward direction and distance at z = 1, unless the image ends there.
    pub sides: [Option<(Vector2<f32>, f32)>; 4],
    /// The depth that most of the object is near.
    pub depth: f32,
    /// The size of a pixel at z = 1.
    pub pixel: f32,
    pub to_optical: Isometry3<f64>,
}

impl Samples {
    pub fn of(frame: &RgbdFrame, bbox: &BBox, at_edge: [bool; 4]) -> Self {
        let (camera, centre, size) = (frame.intrinsics(), bbox.centre(), bbox.size());
        let ray = |dx: f32, dy: f32| camera.ray([centre[0] + dx * size[0], centre[1] + dy * size[1]].map(f64::from));
        let rotation = UnitQuaternion::face_towards(&ray(0.0, 0.0), &Vector3::y());
        // The lens is as good as linear across one box.
        let [middle, across, down] = [ray(0.0, 0.0), ray(0.5, 0.0) - ray(-0.5, 0.0), ray(0.0, 0.5) - ray(0.0, -0.5)]
            .map(|v| rotation.inverse_transform_vector(&v).cast::<f32>());
        let [columns, rows] = size.map(|side| (side as i32).clamp(1, GRID));

        let (mut points, mut looks) =
            ([Vec::with_capacity(324), Vec::with_capacity(128)], [Vec::with_capacity(196), Vec::with_capacity(128)]);
        for (row, column) in
            (-RING..rows + RING).flat_map(|row| (-RING..columns + RING).map(move |column| (row, column)))
        {
            let place = |axis: usize, cell: i32, cells: i32| {
                centre[axis] + size[axis] * ((cell as f32 + 0.5) / cells as f32 - 0.5)
            };
            let pixel = [place(0, column, columns), place(1, row, rows)];
            let Some(depth) = frame.depth().at(pixel.map(f64::from)) else { continue };
            let [x, y] = pixel.map(|v| v as u32);
            let ray = middle
                + across * ((x as f32 + 0.5 - centre[0]) / size[0])
                + down * ((y as f32 + 0.5 - centre[1]) / size[1]);
            let part = usize::from(!((0..columns).contains(&column) && (0..rows).contains(&row)));
            points[part].push(Sample { at: ray.xy() / ray.z, z: depth as f32 * ray.z, own: 0.0, pixel });
            looks[part].push(frame.colour()[(x, y)].0);
        }

        let [mut points, ring] = points;
        let half = Vector2::new(across.xy().norm(), down.xy().norm()) / (2.0 * middle.z);
        let features = |points: &[Sample], colours: &[[u8; 3]]| -> Vec<_> {
            points.iter().zip(colours).map(|(point, &colour)| feature(colour, point.z, half.max())).collect()
        };
        let (of_box, of_ring) = (features(&points, &looks[0]), features(&ring, &looks[1]));
        let (inner, outer) = (Examples::of(&of_box), Examples::of(&of_ring));
        for (point, feature) in points.iter_mut().zip(&of_box) {
            let (here, there) = (inner.density(feature) + UNSEEN, outer.density(feature));
            point.own = here / (here + RING_WEIGHT * there);
        }

        let side = |index: usize| {
            let (outward, along) = if index < 2 { (across, down) } else { (down, across) };
            let normal = (middle + outward * (index % 2) as f32 - outward / 2.0).cross(&along);
            let direction = normal.xy().normalize() * -normal.z.signum();
            (!at_edge[index]).then(|| (direction, normal.z.abs() / normal.xy().norm()))
        };
        let (inside, depth) = (points.len(), weighted_median(&points));
        points.extend(ring);
        Self {
            points,
            inside,
            cells: (columns * rows) as f32,
            half,
            sides: std::array::from_fn(side),
            depth,
            pixel: camera.focal().recip() as f32,
            to_optical: Isometry3::from_parts(Translation3::identity(), rotation),
        }
    }

    pub fn in_box(&self) -> &[Sample] {
        &self.points[..self.inside]
    }

    /// The standard deviation of stereo depth there.
    pub fn noise(&self) -> f32 {
        self.depth * self.depth * NOISE_PER_BASELINE * self.pixel
    }
}

/// Two colour ratios, brightness and depth, each scaled so that one object's points differ by about 1.
fn feature(colour: [u8; 3], z: f32, angular_radius: f32) -> [f32; 4] {
    // The offset quietens the colour of shadows, which is noise.
    let [r, g, b] = colour.map(|value| f32::from(value) + 16.0);
    [24.0 * r / (r + g), 10.0 * b / (b + g), 0.12 * (r + g + b).sqrt(), 2.0 * z.ln() / angular_radius]
}

/// Evenly spaced features, by dimension, so that comparing with all of them is a few vector instructions.
struct Examples([[f32; EXAMPLES]; 4]);

impl Examples {
    fn of(features: &[[f32; 4]]) -> Self {
        // A golden step does not fall in with the grid's rows.
        let pick =
            |example: usize| features.get(((example as f32 * 0.618034).fract() * features.len() as f32) as usize);
        Self(std::array::from_fn(|dimension| {
            std::array::from_fn(|example| pick(example).map_or(1e3, |one| one[dimension]))
        }))
    }

    fn density(&self, feature: &[f32; 4]) -> f32 {
        let mut sums = [0.0; 8];
        for first in (0..EXAMPLES).step_by(8) {
            for (lane, sum) in sums.iter_mut().enumerate() {
                let gap = |dimension: usize| (self.0[dimension][first + lane] - feature[dimension]).powi(2);
                *sum += (1.0 + gap(0) + gap(1) + gap(2) + gap(3)).powi(2).recip();
            }
        }
        sums.iter().sum::<f32>() / EXAMPLES as f32
    }
}

fn weighted_median(points: &[Sample]) -> f32 {
    let mut depths: Vec<_> =
        points.iter().step_by(1 + points.len() / 70).map(|point| (point.z, point.own.powi(2))).collect();
    depths.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = depths.iter().map(|(_, weight)| weight).sum::<f32>() / 2.0;
    let is_middle = |(_, weight): &&(f32, f32)| {
        left -= weight;
        left <= 0.0
    };
    depths.iter().find(is_middle).map_or(1.0, |&(z, _)| z)
}
