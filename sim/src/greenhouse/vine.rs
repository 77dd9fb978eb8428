//! How one vine grows.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use nalgebra::{Point3, UnitQuaternion, Vector3};
use rand::RngExt;
use rand::seq::SliceRandom;

use super::{CANOPY, EYE, Greenhouse, Organ, PARTLY, Settings};
use crate::shape::{Colour, Shape, Skin};

pub const STEM: Colour = Colour::new(0.13, 0.22, 0.04);
pub const LEAF: Colour = Colour::new(0.045, 0.15, 0.03);
pub const PETAL: Colour = Colour::new(0.9, 0.68, 0.02);
/// A stem's nodes start at this height, and are this far apart.
const NODES: [f64; 2] = [0.68, 0.07];
/// The nodes that bear the ripening truss, and the young one.
const BEARING: [usize; 2] = [5, 8];
/// Less than this share of a spray target is hidden.
const SHOWS: f64 = 0.25;
/// A spray target is at least this far from fruit that must not be sprayed, as seen from the aisle.
const SPRAYABLE: f64 = 0.12;

impl Greenhouse {
    /// A stem, or the stalk of a truss or a fruit.
    pub fn stalk(&mut self, from: Point3<f64>, step: Vector3<f64>, radius: f64) -> Point3<f64> {
        self.shapes.push(Shape::Stalk { from, to: from + step, radius, colour: STEM, is_rigid: true });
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
        skin: Skin,
    ) {
        let turn = UnitQuaternion::face_towards(&direction, &facing)
            * UnitQuaternion::from_euler_angles(-FRAC_PI_2, -FRAC_PI_2, 0.0);
        self.shapes.push(Shape::Blade { base, length: direction.norm(), width, turn, colour, skin });
    }

    /// Gives its nodes.
    pub(super) fn stem(&mut self, x: f64, y: f64) -> Vec<Point3<f64>> {
        let foot = Point3::new(x, y, NODES[0]) + self.jitter(0.02);
        let nodes: Vec<_> =
            (0..17).map(|node| foot + Vector3::z() * NODES[1] * f64::from(node) + self.jitter(0.007)).collect();
        nodes.windows(2).for_each(|pair| _ = self.stalk(pair[0], pair[1] - pair[0], 0.0065));
        nodes
    }

    pub(super) fn bear(&mut self, stem: &[Point3<f64>], settings: &Settings) {
        let (ripeness, lean) = (self.rng.random_range(0.9..1.1), self.rng.random_range(-0.5..0.5));
        self.truss(stem[BEARING[0]], ripeness, lean, settings.fruit_radius);
        self.truss(stem[BEARING[1]], 0.3, -lean, 0.8 * settings.fruit_radius);
    }

    /// Growers clear most leaves in front of ripening fruit. `in_front` is how many are left, unless none is cleared.
    pub(super) fn foliage(&mut self, stem: &[Point3<f64>], in_front: Option<f64>) {
        for &node in stem.iter().filter(|node| CANOPY.contains(&node.z)) {
            let bearing = self.rng.random_range(if in_front.is_some() { 0.0..PI } else { 0.0..TAU });
            self.leaf(node, bearing);
            let chance = in_front.map_or(0.0, |density| 0.15 * density);
            if self.rng.random_bool(chance) {
                let (aside, side) = (self.rng.random_range(0.25..0.8), self.rng.random_bool(0.5));
                self.leaf(node, if side { -aside } else { PI + aside });
            }
        }
    }

    /// Lets more leaves hang towards the aisle, until they partly hide this share of the ripe fruit, and of all.
    pub(super) fn drape(&mut self, stems: &[Vec<Point3<f64>>], share: f64) {
        let mut covers: Vec<_> = self.fruit.iter().map(|fruit| self.behind_leaves(fruit)).collect();
        for wanted in [None, Some("red")] {
            let counted: Vec<_> = (0..covers.len())
                .filter(|&index| wanted.is_none_or(|class| self.fruit[index].class == class))
                .collect();
            let hidden = |covers: &[f64]| counted.iter().filter(|&&index| covers[index] >= PARTLY.start).count();
            for _ in 0..200 * stems.len() {
                if hidden(&covers) as f64 >= share * counted.len() as f64 {
                    break;
                }
                let node =
                    stems[self.rng.random_range(0..stems.len())][self.rng.random_range(BEARING[0]..BEARING[1] + 4)];
                let (before, bearing) = (self.shapes.len(), self.rng.random_range(-PI..0.0));
                self.leaf(node, bearing);
                let cover = |(fruit, &old): (&Organ, &f64)| {
                    if (fruit.position.x - node.x).abs() < 0.35 { self.behind_leaves(fruit) } else { old }
                };
                let after: Vec<_> = self.fruit.iter().zip(&covers).map(cover).collect();
                if hidden(&after) > hidden(&covers)
                    && after.iter().zip(&covers).all(|(new, old)| *new <= old.max(PARTLY.end))
                {
                    covers = after;
                } else {
                    self.shapes.truncate(before);
                }
            }
        }
    }

