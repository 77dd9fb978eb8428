//! Observations in, goals out: what the node and `replay` both drive.

use std::collections::BTreeMap;
use std::time::Duration;

use nalgebra::{Isometry3, Point3};

use crate::camera::RgbdFrame;
use crate::config::Config;
use crate::perception::Observation;
use crate::plan::{self, PickGoal, Skip};
use crate::track::{Target, Tracker};

/// A target is within this many metres of its last view, and of any twin.
const SURROUNDINGS: f64 = 0.25;

/// Tracks organs, and plans a pick for each ripe fruit.
pub struct Pipeline {
    config: Config,
    tracker: Tracker,
    /// Each camera's newest frame.
    newest: BTreeMap<usize, Glimpse>,
    to_workspace: Isometry3<f64>,
}

/// What is kept of a frame.
struct Glimpse {
    stamp: Duration,
    camera: Point3<f64>,
    /// The confirmed targets that it showed, and where.
    seen: Vec<(u64, Point3<f64>)>,
}

impl Pipeline {
    /// A pipeline that has seen nothing.
    pub fn new(config: Config) -> Self {
        Self {
            tracker: Tracker::new(config.min_views),
            config,
            newest: BTreeMap::new(),
            to_workspace: Isometry3::identity(),
        }
    }

    /// Forgets every target, as when time has jumped back.
    pub fn restart(&mut self) {
        self.tracker.restart();
        self.newest.clear();
    }

    /// Takes in a frame of the camera with this number, and gives each observation's target if that is confirmed.
    /// `to_workspace` goes from the world frame to the workspace's, at its stamp.
    pub fn add(
        &mut self,
        camera: usize,
        frame: &RgbdFrame,
        observations: &[Observation],
        to_workspace: Isometry3<f64>,
    ) -> Vec<Option<u64>> {
        if self.newest.get(&camera).is_some_and(|last| frame.stamp() < last.stamp) {
            self.restart();
        }
        let ids = self.tracker.update(frame, observations);
        let place =
            |(id, seen): (&Option<u64>, &Observation)| Some(((*id)?, frame.pose() * seen.location.ok()?.position));
        let seen = ids.iter().zip(observations).filter_map(place).collect();
        self.newest
            .insert(camera, Glimpse { stamp: frame.stamp(), camera: frame.pose().translation.vector.into(), seen });
        if self.newest.values().all(|other| other.stamp <= frame.stamp()) {
            self.to_workspace = to_workspace;
        }
        ids
    }

    /// All that has been seen.
    pub fn tracker(&self) -> &Tracker {
        &self.tracker
    }

    /// The confirmed targets within `range` metres of any camera, by id.
    pub fn nearby(&self, range: f64) -> Vec<&Target> {
        let near = self.newest.values().flat_map(|glimpse| self.tracker.near(glimpse.camera, range));
        near.map(|target| (target.id, target)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// The confirmed targets that each camera's newest frame showed, with its stamp and their distance from it.
    pub fn in_sight(&self) -> impl Iterator<Item = (&Target, Duration, f64)> {
        self.newest.values().flat_map(move |glimpse| {
            glimpse.seen.iter().filter_map(move |&(id, place)| {
                let target = self.tracker.near(place, SURROUNDINGS).find(|target| target.id == id)?;
                Some((target, glimpse.stamp, (place - glimpse.camera).norm()))
            })
        })
    }

    /// Whether a target is fit to be picked.
    pub fn judge(&self, target: &Target) -> Result<(), Skip> {
        plan::judge(target, &self.config.pick, self.config.workspace.as_ref(), &self.to_workspace)?;
        // Two tracks that have drifted onto one fruit share its one goal.
        let twin = |other: &Target| other.attempted && other.location.coincides_with(&target.location);
        if self.tracker.near(target.location.position, SURROUNDINGS).any(twin) { Err(Skip::Attempted) } else { Ok(()) }
    }

    /// The goal for the nearest ripe fruit of the newest frames that are still fresh at `now`.
    /// The caller must send it: that fruit gets no other.
    pub fn take_goal(&mut self, now: Duration) -> Option<PickGoal> {
        let fresh = self.in_sight().filter(|(_, stamp, _)| stamp.abs_diff(now) <= self.config.max_frame_age);
        let (nearest, ..) =
            fresh.filter(|(target, ..)| self.judge(target).is_ok()).min_by(|a, b| a.2.total_cmp(&b.2))?;
        let goal = PickGoal::new(nearest, &self.config.world_frame);
        self.tracker.mark_attempted(goal.target, &goal.position.into());
        Some(goal)
    }
}

#[cfg(test)]
mod tests;
