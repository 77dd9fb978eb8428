//! Whether something stands still, and how fast it goes if not.

use std::collections::VecDeque;
use std::time::Duration;

use nalgebra::{Isometry3, Vector3};

use crate::config::TrolleyRules;

/// A turn counts as the motion that it gives a point this many metres away.
const LEVER: f64 = 0.5;

/// The poses of the last moments.
#[derive(Default)]
pub struct Motion(VecDeque<(Duration, Isometry3<f64>)>);

impl Motion {
    /// A pose from before the newest is ignored.
    pub fn add(&mut self, stamp: Duration, pose: Isometry3<f64>, settle: Duration) {
        if self.0.back().is_none_or(|&(newest, _)| stamp > newest) {
            self.0.push_back((stamp, pose));
        }
        while self.0.get(1).is_some_and(|&(second, _)| second + settle <= stamp) {
            self.0.pop_front();
        }
    }

    pub fn is_moving(&self, rules: &TrolleyRules) -> bool {
        let Some((_, newest)) = self.0.back() else { return false };
        // Over the whole time, so that jitter between two close stamps is no speed.
        let slack = rules.max_speed * rules.settle.as_secs_f64();
        self.0.iter().any(|(_, pose)| {
            let shift = (newest.translation.vector - pose.translation.vector).norm();
            shift + LEVER * newest.rotation.angle_to(&pose.rotation) > slack
        })
    }

    pub fn velocity(&self) -> Vector3<f64> {
        match (self.0.front(), self.0.back()) {
            (Some((start, from)), Some((end, to))) if end > start => {
                (to.translation.vector - from.translation.vector) / (*end - *start).as_secs_f64()
            }
            _ => Vector3::zeros(),
        }
    }
}
