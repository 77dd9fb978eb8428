//! One move from rest to rest, and its timing.

use super::{AdapterConfig, Joints, Model};

/// The timing is 3t² - 2t³, whose top speed and acceleration are these many times those of an even move.
const PEAK_SPEED: f64 = 1.5;
const PEAK_ACCELERATION: f64 = 6.0;
/// In seconds.
const SHORTEST: f64 = 0.1;

/// Postures that are close together and evenly spaced along the way.
#[derive(Clone, Debug)]
pub struct Path {
    /// At least two.
    pub postures: Vec<Joints>,
    /// In seconds.
    pub duration: f64,
}

impl Path {
    /// As quick as the limits allow. `straight` is how far the tool goes, if it goes in a line.
    pub(super) fn new(postures: Vec<Joints>, straight: f64, model: &Model, config: &AdapterConfig) -> Self {
        let steps = (postures.len() - 1) as f64;
        let mut duration = SHORTEST.max(PEAK_SPEED * straight / config.tool_speed);
        for (index, joint) in model.joints.iter().enumerate() {
            let rate =
                postures.windows(2).map(|pair| (pair[1][index] - pair[0][index]).abs()).fold(0.0, f64::max) * steps;
            let by_speed = PEAK_SPEED * rate / (joint.speed * config.speed);
            duration = duration.max(by_speed).max((PEAK_ACCELERATION * rate / config.acceleration).sqrt());
        }
        Self { postures, duration }
    }

    /// Where it ends.
    pub fn end(&self) -> &Joints {
        &self.postures[self.postures.len() - 1]
    }

    /// The same way back.
    pub fn reversed(&self) -> Self {
        Self { postures: self.postures.iter().rev().cloned().collect(), ..*self }
    }

    /// What is left of it for an arm that has stopped on the way, no quicker than the whole.
    pub fn from(&self, here: &Joints) -> Self {
        let distance = |index: &usize| (&self.postures[*index] - here).norm().to_bits();
        let next = ((0..self.postures.len()).min_by_key(distance).unwrap_or(0) + 1).min(self.postures.len() - 1);
        Self { postures: std::iter::once(here).chain(&self.postures[next..]).cloned().collect(), ..*self }
    }

    /// Each posture with its time and its velocities.
    pub fn points(&self) -> impl Iterator<Item = (f64, &Joints, Joints)> {
        let last = self.postures.len() - 1;
        self.postures.iter().enumerate().map(move |(index, posture)| {
            let time = (0.5 - ((1.0 - 2.0 * index as f64 / last as f64).asin() / 3.0).sin()).clamp(0.0, 1.0);
            let (before, after) = (index.saturating_sub(1), (index + 1).min(last));
            let slope = (&self.postures[after] - &self.postures[before]) * (last as f64 / (after - before) as f64);
            let pace = if index == 0 || index == last { 0.0 } else { 6.0 * time * (1.0 - time) / self.duration };
            (time * self.duration, posture, slope * pace)
        })
    }
}
