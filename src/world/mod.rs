//! All that the robot knows of its surroundings: targets, free space, and its own motion.

mod foliage;
mod motion;
mod space;
mod view;

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use nalgebra::{Isometry3, Point3, Unit, Vector3};

pub use foliage::complete_leaves;
pub use space::{Seen, Space, Surface};
pub use view::DepthView;

use crate::camera::{Frames, RgbdFrame};
use crate::config::{Config, Region};
use crate::locate::Form;
use crate::perception::Observation;
use crate::track::{Target, Tracker};
use motion::Motion;

/// A fruit this far outside a crate, or this far from a tool's origin, is in it.
const CRATE_MARGIN: f64 = 0.05;
const HELD: f64 = 0.05;

/// What is kept of a camera's newest frame.
pub struct Glimpse {
    /// When it was taken.
    pub stamp: Duration,
    /// Where from.
    pub pose: Isometry3<f64>,
    /// Whether it could show nothing.
    pub is_blind: bool,
    /// The confirmed targets that it showed.
    pub seen: HashSet<u64>,
    /// How far the furthest of them is.
    range: f64,
    /// The fruit that must not be sprayed and that has no position: the line of sight, and the radius at 1 m.
    pub unplaced: Vec<(Unit<Vector3<f64>>, f64)>,
}

impl Glimpse {
    /// Where the camera was.
    pub fn camera(&self) -> Point3<f64> {
        self.pose.translation.vector.into()
    }
}

/// Everything in the world frame.
pub struct World {
    /// The organs.
    pub tracker: Tracker,
    /// What is between them.
    pub space: Space,
    /// The robot's frames at the newest image.
    pub frames: Frames,
    /// By camera.
    pub glimpses: BTreeMap<usize, Glimpse>,
    /// Counts the changes of viewpoint, after which what was blocked may be clear.
    pub viewpoint: u64,
    /// The trolley's under `None`, or else each camera's.
    motions: BTreeMap<Option<usize>, Motion>,
}

impl World {
    /// A world of which nothing has been seen.
    pub fn new(config: &Config) -> Self {
        let (space, frames, glimpses, motions) = Default::default();
        Self { tracker: Tracker::new(config.min_views), space, frames, glimpses, viewpoint: 0, motions }
    }

    /// Forgets it all, as when time has jumped back.
    pub fn restart(&mut self) {
        self.tracker.restart();
        (self.space, self.glimpses, self.motions) = Default::default();
    }

    /// Takes in a frame of the camera with this number, and gives each observation's target if that is confirmed.
    /// `is_arm_moving` says that a camera may be moving without the trolley.
    pub fn add(&mut self, camera: usize, sight: Sight, is_arm_moving: bool, config: &Config) -> Vec<Option<u64>> {
        let Sight { frame, observations, view, frames } = sight;
        let (stamp, pose) = (frame.stamp(), *frame.pose());
        if self.glimpses.values().all(|other| other.stamp <= stamp) {
            self.frames = frames.clone();
        }
        match frames.pose(Some(&config.trolley.frame)) {
            Some(trolley) => self.move_trolley(stamp, trolley, config),
            None if is_arm_moving => self.motions.clear(),
            None => {
                self.motions.remove(&None);
                self.motions.entry(Some(camera)).or_default().add(stamp, pose, config.trolley.settle);
            }
        }

        let is_harvested = harvested(config, frames);
        let ids = self.tracker.update(frame, observations, |form, place| form != Form::Fruit || !is_harvested(place));
        let distances = observations.iter().filter_map(|seen| Some(seen.location.ok()?.position.coords.norm()));
        let is_unplaced = |seen: &&Observation| {
            seen.location.is_err() && config.spray.protected.iter().any(|class| **class == *seen.detection.called.class)
        };
        let line_of_sight = |seen: &Observation| {
            let (bbox, camera) = (seen.detection.bbox, frame.intrinsics());
            let radius = f64::from(bbox.size()[0].max(bbox.size()[1])) / 2.0 / camera.focal();
            (Unit::new_normalize(pose * camera.ray(bbox.centre().map(f64::from))), radius)
        };
        let glimpse = Glimpse {
            stamp,
            pose,
            is_blind: frame.blindness().is_some(),
            seen: ids.iter().flatten().copied().collect(),
            range: distances.fold(0.0, f64::max).min(Tracker::RANGE),
            unplaced: observations.iter().filter(is_unplaced).map(line_of_sight).collect(),
        };
        self.glimpses.insert(camera, glimpse);
        self.viewpoint += u64::from(self.space.add(view));
        ids
    }

    /// Takes in a pose of the trolley's own frame.
    pub fn move_trolley(&mut self, stamp: Duration, pose: Isometry3<f64>, config: &Config) {
        self.motions.retain(|source, _| source.is_none());
        self.motions.entry(None).or_default().add(stamp, pose, config.trolley.settle);
    }

    /// The trolley's velocity, unless it stands still.
    pub fn velocity(&self, config: &Config) -> Option<Vector3<f64>> {
        self.motions.values().find(|motion| motion.is_moving(&config.trolley)).map(Motion::velocity)
    }

    /// The confirmed targets that are in sight, or within `range` metres of any camera, by id.
    pub fn nearby(&self, range: f64) -> Vec<&Target> {
        let around = |glimpse: &Glimpse| self.tracker.near(glimpse.camera(), range.max(glimpse.range + 0.1));
        let mut near: Vec<_> = self.glimpses.values().flat_map(around).collect();
        near.sort_by_key(|target| target.id);
        near.dedup_by_key(|target| target.id);
        near
    }

    /// The newest of the cameras' newest frames that shows a target.
    pub fn glimpse_of(&self, target: u64) -> Option<&Glimpse> {
        self.glimpses.values().filter(|glimpse| glimpse.seen.contains(&target)).max_by_key(|glimpse| glimpse.stamp)
    }
}

/// A frame with all that was made of it.
pub struct Sight<'a> {
    /// The images.
    pub frame: &'a RgbdFrame,
    /// What is in them.
    pub observations: &'a [Observation],
    /// The same frame's depth.
    pub view: DepthView,
    /// The robot's frames at its stamp.
    pub frames: &'a Frames,
}

/// Tells whether a point is in a crate or a gripper.
fn harvested(config: &Config, frames: &Frames) -> impl Fn(&Point3<f64>) -> bool + use<> {
    let of_arm = |(_, arm): (_, crate::config::ArmConfig)| {
        let origin = Point3::origin();
        let tool = arm.gripper.frame.map(|frame| (Region { frame: Some(frame), min: origin, max: origin }, HELD));
        [tool, arm.fruit_crate.map(|own| (own.region(), CRATE_MARGIN))]
    };
    let posed = |(region, margin): (Region, f64)| Some((frames.pose(region.frame.as_deref())?, region, margin));
    let places: Vec<_> = config.all_arms().into_iter().flat_map(of_arm).flatten().filter_map(posed).collect();
    move |point| {
        places.iter().any(|(pose, region, margin)| region.contains(&pose.inverse_transform_point(point), *margin))
    }
}
