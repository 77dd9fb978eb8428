//! One id for each organ, from frame to frame and from camera to camera.

mod pairing;
mod target;

use std::time::Duration;

use nalgebra::{Point3, Vector3};

pub use target::{Opinion, Target};

use crate::camera::RgbdFrame;
use crate::grid::Grid;
use crate::locate::Form;
use crate::perception::Observation;
use target::View;

/// Targets this near are looked for in each frame, even if it shows nothing.
const MIN_RANGE: f64 = 2.0;
/// A target that is not confirmed is forgotten after this many frames that should have shown it, or this long.
const TENTATIVE_FRAMES: u32 = 5;
const TENTATIVE_TIME: Duration = Duration::from_secs(60);
/// Any target is forgotten after this long, as the plants have grown by then.
const MEMORY: Duration = Duration::from_secs(24 * 3600);
/// A target is gone when the camera has seen through its place in this many frames in a row.
const GONE_FRAMES: u32 = 5;
/// One that was swinging must also have had time to come back.
const SWING: Duration = Duration::from_millis(1500);

/// The organs seen so far.
pub struct Tracker {
    /// How many frames confirm a target.
    pub min_views: u32,
    map: Grid<Target>,
    next_id: u64,
}

impl Tracker {
    /// Stereo says little beyond this many metres.
    pub const RANGE: f64 = 8.0;

    /// A target is confirmed once it has been located in `min_views` frames.
    pub fn new(min_views: u32) -> Self {
        Self { min_views, map: Grid::default(), next_id: 1 }
    }

    /// Forgets every target, as when time has jumped back.
    pub fn restart(&mut self) {
        self.map = Grid::default();
    }

    /// All confirmed targets.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.map.all().filter(|target| target.views >= self.min_views)
    }

    /// The confirmed targets within `range` metres of a point.
    pub fn near(&self, centre: Point3<f64>, range: f64) -> impl Iterator<Item = &Target> {
        self.map.near(centre, range).filter(|target| target.views >= self.min_views)
    }

    /// Whatever may be within `range` metres of a point, confirmed or not, unless it was last seen to be gone.
    pub fn suspected(&self, centre: Point3<f64>, range: f64) -> impl Iterator<Item = &Target> {
        self.map.near(centre, range).filter(|target| target.seen_through == 0)
    }

    /// Takes in one frame, and gives each observation's target if that is confirmed. One camera's frames must come in order.
    /// An organ is ignored unless `counts` holds for its form and place.
    pub fn update(
        &mut self,
        frame: &RgbdFrame,
        observations: &[Observation],
        counts: impl Fn(Form, &Point3<f64>) -> bool,
    ) -> Vec<Option<u64>> {
        let (mut views, camera) = (views(frame, observations), Point3::from(frame.pose().translation.vector));
        views.retain(|view| counts(view.form, &view.location.position));
        let range = views.iter().map(|view| (view.location.position - camera).norm() + 0.3).fold(MIN_RANGE, f64::max);
        let mut targets =
            self.map.take(&camera, range, |target| pixel(frame, &target.location.position, 0.3).is_some());
        targets.iter_mut().for_each(|target| target.missed = target.missed.saturating_add(1));

        let mut ids = vec![None; observations.len()];
        let mut pairings: Vec<_> = views.iter().zip(pairing::pair(&views, &targets)).collect();
        pairings.sort_by_key(|(_, pairing)| pairing.target.is_none());
        for (view, pairing) in pairings {
            let index = match pairing.target {
                Some(index) => {
                    targets[index].update(view, &pairing.shift);
                    index
                }
                None if targets.iter().any(|target| target.could_be(view, &pairing.shift)) => continue,
                None => {
                    targets.push(Target::new(self.next_id, view, &pairing.shift));
                    self.next_id += 1;
                    targets.len() - 1
                }
            };
            let target = &targets[index];
            ids[view.observation] = (target.views >= self.min_views).then_some(target.id);
        }

        merge_twins(&mut targets);
        for mut target in targets {
            if !self.is_gone(frame, &mut target) {
                self.map.insert(target);
            }
        }
        let memory = |target: &Target| if target.views < self.min_views { TENTATIVE_TIME } else { MEMORY };
        self.map.tidy(|target| frame.stamp() < target.last_seen + memory(target));
        ids
    }

    fn is_gone(&self, frame: &RgbdFrame, target: &mut Target) -> bool {
        target.seen_through =
            if target.missed > 0 && sees_through(frame, target) { target.seen_through + 1 } else { 0 };
        let may_swing_back = target.swing > 0.3 * target.location.radius && frame.stamp() < target.last_seen + SWING;
        (target.seen_through >= GONE_FRAMES && !may_swing_back)
            || (target.views < self.min_views && target.missed > TENTATIVE_FRAMES)
    }
}