    /// A drooping stalk with pairs of leaflets, small ones between them, and one at its tip.
    fn leaf(&mut self, mut node: Point3<f64>, bearing: f64) {
        let (mut heading, shade) = (Vector3::new(bearing.cos(), bearing.sin(), 0.35), self.rng.random());
        let colour = LEAF.component_mul(&(Vector3::repeat(self.rng.random_range(0.7..1.5)) + self.jitter(0.2)));
        for pair in 0..6 {
            heading = (heading + Vector3::new(0.0, 0.0, -0.24) + self.jitter(0.1)).normalize();
            let to = node + heading * 0.042;
            if self.is_in_fruit(&to, 0.01) {
                return;
            }
            self.shapes.push(Shape::Stalk { from: node, to, radius: 0.002, colour: STEM, is_rigid: false });
            node = to;
            for side in if pair == 5 { &[-1.0, 0.0, 1.0][..] } else { &[-1.0, 1.0] } {
                let outward = heading.cross(&Vector3::z()).normalize() * *side + heading * 0.5;
                let length = self.rng.random_range(0.06..0.095) * if pair % 2 == 0 { 0.35 } else { 1.0 };
                let direction = (outward + Vector3::new(0.0, 0.0, -0.6) + self.jitter(0.3)).normalize() * length;
                let facing = Vector3::new(0.0, -0.75, 0.55) + self.jitter(0.45);
                if [0.25, 0.5, 0.85].iter().all(|&along| !self.is_in_fruit(&(node + direction * along), 0.25 * length))
                {
                    self.blade(node, direction, facing, 0.58 * length, colour, Skin::Leaf(shade));
                }
            }
        }
    }

    fn is_in_fruit(&self, point: &Point3<f64>, margin: f64) -> bool {
        self.fruit.iter().chain(&self.patches).any(|organ| (organ.position - point).norm() < organ.radius + margin)
    }

    /// Fruit ripens from the stem outwards; `ripeness` is that of the first.
    fn truss(&mut self, mut node: Point3<f64>, ripeness: f64, lean: f64, mean_radius: f64) {
        let (first, size) = (self.shapes.len(), mean_radius * self.rng.random_range(0.88..1.15));
        let count = (self.rng.random_range(0.1..0.15) / size).round() as u32;
        let (fall, first_side) = (self.rng.random_range(0.5..0.9) / f64::from(count), self.rng.random_range(0..2));
        node = self.stalk(node, Vector3::new(0.05 * lean, -0.055, 0.025), 0.003);
        for index in 0..count {
            node = self.stalk(node, Vector3::new(0.015 * lean, -0.006, -1.15 * size), 0.0025);
            let radius = size * (1.05 - 0.25 * f64::from(index) / f64::from(count)) * self.rng.random_range(0.94..1.04);
            let side = if index % 2 == first_side { 1.0 } else { -1.0 };
            let (outward, stalk) = ((Vector3::new(side, -0.55, -0.7) + self.jitter(0.2)).normalize(), 0.6 * size);
            let centre = node + outward * (radius + stalk);
            if !self.is_in_fruit(&centre, radius) {
                // The stalk has a knee, from which the fruit hangs.
                let up = (Vector3::new(-0.3 * side, 0.1, 1.0) + self.jitter(0.2)).normalize();
                let knee = self.stalk(node, centre + up * 1.3 * radius - node, 0.0018);
                let calyx = self.stalk(knee, up * -0.4 * radius, 0.0018);
                self.tomato(centre, radius, 0.92, calyx, ripeness - fall * f64::from(index));
            }
        }
        self.trusses.push(first..self.shapes.len());
    }

