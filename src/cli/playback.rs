//! What `locate` and `replay` share: a recording's frames, each with what is in it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use tomatobot::camera::{Recording, RgbdFrame, Skipped};
use tomatobot::config::Config;
use tomatobot::detect::{Detection, Device, RuntimeOptions, lines};
use tomatobot::perception::{Detectors, Observation, observe};

use super::Failures;

#[derive(clap::Args)]
pub struct Playback {
    /// A folder with color/, depth/, camera_info.yaml and, for a moving camera, poses.txt
    pub recording: PathBuf,
    /// organs, organs-large, diseases, or an ONNX file; repeat it for several [default: organs]
    #[arg(long)]
    model: Vec<String>,
    /// Take the boxes from these JSON lines, as `detect --json` writes them, instead of a model
    #[arg(long, value_name = "FILE", conflicts_with = "model")]
    detections: Option<PathBuf>,
    #[command(flatten)]
    runtime: RuntimeOptions,
}

enum Boxes {
    Models(Detectors),
    Given(HashMap<String, Vec<Detection>>),
}

impl Playback {
    /// Hands `visit` each usable frame in order. A damaged frame is named and passed over, and is in the result.
    pub(super) fn play(
        &self,
        recording: &Recording,
        config: &Config,
        mut visit: impl FnMut(&Path, &RgbdFrame, &[Observation]) -> Result<()>,
    ) -> Result<Failures> {
        let mut boxes = self.boxes(recording, config)?;
        let (mut failures, mut played) = (Failures::default(), 0);
        for (path, frame) in recording.frames(config.sync_tolerance) {
            match frame {
                Ok(frame) => {
                    let detections = match &mut boxes {
                        Boxes::Models(detectors) => detectors.detect(frame.colour())?,
                        Boxes::Given(by_stem) => by_stem.remove(&stem(path)).unwrap_or_default(),
                    };
                    if let Some(cause) = frame.blindness() {
                        eprintln!("{}: {cause}", path.display());
                    }
                    visit(path, &frame, &observe(&frame, detections, &config.fruit_classes))?;
                    played += 1;
                }
                Err(damaged @ Skipped::Damaged(_)) => failures.note(damaged),
                Err(incomplete) => eprintln!("{incomplete}"),
            }
        }
        if played == 0 {
            failures.finish()?;
            return Err(anyhow!(
                "{} has no frame with colour, depth and pose of the same time",
                self.recording.display()
            ));
        }
        Ok(failures)
    }

    fn boxes(&self, recording: &Recording, config: &Config) -> Result<Boxes> {
        if let Some(path) = &self.detections {
            let read = || {
                let by_stem = lines::parse(&tomatobot::text::read(path)?).map_err(anyhow::Error::msg)?;
                ensure!(
                    recording.colour_images().any(|image| by_stem.contains_key(&stem(image))),
                    "no line names a colour image of the recording"
                );
                Ok(Boxes::Given(by_stem))
            };
            return read().with_context(|| format!("cannot use the detections {}", path.display()));
        }
        let device = if self.runtime.device == Device::Auto { config.device } else { self.runtime.device };
        let runtime = RuntimeOptions { device, threads: self.runtime.threads.or(config.runtime().threads) };
        let detectors = Detectors::open(if self.model.is_empty() { &config.models } else { &self.model }, runtime)?;
        eprintln!("running on {}", detectors.device());
        Ok(Boxes::Models(detectors))
    }
}

fn stem(image: &Path) -> String {
    lines::stem(&image.to_string_lossy()).into()
}
