//! Which fruit may be picked, in which order, and with which poses.

use nalgebra::{Isometry3, Point3, Translation3, UnitQuaternion, Vector3};

use super::approach::{OWN_SKIN, Search};
use super::efforts::History;
use super::skip::require;
use super::{Goal, Pick, Setting, Skip, Task};
use crate::config::Detach;
use crate::track::Target;

/// The ripe class must score this many times as much as any other.
const MIN_LEAD: f64 = 1.5;
/// Between the fruit and each open finger: wished for, and the least.
const FINGER_GAP: [f64; 2] = [0.004, 0.002];
/// No more of a ripe fruit's skin is green.
const MAX_GREEN: f64 = 0.6;
/// Depth this near a fitted ball is its skin.
const SKIN: f32 = 0.004;
/// Where more than this share is hidden, stereo needs this many square metres of skin, or half a small fruit's face.
const PARTLY_HIDDEN: f64 = 0.25;
const MIN_SHOWN: f64 = 3.6e-4;
/// From the crate's rim to the centre of a fruit that is let go, in its radii.
const DROP: f64 = 2.0;

/// Whether a fruit is worth looking for a way to.
pub fn judge(setting: &Setting, target: &Target, history: &History) -> Result<(), Skip> {
    let (config, gripper, place) = (setting.config, &setting.arm.config.gripper, &target.location);
    let (rules, is_picked) = (&config.pick, |class: &str| config.pick.classes.iter().any(|picked| picked == class));
    require(is_picked(target.class()), Skip::NotRipe)?;
    history.allows(rules.max_attempts)?;
    setting.require_unclaimed(target)?;

    require(target.is_known_from(config.min_views), Skip::TooFewViews)?;
    let (ripe, rival) = target.support(is_picked);
    let agreed = ripe.reaches(rules.min_agreement, rules.min_score) && ripe.score >= MIN_LEAD * rival;
    require(agreed && is_picked(&target.last_called), Skip::Doubtful)?;
    let fits = gripper.fingers == 0 || 2.0 * (place.radius + FINGER_GAP[1]) <= gripper.max_opening;
    require(fits && (rules.radius[0]..=rules.radius[1]).contains(&place.radius), Skip::Size)?;
    require(place.covariance.diagonal().max().sqrt() <= rules.max_uncertainty, Skip::Uncertain)?;
    require(!target.has_jumped, Skip::Moving)?;
    setting.bounds.permit(&place.position, place.radius, &Vector3::zeros())?;
    setting.bounds.reaches(&place.position, None)?;

    let (doses, frame) = (setting.doses, &config.journal.frame);
    require(!doses.forbids_picking_elsewhere(setting.to_lasting.map(|_| &**frame)), Skip::NoLastingFrame)?;
    let is_treated = |to: Isometry3<f64>| doses.forbids_picking(frame, &(to * place.position), config.spray.zone);
    require(!setting.to_lasting.is_some_and(is_treated), Skip::PreHarvest)?;
    setting.require_in_sight(target)?;
    require(setting.carrying_since.is_none_or(|since| target.first_seen <= since), Skip::MaybeHeld)?;
    require(setting.velocity.is_none(), Skip::TrolleyMoving)?;
    let has_room = |own: &crate::config::Crate| setting.arm.in_crate < own.capacity;
    require(setting.arm.config.fruit_crate.as_ref().is_none_or(has_room), Skip::CrateFull)?;
    setting.require_room(target, config.arm_spacing)
}

/// How many of the others are in front of a fruit.
pub fn covered_by(target: &Target, others: &[&Target]) -> usize {
    let covers = |other: &&&Target| {
        let offset = other.location.position - target.location.position;
        let (along, radius) = (offset.dot(&target.view), target.location.radius);
        along < -0.5 * radius
            && offset.norm_squared() - along * along < (1.2 * (radius + other.location.radius)).powi(2)
    };
    others.iter().filter(covers).count()
}

/// Where the next way starts: at the crate, if there is one.
pub fn place(setting: &Setting, radius: f64) -> Option<Isometry3<f64>> {
    let own = setting.arm.config.fruit_crate.as_ref()?;
    let above = own.region().centre().xy().coords.push(own.max.z + DROP * radius);
    let downwards = Isometry3::new(above, Vector3::x() * std::f64::consts::PI);
    Some(setting.world.frames.pose(own.frame.as_deref())? * downwards)
}

/// A fruit that is mostly hidden can be located on the leaf that hides it, or as a small one on the sliver that shows.
fn is_behind_leaf(setting: &Setting, target: &Target) -> bool {
    let (place, sight) = (&target.location, target.view.cast::<f32>());
    let radius = place.radius as f32;
    let faces_camera = |at: &Vector3<f32>| (at.norm() - radius).abs() < SKIN && at.dot(&sight) < -0.3 * radius;
    let skin = setting.world.space.surfaces(&place.position, place.radius + OWN_SKIN, OWN_SKIN, faces_camera);
    let own = skin.iter().filter(|point| !point.is_green || &**target.class() == "green").count() as f64;
    let is_sliver = place.hidden > PARTLY_HIDDEN && own * OWN_SKIN.powi(2) < MIN_SHOWN.min(2.0 * place.radius.powi(2));
    is_sliver || own < (1.0 - MAX_GREEN) * skin.len() as f64
}

/// The goal with the best way in.
pub fn goal(setting: &Setting, target: &Target, history: &History) -> Result<Goal, Skip> {
    let (rules, gripper) = (&setting.config.pick, &setting.arm.config.gripper);
    let (centre, radius) = (target.location.position, target.location.radius);
    let opening = gripper.max_opening.min(2.0 * (radius + FINGER_GAP[0]));
    let back = if gripper.detach == Detach::Pull { rules.approach.max(gripper.pull) } else { rules.approach };
    require(!rules.check_approach || !is_behind_leaf(setting, target), Skip::BehindLeaf)?;
    let search = Search { setting, target, history, opening, back };
    let [firm, leaves] = if rules.check_approach { search.obstacles() } else { Default::default() };
    let (turn, brushes_leaves) = match search.best_way(&[&firm[..], &leaves].concat(), &[]) {
        Err(Skip::NoClearApproach) if rules.brush_leaves => (search.best_way(&firm, &leaves)?, true),
        clear => (clear?, false),
    };
    let grasp = Isometry3::from_parts(centre.into(), turn);
    let detach = match gripper.detach {
        Detach::Pull => grasp * Translation3::new(0.0, 0.0, -gripper.pull),
        Detach::Twist => grasp * UnitQuaternion::from_euler_angles(0.0, 0.0, gripper.twist_degrees.to_radians()),
    };
    let place = place(setting, radius);
    require(
        place.is_none_or(|pose| setting.bounds.is_outside_keep_out(&pose.translation.vector.into())),
        Skip::KeepOut,
    )?;
    let pick = Pick {
        approach: grasp * Translation3::new(0.0, 0.0, -rules.approach),
        grasp,
        detach,
        retreat: Isometry3::from_parts((grasp * Point3::new(0.0, 0.0, -back)).into(), detach.rotation),
        place,
        opening,
        max_force: gripper.max_force,
        fingers: gripper.fingers,
        brushes_leaves,
    };
    Ok(setting.goal(Task::Pick(Box::new(pick)), target, centre, radius))
}
