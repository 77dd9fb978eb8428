//! Which flowers and leaves may be sprayed, which of them share a pulse, and from where.

use std::time::Duration;

use nalgebra::{Isometry3, Point3, Vector3};

use super::efforts::History;
use super::geometry::{Direction, facing, fan, ring};
use super::skip::require;
use super::{Cone, Goal, Setting, Skip, Spray, Task};
use crate::config::Treatment;
use crate::journal::Dose;
use crate::track::Target;
use crate::world::Seen;

const HOUR: f64 = 3600.0;
const DAY: f64 = 24.0 * HOUR;
const MAX_ATTEMPTS: u32 = 3;
const MAX_TILT_DEGREES: f64 = 48.0;
/// How far from its pose a still nozzle may be, in metres, and how early or late a moving one's pulse, in seconds.
const AIM_ERROR: f64 = 0.005;
const TIMING_ERROR: f64 = 0.05;
/// A fruit with this score for a protected class is one.
const MAYBE_RIPE: f64 = 0.2;
/// This many red points in the cone are a fruit that the detector missed.
const RED_POINTS: usize = 8;
/// Rays are followed in steps of this many metres, which is less than a surface is thick.
const STEP: f64 = 0.012;
/// What is this far in front of a patch is not part of it.
const PATCH_DEPTH: f64 = 0.03;

/// Targets that one pulse covers.
struct Patch<'a> {
    members: Vec<&'a Target>,
    centre: Point3<f64>,
    /// To the furthest member's centre, and to its edge.
    spread: f64,
    radius: f64,
}

impl<'a> Patch<'a> {
    fn of(members: Vec<&'a Target>) -> Self {
        let places = members.iter().map(|member| &member.location);
        let centre = Point3::from(
            places.clone().map(|place| place.position.coords).sum::<Vector3<f64>>() / members.len() as f64,
        );
        let furthest =
            |edge: f64| places.clone().map(|at| (at.position - centre).norm() + edge * at.radius).fold(0.0, f64::max);
        Self { centre, spread: furthest(0.0), radius: furthest(1.0), members }
    }
}

/// The treatment that a target would get.
pub fn treatment<'a>(setting: &Setting<'a>, target: &Target) -> Result<&'a Treatment, Skip> {
    match setting.config.treatments.get(&**target.class()) {
        Some(treatment) => require(!treatment.report_only, Skip::ReportOnly).map(|()| treatment),
        // No spray cures a virus.
        None => Err(if target.class().contains("virus") { Skip::ReportOnly } else { Skip::NoTreatment }),
    }
}

/// Whether a flower or leaf is worth aiming at.
pub fn judge(setting: &Setting, target: &Target, history: &History) -> Result<(), Skip> {
    let (config, rules, treatment) = (setting.config, &setting.config.spray, treatment(setting, target)?);
    require(setting.arm.config.nozzle.holds(&treatment.product), Skip::NoArm)?;
    let to_lasting = setting.to_lasting.filter(|_| !setting.doses.forbids_spraying_elsewhere(&config.journal.frame));
    let place = to_lasting.ok_or(Skip::NoLastingFrame)? * target.location.position;
    setting.require_unclaimed(target)?;
    require(
        !cooling(setting, &place, treatment).any(|dose| dose.cone.touches(&place, rules.place_tolerance)),
        Skip::Dosed,
    )?;
    history.allows(MAX_ATTEMPTS)?;

    require(target.is_known_from(rules.min_views), Skip::TooFewViews)?;
    // Diseases that look alike and get the same are no disagreement.
    let gets_the_same = |class: &str| config.treatments.get(class) == Some(treatment);
    let agreed = target.support(gets_the_same).0.reaches(rules.min_agreement, rules.min_score);
    require(agreed && gets_the_same(&target.last_called), Skip::Doubtful)?;
    require(!target.has_jumped, Skip::Moving)?;
    setting.bounds.permit(&target.location.position, 0.0, &Vector3::zeros())?;
    setting.require_in_sight(target)?;
    require(setting.velocity.is_none_or(|velocity| velocity.norm() <= rules.max_speed), Skip::TrolleyMoving)?;
    require(!setting.arm.is_dry && setting.arm.tank.is_none_or(|left| left >= treatment.dose_ml), Skip::TankEmpty)?;
    // A pick that is under way would end inside the new interval.
    let closes_zone = treatment.pre_harvest_days > Some(0.0) && setting.carrying_since.is_some();
    setting.require_room(target, if closes_zone { f64::MAX } else { config.arm_spacing })
}

fn cooling<'a>(setting: &Setting<'a>, place: &Point3<f64>, treatment: &'a Treatment) -> impl Iterator<Item = &'a Dose> {
    setting.doses.cooling(&setting.config.journal.frame, place, &treatment.product, treatment.cooldown_hours * HOUR)
}