    pub fn tomato(&mut self, centre: Point3<f64>, radius: f64, flattening: f64, calyx: Point3<f64>, ripeness: f64) {
        let (class, skin, shoulder) = match ripeness {
            0.85.. => ("red", Colour::new(0.5, 0.02, 0.012), Colour::new(0.54, 0.035, 0.012)),
            0.65.. => ("red", Colour::new(0.58, 0.032, 0.012), Colour::new(0.6, 0.06, 0.012)),
            0.55.. => ("turning", Colour::new(0.66, 0.22, 0.035), Colour::new(0.5, 0.33, 0.05)),
            0.45.. => ("turning", Colour::new(0.62, 0.33, 0.06), Colour::new(0.36, 0.38, 0.06)),
            0.2.. => ("green", Colour::new(0.36, 0.5, 0.14), Colour::new(0.18, 0.33, 0.05)),
            _ => ("green", Colour::new(0.27, 0.44, 0.12), Colour::new(0.11, 0.26, 0.04)),
        };
        let (turn, first) = (UnitQuaternion::face_towards(&(calyx - centre), &Vector3::y()), self.shapes.len());
        self.shapes.push(Shape::Fruit { centre, radius, flattening, turn, skin, shoulder });
        for sepal in 0..6 {
            let angle = f64::from(sepal) * TAU / 6.0 + self.rng.random_range(0.0..0.4);
            let direction =
                turn * Vector3::new(angle.cos(), angle.sin(), self.rng.random_range(-0.25..0.25)) * 0.95 * radius;
            self.blade(calyx, direction, turn * Vector3::z(), 0.0058, 0.7 * STEM, Skin::Sepal);
        }
        self.fruit.push(Organ { class, position: centre, radius, shapes: first..first + 1 });
    }

    /// Gives a vine a flower that shows from the aisle, if it has room for one.
    pub(super) fn bloom(&mut self, stem: &[Point3<f64>]) {
        for _ in 0..30 {
            let (before, node) = (self.shapes.len(), stem[BEARING[1] - self.rng.random_range(0..2)]);
            let flower = self.flower(node);
            if !self.is_in_fruit(&flower.position, flower.radius) && self.hidden(&flower, |_| true) < SHOWS {
                return self.patches.push(flower);
            }
            self.shapes.truncate(before);
        }
    }

    /// A yellow star with a cone of anthers, nodding towards the aisle.
    fn flower(&mut self, node: Point3<f64>) -> Organ {
        let out =
            Vector3::new(self.rng.random_range(0.04..0.12) * if self.rng.random() { 1.0 } else { -1.0 }, -0.08, 0.01);
        let (knee, facing) =
            (self.stalk(node, out, 0.002), (Vector3::new(0.0, -1.0, -0.15) + self.jitter(0.3)).normalize());
        let (position, radius) = (self.stalk(knee, facing * 0.02, 0.0012), self.rng.random_range(0.016..0.02));
        let (turn, first) = (UnitQuaternion::face_towards(&facing, &Vector3::z()), self.shapes.len());
        for petal in 0..6 {
            let angle = f64::from(petal) * TAU / 6.0 + self.rng.random_range(0.0..0.25);
            let direction = turn * Vector3::new(angle.cos(), angle.sin(), self.rng.random_range(-0.35..0.1)) * radius;
            self.blade(position, direction, facing, 0.45 * radius, PETAL, Skin::Petal);
        }
        self.shapes.push(Shape::Stalk {
            from: position,
            to: position + facing * 0.008,
            radius: 0.002,
            colour: PETAL,
            is_rigid: false,
        });
        Organ { class: "flower", position, radius, shapes: first..self.shapes.len() }
    }

    /// Gives late blight to this many leaflets of the first row, among those that show from the aisle and can be sprayed.
    pub(super) fn blight(&mut self, count: usize) {
        let mut leaflets: Vec<_> = (0..self.shapes.len()).collect();
        leaflets.shuffle(&mut self.rng);
        let wanted = self.patches.len() + count;
        for index in leaflets {
            let Shape::Blade { base, length, turn, skin: Skin::Leaf(shade), .. } = self.shapes[index] else { continue };
            let position = base + turn * Vector3::x() * length * 0.45;
            let organ = Organ { class: "late_blight", position, radius: length / 2.0, shapes: index..index + 1 };
            let is_apart =
                |other: &Organ| other.class == "green" || (other.position - position).xz().norm() > SPRAYABLE;
            let shows = length > 0.05 && (position.z - EYE.z).abs() < 0.22 && (turn * Vector3::z()).y.abs() > 0.6;
            if self.patches.len() < wanted
                && shows
                && position.y < 0.66
                && (-0.1..self.length + 0.1).contains(&position.x)
                && self.fruit.iter().chain(&self.patches).all(is_apart)
                && self.hidden(&Organ { radius: 0.3 * length, shapes: index..index + 1, ..organ }, |_| true) < SHOWS
                && let Shape::Blade { skin, .. } = &mut self.shapes[index]
            {
                *skin = Skin::Blighted(shade);
                self.patches.push(organ);
            }
        }
    }
}
