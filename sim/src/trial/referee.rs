//! Judges what the robot does against the ground truth, which nothing else in the loop sees.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use nalgebra::{Isometry3, Point3, Translation3, Vector3};
use parry3d_f64::math::Pose;
use parry3d_f64::query::contact;
use parry3d_f64::shape::SharedShape;
use serde::Serialize;
use serde_json::{Map, Value};
use tomatobot::arm::{Model, to_pose, to_vector};
use tomatobot::config::Config;
use tomatobot::plan::Cone;

use crate::bench::{quantile, rounded};
use crate::gazebo::{RAIL, URDF};
use crate::greenhouse::{CANOPY, GRASP, Greenhouse, Organ, PARTLY};
use crate::shape::Shape;

/// The nozzle: its cone's angle in degrees, how far its spray carries, and its millilitres a second.
const CONE_DEGREES: f64 = 30.0;
const THROW: f64 = 0.35;
const FLOW: f64 = 5.0;
/// A blanket sprayer gives all of the canopy what one pulse gives its footprint at this distance.
const BLANKET_STAND_OFF: f64 = 0.18;

#[derive(Default, Serialize)]
pub struct Score {
    ripe: usize,
    picked: usize,
    picked_share: f64,
    unripe_picked: usize,
    collisions: usize,
    error_p95_mm: f64,
    partly_hidden_share: f64,
    targets: usize,
    sprayed: usize,
    sprayed_share: f64,
    double_doses: usize,
    fruit_hit: usize,
    volume_vs_blanket: f64,
    pub goals: usize,
    /// Sent more than a second after the last frame.
    pub forbidden_goals: usize,
    pub faults: usize,
    pub simulated_seconds: f64,
    pub seconds: f64,
}

impl Score {
    pub fn figures(&self) -> Map<String, Value> {
        serde_json::to_value(self).ok().and_then(|value| value.as_object().cloned()).unwrap_or_default()
    }
}

/// Something that the robot must not touch.
struct Solid {
    name: String,
    shape: SharedShape,
    pose: Pose,
    x: f64,
    fruit: Option<usize>,
}

pub struct Referee<'a> {
    house: &'a Greenhouse,
    pub model: Model,
    solids: Vec<Solid>,
    /// Each link's pose in the world.
    links: Vec<Isometry3<f64>>,
    /// The fruit that the arm is after, and whether it holds it.
    aim: Option<usize>,
    held: Option<usize>,
    /// Off the plant, and of those in the crate.
    pub taken: BTreeSet<usize>,
    pub crated: BTreeSet<usize>,
    unripe_picked: usize,
    /// By the goal's number and what was touched: by which link, and where.
    pub contacts: BTreeMap<(usize, String), String>,
    errors: Vec<f64>,
    /// For each spray target.
    pub doses: Vec<usize>,
    pub fruit_hit: BTreeSet<usize>,
    /// The seconds that the valve was open for each pulse, and the targets that the last has wetted.
    pulses: Vec<f64>,
    wetted: BTreeSet<usize>,
    pub goals: usize,
}

impl<'a> Referee<'a> {
    pub fn new(house: &'a Greenhouse) -> anyhow::Result<Self> {
        let ((gutter, size), ball) = (house.gutter(), |(index, fruit): (usize, &Organ)| {
            let (shape, pose) =
                (SharedShape::ball(fruit.radius), Pose::from_translation(to_vector(&fruit.position.coords)));
            Solid { name: format!("fruit {index}"), shape, pose, x: fruit.position.x, fruit: Some(index) }
        });
        let stalk = |shape: &Shape| {
            let &Shape::Stalk { from, to, radius, is_rigid: true, .. } = shape else { return None };
            let shape = SharedShape::capsule(to_vector(&from.coords), to_vector(&to.coords), radius);
            Some(Solid {
                name: format!("a stem {:.0} mm thick", 2e3 * radius),
                shape,
                pose: Pose::IDENTITY,
                x: from.x,
                fruit: None,
            })
        };
        let (shape, pose) = (SharedShape::cuboid(size.x / 2.0, size.y / 2.0, size.z / 2.0), to_pose(&gutter.into()));
        let gutter = Solid { name: "the gutter".into(), shape, pose, x: f64::NAN, fruit: None };
        let (taken, crated, contacts, fruit_hit, wetted) = Default::default();
        Ok(Self {
            house,
            model: Model::new(URDF, "".as_ref(), "base_link", "tool")?,
            solids: house
                .fruit
                .iter()
                .enumerate()
                .map(ball)
                .chain(house.shapes.iter().filter_map(stalk))
                .chain([gutter])
                .collect(),
            links: Vec::new(),
            aim: None,
            held: None,
            taken,
            crated,
            unripe_picked: 0,
            contacts,
            errors: Vec::new(),
            doses: vec![0; house.patches.len()],
            fruit_hit,
            pulses: Vec::new(),
            wetted,
            goals: 0,
        })
    }

