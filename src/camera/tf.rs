//! The transform tree, which answers only for the asked time and only where it is unambiguous.

use std::collections::HashMap;
use std::time::Duration;

use nalgebra::{Isometry3, Translation3, UnitQuaternion};
use transforms::Registry;
use transforms::geometry::{Quaternion, Vector3};
use transforms::time::{Stamp, Timestamp};

use super::Transform;

/// How long moving transforms are kept, and how long a publisher's claim on a frame lasts.
const HISTORY: Duration = Duration::from_secs(10);
/// Localisers date their transforms a little ahead. One from further ahead is left over from before a jump in time.
const MAX_AHEAD: Duration = Duration::from_secs(2);

/// A live pose is not guessed across a longer silence, as in a break of the network, unless it has not changed.
const MAX_GAP: Duration = Duration::from_millis(1200);

/// Someone says that a frame hangs from `parent`: for good, or as of a time.
struct Claim {
    parent: String,
    heard: Option<Duration>,
    /// The stamp and the pose that it last gave.
    last: (Duration, [f64; 7]),
}

/// The transforms of the last seconds, and the static ones.
pub struct TransformTree {
    registry: Registry,
    claims: HashMap<String, Vec<Claim>>,
    max_gap: Duration,
}

fn timestamp(time: Duration) -> Timestamp {
    Timestamp::from_nanos(time.as_nanos() as u64)
}

/// tf2 ignores a leading slash, which ROS 1 allowed.
fn frame_name(name: &str) -> &str {
    name.trim_start_matches('/')
}

impl Default for TransformTree {
    fn default() -> Self {
        Self { registry: Registry::with_max_age(HISTORY), claims: HashMap::new(), max_gap: MAX_GAP }
    }
}

impl TransformTree {
    /// A tree that forgets only when told to, for a file that may give transforms long before their images.
    pub fn lasting() -> Self {
        Self { registry: Registry::new(), claims: HashMap::new(), max_gap: Duration::MAX }
    }

    /// Forgets what is too old to matter to an image of this time.
    pub fn advance_to(&mut self, time: Duration) {
        self.registry.remove_transforms_before(timestamp(time.saturating_sub(HISTORY)));
    }

    /// Forgets what moves. Static transforms are published only once, so they stay.
    pub fn restart(&mut self) {
        self.registry.remove_transforms_before(Timestamp::from_nanos(u64::MAX));
        self.claims.values_mut().for_each(|claims| claims.retain(|claim| claim.heard.is_none()));
    }

    /// Takes in a transform, or says why not.
    pub fn add(&mut self, message: &Transform, is_static: bool, now: Duration) -> Result<(), String> {
        let (parent, child, time) =
            (frame_name(&message.header.frame), frame_name(&message.child), message.header.stamp);
        if !is_static && time > now + MAX_AHEAD {
            return Ok(());
        }
        let refuse = |cause: &dyn std::fmt::Display| format!("ignored the transform from {parent} to {child}: {cause}");
        let Isometry3 { translation: t, rotation: r } =
            Transform::isometry(message.pose).map_err(|error| refuse(&error))?;
        let rotation = Quaternion::from_wxyz(r.w, r.i, r.j, r.k);
        let stamp = if is_static { Stamp::Static } else { Stamp::At(timestamp(time)) };
        let transform = transforms::Transform::new(parent, child, Vector3::new(t.x, t.y, t.z), rotation, stamp)
            .map_err(|error| refuse(&error))?;

        let claims = self.claims.entry(child.into()).or_default();
        let is_same = |claim: &Claim| claim.parent == parent && claim.heard.is_none() == is_static;
        let has_jumped = |&Claim { last: (before, pose), .. }: &Claim| {
            time.saturating_sub(before) > self.max_gap && pose != message.pose
        };
        if claims.last().is_some_and(|latest| !is_same(latest) || has_jumped(latest)) {
            self.registry.remove_frame(child);
        }
        claims.retain(|claim| !is_same(claim) && claim.heard.is_none_or(|heard| now < heard + HISTORY));
        claims.push(Claim { parent: parent.into(), heard: (!is_static).then_some(now), last: (time, message.pose) });
        self.registry.add_transform(transform).map_err(|error| refuse(&error))
    }

    /// The pose that takes points from `source` to `target` at `time`.
    pub fn lookup(&self, target: &str, source: &str, time: Duration) -> Result<Isometry3<f64>, String> {
        let (target, source) = (frame_name(target), frame_name(source));
        if target == source {
            return Ok(Isometry3::identity());
        }
        let (from_target, from_source) = (self.ancestry(target), self.ancestry(source));
        for (own, other) in [(&from_target, &from_source), (&from_source, &from_target)] {
            for frame in own.iter().filter(|frame| !other.contains(frame)) {
                if let Some([one, other, ..]) = self.claims.get(*frame).map(Vec::as_slice) {
                    return Err(format!("the frame {frame} has two parents, {} and {}", one.parent, other.parent));
                }
            }
        }
        let found = self.registry.get_transform(target, source, timestamp(time));
        let found =
            found.map_err(|error| format!("no transform from {source} to {target} at the image's time: {error}"))?;
        let (t, r) = (found.translation(), found.rotation());
        Ok(Isometry3::from_parts(
            Translation3::new(t.x, t.y, t.z),
            UnitQuaternion::from_quaternion(nalgebra::Quaternion::new(r.w, r.x, r.y, r.z)),
        ))
    }

