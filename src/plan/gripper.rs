//! How near a gripper comes to anything on a straight way in to a fruit.

use std::f32::consts::TAU;

use nalgebra::{UnitQuaternion, Vector3};

use crate::config::{Detach, Gripper};

/// A finger can be at this many places around the axis.
const SLOTS: usize = 24;
/// The fruit comes out the same way, and its outer fifth may brush things aside.
const CORE: f32 = 0.8;
/// What it costs to put a finger straight above the fruit, where its stalk is likely to be, in gaps of `enough`.
const STALK_COST: f32 = 0.4;

/// No finger is nearer to straight above it than this cosine, if their number allows: stalks are too close to the
/// fruit for depth to show them.
const MAX_HEIGHT: f32 = 0.6;
/// How far a fingertip may go into space that no camera has seen, in metres, and how far costs as much as the tightest gap.
const MAX_BLIND_REACH: f32 = 0.045;
const COSTLY_BLIND_REACH: f32 = 0.017;
/// The length of finger that this holds for.
const FINGER_END: f64 = 0.015;

/// A ball, or a point of a surface, from the fruit's centre.
#[derive(Clone)]
pub struct Obstacle {
    pub offset: Vector3<f32>,
    pub radius: f32,
}

/// A gripper that is open for one fruit.
pub struct Sweep<'a> {
    gripper: &'a Gripper,
    fruit: f32,
    opening: f32,
    /// The least gap that will do, and one that need not be bettered.
    least: f32,
    enough: f32,
    /// The sine and cosine of each slot's angle from the tool's y towards its -x.
    slots: [[f32; SLOTS]; 2],
}

impl<'a> Sweep<'a> {
    pub fn new(gripper: &'a Gripper, fruit: f64, opening: f64, least: f64) -> Self {
        let angles: [f32; SLOTS] = std::array::from_fn(|slot| TAU * slot as f32 / SLOTS as f32);
        let [fruit, opening, least] = [fruit, opening, least].map(|metres| metres as f32);
        Self {
            gripper,
            fruit,
            opening,
            least,
            enough: least + 0.007,
            slots: [angles.map(f32::sin), angles.map(f32::cos)],
        }
    }

    /// The best turn about the z of `facing`, if any is clear, and its cost.
    /// `concealment` says how far behind all that was seen a place is, from the fruit's centre.
    pub fn best_turn(
        &self,
        facing: &UnitQuaternion<f64>,
        obstacles: &[Obstacle],
        concealment: impl Fn(Vector3<f64>) -> f64,
    ) -> Option<(UnitQuaternion<f64>, f64)> {
        let (Gripper { fingers, detach, twist_degrees, fingertip, finger_thickness, .. }, gaps) =
            (self.gripper, self.gaps(facing, obstacles)?);
        let up: Vector3<f32> = facing.inverse_transform_vector(&Vector3::z()).cast();
        let twist = if *detach == Detach::Twist { twist_degrees / 360.0 * SLOTS as f64 } else { 0.0 };
        let twisted = (twist.min(0.0).floor() as isize)..=(twist.max(0.0).ceil() as isize);
        // A stalk that the fruit or a leaf hides is met by the fingertips first.
        let blind_reach: [f32; SLOTS] = std::array::from_fn(|slot| {
            let out = Vector3::new(-self.slots[0][slot], self.slots[1][slot], 0.0).cast()
                * (f64::from(self.opening) / 2.0 + finger_thickness);
            if gaps.fingers[slot] < self.least {
                0.0
            } else {
                [*fingertip, fingertip - FINGER_END]
                    .map(|z| concealment(facing * (out + Vector3::z() * z)) as f32)
                    .into_iter()
                    .fold(0.0, f32::max)
            }
        });
        let max_height = MAX_HEIGHT.max(
            (TAU / 2.0 / f32::from(*fingers) - twist.abs() as f32 * TAU / SLOTS as f32 / 2.0 - 0.14).max(0.0).cos(),
        );
        let cost = |first: usize| {
            let (mut gap, mut height, mut blind) = (gaps.body, 0f32, 0f32);
            for finger in 0..usize::from(*fingers) {
                let slot = first + (finger * SLOTS + usize::from(*fingers) / 2) / usize::from(*fingers);
                for slot in twisted.clone().map(|step| (slot as isize + step).rem_euclid(SLOTS as isize) as usize) {
                    (gap, blind) = (gap.min(gaps.fingers[slot]), blind.max(blind_reach[slot]));
                    height = height.max(up.y * self.slots[1][slot] - up.x * self.slots[0][slot]);
                }
            }
            let cost = (self.enough - gap) / (self.enough - self.least)
                + STALK_COST * height * height
                + blind / COSTLY_BLIND_REACH;
            (gap >= self.least && blind <= MAX_BLIND_REACH && height <= max_height).then_some((first, cost))
        };
        let (first, cost) =
            (0..SLOTS).filter_map(cost).reduce(|best, next| if next.1 < best.1 - 1e-4 { next } else { best })?;
        let roll = UnitQuaternion::from_euler_angles(0.0, 0.0, f64::from(TAU * first as f32 / SLOTS as f32));
        Some((facing * roll, cost.into()))
    }

