//! Trusses behind leaves, for a camera at the origin that looks along y.

use std::f64::consts::TAU;
use std::ops::Range;

use nalgebra::{Point3, Vector3};
use rand::RngExt;

use crate::greenhouse::{Greenhouse, LEAF};
use crate::shape::Skin;

const RADII: Range<f64> = 0.013..0.038;
const DISTANCES: Range<f64> = 0.3..0.9;

impl Greenhouse {
    /// A truss of touching fruit in each quarter of the view.
    pub fn trusses(seed: u64) -> Self {
        let mut scene = Self::empty(seed);
        for [x, z] in [[-0.25, -0.17], [0.25, -0.17], [-0.25, 0.17], [0.25, 0.17]] {
            let middle = (Point3::new(x, 1.0, z) + scene.jitter(0.04)) * scene.rng.random_range(DISTANCES);
            scene.bunch(middle);
        }
        scene
    }

    fn bunch(&mut self, middle: Point3<f64>) {
        let (size, first) = (self.rng.random_range(RADII), self.fruit.len());
        let (ripeness, is_tidy) = (self.rng.random_range(0.2..1.2), self.rng.random_bool(0.7));
        for _ in 0..self.rng.random_range(3..8) {
            let radius = (size * self.rng.random_range(0.85..1.15)).clamp(RADII.start, RADII.end);
            let heading = self.jitter(1.0).component_mul(&Vector3::new(1.0, 0.7, 1.0)).normalize();
            let beside = self.rng.random_range(first..self.fruit.len().max(first + 1));
            let centre = self
                .fruit
                .get(beside)
                .map_or(middle, |other| other.position + heading * (other.radius + radius) * 1.001);
            let is_free = self.fruit.iter().all(|other| (centre - other.position).norm() > radius + other.radius);
            if !is_free || !DISTANCES.contains(&centre.y) {
                continue;
            }
            let axis = (Vector3::z() + self.jitter(if is_tidy { 0.4 } else { 3.0 })).normalize();
            let (flattening, ripeness) =
                (self.rng.random_range(0.84..0.98), ripeness - self.rng.random_range(0.0..0.3));
            let calyx = self.stalk(centre + axis * (radius + 0.02), axis * (radius * (flattening - 1.0) - 0.02), 0.002);
            self.tomato(centre, radius, flattening, calyx, ripeness);
            if self.rng.random_bool(0.55) {
                let gap = self.rng.random_range(0.003..0.08);
                self.leaflet(centre, radius, -radius - gap);
            }
            for _ in 0..3 {
                let gap = self.rng.random_range(0.01..0.3);
                self.leaflet(centre, 2.0 * radius, 2.0 * radius + gap);
            }
        }
        let (top, fall) =
            (middle + self.jitter(2.0 * size) + Vector3::z() * 0.12, self.jitter(0.05) - Vector3::z() * 0.24);
        self.stalk(top, fall, 0.004);
    }

    /// A leaflet that the camera sees within about `reach` of a point, this much further away than it.
    fn leaflet(&mut self, point: Point3<f64>, reach: f64, further: f64) {
        let [around, heading] =
            [(); 2].map(|()| self.rng.random_range(0.0..TAU)).map(|angle| Vector3::new(angle.cos(), 0.0, angle.sin()));
        let (length, tint) = (self.rng.random_range(0.05..0.11), self.rng.random_range(0.7..2.5));
        let middle =
            (point + around * (reach + 0.2 * length) * self.rng.random_range(0.3..1.1)) * (1.0 + further / point.y);
        let (direction, facing) = ((heading + self.jitter(0.3)) * length, self.jitter(0.5) - Vector3::y());
        let colour = LEAF.component_mul(&(Vector3::repeat(tint) + self.jitter(0.2)));
        self.blade(middle - direction * 0.45, direction, facing, 0.55 * length, colour, Skin::Leaf(0));
    }
}
