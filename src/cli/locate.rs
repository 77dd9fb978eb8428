//! `locate`: each frame's detections in 3D.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use tomatobot::detect::lines::{Entry, Line, stem};
use tomatobot::locate::{Location, own_pixels};
use tomatobot::perception::Observation;
use tomatobot::recording::Shot;
use tomatobot::report::draw;

use super::playback::Playback;

#[derive(clap::Args)]
pub struct Locate {
    #[command(flatten)]
    playback: Playback,
    /// Print one line of JSON for each frame
    #[arg(long)]
    json: bool,
    /// Write each frame into this folder, with dots on the pixels that were taken for each organ
    #[arg(long, value_name = "DIR")]
    draw: Option<PathBuf>,
}

#[derive(Serialize)]
struct Located {
    #[serde(flatten)]
    entry: Entry,
    #[serde(flatten)]
    place: Place,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Place {
    Known {
        position: [f64; 3],
        radius: f64,
        covariance: [[f64; 3]; 3],
        hidden: f64,
        #[serde(flatten)]
        patch: Option<Plane>,
    },
    Unknown {
        position: (),
        reason: String,
    },
}

#[derive(Serialize)]
struct Plane {
    normal: [f64; 3],
    along: [f64; 3],
    extent: [f64; 2],
}

impl Located {
    fn new((object, Observation { detection, location, .. }): (usize, &Observation)) -> Self {
        let place = match *location {
            Ok(Location { position, radius, covariance, hidden, patch }) => {
                let patch = patch.map(|patch| Plane {
                    normal: (*patch.normal).into(),
                    along: (*patch.along).into(),
                    extent: patch.extent,
                });
                Place::Known { position: position.into(), radius, covariance: covariance.into(), hidden, patch }
            }
            Err(reason) => Place::Unknown { position: (), reason: reason.to_string() },
        };
        Self { entry: Entry::new(object, detection, &detection.called), place }
    }
}

impl Locate {
    pub fn run(self) -> Result<()> {
        let (recording, mut stdout) = (self.playback.open()?, std::io::stdout().lock());
        let config = super::one_camera_config(self.playback.config.as_deref())?;
        let failures = self.playback.play(recording.shots(&config, false)?, &config, |shot, observations| {
            if let Some(folder) = &self.draw {
                save_marked(shot, observations, folder)?;
            }
            let line = Line {
                image: shot.name.clone(),
                detections: observations.iter().enumerate().map(Located::new).collect(),
            };
            if self.json {
                return Ok(writeln!(stdout, "{}", serde_json::to_string(&line)?)?);
            }
            writeln!(stdout, "{}: {} found", line.image, line.detections.len())?;
            for Located { entry: Entry { class, score, .. }, place } in line.detections {
                let place = match place {
                    Place::Known { position, radius, hidden, .. } => {
                        format!("{position:6.3?} m, radius {:.0} mm, {:.0}% hidden", radius * 1e3, hidden * 1e2)
                    }
                    Place::Unknown { reason, .. } => format!("no position: {reason}"),
                };
                writeln!(stdout, "  {class:10} {score:.2}  {place}")?;
            }
            Ok(())
        })?;
        failures.finish()
    }
}

fn save_marked(Shot { name, frame, .. }: &Shot, observations: &[Observation], folder: &Path) -> Result<()> {
    let mut image = draw::annotated(frame, observations);
    for seen in observations {
        draw::dots(&mut image, &own_pixels(frame, &seen.detection.bbox, seen.form).unwrap_or_default());
    }
    let path = folder.join(format!("{}.{}", stem(name), super::detect::MARKED));
    let save = || anyhow::Ok(std::fs::create_dir_all(folder).map(|()| image.save(&path))??);
    save().with_context(|| format!("cannot write {}", path.display()))
}
