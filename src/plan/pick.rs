//! Which fruit may be picked, in which order, and by which way in.

use nalgebra::{Isometry3, Point3, Translation3, UnitQuaternion, Vector3};

use super::efforts::History;
use super::geometry::{Direction, facing, fan};
use super::gripper::{Obstacle, Sweep};
use super::skip::require;
use super::{Goal, Pick, Setting, Skip, Task};
use crate::config::Detach;
use crate::track::Target;
use crate::world::Seen;

/// The ripe class must score this many times as much as any other.
const MIN_LEAD: f64 = 1.5;
/// Between the fruit and each open finger: wished for, and the least.
const FINGER_GAP: [f64; 2] = [0.006, 0.002];
/// Depth this near the fruit's skin is taken for the fruit, or its calyx.
pub const OWN_SKIN: f64 = 0.006;
/// Surfaces are sampled this finely.
const SPACING: f64 = 0.004;
/// The length of gripper body that is checked. The arm checks the rest.
const BODY: f64 = 0.08;
/// What a radian of tilt costs, and a way that is all unseen, where the tightest gap costs 1.
const TILT_COST: f64 = 0.6;
const UNSEEN_COST: f64 = 2.0;
/// No more of the way than this may be unseen.
const MAX_UNSEEN: f64 = 0.35;
/// From the crate's rim to the centre of a fruit that is let go, in its radii.
const DROP: f64 = 2.0;

/// Whether a fruit is worth looking for a way to.
pub fn judge(setting: &Setting, target: &Target, history: &History) -> Result<(), Skip> {
    let (config, gripper, place) = (setting.config, &setting.arm.config.gripper, &target.location);
    let (rules, is_picked) = (&config.pick, |class: &str| config.pick.classes.iter().any(|picked| picked == class));
    require(is_picked(target.class()), Skip::NotRipe)?;
    history.allows(rules.max_attempts)?;
    setting.require_unclaimed(target)?;

    let (ripe, rival) = target.support(is_picked);
    let agreed = ripe.reaches(rules.min_agreement, rules.min_score) && ripe.score >= MIN_LEAD * rival;
    require(agreed && is_picked(&target.last_called), Skip::Doubtful)?;
    let fits = gripper.fingers == 0 || 2.0 * (place.radius + FINGER_GAP[1]) <= gripper.max_opening;
    require(fits && (rules.radius[0]..=rules.radius[1]).contains(&place.radius), Skip::Size)?;
    require(place.covariance.diagonal().max().sqrt() <= rules.max_uncertainty, Skip::Uncertain)?;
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

/// The goal with the best way in.
pub fn goal(setting: &Setting, target: &Target, history: &History) -> Result<Goal, Skip> {
    let (rules, gripper) = (&setting.config.pick, &setting.arm.config.gripper);
    let (centre, radius) = (target.location.position, target.location.radius);
    let opening = gripper.max_opening.min(2.0 * (radius + FINGER_GAP[0]));
    let back = if gripper.detach == Detach::Pull { rules.approach.max(gripper.pull) } else { rules.approach };
    let obstacles = if rules.check_approach { obstacles(setting, target, back) } else { Vec::new() };
    let sweep = Sweep::new(gripper, radius, opening, rules.clearance);

    let (mut best, mut skip) = (None::<(UnitQuaternion<f64>, f64)>, None);
    for (tilt, way) in fan(target.view, rules.max_tilt_degrees).filter(|(_, way)| history.is_new(way)) {
        if best.is_some_and(|(_, cost)| cost <= TILT_COST * tilt) {
            break;
        }
        let start = centre - *way * back;
        let permitted = setting.bounds.permit_line(&start, &centre, radius.max(gripper.body_radius));
        if let Err(why) =
            permitted.and([start, centre].iter().try_for_each(|at| setting.bounds.reaches(at, Some(&way))))
        {
            skip.get_or_insert(why);
            continue;
        }
        skip = Some(Skip::NoClearApproach);
        let Some((turn, tightness)) = sweep.best_turn(&facing(&way), &obstacles) else { continue };
        let unseen = if rules.check_approach { unseen(setting, &centre, &turn, opening) } else { 0.0 };
        let cost = TILT_COST * tilt + tightness + UNSEEN_COST * unseen;
        if unseen <= MAX_UNSEEN && best.is_none_or(|(_, best)| cost < best) {
            best = Some((turn, cost));
        }
    }
    let grasp = Isometry3::from_parts(centre.into(), best.ok_or(skip.unwrap_or(Skip::GaveUp))?.0);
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
    };
    Ok(setting.goal(Task::Pick(Box::new(pick)), target, centre, radius))
}

fn obstacles(setting: &Setting, target: &Target, back: f64) -> Vec<Obstacle> {
    let (centre, radius, gripper) = (target.location.position, target.location.radius, &setting.arm.config.gripper);
    let (range, sight) = (back + gripper.finger_length + BODY, target.view.cast::<f32>());
    let [own, around_fingers] = [radius + OWN_SKIN, radius + 0.045].map(|metres| (metres * metres) as f32);
    // No way in comes from behind.
    let matters = |offset: &Vector3<f32>| {
        let distance = offset.norm_squared();
        distance > own && (distance < around_fingers || offset.dot(&sight) < 0.02)
    };
    let points = setting.world.space.surfaces(&centre, range, SPACING, matters);
    let balls = setting.neighbours(target, range).into_iter();
    let balls = balls.map(|ball| Obstacle { offset: (ball.position - centre).cast(), radius: ball.radius as f32 });
    balls.chain(points.into_iter().map(|offset| Obstacle { offset, radius: 0.0 })).collect()
}

/// The share of the fingers' and the body's way that no camera has seen.
fn unseen(setting: &Setting, centre: &Point3<f64>, turn: &UnitQuaternion<f64>, opening: f64) -> f64 {
    let (gripper, axis): (_, Direction) = (&setting.arm.config.gripper, turn * Vector3::z_axis());
    let (mut all, mut unseen) = (0.0, 0.0);
    for step in 0..6 {
        let back = 0.015 + 0.025 * f64::from(step);
        let aside = if back < gripper.finger_length { opening / 2.0 } else { gripper.body_radius };
        for [x, y] in [[0.0, 1.0], [0.0, -1.0], [0.7, 0.0], [-0.7, 0.0]] {
            let point = centre - *axis * back + turn * Vector3::new(x, y, 0.0) * aside;
            all += 1.0;
            unseen += f64::from(matches!(setting.world.space.at(&point), Seen::Hidden | Seen::OutOfView));
        }
    }
    unseen / all
}
