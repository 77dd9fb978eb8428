//! The best way in to one fruit.

use nalgebra::{UnitQuaternion, Vector3};

use super::efforts::History;
use super::geometry::{facing, fan};
use super::glimpsed::glimpsed_around;
use super::gripper::{Obstacle, Sweep};
use super::truss::likely_stalks;
use super::{Ball, Setting, Skip};
use crate::track::Target;
use crate::world::{Seen, Surface, complete_leaves};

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
const MAX_UNSEEN: f64 = 0.5;
/// What is this many radii nearer than a fruit's centre hangs in front of its truss.
const IN_FRONT: f32 = 0.6;
/// What it costs to push aside one sampled point of a leaf.
const BRUSH_COST: f64 = 0.004;

/// A truss's stalks are above and behind its fruit, so what hangs in front with a leaf is part of that leaf.
pub fn mark_brushable(surfaces: &mut [Surface], fruit: &Target) {
    let (sight, front) = (fruit.view.cast::<f32>(), -IN_FRONT * fruit.location.radius as f32);
    complete_leaves(surfaces, |offset| offset.dot(&sight) < front);
}

pub struct Search<'a> {
    pub setting: &'a Setting<'a>,
    pub target: &'a Target,
    pub history: &'a History<'a>,
    /// Between the fingers.
    pub opening: f64,
    /// The length of the straight way.
    pub back: f64,
}

impl Search<'_> {
    /// What does not give way, and the leaves.
    pub fn obstacles(&self) -> [Vec<Obstacle>; 2] {
        let Self { setting, target, back, .. } = self;
        let (centre, radius) = (target.location.position, target.location.radius);
        let (range, sight) = (back + setting.arm.config.gripper.finger_length + BODY, target.view.cast::<f32>());
        let gripper = &setting.arm.config.gripper;
        let fingers =
            (self.opening / 2.0 + gripper.finger_thickness).hypot(gripper.finger_width / 2.0).hypot(gripper.fingertip);
        let [own, around] =
            [radius + OWN_SKIN, fingers.max(gripper.body_radius) + setting.config.pick.clearance + 0.01]
                .map(|metres| metres as f32);
        let (sin, cos) = (setting.config.pick.max_tilt_degrees as f32).to_radians().sin_cos();
        // All the ways in lie in one cone.
        let matters = |offset: &Vector3<f32>| {
            let (distance, nearer) = (offset.norm_squared(), -offset.dot(&sight));
            let aside = (distance - nearer * nearer).max(0.0).sqrt();
            let is_in_cone = aside * cos - nearer * sin < around && nearer * cos + aside * sin > 0.0;
            distance > own * own && (distance < around * around || is_in_cone)
        };
        let (fruit, space) = (Ball { position: centre, radius }, &setting.world.space);
        let mut neighbours = setting.neighbours(target, range);
        let whole = |ball: &Ball| Obstacle { offset: (ball.position - centre).cast(), radius: ball.radius as f32 };
        // A picked fruit has left its stalk.
        let picked =
            self.history.picked.iter().filter(|ball| (radius..range).contains(&(ball.position - centre).norm()));
        let known: Vec<_> = neighbours.iter().chain(picked).copied().collect();
        let glimpsed = glimpsed_around(fruit, &target.view, &known, space);
        let is_free = |offset| space.at(&(centre + offset)) == Seen::Free;
        let stalks = likely_stalks(fruit, &target.view, known.iter().chain(&glimpsed), is_free);
        neighbours.extend(glimpsed);
        let mut obstacles = [neighbours.iter().map(whole).chain(stalks).collect(), Vec::new()];
        let mut surfaces = space.surfaces(&centre, range, SPACING, matters);
        if setting.config.pick.brush_leaves {
            mark_brushable(&mut surfaces, target);
        }
        for surface in surfaces {
            obstacles[usize::from(surface.is_leaf)].push(Obstacle { offset: surface.offset, radius: 0.0 });
        }
        // What bars a way is mostly near the fruit, and ends its check.
        obstacles.iter_mut().for_each(|list| list.sort_by_cached_key(|one| one.offset.norm_squared().to_bits()));
        obstacles
    }

    /// The tool's turn for the way that misses `obstacles` best, and pushes aside the fewest of `brushed`.
    pub fn best_way(&self, obstacles: &[Obstacle], brushed: &[Obstacle]) -> Result<UnitQuaternion<f64>, Skip> {
        let Self { setting, target, history, opening, back } = *self;
        let (rules, gripper, bounds) = (&setting.config.pick, &setting.arm.config.gripper, &setting.bounds);
        let (centre, radius) = (target.location.position, target.location.radius);
        let sweep = Sweep::new(gripper, radius, opening, rules.clearance);
        let concealment =
            |offset| if rules.check_approach { setting.world.space.concealment(&(centre + offset)) } else { 0.0 };
        let (mut best, mut skip) = (None::<(UnitQuaternion<f64>, f64)>, None);
        for (tilt, way) in fan(target.view, rules.max_tilt_degrees).filter(|(_, way)| history.is_new(way)) {
            if best.is_some_and(|(_, cost)| cost <= TILT_COST * tilt) {
                break;
            }
            let start = centre - *way * back;
            let permitted = bounds.permit_line(&start, &centre, radius.max(gripper.body_radius));
            if let Err(why) = permitted.and([start, centre].iter().try_for_each(|at| bounds.reaches(at, Some(&way)))) {
                skip.get_or_insert(why);
                continue;
            }
            skip = Some(Skip::NoClearApproach);
            let Some((turn, tightness)) = sweep.best_turn(&facing(&way), obstacles, concealment) else { continue };
            let (axis, width) = (way.cast::<f32>(), (opening / 2.0) as f32);
            let is_pushed = |leaf: &&Obstacle| {
                leaf.offset.dot(&axis) < 0.0 && leaf.offset.cross(&axis).norm_squared() < width * width
            };
            let unseen = if rules.check_approach { self.unseen(&turn) } else { 0.0 };
            let cost = TILT_COST * tilt
                + tightness
                + UNSEEN_COST * unseen
                + BRUSH_COST * brushed.iter().filter(is_pushed).count() as f64;
            if unseen <= MAX_UNSEEN && best.is_none_or(|(_, best)| cost < best) {
                best = Some((turn, cost));
            }
        }
        best.map(|(turn, _)| turn).ok_or(skip.unwrap_or(Skip::GaveUp))
    }

    /// The share of the fingers' and the body's way that no camera has seen.
    fn unseen(&self, turn: &UnitQuaternion<f64>) -> f64 {
        let (gripper, mut all, mut unseen) = (&self.setting.arm.config.gripper, 0.0, 0.0);
        for back in (0..6).map(|step| 0.015 + 0.025 * f64::from(step)) {
            let aside = if back < gripper.finger_length { self.opening / 2.0 } else { gripper.body_radius };
            for [x, y] in [[0.0, 1.0], [0.0, -1.0], [0.7, 0.0], [-0.7, 0.0]] {
                let point = self.target.location.position + turn * Vector3::new(x * aside, y * aside, -back);
                all += 1.0;
                unseen += f64::from(matches!(self.setting.world.space.at(&point), Seen::Hidden | Seen::OutOfView));
            }
        }
        unseen / all
    }
}
