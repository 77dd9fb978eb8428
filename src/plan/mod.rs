//! Which fruit to pick next.

use std::time::Duration;

use nalgebra::Isometry3;
use serde::Serialize;

use crate::config::{PickRules, Workspace};
use crate::track::Target;

/// The ripe class must score this many times as much as any other.
const MIN_LEAD: f64 = 1.5;

/// A request to pick one fruit, in the world frame. As JSON it is a line of `goals.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename = "pick")]
pub struct PickGoal {
    /// The target's id.
    pub target: u64,
    /// Its class.
    pub class: String,
    /// The name of the world frame.
    pub frame: String,
    /// The fruit's centre, in metres.
    pub position: [f64; 3],
    /// In metres.
    pub radius: f64,
    /// A unit vector from the camera to the fruit.
    pub view: [f64; 3],
    /// When the fruit was last seen; seconds in JSON.
    #[serde(with = "crate::config::seconds")]
    pub stamp: Duration,
}

impl PickGoal {
    /// The goal for this target.
    pub fn new(target: &Target, frame: &str) -> Self {
        Self {
            target: target.id,
            class: target.class().into(),
            frame: frame.into(),
            position: target.location.position.into(),
            radius: target.location.radius,
            view: target.view.into_inner().into(),
            stamp: target.last_seen,
        }
    }
}

impl std::fmt::Display for PickGoal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { target, class, frame, position, radius, .. } = self;
        write!(f, "pick target {target} ({class}, radius {:.0} mm) at {position:.3?} m in {frame}", radius * 1e3)
    }
}

/// Why a target gets no goal.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Skip {
    /// Each fruit gets one.
    #[error("it has had a goal")]
    Attempted,
    /// Its class is not picked.
    #[error("it is not ripe fruit")]
    NotRipe,
    /// Some views, or some scores, say otherwise.
    #[error("its ripeness is in doubt")]
    Doubtful,
    /// No tomato is that size, so the depth or the box is wrong.
    #[error("its size is outside pick.radius")]
    Size,
    /// The arm may not go there.
    #[error("it is outside the workspace")]
    OutOfReach,
}

/// Judges a target. `to_workspace` takes points from the world frame to the workspace's.
pub fn judge(
    target: &Target,
    rules: &PickRules,
    workspace: Option<&Workspace>,
    to_workspace: &Isometry3<f64>,
) -> Result<(), Skip> {
    let require = |holds: bool, otherwise| if holds { Ok(()) } else { Err(otherwise) };
    let is_picked = |class: &str| rules.classes.iter().any(|picked| picked == class);
    require(!target.attempted, Skip::Attempted)?;
    require(is_picked(target.class()), Skip::NotRipe)?;

    let (ripe, others): (Vec<_>, Vec<_>) = target.opinions().into_iter().partition(|(class, _)| is_picked(class));
    let (share, score) =
        ripe.iter().fold((0.0, 0.0), |(share, score), (_, opinion)| (share + opinion.share, score + opinion.score));
    let leads = others.iter().all(|(_, other)| score >= MIN_LEAD * other.score);
    // The slack absorbs the rounding of running means.
    let agreed = share + 1e-9 >= rules.min_agreement && score + 1e-6 >= rules.min_score;
    require(agreed && leads && is_picked(&target.last_called), Skip::Doubtful)?;

    require((rules.radius[0]..=rules.radius[1]).contains(&target.location.radius), Skip::Size)?;
    let place = to_workspace * target.location.position;
    require(
        place.iter().all(|value| value.is_finite()) && workspace.is_none_or(|workspace| workspace.contains(&place)),
        Skip::OutOfReach,
    )
}