/// The goal for a target, with as many of the others that are due as the cone can cover.
pub fn goal(setting: &Setting, target: &Target, history: &History, due: &[&Target]) -> Result<Goal, Skip> {
    let (own, nozzle) = (treatment(setting, target)?, &setting.arm.config.nozzle);
    let distance = |other: &Target| (other.location.position - target.location.position).norm();
    // A neighbour just outside the cone could never get a dose of its own, so the nozzle stands back for it.
    let widest = nozzle.max_stand_off * nozzle.half_angle().tan() - AIM_ERROR;
    let reach = 2.0 * (own.stand_off * nozzle.half_angle().tan()).max(target.location.radius)
        + setting.config.spray.place_tolerance;
    let joins =
        |other: &&Target| other.id != target.id && distance(other) < reach && treatment(setting, other) == Ok(own);
    let mut neighbours: Vec<_> = due.iter().copied().filter(joins).collect();
    neighbours.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
    let mut patches = vec![Patch::of(vec![target])];
    for neighbour in neighbours {
        let larger = Patch::of([&patches[patches.len() - 1].members[..], &[neighbour]].concat());
        patches.extend((larger.radius <= widest).then_some(larger));
    }
    let alone = || aim(setting, &patches[0], own, history);
    let merged = patches[1..].last().and_then(|patch| aim(setting, patch, own, history).ok());
    merged.map_or_else(alone, Ok)
}

/// From the treatment's stand-off, or from further back where the plants leave the nozzle no room.
fn aim(setting: &Setting, patch: &Patch, treatment: &Treatment, history: &History) -> Result<Goal, Skip> {
    let further = (treatment.stand_off + 2.0 * setting.arm.config.nozzle.max_stand_off) / 3.0;
    let [first, second] =
        if history.setbacks() == 0 { [treatment.stand_off, further] } else { [further, treatment.stand_off] };
    let from = |stand_off| aim_from(setting, patch, treatment, history, stand_off);
    from(first).or_else(|why| from(second).map_err(|_| why))
}

fn aim_from(
    setting: &Setting,
    patch: &Patch,
    treatment: &Treatment,
    history: &History,
    stand_off: f64,
) -> Result<Goal, Skip> {
    let (rules, nozzle, first) = (&setting.config.spray, &setting.arm.config.nozzle, patch.members[0]);
    let to_lasting = setting.to_lasting.ok_or(Skip::NoLastingFrame)?;
    require(is_below_cap(setting, &(to_lasting * patch.centre), treatment), Skip::Capped)?;
    let (velocity, pulse) = (setting.velocity.unwrap_or_default(), treatment.dose_ml / nozzle.flow);
    let tolerance = AIM_ERROR + velocity.norm() * (pulse / 2.0 + TIMING_ERROR);
    let half_angle = nozzle.half_angle();
    let stand_off = stand_off.max(patch.radius / half_angle.tan());
    require(stand_off <= nozzle.max_stand_off, Skip::TooLarge)?;

    // The boxes were placed when the frame was taken, and the trolley has gone on since.
    let travel = |after: Duration| velocity * (setting.now.saturating_sub(first.last_seen) + after).as_secs_f64();
    let try_way = |axis: Direction| {
        let cone =
            Cone { apex: patch.centre - *axis * stand_off, axis, half_angle, length: stand_off + rules.overshoot };
        let permitted = |after| setting.bounds.permit(&cone.apex, nozzle.body_radius + tolerance, &travel(after));
        permitted(rules.latency)?;
        setting.bounds.reaches(&(cone.apex - travel(rules.latency)), Some(&axis))?;
        let lasting = cone.transformed(&to_lasting);
        let is_wetted = |dose: &Dose| lasting.touches(&dose.centre, dose.spread + rules.place_tolerance + tolerance);
        require(!cooling(setting, &(to_lasting * patch.centre), treatment).any(is_wetted), Skip::BesideDose)?;
        require(!takes_in_fruit(setting, &cone, tolerance), Skip::FruitInCone)?;
        check_space(setting, &cone, stand_off - patch.spread)?;
        let times = (1..=20).map(|step| rules.latency + (rules.lifetime - rules.latency) * step / 20);
        Ok((cone, times.take_while(|&after| permitted(after).is_ok()).last().unwrap_or(rules.latency)))
    };
    let mut skip = None;
    let mut ways = fan(first.view, MAX_TILT_DEGREES).filter(|(_, way)| history.is_new(way));
    let found = ways.find_map(|(_, axis)| try_way(axis).map_err(|why: Skip| skip.get_or_insert(why)).ok());
    let (cone, lasts) = found.ok_or(skip.unwrap_or(Skip::GaveUp))?;
    let spray = Spray {
        targets: patch.members.iter().map(|member| member.id).collect(),
        spread: patch.spread,
        nozzle: Isometry3::from_parts(cone.apex.into(), facing(&cone.axis)),
        cone,
        tolerance,
        velocity,
        product: treatment.product.clone(),
        dose_ml: treatment.dose_ml,
        pulse: Duration::from_secs_f64(pulse),
        expires: setting.now + lasts,
    };
    Ok(setting.goal(Task::Spray(Box::new(spray)), first, patch.centre, patch.radius))
}