    /// Nothing if the body or the fruit itself cannot pass.
    fn gaps(&self, facing: &UnitQuaternion<f64>, obstacles: &[Obstacle]) -> Option<Gaps> {
        let Gripper { finger_width, finger_thickness, finger_length, fingertip, body_radius, .. } = *self.gripper;
        let [half_width, length, tip, body] =
            [finger_width / 2.0, finger_length, fingertip, body_radius].map(|m| m as f32);
        // The fingers close across all of this.
        let (inner, outer) = (CORE * self.fruit, self.opening / 2.0 + finger_thickness as f32);
        let to_tool = facing.inverse().to_rotation_matrix().cast::<f32>();
        let mut gaps = Gaps { body: self.enough, fingers: [self.enough; SLOTS] };
        for Obstacle { offset, radius } in obstacles {
            let at = to_tool * offset;
            let (beyond, aside) = ((at.z - tip).max(0.0), at.xy().norm());
            if beyond - radius > self.enough {
                continue;
            }
            let (past_body, beside_body) = ((at.z + length).max(0.0), (aside - body).max(0.0));
            gaps.body = gaps.body.min((past_body * past_body + beside_body * beside_body).sqrt() - radius);
            if gaps.body < self.least || (at.z < 0.0 && aside - radius < inner) {
                return None;
            }
            if aside - radius < outer + half_width + self.enough {
                for ((gap, sin), cos) in gaps.fingers.iter_mut().zip(self.slots[0]).zip(self.slots[1]) {
                    let (out, across) = (at.y * cos - at.x * sin, (at.x * cos + at.y * sin).abs());
                    let (out, across) = ((out - outer).max(inner - out).max(0.0), (across - half_width).max(0.0));
                    *gap = gap.min((out * out + across * across + beyond * beyond).sqrt() - radius);
                }
            }
        }
        Some(gaps)
    }
}

struct Gaps {
    body: f32,
    fingers: [f32; SLOTS],
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        /// Checked against points all over the fingers, on their way in.
        #[test]
        fn no_finger_of_a_chosen_turn_touches_a_neighbour(
            places in prop::collection::vec((0.0..TAU, 0.052f32..0.08, -0.05f32..0.05), 1..4), fingers in 2u8..=4,
        ) {
            let gripper = Gripper { fingers, body_radius: 0.01, ..Gripper::default() };
            let neighbour = |&(angle, aside, z): &(f32, f32, f32)| Obstacle { offset: Vector3::new(angle.cos() * aside, angle.sin() * aside, z), radius: 0.025 };
            let obstacles: Vec<_> = places.iter().map(neighbour).collect();
            let chosen = Sweep::new(&gripper, 0.025, 0.062, 0.002).best_turn(&UnitQuaternion::identity(), &obstacles, |_| 0.0);
            prop_assert!(chosen.is_some() || obstacles.len() > 1 || fingers > 3);
            for (turn, finger) in chosen.iter().flat_map(|(turn, _)| (0..fingers).map(move |finger| (turn, finger))) {
                let turn = turn * UnitQuaternion::from_euler_angles(0.0, 0.0, f64::from(TAU * f32::from(finger) / f32::from(fingers)));
                for (x, y, step) in [-0.007, 0.0, 0.007].into_iter().flat_map(|x| [0.025, 0.036].into_iter().flat_map(move |y| (0..40).map(move |step| (x, y, step)))) {
                    let point: Vector3<f32> = (turn * Vector3::new(x, y, 0.008 - 0.002 * f64::from(step))).cast();
                    prop_assert!(obstacles.iter().all(|one| (one.offset - point).norm() > one.radius + 0.0019));
                }
            }
        }
    }
}
