//! Scenes of balls and leaves in front of a wall, with the optical frame at rest as the world's.

mod picking;
mod sequences;
mod spraying;
mod tracking;

use image::{Rgb, RgbImage};
use serde_json::{Value, json};

use super::*;
use crate::camera::{Frames, RgbdFrame};
use crate::detect::{ClassScore, Detection};
use crate::journal::Kind;
use crate::perception::observe;
use crate::testing::{Ball, camera, depth_from, depth_of};
use crate::world::DepthView;

type Scores<'a> = &'a [(&'a str, f32)];
type Organ<'a> = (Ball, Scores<'a>);

const FRUIT: Ball = Ball { centre: Point3::new(0.05, 0.0, 0.5), radius: 0.03 };
const RED: Scores = &[("red", 0.9)];

fn ball(centre: [f64; 3], radius: f64) -> Ball {
    Ball { centre: centre.into(), radius }
}

fn copper(pre_harvest_days: f64) -> Value {
    json!({"product": "copper", "dose_ml": 1, "stand_off": 0.15, "cooldown_hours": 1, "zone_cap": 3, "cap_days": 1, "pre_harvest_days": pre_harvest_days})
}

fn configured(parameters: Value) -> Config {
    Config::from_parameters([(String::new(), parameters)]).unwrap()
}

struct Scene {
    pipeline: Pipeline,
    folder: tempfile::TempDir,
    now: Duration,
    camera_x: f64,
    /// Where the lasting frame is, if tf has it.
    map: Option<Isometry3<f64>>,
    colour: Rgb<u8>,
    /// The columns that have depth.
    measured: std::ops::Range<f64>,
}

impl Scene {
    fn new(config: Config) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let pipeline =
            Pipeline::new(config, Journal::open(folder.path().join("j"), Kind::Replay, "test", Moment::default()));
        Self {
            pipeline,
            folder,
            now: Duration::from_secs(10),
            camera_x: 0.0,
            map: Some(Isometry3::identity()),
            colour: Rgb([140, 120, 60]),
            measured: 0.0..640.0,
        }
    }

    fn restart(&mut self) {
        let journal = Journal::open(self.folder.path().join("j"), Kind::Replay, "test", Moment::default());
        self.pipeline = Pipeline::new(self.pipeline.config.clone(), journal);
    }

    /// One frame of these organs, each detected with its scores, or not at all if it has none.
    fn show(&mut self, organs: &[Organ]) {
        self.now += Duration::from_millis(33);
        let pose = Isometry3::translation(self.camera_x, 0.0, 0.0);
        let balls: Vec<_> =
            organs.iter().map(|(ball, _)| Ball { centre: pose.inverse() * ball.centre, ..*ball }).collect();
        let detection = |(ball, (_, scores)): (&Ball, &Organ)| {
            let scores: Vec<_> =
                scores.iter().map(|&(class, score)| ClassScore { class: class.into(), score }).collect();
            Some(Detection { bbox: ball.bbox(), called: scores.first()?.clone(), scores })
        };
        let whole = depth_of(&camera(), &balls);
        let depth =
            depth_from(
                (640, 480),
                |at| if !self.measured.contains(&at[0]) { 0.0 } else { whole.at(at).unwrap() as f32 },
            );
        let frame =
            RgbdFrame::new(self.now, RgbImage::from_pixel(640, 480, self.colour), depth, camera(), pose).unwrap();
        let detections = balls.iter().zip(organs).filter_map(detection).collect();
        let observations = observe(&frame, detections, &self.pipeline.config.fruit_classes);
        let frames = Frames(self.map.map(|map| ("map".into(), map)).into_iter().collect());
        self.pipeline.add(
            0,
            Sight {
                frame: &frame,
                observations: &observations,
                view: DepthView::of(&frame, &observations),
                frames: &frames,
            },
        );
    }

    /// Shows the same for several frames to arms that succeed at once, and returns the goals.
    fn goals(&mut self, frames: usize, organs: &[Organ]) -> Vec<Goal> {
        let mut goals = Vec::new();
        for _ in 0..frames {
            self.show(organs);
            goals.extend(self.pipeline.succeed_at_once(self.now).unwrap());
        }
        goals
    }

    /// Shows the same until there is an order, for ten frames at most.
    fn order(&mut self, organs: &[Organ]) -> Option<Order> {
        (0..10).find_map(|_| {
            self.show(organs);
            self.pipeline.arms[0].enable(self.now);
            self.pipeline.set_server(0, [true; 2], false, self.now);
            Some(self.pipeline.step(self.now, Moment::of_stamp(self.now)).pop()?.1)
        })
    }

    /// The next goal, which the arm ends like this.
    fn attempt(&mut self, organs: &[Organ], outcome: impl Into<Outcome>) -> Option<Goal> {
        let Order::Send(goal, ..) = self.order(organs)? else { panic!("not a goal") };
        self.pipeline.finish(0, outcome.into(), self.now);
        Some(*goal)
    }

    /// Why the target nearest to an organ is skipped.
    fn skip(&self, organ: &Ball) -> Option<Skip> {
        self.pipeline.decisions().iter().min_by_key(|one| (one.position - organ.centre).norm().to_bits()).unwrap().skip
    }
}
