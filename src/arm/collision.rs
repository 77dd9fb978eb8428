//! Whether the arm, in one posture, touches itself or anything else.

use std::collections::BTreeMap;

use nalgebra::{Isometry3, Point3, Vector3};
use parry3d_f64::math::{Pose, Vector};
use parry3d_f64::query;
use parry3d_f64::shape::{Ball, Cuboid, Shape};

use super::{Joints, Model, to_pose, to_vector};
use crate::plan::Surroundings;

/// Points are grouped in cubes of this side, so that most are ruled out together.
const CUBE: f64 = 0.06;
/// A point this near the arm as it stands is the arm, which the camera saw.
const OWN: f64 = 0.02;
/// A held fruit's outer fifth may brush things aside.
const CORE: f64 = 0.8;

/// What the arm must keep clear of, in its base's frame at time zero.
#[derive(Default)]
pub struct Obstacles {
    fruit: Vec<(Vector, f64)>,
    surfaces: Vec<(Vector, Vec<Vector>)>,
    keep_out: Vec<(Pose, Cuboid)>,
    /// The keep-out boxes that ride with the base.
    on_base: Vec<(Pose, Cuboid)>,
    /// The base's.
    pub velocity: Vector3<f64>,
}

fn cuboid((centre, size): (Isometry3<f64>, Vector3<f64>)) -> (Pose, Cuboid) {
    (to_pose(&centre), Cuboid::new(to_vector(&size) / 2.0))
}

impl Obstacles {
    /// A goal's surroundings, less the arm as it stands at `start`. Boxes are a centre and a size.
    pub fn new(
        around: &Surroundings,
        to_base: &Isometry3<f64>,
        on_base: impl Iterator<Item = (Isometry3<f64>, Vector3<f64>)>,
        model: &Model,
        start: &Joints,
    ) -> Self {
        let own = solids(model, &model.poses(start));
        let mut cubes = BTreeMap::<[i64; 3], Vec<Vector>>::new();
        for point in around.surfaces.iter().map(|point| to_vector(&(to_base * point.cast()).coords)) {
            if !own.iter().any(|solid| solid.moved_by > 0 && solid.is_near(point, OWN)) {
                cubes.entry((point / CUBE).floor().as_i64vec3().into()).or_default().push(point);
            }
        }
        let centre = |cube: [i64; 3]| (Vector::from_array(cube.map(|index| index as f64)) + 0.5) * CUBE;
        Self {
            fruit: around
                .fruit
                .iter()
                .map(|ball| (to_vector(&(to_base * ball.position).coords), ball.radius))
                .collect(),
            surfaces: cubes.into_iter().map(|(cube, points)| (centre(cube), points)).collect(),
            keep_out: around.keep_out.iter().map(|(centre, size)| cuboid((to_base * centre, *size))).collect(),
            on_base: on_base.map(cuboid).collect(),
            velocity: Vector3::zeros(),
        }
    }

    fn touch(&self, solid: &Solid, margin: f64, seconds: f64) -> Option<&'static str> {
        let travel = to_vector(&self.velocity) * seconds;
        let enters = |(pose, shape): &(Pose, Cuboid), travel| {
            solid.meets(&Solid::new(Pose::from_parts(pose.translation - travel, pose.rotation), shape, 0))
        };
        let is_near = |point: Vector, margin| solid.is_near(point - travel, margin);
        if self.keep_out.iter().any(|one| enters(one, travel))
            || self.on_base.iter().any(|one| enters(one, Vector::ZERO))
        {
            Some("a keep-out volume")
        } else if self.fruit.iter().any(|&(centre, radius)| is_near(centre, radius + margin)) {
            Some("another fruit")
        } else {
            let mut cubes = self.surfaces.iter().filter(|(centre, _)| is_near(*centre, 0.87 * CUBE + margin));
            cubes.any(|(_, points)| points.iter().any(|&point| is_near(point, margin))).then_some("the plants")
        }
    }
}

