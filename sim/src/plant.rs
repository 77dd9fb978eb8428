//! Grows rows of vines. The world has z up and the rows along x; the aisle is at y = 0.

use std::f64::consts::{FRAC_PI_2, TAU};
use std::ops::Range;

use nalgebra::{Point3, UnitQuaternion, Vector3};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use crate::shape::{Colour, Shape};

/// How far the nearest row's stems are from the aisle.
const ROW_DISTANCE: f64 = 0.58;
const VINE_SPACING: f64 = 0.24;
const STEM: Colour = Colour::new(0.13, 0.22, 0.04);
pub const LEAF: Colour = Colour::new(0.045, 0.15, 0.03);

/// The ground truth of one fruit.
#[derive(Serialize)]
pub struct Fruit {
    pub class: &'static str,
    pub position: [f64; 3],
    pub radius: f64,
}

/// Which tomatoes a row bears.
#[derive(Clone, Copy, PartialEq)]
pub enum Sizes {
    Round,
    Cherry,
}

pub struct Greenhouse {
    pub shapes: Vec<Shape>,
    pub fruit: Vec<Fruit>,
    /// The shapes of each truss.
    pub trusses: Vec<Range<usize>>,
    pub rng: ChaCha8Rng,
}

impl Greenhouse {
    pub fn empty(seed: u64) -> Self {
        Self { shapes: Vec::new(), fruit: Vec::new(), trusses: Vec::new(), rng: ChaCha8Rng::seed_from_u64(seed) }
    }

    /// A fruiting row beside `length` metres of aisle, with leafy rows behind it.
    pub fn grow(seed: u64, length: f64, sizes: Sizes) -> Self {
        let mut greenhouse = Self::empty(seed);
        for (row, y) in [ROW_DISTANCE, 0.95, 1.5].into_iter().enumerate() {
            let margin = 0.7 * y;
            for vine in 0..=((length + 2.0 * margin) / VINE_SPACING) as usize {
                let foot = Point3::new(vine as f64 * VINE_SPACING - margin, y, 0.2) + greenhouse.jitter(0.03);
                greenhouse.vine(foot, (row == 0).then_some(sizes));
            }
        }
        greenhouse
    }

    pub fn jitter(&mut self, reach: f64) -> Vector3<f64> {
        Vector3::from_fn(|_, _| self.rng.random_range(-reach..reach))
    }

    pub fn stalk(&mut self, from: Point3<f64>, step: Vector3<f64>, radius: f64) -> Point3<f64> {
        self.shapes.push(Shape::Stalk { from, to: from + step, radius, colour: STEM });
        from + step
    }

    /// A blade that points along `direction` and faces about `facing`.
    pub fn blade(
        &mut self,
        base: Point3<f64>,
        direction: Vector3<f64>,
        facing: Vector3<f64>,
        width: f64,
        colour: Colour,
    ) {
        let turn = UnitQuaternion::face_towards(&direction, &facing)
            * UnitQuaternion::from_euler_angles(-FRAC_PI_2, -FRAC_PI_2, 0.0);
        self.shapes.push(Shape::Blade { base, length: direction.norm(), width, turn, colour });
    }

    fn vine(&mut self, foot: Point3<f64>, fruit: Option<Sizes>) {
        let (mut node, first_truss) = (foot, self.rng.random_range(9..12));
        for index in 0..22 {
            let step = Vector3::new(0.0, 0.0, 0.085) + self.jitter(0.012);
            node = self.stalk(node, step, 0.0065);
            match (index - first_truss, fruit) {
                (0, Some(sizes)) => self.truss(node, 1.0, sizes),
                (3, Some(sizes)) => self.truss(node, 0.3, sizes),
                _ => self.leaf(node, fruit.is_some()),
            }
        }
    }

