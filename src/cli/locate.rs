//! `locate`: each frame's detections in 3D.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use tomatobot::camera::Recording;
use tomatobot::config::Config;
use tomatobot::detect::lines::{Entry, Line};
use tomatobot::locate::Location;
use tomatobot::perception::Observation;

use super::playback::Playback;

#[derive(clap::Args)]
pub struct Locate {
    #[command(flatten)]
    playback: Playback,
    /// Print one line of JSON for each frame
    #[arg(long)]
    json: bool,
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
    Known { position: [f64; 3], radius: f64, covariance: [[f64; 3]; 3] },
    Unknown { position: (), reason: String },
}

impl Located {
    fn new((object, Observation { detection, location, .. }): (usize, &Observation)) -> Self {
        let place = match *location {
            Ok(Location { position, radius, covariance }) => {
                Place::Known { position: position.into(), radius, covariance: covariance.into() }
            }
            Err(reason) => Place::Unknown { position: (), reason: reason.to_string() },
        };
        Self { entry: Entry::new(object, detection, &detection.called), place }
    }
}

impl Locate {
    pub fn run(self) -> Result<()> {
        let (recording, mut stdout) = (Recording::open(&self.playback.recording)?, std::io::stdout().lock());
        let failures = self.playback.play(&recording, &Config::default(), |path, _, observations| {
            let line = Line {
                image: path.to_string_lossy().into(),
                detections: observations.iter().enumerate().map(Located::new).collect(),
            };
            if self.json {
                return Ok(writeln!(stdout, "{}", serde_json::to_string(&line)?)?);
            }
            writeln!(stdout, "{}: {} found", line.image, line.detections.len())?;
            for Located { entry: Entry { class, score, .. }, place } in line.detections {
                let place = match place {
                    Place::Known { position, radius, .. } => {
                        format!("{position:6.3?} m, radius {:.0} mm", radius * 1e3)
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
