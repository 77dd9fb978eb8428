//! `bench`: the time of each stage of a frame on this machine.

use std::io::Write;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Map, json};
use tomatobot::camera::{Frames, RawImage, Registrar};
use tomatobot::config::Config;
use tomatobot::detect::RuntimeOptions;
use tomatobot::dispatch::Ending;
use tomatobot::journal::{Journal, Kind, Moment};
use tomatobot::perception::{Detectors, observe};
use tomatobot::pipeline::Pipeline;
use tomatobot::world::{DepthView, Sight};

/// These first frames are not counted.
const WARM_UP: u32 = 3;

#[derive(clap::Args)]
pub struct Bench {
    /// organs, organs-large, diseases, or an ONNX file; repeat it for several
    #[arg(long, default_values = ["organs", "diseases"])]
    model: Vec<String>,
    /// Of the colour image, and of the depth image, which is not aligned to it
    #[arg(long, value_name = "WIDTHxHEIGHT", default_value = "1280x720", value_parser = size)]
    size: (u32, u32),
    /// How many frames to time
    #[arg(long, value_name = "N", default_value = "100")]
    frames: NonZeroU32,
    /// Print one line of JSON, with each stage's median and p99
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: RuntimeOptions,
}

fn size(text: &str) -> Result<(u32, u32)> {
    let side = |text: &str| text.parse().ok().filter(|side| (16..=RawImage::MAX_SIDE).contains(side));
    let size = text.split_once('x').and_then(|(width, height)| side(width).zip(side(height)));
    size.with_context(|| format!("a size is like 1280x720, with sides of 16 to {}", RawImage::MAX_SIDE))
}

impl Bench {
    pub fn run(self) -> Result<()> {
        let mut detectors = Detectors::open(&self.model, self.runtime)?;
        let frames = self.time(&mut detectors)?;
        let stages = ["decode and register"].into_iter().chain(self.model.iter().map(|name| &**name));
        let figures = |(stage, name): (usize, _)| {
            let mut times: Vec<Duration> = frames.iter().map(|laps| laps[stage]).collect();
            times.sort();
            (name, [50, 99].map(|percent| times[times.len() * percent / 100].as_micros() as f64 / 1e3))
        };
        let rows = stages.chain(["locate", "condense depth", "track", "plan", "whole frame"]).enumerate().map(figures);
        let text = if self.json {
            let stages: Map<_, _> = rows.map(|(name, times)| (name.into(), json!(times))).collect();
            json!({"device": detectors.device(), "milliseconds": stages}).to_string()
        } else {
            let ((width, height), device) = (self.size, detectors.device());
            let lines = rows.map(|(name, [median, p99])| format!("\n{name:20} {median:8.2} {p99:8.2}"));
            format!(
                "{width}x{height} on {device}\n{:20} {:>8} {:>8}{}",
                "ms",
                "median",
                "p99",
                lines.collect::<String>()
            )
        };
        Ok(writeln!(std::io::stdout(), "{text}")?)
    }

    /// For each frame, each stage's time and then their sum.
    fn time(&self, detectors: &mut Detectors) -> Result<Vec<Vec<Duration>>> {
        let (mut capture, mut registrar) = (tomatobot::sample::capture(self.size)?, Registrar::default());
        registrar.uses_gpu = detectors.are_on_gpu();
        let config = Config::from_parameters([("workspace".into(), json!({"min": [-2, -2, 0], "max": [2, 2, 2]}))])?;
        let journal = Journal::open(":memory:".into(), Kind::Replay, "bench", Moment::default());
        let mut pipeline = Pipeline::new(config, journal);
        let mut time_frame = |number: u32| -> Result<_> {
            let now = Duration::from_millis(33) * number;
            capture.colour.header.stamp = now;
            pipeline.enable(now).map_err(anyhow::Error::msg)?;
            pipeline.set_server(0, [true; 2], false, now);
            pipeline.finish(0, Ending::Failed.into(), now);

            let (mut laps, mut started) = (Vec::new(), Instant::now());
            let mut lap = || laps.push(std::mem::replace(&mut started, Instant::now()).elapsed());
            let (frame, mut found) = (capture.frame(&mut registrar)?, Vec::new());
            lap();
            for detector in &mut detectors.0 {
                found.extend(detector.detect(frame.colour())?);
                lap();
            }
            let observations = &observe(&frame, found, &pipeline.config().fruit_classes);
            lap();
            let view = DepthView::of(&frame, observations);
            lap();
            pipeline.add(0, Sight { frame: &frame, observations, view, frames: &Frames::default() });
            lap();
            pipeline.step(now, Moment::default());
            lap();
            laps.push(laps.iter().sum());
            Ok(laps)
        };
        let frames = (1..=self.frames.get().saturating_add(WARM_UP)).map(&mut time_frame).collect::<Result<Vec<_>>>();
        Ok(frames?.split_off(WARM_UP as usize))
    }
}
