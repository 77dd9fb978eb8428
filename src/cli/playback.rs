//! What `locate` and `replay` share: a recording's frames, each with what is in it.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tomatobot::background::in_order;
use tomatobot::config::Config;
use tomatobot::detect::{Detection, Device, RuntimeOptions, lines};
use tomatobot::perception::{Detectors, Observation, observe};
use tomatobot::recording::{Recording, Shot, Shots, Skipped, Topics, at_moment, seconds};

use super::Failures;

/// Frames that lack something are named up to this many, and then counted.
const NAMED_SKIPS: usize = 5;

#[derive(clap::Args)]
pub struct Playback {
    /// An MCAP rosbag, a RealSense .bag, or a folder with color/, depth/, camera_info.yaml and perhaps poses.txt
    pub recording: PathBuf,
    /// organs, organs-large, diseases, or an ONNX file; repeat it for several [default: organs]
    #[arg(long)]
    model: Vec<String>,
    /// Take the boxes from these JSON lines, as `detect --json` writes them, instead of a model
    #[arg(long, value_name = "FILE", conflicts_with = "model")]
    detections: Option<PathBuf>,
    /// The node's parameter file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    topics: Topics,
    #[command(flatten)]
    runtime: RuntimeOptions,
}

enum Boxes {
    Models(Detectors),
    /// By the time that the image's name gives.
    Given(BTreeMap<Duration, Vec<Detection>>),
}

impl Playback {
    pub fn open(&self) -> Result<Recording> {
        Recording::open(&self.recording, &self.topics, true)
    }

    /// Hands `visit` each usable frame with its observations.
    pub(super) fn play(
        &self,
        shots: Shots,
        config: &Config,
        mut visit: impl FnMut(&Shot, &[Observation]) -> Result<()>,
    ) -> Result<Failures> {
        let (mut boxes, mut is_matched) = (self.boxes(config)?, false);
        let detect = move |Shot { frame, .. }: &Shot| match &mut boxes {
            Boxes::Models(detectors) => detectors.detect(frame.colour()).map(Some),
            Boxes::Given(by_time) => Ok(at_moment(by_time, frame.stamp()).cloned()),
        };
        let failures = each_shot(&self.recording, shots, detect, |shot, detections| {
            let (Shot { name, frame, .. }, detections) = (shot, detections?);
            is_matched |= detections.is_some();
            if let Some(cause) = frame.blindness() {
                eprintln!("{name}: {cause}");
            }
            visit(shot, &observe(frame, detections.unwrap_or_default(), &config.fruit_classes))
        })?;
        ensure!(is_matched, "{}: no line names a colour image of the recording", self.about_detections());
        Ok(failures)
    }

    fn about_detections(&self) -> String {
        format!("cannot use the detections {}", self.detections.clone().unwrap_or_default().display())
    }

    fn boxes(&self, config: &Config) -> Result<Boxes> {
        if let Some(path) = &self.detections {
            let read = || -> Result<HashMap<_, _>> {
                lines::parse(&tomatobot::text::read(path)?, &config.fruit_classes).map_err(anyhow::Error::msg)
            };
            let by_stem = read().with_context(|| self.about_detections())?;
            return Ok(Boxes::Given(
                by_stem.into_iter().filter_map(|(stem, found)| Some((seconds(&stem).ok()?, found))).collect(),
            ));
        }
        let device = if self.runtime.device == Device::Auto { config.device } else { self.runtime.device };
        let runtime = RuntimeOptions { device, threads: self.runtime.threads.or(config.runtime().threads) };
        let mut detectors = Detectors::open(if self.model.is_empty() { &config.models } else { &self.model }, runtime)?;
        detectors.configure(config)?;
        eprintln!("running on {}", detectors.device());
        Ok(Boxes::Models(detectors))
    }
}

/// Hands `visit` each usable frame in order, with what `ahead` has made of it on another thread.
/// A damaged frame is named and passed over, and is in the result.
pub(super) fn each_shot<T: Send>(
    recording: &Path,
    shots: Shots,
    ahead: impl FnMut(&Shot) -> T + Send,
    mut visit: impl FnMut(&Shot, T) -> Result<()>,
) -> Result<Failures> {
    let (mut failures, mut played) = (Failures::default(), 0);
    // Held back until a frame has played, as one cause for all frames is better said once.
    let (mut skips, mut unsaid) = (0, Vec::new());
    let ahead = Mutex::new(ahead);
    let prepare = |(): &mut (), shot: Result<Shot, _>| {
        shot.map(|shot| (ahead.lock().unwrap_or_else(PoisonError::into_inner)(&shot), shot))
    };
    in_order(shots.frames, 1, prepare, |shot| {
        match shot {
            Ok((made, shot)) => {
                visit(&shot, made)?;
                played += 1;
            }
            Err(damaged @ Skipped::Damaged(_)) => failures.note(damaged),
            Err(cut @ Skipped::Cut(_)) => unsaid.push(cut),
            Err(incomplete) => {
                skips += 1;
                unsaid.extend((skips <= NAMED_SKIPS).then_some(incomplete));
            }
        }
        if played > 0 {
            unsaid.drain(..).for_each(|skipped| eprintln!("{skipped}"));
        }
        Ok(())
    })?;
    if played == 0 {
        failures.finish()?;
        let cause = unsaid.last().map_or("it is empty".into(), Skipped::to_string);
        return Err(anyhow!(
            "{} has no frame with colour, depth and pose of the same time: {cause}",
            recording.display()
        ));
    }
    if skips > NAMED_SKIPS {
        eprintln!("skipped {skips} in all, and played {played} frames");
    }
    Ok(failures)
}
