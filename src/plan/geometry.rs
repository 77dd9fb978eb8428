//! Cones, and the directions that a tool may come from.

use std::f64::consts::TAU;

use nalgebra::{Isometry3, Point3, Unit, UnitQuaternion, Vector3};
use serde::{Deserialize, Serialize};

pub type Direction = Unit<Vector3<f64>>;

/// Each ring's tilt in degrees, and how many directions it has.
const RINGS: [(f64, u32); 6] = [(0.0, 1), (12.0, 6), (24.0, 10), (36.0, 12), (48.0, 14), (60.0, 16)];

/// The space that a nozzle wets.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cone {
    /// The nozzle.
    pub apex: Point3<f64>,
    /// The way that it points.
    pub axis: Unit<Vector3<f64>>,
    /// From there to the side, in radians.
    pub half_angle: f64,
    /// Along the axis.
    pub length: f64,
}

impl Cone {
    /// Whether any of a ball may be inside. It errs towards yes at the rim and the apex.
    pub fn touches(&self, centre: &Point3<f64>, radius: f64) -> bool {
        let offset = centre - self.apex;
        let along = offset.dot(&self.axis);
        (-radius..=self.length + radius).contains(&along) && {
            let (sin, cos) = self.half_angle.sin_cos();
            (offset - *self.axis * along).norm() * cos - along * sin <= radius
        }
    }

    /// The same cone in another frame.
    pub fn transformed(&self, pose: &Isometry3<f64>) -> Self {
        Self { apex: pose * self.apex, axis: pose * self.axis, ..*self }
    }
}

/// A turn whose z is `axis`, and whose y is level if it can be.
pub fn facing(axis: &Direction) -> UnitQuaternion<f64> {
    let level = axis.cross(&Vector3::z()).try_normalize(0.1).unwrap_or_else(Vector3::x);
    UnitQuaternion::face_towards(axis, &level)
}

/// `count` directions at this angle around an axis.
pub fn ring(axis: &Direction, tilt: f64, count: u32) -> impl Iterator<Item = Direction> + use<> {
    let (turn, (sin, cos)) = (facing(axis), tilt.sin_cos());
    (0..count).map(move |step| {
        let (across, along) = (TAU * f64::from(step) / f64::from(count)).sin_cos();
        Unit::new_unchecked(turn * Vector3::new(sin * across, sin * along, cos))
    })
}

/// Directions around an axis, the nearest first, each with its tilt in radians.
pub fn fan(axis: Direction, max_degrees: f64) -> impl Iterator<Item = (f64, Direction)> {
    let rings = RINGS.into_iter().filter(move |&(tilt, _)| tilt <= max_degrees);
    rings.flat_map(move |(tilt, count)| ring(&axis, tilt.to_radians(), count).map(move |one| (tilt.to_radians(), one)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_ball_around_any_point_of_a_cone_touches_it_and_one_well_clear_does_not(
            axis in prop::array::uniform3(0.1..1.0), share in 0.0..1.0, along in 0.0..0.3, half_angle in 0.05..0.9,
            away in prop::array::uniform3(-0.02..0.02f64),
        ) {
            let cone = Cone { apex: Point3::new(1.0, 2.0, 3.0), axis: Unit::new_normalize(axis.into()), half_angle, length: 0.3 };
            let at = |tilt: f64| cone.apex + *ring(&cone.axis, tilt, 1).next().unwrap() * along;
            prop_assert!(cone.touches(&(at(share * half_angle) + Vector3::from(away)), Vector3::from(away).norm() + 1e-9));
            prop_assert!(!cone.touches(&at(half_angle + 0.3), 0.99 * along * 0.3f64.sin() - 1e-9));
        }
    }
}