    /// Growers clear the leaves in front of ripening fruit, so those of a fruiting vine point away from the aisle.
    fn leaf(&mut self, mut node: Point3<f64>, is_cleared: bool) {
        let bearing = if is_cleared { self.rng.random_range(-0.25..3.4) } else { self.rng.random_range(0.0..TAU) };
        let mut heading = Vector3::new(f64::cos(bearing), f64::sin(bearing), 0.3);
        let colour = LEAF.component_mul(&(Vector3::repeat(self.rng.random_range(0.7..1.5)) + self.jitter(0.2)));
        for pair in 0..5 {
            heading = (heading + Vector3::new(0.0, 0.0, -0.28) + self.jitter(0.1)).normalize();
            node = self.stalk(node, heading * 0.055, 0.0022);
            for side in [-1.0, 1.0] {
                let outward =
                    if pair == 4 { heading } else { heading.cross(&Vector3::z()).normalize() * side + heading * 0.4 };
                let direction = (outward + Vector3::new(0.0, 0.0, -0.6) + self.jitter(0.3)).normalize()
                    * self.rng.random_range(0.055..0.1);
                let facing = Vector3::new(0.0, -0.7, 0.6) + self.jitter(0.5);
                self.blade(node, direction, facing, 0.55 * direction.norm(), colour);
            }
        }
    }

    /// Fruit ripens from the stem outwards; `ripeness` is that of the first.
    fn truss(&mut self, mut node: Point3<f64>, ripeness: f64, sizes: Sizes) {
        let first = self.shapes.len();
        let lean = self.rng.random_range(-0.5..0.5);
        node = self.stalk(node, Vector3::new(0.04 * lean, -0.06, 0.01), 0.003);
        let (size, fall) = (self.rng.random_range(0.023..0.031), self.rng.random_range(0.1..0.24));
        let (size, fall, stalk, count) = match sizes {
            Sizes::Round => (size, fall, 0.016, 3..6),
            Sizes::Cherry => (0.6 * size, 0.5 * fall, 0.002, 6..11),
        };
        for index in 0..self.rng.random_range(count) {
            node = self.stalk(node, Vector3::new(0.015 * lean, -0.008, -1.15 * size), 0.0025);
            let radius = size * (1.0 - 0.05 * f64::from(index.min(4))) * self.rng.random_range(0.92..1.05);
            let outward =
                (Vector3::new(if index % 2 == 0 { 1.0 } else { -1.0 }, -0.35, -0.75) + self.jitter(0.2)).normalize();
            let centre = node + outward * (radius + stalk);
            if self.fruit.iter().all(|other| (centre - Point3::from(other.position)).norm() > radius + other.radius) {
                let calyx = self.stalk(node, outward * (stalk + 0.07 * radius), 0.002);
                self.tomato(centre, radius, 0.92, calyx, ripeness - fall * f64::from(index));
            }
        }
        self.trusses.push(first..self.shapes.len());
    }

    pub fn tomato(&mut self, centre: Point3<f64>, radius: f64, flattening: f64, calyx: Point3<f64>, ripeness: f64) {
        let (class, skin, shoulder) = match ripeness {
            0.65.. => ("red", Colour::new(0.58, 0.028, 0.012), Colour::new(0.6, 0.05, 0.012)),
            0.45.. => ("turning", Colour::new(0.66, 0.24, 0.035), Colour::new(0.42, 0.36, 0.05)),
            _ => ("green", Colour::new(0.33, 0.48, 0.13), Colour::new(0.16, 0.32, 0.05)),
        };
        let turn = UnitQuaternion::face_towards(&(calyx - centre), &Vector3::y());
        self.shapes.push(Shape::Fruit { centre, radius, flattening, turn, skin, shoulder });
        for sepal in 0..6 {
            let angle = f64::from(sepal) * TAU / 6.0 + self.rng.random_range(0.0..0.4);
            let direction =
                turn * Vector3::new(angle.cos(), angle.sin(), self.rng.random_range(-0.15..0.5)) * 0.8 * radius;
            self.blade(calyx, direction, turn * Vector3::z(), 0.005, 0.7 * STEM);
        }
        self.fruit.push(Fruit { class, position: centre.into(), radius });
    }
}