    /// The newest such pose, with its time unless it is static.
    pub fn latest(&self, target: &str, source: &str) -> Result<(Option<Duration>, Isometry3<f64>), String> {
        let stamp = self.registry.latest_common_time(frame_name(target), frame_name(source));
        let stamp = stamp.map_err(|error| format!("no transform from {source} to {target}: {error}"))?;
        let time = stamp.at().map(|time| Duration::from_nanos(time.as_nanos()));
        Ok((time, self.lookup(target, source, time.unwrap_or_default())?))
    }

    /// The frame to take for the world: `wanted` if the tree has it, else the root above `frame` if anything between moves.
    pub fn world_for<'a>(&'a self, frame: &'a str, wanted: &'a str) -> Option<&'a str> {
        let claims = |frame: &str| self.claims.get(frame).into_iter().flatten();
        let chain = self.ancestry(frame_name(frame));
        if self.connects(wanted, frame) {
            return Some(wanted);
        }
        chain
            .last()
            .copied()
            .filter(|_| chain.iter().flat_map(|frame| claims(frame)).any(|claim| claim.heard.is_some()))
    }

    /// Whether two frames hang from one root.
    pub fn connects(&self, one: &str, other: &str) -> bool {
        self.ancestry(frame_name(one)).last() == self.ancestry(frame_name(other)).last()
    }

    /// Whether the tree has this frame.
    pub fn knows(&self, frame: &str) -> bool {
        let frame = frame_name(frame);
        self.claims.iter().any(|(child, claims)| child == frame || claims.iter().any(|claim| claim.parent == frame))
    }

    /// The frame, its parent, and so on. The count bounds a loop in the tree.
    fn ancestry<'a>(&'a self, frame: &'a str) -> Vec<&'a str> {
        let parent = |frame: &&str| self.claims.get(*frame)?.last().map(|claim| claim.parent.as_str());
        std::iter::successors(Some(frame), parent).take(self.claims.len() + 1).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::camera::Header;

    fn add(tree: &mut TransformTree, [parent, child]: [&str; 2], x: f64, seconds: Option<u64>) {
        let time = Duration::from_secs(seconds.unwrap_or(0));
        let header = Header { stamp: time, frame: parent.into() };
        let message = Transform { header, child: child.into(), pose: [x, 0.0, 0.0, 0.0, 0.0, 0.0, 0.999] };
        tree.add(&message, seconds.is_none(), time).unwrap();
    }

    fn camera_x(tree: &TransformTree, seconds: u64) -> Result<f64, String> {
        tree.lookup("odom", "camera", Duration::from_secs(seconds)).map(|pose| pose.translation.x)
    }

    fn trolley() -> TransformTree {
        let mut tree = TransformTree::default();
        add(&mut tree, ["base", "camera"], 0.5, None);
        add(&mut tree, ["odom", "base"], 0.0, Some(100));
        add(&mut tree, ["odom", "base"], 1.0, Some(101));
        add(&mut tree, ["odom", "base"], 2.0, Some(102));
        tree
    }

    #[test]
    fn the_pose_is_interpolated_and_never_extrapolated() {
        assert_eq!(trolley().lookup("odom", "camera", Duration::from_millis(100_500)).unwrap().translation.x, 1.0);
        assert!(camera_x(&trolley(), 103).is_err());
    }

    #[test]
    fn no_pose_is_guessed_across_a_silence_in_which_it_changed() {
        for (x, expected) in [(2.0, Some(2.5)), (3.0, None)] {
            let mut tree = trolley();
            add(&mut tree, ["odom", "base"], x, Some(104));
            assert_eq!((camera_x(&tree, 103).ok(), camera_x(&tree, 104)), (expected, Ok(x + 0.5)));
        }
    }

    #[test]
    fn two_parents_are_both_named_until_one_has_been_silent_for_long() {
        let mut tree = trolley();
        add(&mut tree, ["map", "base"], 0.0, Some(102));
        assert_eq!(camera_x(&tree, 102), Err("the frame base has two parents, odom and map".into()));
        add(&mut tree, ["odom", "base"], 1.0, Some(120));
        assert_eq!(camera_x(&tree, 120), Ok(1.5));
    }

    #[test]
    fn a_restart_keeps_only_the_static_transforms() {
        let mut tree = trolley();
        tree.restart();
        assert!(camera_x(&tree, 101).is_err());
        add(&mut tree, ["odom", "base"], 3.0, Some(1));
        assert_eq!(camera_x(&tree, 1), Ok(3.5));
    }
}
