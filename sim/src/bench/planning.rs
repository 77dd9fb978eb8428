//! `planning`: how long a round of planning takes with many ripe fruit in view.

use std::time::{Duration, Instant};

use anyhow::Result;
use nalgebra::{Isometry3, Point3, Vector3};
use serde_json::json;
use tomatobot::camera::Frames;
use tomatobot::config::Config;
use tomatobot::detect::{ClassScore, Detection};
use tomatobot::dispatch::Ending;
use tomatobot::journal::{Journal, Kind, Moment};
use tomatobot::perception::observe;
use tomatobot::pipeline::{Order, Pipeline};
use tomatobot::world::{DepthView, Sight};

use super::quantile;
use super::shot::{Optics, Shot, Sighted};
use crate::greenhouse::Greenhouse;

#[derive(clap::Args)]
pub struct Planning {
    /// How many frames. In every other one an arm is free, and its last goal has failed
    #[arg(long, default_value_t = 400)]
    frames: u32,
}

impl Planning {
    pub fn run(self) -> Result<()> {
        let mut wall = Greenhouse::empty(1);
        for (column, row) in (0..17).flat_map(|column| (0..12).map(move |row| (f64::from(column), f64::from(row)))) {
            let centre = Point3::new(0.047 * (column - 8.0), 0.8, 0.047 * (row - 5.5)) + wall.jitter(0.006);
            wall.tomato(centre, 0.014, 0.92, centre + Vector3::z() * 0.013, 1.0);
        }
        let pose = Isometry3::rotation(Vector3::x() * -std::f64::consts::FRAC_PI_2);
        let Shot { mut frame, fruit } = Shot::take(&wall.shapes, Duration::ZERO, pose, Optics::USUAL, &mut wall.rng)?;
        let called = ClassScore { class: "red".into(), score: 0.9 };
        let detection =
            |one: &Sighted| Detection { bbox: one.bbox, scores: vec![called.clone()], called: called.clone() };
        let config = Config::from_parameters([("workspace".into(), json!({"min": [-1, 0, -1], "max": [1, 1, 1]}))])?;
        let observations = observe(&frame, fruit.iter().map(detection).collect(), &config.fruit_classes);
        let mut pipeline =
            Pipeline::new(config, Journal::open(":memory:".into(), Kind::Replay, "bench", Moment::default()));

        let (mut times, mut goals) = ([(); 3].map(|()| Vec::new()), 0);
        for number in 1..=self.frames {
            let now = Duration::from_millis(33) * number;
            frame.set_stamp(now);
            pipeline.enable(now).map_err(anyhow::Error::msg)?;
            pipeline.set_server(0, [true; 2], false, now);
            if number % 2 == 0 {
                pipeline.finish(0, Ending::Failed.into(), now);
            }
            let mut started = Instant::now();
            let mut lap = |stage: usize| {
                times[stage].push(std::mem::replace(&mut started, Instant::now()).elapsed().as_secs_f64() * 1e3)
            };
            let view = DepthView::of(&frame, &observations);
            lap(0);
            pipeline.add(0, Sight { frame: &frame, observations: &observations, view, frames: &Frames::default() });
            lap(1);
            goals += pipeline
                .step(now, Moment::default())
                .iter()
                .filter(|(_, order)| matches!(order, Order::Send(..)))
                .count();
            lap(2);
        }
        let [depth, tracking, planning] = times.map(|mut times| [0.5, 0.99].map(|share| quantile(&mut times, share)));
        let targets = pipeline.decisions().len();
        println!(
            "{}",
            json!({"targets": targets, "goals": goals, "depth_ms": depth, "tracking_ms": tracking, "planning_ms": planning})
        );
        Ok(())
    }
}