/// The cap holds for the new dose's zone, and for the zone of each earlier dose that it would be in.
fn is_below_cap(setting: &Setting, place: &Point3<f64>, treatment: &Treatment) -> bool {
    let (frame, zone, cap) = (&setting.config.journal.frame, setting.config.spray.zone, treatment.zone_cap as usize);
    let near: Vec<_> =
        setting.doses.recent(frame, place, &treatment.product, treatment.cap_days * DAY, 2.0 * zone).collect();
    let around = |point: Point3<f64>| near.iter().filter(move |dose| (dose.centre - point).xy().norm() <= zone);
    near.len() < cap || (around(*place).count() < cap && around(*place).all(|dose| around(dose.centre).count() < cap))
}

fn takes_in_fruit(setting: &Setting, cone: &Cone, tolerance: f64) -> bool {
    let (rules, world) = (&setting.config.spray, setting.world);
    let (margin, is_protected) =
        (rules.fruit_margin + tolerance, |class: &str| rules.protected.iter().any(|one| one == class));
    let range = cone.length / cone.half_angle.cos() + margin + 0.15;
    let is_hit = |fruit: &Target| {
        let (ripe, place) = (fruit.support(is_protected).0, &fruit.location);
        let doubt = 2.0 * place.covariance.diagonal().max().sqrt();
        (ripe.share > 0.0 || ripe.score >= MAYBE_RIPE) && cone.touches(&place.position, place.radius + doubt + margin)
    };
    let may_be_hit = |glimpse: &crate::world::Glimpse| {
        let distance = (cone.apex - glimpse.camera()).norm();
        let steps =
            (0..=(2.0 * range / STEP) as u32).map(move |step| (distance - range + f64::from(step) * STEP).max(0.0));
        glimpse.unplaced.iter().any(|(sight, radius)| {
            steps.clone().any(|metres| cone.touches(&(glimpse.camera() + **sight * metres), radius * metres + margin))
        })
    };
    world.tracker.suspected(cone.apex, range).any(is_hit)
        || world.glimpses.values().any(may_be_hit)
        || world.space.red_points(|point| cone.touches(point, margin)) >= RED_POINTS
}

/// Follows rays over the cone until they land. Up to the patch all must have been seen, and past it in view.
fn check_space(setting: &Setting, cone: &Cone, to_patch: f64) -> Result<(), Skip> {
    let (space, body) = (&setting.world.space, setting.arm.config.nozzle.body_radius);
    let mut around_nozzle = ring(&cone.axis, 2.0, 6).map(|way| cone.apex + *way * body);
    require(around_nozzle.all(|point| space.at(&point) != Seen::Surface), Skip::Shielded)?;
    for (share, count) in [(0.0, 1), (0.5, 6), (1.0, 12)] {
        let tilt = share * cone.half_angle;
        for ray in ring(&cone.axis, tilt, count) {
            for along in (0..=(cone.length / STEP) as u32).map(|step| f64::from(step) * STEP) {
                match space.at(&(cone.apex + *ray * along / tilt.cos())) {
                    Seen::Free => {}
                    Seen::Surface if count == 1 && along < to_patch - PATCH_DEPTH => return Err(Skip::Shielded),
                    Seen::Surface => break,
                    Seen::Hidden if along > to_patch => {}
                    Seen::Hidden | Seen::OutOfView => return Err(Skip::UnseenInCone),
                }
            }
        }
    }
    Ok(())
}

/// What the journal keeps of a spray goal.
pub fn dose(
    goal: &Goal,
    spray: &Spray,
    treatment: &Treatment,
    frame: &str,
    to_lasting: &Isometry3<f64>,
    clock: f64,
) -> Dose {
    let width = (goal.position - spray.cone.apex).norm() * spray.cone.half_angle.tan();
    // The valve may open as late as this.
    let latest = spray.expires.saturating_sub(goal.stamp) + spray.pulse;
    Dose {
        record: 0,
        product: spray.product.clone(),
        millilitres: spray.dose_ml,
        targets: spray.targets.len(),
        frame: frame.into(),
        centre: to_lasting * goal.position,
        spread: spray.spread,
        cone: spray.cone.transformed(to_lasting),
        footprint: std::f64::consts::PI * width * width,
        clock: clock + latest.as_secs_f64(),
        cooldown: treatment.cooldown_hours * HOUR,
        pre_harvest: treatment.pre_harvest_days.unwrap_or_default() * DAY,
    }
}