/// A shape in its place, with a ball around it.
struct Solid<'a> {
    pose: Pose,
    shape: &'a dyn Shape,
    moved_by: usize,
    centre: Vector,
    radius: f64,
}

impl<'a> Solid<'a> {
    fn new(pose: Pose, shape: &'a dyn Shape, moved_by: usize) -> Self {
        let ball = shape.compute_bounding_sphere(&pose);
        Self { pose, shape, moved_by, centre: ball.center, radius: ball.radius }
    }

    fn is_near(&self, point: Vector, margin: f64) -> bool {
        point.distance_squared(self.centre) <= (self.radius + margin).powi(2)
            && self.shape.distance_to_point(&self.pose, point, true) <= margin
    }

    fn meets(&self, other: &Solid) -> bool {
        self.centre.distance(other.centre) <= self.radius + other.radius
            && query::intersection_test(&self.pose, self.shape, &other.pose, other.shape)
                .map_or(true, |test| test.intersecting)
    }
}

fn solids<'a>(model: &'a Model, links: &[Isometry3<f64>]) -> Vec<Solid<'a>> {
    let solid = |body: &'a super::Body| {
        Solid::new(to_pose(&(links[body.link] * body.offset)), &*body.shape.0, model.links[body.link].1)
    };
    model.bodies.iter().map(solid).collect()
}

/// Judges the postures of one job.
pub struct Checker<'a> {
    model: &'a Model,
    pub obstacles: &'a Obstacles,
    /// The bodies that can meet: not those at one joint, nor those that overlap as the arm really stands.
    pairs: Vec<[usize; 2]>,
    clearance: f64,
}

impl<'a> Checker<'a> {
    pub fn new(model: &'a Model, obstacles: &'a Obstacles, start: &Joints, clearance: f64) -> Self {
        let solids = solids(model, &model.poses(start));
        let all = (0..solids.len()).flat_map(|one| (0..one).map(move |other| [one, other]));
        let can_meet = |&[one, other]: &[usize; 2]| {
            solids[one].moved_by.abs_diff(solids[other].moved_by) > 1 && !solids[one].meets(&solids[other])
        };
        Self { model, obstacles, pairs: all.filter(can_meet).collect(), clearance }
    }

    /// Says what touches what, if anything does this many seconds from now. The tool keeps `tool_gap` at most, as
    /// its way in was chosen from finer data. `held` is a fruit in it.
    pub fn check(
        &self,
        joints: &Joints,
        seconds: f64,
        tool_gap: f64,
        held: Option<(Point3<f64>, f64)>,
    ) -> Result<(), String> {
        let model = self.model;
        if let Some((joint, _)) = model.joints.iter().zip(joints).find(|(joint, position)| !joint.allows(**position)) {
            return Err(format!("the joint {} would pass its limit", joint.name));
        }
        let (solids, name) =
            (solids(model, &model.poses(joints)), |body: usize| &model.links[model.bodies[body].link].0);
        if let Some(&[one, other]) = self.pairs.iter().find(|&&[one, other]| solids[one].meets(&solids[other])) {
            return Err(format!("{} would touch {}", name(one), name(other)));
        }
        for (body, solid) in solids.iter().enumerate().filter(|(_, solid)| solid.moved_by > 0) {
            let margin =
                if solid.moved_by == model.joints.len() { tool_gap.min(self.clearance) } else { self.clearance };
            if let Some(what) = self.obstacles.touch(solid, margin, seconds) {
                return Err(format!("{} would touch {what}", name(body)));
            }
        }
        let Some((centre, radius)) = held else { return Ok(()) };
        let ball = Ball::new(CORE * radius);
        let fruit = Solid::new(Pose::from_translation(to_vector(&centre.coords)), &ball, 0);
        let on_robot = solids.iter().any(|solid| solid.moved_by == 0 && solid.meets(&fruit)).then_some("the robot");
        on_robot
            .or(self.obstacles.touch(&fruit, 0.0, seconds))
            .map_or(Ok(()), |what| Err(format!("the fruit would touch {what}")))
    }
}
