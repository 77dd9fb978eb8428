//! `replay`: the node's pipeline on a recording, against an arm that succeeds at once and is believed.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tomatobot::pipeline::Pipeline;
use tomatobot::recording::Shot;
use tomatobot::report::ReplayReport;

use super::playback::Playback;

#[derive(clap::Args)]
pub struct Replay {
    #[command(flatten)]
    playback: Playback,
    /// The folder for goals.jsonl and report.html
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Replay {
    pub fn run(self) -> Result<()> {
        let recording = self.playback.open()?;
        let mut config = super::one_camera_config(self.playback.config.as_deref())?;
        if self.playback.config.is_none() {
            config.pick.radius = [0.0, f64::INFINITY];
        }
        let shots = recording.shots(&config, true)?;
        config.world_frame.clone_from(&shots.world_frame);
        std::fs::create_dir_all(&self.out).with_context(|| format!("cannot create {}", self.out.display()))?;
        let mut report = ReplayReport::new(&self.playback.recording.to_string_lossy(), shots.moves);
        let mut pipeline = Pipeline::new(config.clone());
        let mut goals = Vec::new();
        let failures = self.playback.play(shots, &config, |Shot { name, frame, to_workspace }, observations| {
            pipeline.add(0, frame, observations, *to_workspace);
            goals.extend(std::iter::from_fn(|| pipeline.take_goal(frame.stamp())));
            Ok(report.add(name, frame, observations, &pipeline)?)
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
}
