//! `ways`: how often the planner's way in to a fruit is really clear, over more rows than Gazebo has time for.

use std::time::Duration;

use anyhow::Result;
use nalgebra::{Isometry3, Point3, Vector3};
use serde_json::{Value, json};
use tomatobot::camera::Frames;
use tomatobot::config::{Config, Gripper};
use tomatobot::dispatch::Ending;
use tomatobot::journal::{Journal, Kind, Moment};
use tomatobot::perception::{Detectors, observe};
use tomatobot::pipeline::{Order, Pipeline};
use tomatobot::plan::{Pick, Task};
use tomatobot::world::{DepthView, Sight};

use super::percent;
use super::shot::{Optics, Shot};
use crate::greenhouse::{EYE, EYE_FOCAL, GRASP, Greenhouse, STRIDE, Settings};
use crate::shape::Shape;

/// The trolley goes on after this many frames without a goal.
const PATIENCE: u32 = 6;
/// Takes a picked fruit out of sight.
const GONE: Vector3<f64> = Vector3::new(0.0, 0.0, -10.0);

#[derive(clap::Args)]
pub struct Ways {
    /// How many rows
    #[arg(long, default_value_t = 40)]
    rows: u64,
    /// The first row's seed
    #[arg(long, default_value_t = 1001)]
    seed: u64,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Default)]
struct Tally {
    ripe: usize,
    picked: usize,
    missed: usize,
    collided: usize,
}

impl Ways {
    pub fn run(self) -> Result<()> {
        let file: Value = serde_norway::from_str(include_str!("../../robot/node.yaml"))?;
        let mut config = Config::from_parameters([(String::new(), file["/**"]["ros__parameters"].clone())])?;
        config.trolley.max_speed = f64::MAX;
        (config.threads, config.device) = (1, tomatobot::detect::Device::Cpu);
        let (mut detectors, mut tally) = (Detectors::open(&config.models, config.runtime())?, Tally::default());
        for seed in (self.seed..).take(self.rows as usize) {
            harvest(Greenhouse::grow(seed, &self.settings)?, &config, &mut detectors, &mut tally)?;
        }
        let Tally { ripe, picked, missed, collided } = tally;
        println!(
            "{}",
            json!({"ripe": ripe, "picked_percent": percent(picked, ripe), "grasps_that_miss": missed, "picks_that_collide": collided})
        );
        Ok(())
    }
}

/// Picks along a row with an arm that reaches everything.
fn harvest(mut house: Greenhouse, config: &Config, detectors: &mut Detectors, tally: &mut Tally) -> Result<()> {
    let mut pipeline =
        Pipeline::new(config.clone(), Journal::open(":memory:".into(), Kind::Replay, "bench", Moment::default()));
    let mut now = Duration::ZERO;
    for stop in
        (-1..).map(|step| f64::from(step) * STRIDE).take_while(|&x| x < house.length + STRIDE).collect::<Vec<_>>()
    {
        let trolley = Isometry3::translation(stop, 0.0, 0.0);
        let pose = trolley * Isometry3::new(EYE.coords, Vector3::x() * -std::f64::consts::FRAC_PI_2);
        let frames = Frames(["base_link", "tool"].map(|name| (name.into(), trolley)).into());
        'stop: loop {
            let optics = Optics { focal: EYE_FOCAL, ..Optics::USUAL };
            let frame = &mut Shot::take(&house.shapes, now, pose, optics, &mut house.rng)?.frame;
            let observations = &observe(frame, detectors.detect(frame.colour())?, &config.fruit_classes);
            for _ in 0..PATIENCE {
                now += Duration::from_millis(300);
                frame.set_stamp(now);
                pipeline.enable(now).map_err(anyhow::Error::msg)?;
                pipeline.set_server(0, [true; 2], false, now);
                pipeline
                    .add(0, Sight { frame, observations, view: DepthView::of(frame, observations), frames: &frames });
                let Some((_, Order::Send(goal, ..))) = pipeline.step(now, Moment::default()).pop() else { continue };
                let Task::Pick(pick) = &goal.task else { continue };
                let within =
                    |metres: f64| house.fruit.iter().find(|organ| (organ.position - goal.position).norm() < metres);
                let (meant, own) = (
                    within(goal.radius).map(|organ| organ.shapes.start),
                    within(GRASP).map(|organ| organ.shapes.start),
                );
                let is_touched =
                    |(index, shape)| meant != Some(index) && touches(shape, pick, goal.radius, &config.gripper);
                tally.collided += usize::from(house.shapes.iter().enumerate().any(is_touched));
                tally.missed += usize::from(own.is_none());
                tally.picked += usize::from(own.is_some());
                for organ in house.fruit.iter_mut().filter(|organ| Some(organ.shapes.start) == own) {
                    organ.position += GONE;
                    house.shapes[organ.shapes.start].shift(GONE);
                }
                pipeline.finish(0, if own.is_some() { Ending::Done } else { Ending::Failed }.into(), now);
                continue 'stop;
            }
            break;
        }
    }
    tally.ripe += house.ripe().count();
    Ok(())
}

/// Whether two fingers and their body meet a rigid shape on their straight way in and out.
fn touches(shape: &Shape, pick: &Pick, fruit: f64, gripper: &Gripper) -> bool {
    let (ends, radius) = shape.bounds();
    let [from, to] = ends.map(|end| pick.grasp.inverse_transform_point(&end));
    let back = pick.grasp.inverse_transform_point(&pick.approach.translation.vector.into()).z - gripper.finger_length;
    let beyond = |value: f64, low: f64, high: f64| (low - value).max(value - high).max(0.0);
    let is_met = |at: Point3<f64>| {
        let (half, outer) = (gripper.finger_width / 2.0, pick.opening / 2.0 + gripper.finger_thickness);
        let finger =
            [beyond(at.x, -half, half), beyond(at.y.abs(), fruit, outer), beyond(at.z, back, gripper.fingertip)];
        let body =
            [beyond(at.xy().coords.norm(), 0.0, gripper.body_radius), beyond(at.z, back, -gripper.finger_length), 0.0];
        [finger, body].into_iter().any(|gap| Vector3::from(gap).norm() < radius)
    };
    matches!(shape, Shape::Fruit { .. } | Shape::Stalk { is_rigid: true, .. })
        && (0..=40).any(|step| is_met(from.lerp(&to, f64::from(step) / 40.0)))
}
