//! One id for each organ, from frame to frame.

mod target;

use std::time::Duration;

pub use target::{Opinion, Target};

use crate::camera::RgbdFrame;
use crate::perception::Observation;
use target::View;

/// A target that is not confirmed is forgotten after this many frames without it.
const TENTATIVE_FRAMES: u32 = 5;
/// Any target is forgotten after this long, as odometry has drifted by then.
const MEMORY: Duration = Duration::from_secs(600);
/// A target is gone when the camera has seen through its place in this many frames in a row.
const GONE_FRAMES: u32 = 5;
/// The squared Mahalanobis distance that holds 99% of the views of one organ.
const SAME_ORGAN: f64 = 11.3;

/// The organs seen so far.
pub struct Tracker {
    min_views: u32,
    /// Each with the number of frames since its last view.
    targets: Vec<(Target, u32)>,
    next_id: u64,
}

impl Tracker {
    /// A target is confirmed once it has been located in `min_views` frames.
    pub fn new(min_views: u32) -> Self {
        Self { min_views, targets: Vec::new(), next_id: 1 }
    }

    /// Forgets every target, as when time has jumped back.
    pub fn restart(&mut self) {
        self.targets.clear();
    }

    /// The confirmed targets.
    pub fn targets(&self) -> impl Iterator<Item = &Target> + Clone {
        self.targets.iter().map(|(target, _)| target).filter(|target| target.views >= self.min_views)
    }

    /// Notes that a goal has been sent for this target.
    pub fn mark_attempted(&mut self, id: u64) {
        self.targets.iter_mut().filter(|(target, _)| target.id == id).for_each(|(target, _)| target.attempted = true);
    }

    /// Takes in one frame's observations. Frames must come in order of time.
    pub fn update(&mut self, frame: &RgbdFrame, observations: &[Observation]) {
        let (pose, stamp) = (frame.pose(), frame.stamp());
        let in_world = observations.iter().filter_map(|Observation { detection, form, location }| {
            let location = location.ok()?.transformed(pose);
            Some(View { detection, form: *form, location, camera: pose.translation.vector.into(), stamp })
        });
        // Of several boxes on one organ, the most certain speaks for it.
        let mut candidates: Vec<_> = in_world.collect();
        candidates.sort_by(|a, b| b.detection.called.score.total_cmp(&a.detection.called.score));
        let mut views: Vec<View> = Vec::new();
        for view in candidates {
            if !views.iter().any(|kept| kept.form == view.form && kept.location.coincides_with(&view.location)) {
                views.push(view);
            }
        }

        self.targets.iter_mut().for_each(|(_, missed)| *missed = missed.saturating_add(1));
        let mut is_new = vec![true; views.len()];
        for (_, index, number) in self.pairings(&views) {
            let (target, missed) = &mut self.targets[index];
            if is_new[number] && *missed > 0 {
                target.update(&views[number]);
                (is_new[number], *missed) = (false, 0);
            }
        }
        self.targets.retain_mut(|(target, missed)| {
            target.seen_through = if *missed > 0 && sees_through(frame, target) { target.seen_through + 1 } else { 0 };
            let is_tentative = target.views < self.min_views;
            !(target.seen_through >= GONE_FRAMES
                || (is_tentative && *missed > TENTATIVE_FRAMES)
                || stamp > target.last_seen + MEMORY)
        });
        for (view, _) in views.iter().zip(is_new).filter(|&(_, is_new)| is_new) {
            if !self
                .targets
                .iter()
                .any(|(target, _)| target.form == view.form && target.location.coincides_with(&view.location))
            {
                self.targets.push((Target::new(self.next_id, view), 0));
                self.next_id += 1;
            }
        }
    }

    /// The distance, target and view of each pair that could be one organ, nearest first.
    fn pairings(&self, views: &[View]) -> Vec<(f64, usize, usize)> {
        let mut pairs = Vec::new();
        for (index, (Target { form, location: known, .. }, _)) in self.targets.iter().enumerate() {
            for (number, View { location: seen, .. }) in views.iter().enumerate().filter(|(_, view)| view.form == *form)
            {
                let offset = seen.position - known.position;
                let within_error = || {
                    (known.covariance + seen.covariance)
                        .try_inverse()
                        .is_some_and(|inverse| offset.dot(&(inverse * offset)) < SAME_ORGAN)
                };
                if known.coincides_with(seen) || (offset.norm() < 2.0 * (known.radius + seen.radius) && within_error())
                {
                    pairs.push((offset.norm(), index, number));
                }
            }
        }
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        pairs
    }
}

/// Whether depth was measured behind the target all over its middle. Holes and nearer things prove nothing.
fn sees_through(frame: &RgbdFrame, target: &Target) -> bool {
    let (centre, radius) = (frame.pose().inverse_transform_point(&target.location.position), target.location.radius);
    [[0.0, 0.0], [0.4, 0.0], [-0.4, 0.0], [0.0, 0.4], [0.0, -0.4]].iter().all(|&[x, y]| {
        let pixel = frame.intrinsics().project(&(centre + nalgebra::Vector3::new(x, y, 0.0) * radius));
        pixel.and_then(|pixel| frame.depth().at(pixel)).is_some_and(|depth| depth > centre.z + radius)
    })
}