    /// A link's pose in the world.
    pub fn link(&self, name: &str) -> Isometry3<f64> {
        self.model
            .links
            .iter()
            .zip(&self.links)
            .find(|((link, _), _)| link == name)
            .map_or_else(Isometry3::identity, |(_, pose)| *pose)
    }

    fn nearest_fruit(&self, point: &Point3<f64>) -> Option<(usize, f64)> {
        let hanging = self.house.fruit.iter().enumerate().filter(|(index, _)| !self.taken.contains(index));
        hanging.map(|(index, fruit)| (index, (fruit.position - point).norm())).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// A goal has been sent, to pick at this place or else to spray.
    pub fn announce(&mut self, pick: Option<Point3<f64>>) {
        self.goals += 1;
        self.aim = pick.and_then(|place| self.nearest_fruit(&place)).map(|(fruit, _)| fruit);
    }

    /// All fruit hangs again. What was sprayed stays sprayed.
    pub fn reset(&mut self) {
        (self.taken, self.crated, self.held) = Default::default();
    }

    /// Puts the robot where its joints are, and notes what it touches.
    pub fn place(&mut self, joints: &HashMap<String, f64>) {
        let Ok(arm) = self.model.select(joints) else { return };
        self.model.set("grip", joints["grip"]);
        self.links =
            self.model.poses(&arm).iter().map(|pose| Translation3::new(joints[RAIL], 0.0, 0.0) * pose).collect();
        for body in &self.model.bodies {
            let pose = to_pose(&(self.links[body.link] * body.offset));
            let around = body.shape.compute_aabb(&pose);
            let is_near = |solid: &&Solid| {
                around.maxs.y > 0.3
                    && (solid.x.is_nan() || (around.mins.x - 0.12..around.maxs.x + 0.12).contains(&solid.x))
            };
            let counts = |solid: &&Solid| {
                solid.fruit.is_none_or(|fruit| Some(fruit) != self.aim && !self.taken.contains(&fruit))
            };
            for solid in self.solids.iter().filter(is_near).filter(counts) {
                if let Ok(Some(touch)) = contact(&pose, &*body.shape.0, &solid.pose, &*solid.shape.0, 0.0) {
                    let at = Point3::from(touch.point2.to_array());
                    let from_fruit =
                        self.aim.map(|fruit| <[f64; 3]>::from((at - self.house.fruit[fruit].position) * 1e3));
                    let place = from_fruit.map_or(String::new(), |offset| format!(", {offset:.0?} mm from its fruit"));
                    let load = if self.held.is_some() { ", with the fruit in hand" } else { "" };
                    let account = format!("with {}{place}{load}", self.model.links[body.link].0);
                    self.contacts.entry((self.goals, solid.name.clone())).or_insert(account);
                }
            }
        }
    }

    /// The gripper is told to close. Gives the radius at which a fruit stops it.
    pub fn close(&mut self) -> Option<f64> {
        let (fruit, error) = self.nearest_fruit(&self.link("tool").translation.vector.into())?;
        let Organ { class, radius, .. } = self.house.fruit[fruit];
        self.errors.push(error * 1e3);
        if error <= GRASP {
            self.held = Some(fruit);
            self.taken.insert(fruit);
            self.unripe_picked += usize::from(class != "red");
        }
        (error < radius).then_some(radius)
    }

    /// The fruit in the gripper.
    pub fn held(&self) -> Option<usize> {
        self.held
    }

    /// The gripper is told to open. Gives the fruit that falls.
    pub fn open(&mut self, config: &Config) -> Option<usize> {
        let (fruit, at) = (self.held.take()?, self.link("base_link").inverse() * self.link("tool"));
        let is_above = |own: &tomatobot::config::Crate| {
            own.region().contains(&at.translation.vector.xy().push(own.max.z).into(), 0.0)
        };
        self.crated.extend(config.fruit_crate.as_ref().is_some_and(is_above).then_some(fruit));
        Some(fruit)
    }

    /// The valve has been open for these seconds: newly, or on from the last call.
    pub fn spray(&mut self, seconds: f64, is_new: bool) {
        if is_new {
            self.pulses.push(0.0);
            self.wetted.clear();
        }
        self.pulses.last_mut().into_iter().for_each(|pulse| *pulse += seconds);
        let nozzle = self.link("nozzle");
        let cone = Cone {
            apex: nozzle.translation.vector.into(),
            axis: nozzle * Vector3::z_axis(),
            half_angle: CONE_DEGREES.to_radians() / 2.0,
            length: THROW,
        };
        for (index, target) in self.house.patches.iter().enumerate() {
            // Its middle and a few points around that, of which one must be open to the nozzle.
            let points = [[0.0, 0.0], [0.3, 0.0], [-0.3, 0.0], [0.0, 0.3], [0.0, -0.3]]
                .map(|[x, z]| target.position + Vector3::new(x, 0.0, z) * target.radius);
            let is_open = |point: &Point3<f64>| {
                (0..)
                    .zip(&self.house.shapes)
                    .all(|(shape, one)| target.shapes.contains(&shape) || !one.lies_between(&cone.apex, point))
            };
            if cone.touches(&target.position, 0.0) && points.iter().any(is_open) && self.wetted.insert(index) {
                self.doses[index] += 1;
            }
        }
        // No leaf excuses a cone that takes in fruit.
        let is_hit =
            |(_, fruit): &(usize, &Organ)| fruit.class != "green" && cone.touches(&fruit.position, fruit.radius);
        self.fruit_hit.extend(
            self.house
                .fruit
                .iter()
                .enumerate()
                .filter(is_hit)
                .map(|(index, _)| index)
                .filter(|index| !self.taken.contains(index)),
        );
    }

    pub fn score(&self) -> Score {
        let (house, share) = (
            self.house,
            |part: usize, whole: usize| if whole == 0 { 1.0 } else { rounded(part as f64 / whole as f64) },
        );
        let (ripe, picked) =
            (house.ripe().count(), self.crated.iter().filter(|&&fruit| house.fruit[fruit].class == "red").count());

        let sprayed = self.doses.iter().filter(|&&doses| doses > 0).count();
        let footprint = std::f64::consts::PI * (BLANKET_STAND_OFF * (CONE_DEGREES.to_radians() / 2.0).tan()).powi(2);
        let (volume, canopy) =
            (FLOW * self.pulses.iter().sum::<f64>(), (house.length + 0.3) * (CANOPY.end - CANOPY.start));
        Score {
            ripe,
            picked,
            picked_share: share(picked, ripe),
            unripe_picked: self.unripe_picked,
            collisions: self.contacts.len(),
            error_p95_mm: if self.errors.is_empty() { 0.0 } else { quantile(&mut self.errors.clone(), 0.95) },
            partly_hidden_share: share(
                house.ripe().filter(|fruit| house.behind_leaves(fruit) >= PARTLY.start).count(),
                ripe,
            ),
            targets: self.doses.len(),
            sprayed,
            sprayed_share: share(sprayed, self.doses.len()),
            double_doses: self.doses.iter().map(|doses| doses.saturating_sub(1)).sum(),
            fruit_hit: self.fruit_hit.len(),
            volume_vs_blanket: if self.pulses.is_empty() {
                0.0
            } else {
                rounded(volume / (volume / self.pulses.len() as f64 * canopy / footprint))
            },
            goals: self.goals,
            ..Score::default()
        }
    }
}
