//! What one arm's next goal depends on, and the rules that picking and spraying share.

use std::time::Duration;

use nalgebra::{Isometry3, Point3, Vector3};

use super::approach::{OWN_SKIN, mark_brushable};
use super::bounds::{Bounds, Reach};
use super::skip::require;
use super::{Ball, Goal, Skip, Surroundings, Task};
use crate::config::{ArmConfig, Config};
use crate::journal::Doses;
use crate::locate::Form;
use crate::track::Target;
use crate::world::World;

/// A goal tells of the fruit within this many metres of its target.
const NEIGHBOURS: f64 = 0.3;
/// And of the surfaces within this many, this far apart, that are not further behind it than this.
const SURFACES: [f64; 3] = [0.8, 0.012, 0.1];

/// Leaves this near the tool's axis are the ones that it pushes aside.
const BRUSHED: f32 = 0.08;

/// An arm, as the planner sees it.
pub struct ArmStatus {
    /// Empty for an only one.
    pub name: String,
    /// Its parameters.
    pub config: ArmConfig,
    /// What it has said of its reach.
    pub reach: Option<Reach>,
    /// How many fruit are in its crate.
    pub in_crate: u32,
    /// The millilitres in its tank, if it says.
    pub tank: Option<f64>,
    /// Whether it has reported an empty tank or no flow.
    pub is_dry: bool,
    /// When it last stopped. Older frames show a scene that it has changed.
    pub stopped: Duration,
    /// Where its last goal was.
    pub last_place: Option<Point3<f64>>,
    /// The goal that it is at, or at which it was lost, and when that was sent.
    pub at_work: Option<(Goal, Duration)>,
}

pub struct Setting<'a> {
    pub config: &'a Config,
    pub world: &'a World,
    pub doses: &'a Doses,
    pub now: Duration,
    pub arm: &'a ArmStatus,
    pub all_arms: &'a [&'a ArmStatus],
    pub bounds: Bounds<'a>,
    /// From the world frame to the one that outlasts a restart.
    pub to_lasting: Option<Isometry3<f64>>,
    /// The trolley's, unless it stands still.
    pub velocity: Option<Vector3<f64>>,
    /// Since when any arm may have had a fruit in its gripper.
    pub carrying_since: Option<Duration>,
}

impl Setting<'_> {
    pub fn require_unclaimed(&self, target: &Target) -> Result<(), Skip> {
        let is_for_it = |(goal, _): &(Goal, _)| match &goal.task {
            Task::Pick(_) => goal.target == target.id,
            Task::Spray(spray) => spray.targets.contains(&target.id),
        };
        require(!self.all_arms.iter().filter_map(|arm| arm.at_work.as_ref()).any(is_for_it), Skip::InProgress)
    }

    /// No other arm may be at work within `spacing` metres.
    pub fn require_room(&self, target: &Target, spacing: f64) -> Result<(), Skip> {
        let mut others =
            self.all_arms.iter().filter(|arm| arm.name != self.arm.name).filter_map(|arm| arm.at_work.as_ref());
        let is_near = |(goal, _): &(Goal, _)| (goal.position - target.location.position).norm() < spacing;
        require(!others.any(is_near), Skip::NearOtherArm)
    }

    /// A camera's newest frame must show it, and be from after the arm last moved.
    pub fn require_in_sight(&self, target: &Target) -> Result<(), Skip> {
        let is_fresh =
            |stamp: Duration| stamp >= self.arm.stopped && stamp.abs_diff(self.now) <= self.config.max_frame_age;
        let glimpse = self.world.glimpse_of(target.id);
        require(glimpse.is_some_and(|glimpse| is_fresh(glimpse.stamp) && !glimpse.is_blind), Skip::OutOfSight)
    }

    /// The other fruit within this range.
    pub fn neighbours(&self, target: &Target, range: f64) -> Vec<Ball> {
        let is_other = |other: &&Target| {
            other.form == Form::Fruit && other.views > 1 && !other.location.coincides_with(&target.location)
        };
        let others = self.world.tracker.suspected(target.location.position, range).filter(is_other);
        others.map(|other| Ball { position: other.location.position, radius: other.location.radius }).collect()
    }

    /// A goal that still lacks its surroundings.
    pub fn goal(&self, task: Task, target: &Target, position: Point3<f64>, radius: f64) -> Goal {
        Goal {
            task,
            arm: self.arm.name.clone(),
            target: target.id,
            class: target.class().to_string(),
            frame: self.config.world_frame.clone(),
            position,
            radius,
            stamp: target.last_seen,
            surroundings: Surroundings::default(),
        }
    }

    pub fn surroundings(&self, goal: &Goal, target: &Target) -> Surroundings {
        let ([range, spacing, behind], sight) = (SURFACES, target.view.cast::<f32>());
        let axis = goal.task.axis().cast::<f32>();
        let own = if target.form == Form::Fruit { (goal.radius + OWN_SKIN) as f32 } else { 0.0 };
        let matters = |offset: &Vector3<f32>| offset.dot(&sight) < behind as f32 && offset.norm_squared() > own * own;
        let mut surfaces = self.world.space.surfaces(&goal.position, range, spacing, matters);
        if matches!(&goal.task, Task::Pick(pick) if pick.brushes_leaves) {
            mark_brushable(&mut surfaces, target);
            surfaces.retain(|surface| !surface.is_leaf || surface.offset.cross(&axis).norm() > BRUSHED);
        }

        Surroundings {
            fruit: self.neighbours(target, NEIGHBOURS),
            surfaces: surfaces.iter().map(|surface| goal.position.cast() + surface.offset).collect(),
            keep_out: self.bounds.keep_out(),
        }
    }
}
