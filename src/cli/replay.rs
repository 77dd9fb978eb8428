//! `replay`: the node's pipeline on a recording, against an arm that succeeds at once and is believed.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use nalgebra::Isometry3;
use tomatobot::camera::Recording;
use tomatobot::config::Config;
use tomatobot::pipeline::Pipeline;
use tomatobot::report::ReplayReport;

use super::playback::Playback;

#[derive(clap::Args)]
pub struct Replay {
    #[command(flatten)]
    playback: Playback,
    /// The folder for goals.jsonl and report.html
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The node's parameter file [default: pick every confirmed red fruit, whatever its place and size]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Replay {
    pub fn run(self) -> Result<()> {
        let recording = Recording::open(&self.playback.recording)?;
        let config = self.config(&recording)?;
        std::fs::create_dir_all(&self.out).with_context(|| format!("cannot create {}", self.out.display()))?;
        let mut report = ReplayReport::new(&self.playback.recording.to_string_lossy(), &recording);
        let mut pipeline = Pipeline::new(config.clone());
        let mut goals = Vec::new();
        let failures = self.playback.play(&recording, &config, |path, frame, observations| {
            pipeline.add(frame, observations, Isometry3::identity());
            goals.extend(std::iter::from_fn(|| pipeline.take_goal(frame.stamp())));
            Ok(report.add(&path.to_string_lossy(), frame, observations, &pipeline)?)
        })?;

        let write = |name, text: String| {
            let path = self.out.join(name);
            std::fs::write(&path, text).with_context(|| format!("cannot write {}", path.display())).map(|()| path)
        };
        write("goals.jsonl", goals.iter().map(|goal| Ok(serde_json::to_string(goal)? + "\n")).collect::<Result<_>>()?)?;
        let page = write("report.html", report.render(&goals)?)?;
        let lines: String = goals.iter().map(|goal| format!("{goal}\n")).collect();
        writeln!(std::io::stdout(), "{lines}{} goals; report: {}", goals.len(), page.display())?;
        failures.finish()
    }

    fn config(&self, recording: &Recording) -> Result<Config> {
        let mut config = self.config.as_deref().map_or_else(|| Ok(Config::default()), Config::read)?;
        if self.config.is_none() {
            config.pick.radius = [0.0, f64::INFINITY];
        }
        if let Some(frame) = config.workspace.as_ref().and_then(|workspace| workspace.frame.as_ref()) {
            ensure!(
                *frame == config.world_frame,
                "workspace.frame is {frame}, and a recording knows only the world frame, {}",
                config.world_frame
            );
        }
        if !recording.moves() {
            config.world_frame = config.optical_frame.clone().unwrap_or("camera_color_optical_frame".into());
        }
        Ok(config)
    }
}