/// The located observations in the world frame. Of several boxes on one organ, the most certain speaks for it.
fn views<'a>(frame: &RgbdFrame, observations: &'a [Observation]) -> Vec<View<'a>> {
    let (pose, stamp) = (frame.pose(), frame.stamp());
    let in_world =
        observations.iter().enumerate().filter_map(|(observation, Observation { detection, form, location })| {
            let location =
                location.ok().filter(|location| location.position.coords.norm() < Tracker::RANGE)?.transformed(pose);
            Some(View { observation, detection, form: *form, location, camera: pose.translation.vector.into(), stamp })
        });
    let mut candidates: Vec<_> = in_world.collect();
    // A disease model takes a flower or a fruit between leaves for a lesion.
    let is_on_organ = |leaf: &View| {
        let [x, y] = leaf.detection.bbox.centre();
        let mut organs = observations.iter().filter(|seen| seen.form != Form::Leaf).map(|seen| seen.detection.bbox);
        organs.any(|organ| (organ.x0..organ.x1).contains(&x) && (organ.y0..organ.y1).contains(&y))
    };
    candidates.retain(|view| view.form != Form::Leaf || !is_on_organ(view));
    candidates.sort_by(|a, b| b.detection.called.score.total_cmp(&a.detection.called.score));
    let mut views: Vec<View> = Vec::new();
    for view in candidates {
        if !views.iter().any(|kept| kept.form == view.form && kept.location.coincides_with(&view.location)) {
            views.push(view);
        }
    }
    views
}

/// Two tracks that have drifted onto one organ become the older.
fn merge_twins(targets: &mut Vec<Target>) {
    targets.sort_by_key(|target| target.id);
    for younger in (1..targets.len()).rev() {
        let is_twin = |older: &Target| {
            let young = &targets[younger];
            let reach = 0.7 * older.location.radius.min(young.location.radius);
            older.form == young.form
                && older.missed.min(young.missed) == 0
                && (older.rest - young.rest).norm_squared() < reach * reach
        };
        if targets[..younger].iter().any(is_twin) {
            targets.remove(younger);
        }
    }
}

/// Where a point of the world appears, if that is within this share of the image's size from the image.
fn pixel(frame: &RgbdFrame, point: &Point3<f64>, margin: f64) -> Option<([f64; 2], f64)> {
    let (point, (width, height)) = (frame.pose().inverse_transform_point(point), frame.intrinsics().size());
    let is_near = |value: f64, size: u32| (-margin..1.0 + margin).contains(&(value / f64::from(size)));
    frame.intrinsics().project(&point).filter(|&[u, v]| is_near(u, width) && is_near(v, height)).map(|at| (at, point.z))
}

/// Whether depth was measured behind the target nearly all over its middle. Holes and nearer things prove nothing.
fn sees_through(frame: &RgbdFrame, target: &Target) -> bool {
    let radius = target.location.radius;
    let is_behind = |[x, y]: &[f64; 2]| {
        let point = target.location.position + frame.pose() * Vector3::new(*x, *y, 0.0) * radius;
        let slack = |z: f64| if target.location.patch.is_some() { radius } else { 0.3 * radius } + 0.008 * z * z;
        pixel(frame, &point, 0.0).is_some_and(|(at, z)| frame.depth().at(at).is_some_and(|depth| depth > z + slack(z)))
    };
    [[0.0, 0.0], [0.4, 0.0], [-0.4, 0.0], [0.0, 0.4], [0.0, -0.4]].into_iter().filter(is_behind).count() >= 4
}
