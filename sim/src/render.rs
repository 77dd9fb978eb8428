//! A small ray caster, which knows what each pixel sees: for labels, and for the benchmarks.

use std::collections::BTreeMap;

use image::{ImageBuffer, Luma, Rgb};
use nalgebra::{Isometry3, Point3, Vector3};
use tomatobot::camera::Intrinsics;

use crate::shape::{Colour, Hit, Shape, mottle};

/// The depth of the greenhouse wall.
pub const WALL: f64 = 3.0;
const NEAREST: f64 = 0.05;

pub type Millimetres = ImageBuffer<Luma<u16>, Vec<u16>>;

pub fn encode(light: Colour) -> Rgb<u8> {
    Rgb(light.map(|linear| (255.0 * (linear as f32).powf(1.0 / 2.2)) as u8).into())
}

/// The index of the shape that the same point of each pixel sees, and how.
pub fn trace(
    shapes: &[Shape],
    camera: &Intrinsics,
    pose: &Isometry3<f64>,
    [right, down]: [f64; 2],
) -> Vec<Option<(usize, Hit)>> {
    let ((width, height), origin) = (camera.size(), Point3::from(pose.translation.vector));
    let rays: Vec<_> = (0..width * height)
        .map(|at| pose * camera.ray([f64::from(at % width) + right, f64::from(at / width) + down]))
        .collect();
    let (mut nearest, mut depths): (Vec<_>, Vec<_>) = rays.iter().map(|_| (None, f64::MAX)).unzip();
    let seen = |(index, shape)| Some((index, shape, footprint(shape, camera, pose)?));
    let mut seen: Vec<_> = shapes.iter().enumerate().filter_map(seen).collect();
    // The nearest go first, so that most of the rest is never shaded.
    seen.sort_by_key(|(.., (_, front))| front.to_bits());
    for (index, shape, ([columns, rows], front)) in seen {
        for at in rows.flat_map(|y| columns.clone().map(move |x| (y * width + x) as usize)) {
            if front < depths[at]
                && let Some(hit) = shape.hit(&origin, &rays[at]).filter(|hit| hit.distance < depths[at])
            {
                (depths[at], nearest[at]) = (hit.distance, Some((index, hit)));
            }
        }
    }
    nearest
}

/// For each thing that shows in a traced image, the corners of its box and how many pixels it has.
/// `owner` gives the thing that a shape is part of.
pub fn visible_parts(
    hits: &[Option<(usize, Hit)>],
    width: u32,
    owner: impl Fn(usize) -> Option<usize>,
) -> BTreeMap<usize, ([u32; 4], u32)> {
    let mut seen = BTreeMap::new();
    for (pixel, thing) in (0..).zip(hits).filter_map(|(pixel, hit)| Some((pixel, owner(hit.as_ref()?.0)?))) {
        let (x, y) = (pixel % width, pixel / width);
        let ([x0, y0, x1, y1], pixels) = seen.entry(thing).or_insert(([x, y, x, y], 0));
        (*x0, *y0, *x1, *y1, *pixels) = (u32::min(x, *x0), u32::min(y, *y0), u32::max(x + 1, *x1), y + 1, *pixels + 1);
    }
    seen
}

/// The columns and rows that a shape can cover, and its least depth.
fn footprint(shape: &Shape, camera: &Intrinsics, pose: &Isometry3<f64>) -> Option<([std::ops::Range<u32>; 2], f64)> {
    let (ends, reach) = shape.bounds();
    let ends = ends.map(|end| pose.inverse_transform_point(&end));
    let front = Some(ends[0].z.min(ends[1].z) - reach).filter(|&z| z > NEAREST)?;
    let margin = 1.3 * camera.focal() * reach / front + 1.0;
    let (a, b, size) = (camera.project(&ends[0])?, camera.project(&ends[1])?, <[u32; 2]>::from(camera.size()));
    let span =
        |axis: usize| (a[axis].min(b[axis]) - margin) as u32..((a[axis].max(b[axis]) + margin) as u32).min(size[axis]);
    Some(([span(0), span(1)], front))
}

/// Daylight through glass: a soft sun behind the camera, the sky above, and shade deeper in the canopy.
pub fn shade(hit: Option<&Hit>, origin: &Point3<f64>, ray: &Vector3<f64>) -> Colour {
    let Some(hit) = hit else {
        return Colour::new(0.5, 0.56, 0.5) * (1.0 + 0.35 * mottle(&((origin + ray * WALL).coords * 9.0)));
    };
    let (sun, at) = (Vector3::new(-0.35, -0.6, 0.72).normalize(), origin + ray * hit.distance);
    let dapple = (0.85 + 0.3 * mottle(&(at.coords * 22.0))) / (0.65 + 0.7 * at.y);
    let diffuse = 0.3 + 0.15 * hit.normal.z + 0.85 * dapple * hit.normal.dot(&sun).max(0.0);
    let mirror = hit.normal.dot(&(sun - ray.normalize()).normalize()).max(0.0);
    let rim = (1.0 - hit.normal.dot(&ray.normalize()).abs()).powi(3);
    hit.colour * diffuse + Colour::repeat(hit.gloss * (0.5 * mirror.powi(90) + 0.05 * mirror.powi(10) + 0.12 * rim))
}
