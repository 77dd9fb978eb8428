//! Observations in, goals out: what the node and `replay` both drive.

use std::time::Duration;

use nalgebra::{Isometry3, Point3};

use crate::camera::RgbdFrame;
use crate::config::Config;
use crate::perception::Observation;
use crate::plan::{self, PickGoal, Skip};
use crate::track::{Target, Tracker};

/// Tracks organs, and plans a pick for each ripe fruit.
pub struct Pipeline {
    config: Config,
    tracker: Tracker,
    /// The stamp of the newest frame, and the camera's place in it.
    newest: Option<(Duration, Point3<f64>)>,
    to_workspace: Isometry3<f64>,
}

impl Pipeline {
    /// A pipeline that has seen nothing.
    pub fn new(config: Config) -> Self {
        Self { tracker: Tracker::new(config.min_views), config, newest: None, to_workspace: Isometry3::identity() }
    }

    /// Forgets every target, as when time has jumped back.
    pub fn restart(&mut self) {
        self.tracker.restart();
        self.newest = None;
    }

    /// Takes in a frame newer than the last. `to_workspace` goes from the world frame to the workspace's, at its stamp.
    pub fn add(&mut self, frame: &RgbdFrame, observations: &[Observation], to_workspace: Isometry3<f64>) {
        self.tracker.update(frame, observations);
        (self.newest, self.to_workspace) =
            (Some((frame.stamp(), frame.pose().translation.vector.into())), to_workspace);
    }

    /// The confirmed targets.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.tracker.targets()
    }

    /// Whether a target is fit to be picked.
    pub fn judge(&self, target: &Target) -> Result<(), Skip> {
        plan::judge(target, &self.config.pick, self.config.workspace.as_ref(), &self.to_workspace)?;
        // Two tracks that have drifted onto one fruit share its one goal.
        let twin = |other: &Target| other.attempted && other.location.coincides_with(&target.location);
        if self.targets().any(twin) { Err(Skip::Attempted) } else { Ok(()) }
    }

    /// The goal for the nearest ripe fruit of the newest frame, if that frame is still fresh at `now`.
    /// The caller must send it: that fruit gets no other.
    pub fn take_goal(&mut self, now: Duration) -> Option<PickGoal> {
        let (stamp, camera) = self.newest.filter(|(stamp, _)| stamp.abs_diff(now) <= self.config.max_frame_age)?;
        let ready = self.targets().filter(|target| target.last_seen == stamp && self.judge(target).is_ok());
        let distance = |target: &Target| (target.location.position - camera).norm();
        let goal = PickGoal::new(ready.min_by(|a, b| distance(a).total_cmp(&distance(b)))?, &self.config.world_frame);
        self.tracker.mark_attempted(goal.target);
        Some(goal)
    }
}

#[cfg(test)]
mod tests;
