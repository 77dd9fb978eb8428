//! `replay`: the node's pipeline on a recording, against an arm that succeeds at once and is believed.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tomatobot::config::Config;
use tomatobot::journal::{Journal, Kind, Moment, Records};
use tomatobot::pipeline::Pipeline;
use tomatobot::recording::Shot;
use tomatobot::report::ReplayReport;
use tomatobot::world::{DepthView, Sight};

use super::playback::Playback;
use super::write_into;

#[derive(clap::Args)]
pub struct Replay {
    #[command(flatten)]
    playback: Playback,
    /// The folder for goals.jsonl, report.html and replay.sqlite
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Replay {
    pub fn run(self) -> Result<()> {
        let recording = self.playback.open()?;
        let mut config = match &self.playback.config {
            Some(path) => super::one_camera_config(Some(path))?,
            None => Config::unlimited(),
        };
        let shots = recording.shots(&config, true)?;
        config.world_frame.clone_from(&shots.world_frame);
        // Nothing restarts, so the world frame lasts.
        config.journal.frame.clone_from(&shots.world_frame);
        config.pick.verify = false;
        let journal = self.out.join("replay.sqlite");
        let mut pipeline = Pipeline::new(config.clone(), fresh_journal(&journal)?);
        let mut report = ReplayReport::new(&self.playback.recording.to_string_lossy(), shots.moves);
        let mut goals = Vec::new();
        let failures = self.playback.play(shots, &config, |Shot { name, frame, frames }, observations| {
            let mut frames = frames.clone();
            frames.0.insert(config.world_frame.clone(), nalgebra::Isometry3::identity());
            pipeline.add(0, Sight { frame, observations, view: DepthView::of(frame, observations), frames: &frames });
            goals.extend(pipeline.succeed_at_once(frame.stamp()).map_err(anyhow::Error::msg)?);
            Ok(report.add(name, frame, observations, &pipeline)?)
        })?;
        pipeline.save().map_err(anyhow::Error::msg)?;

        let lines = goals.iter().map(|goal| Ok(serde_json::to_string(goal)? + "\n")).collect::<Result<String>>()?;
        write_into(&self.out, "goals.jsonl", lines)?;
        let totals = Records::read(&journal)?.summary.to_string();
        let page = write_into(&self.out, "report.html", report.render(&goals, &totals)?)?;
        let mut lines: String = goals.iter().map(|goal| format!("{goal}\n")).collect();
        if self.playback.config.is_some() {
            lines.extend(report.skips().into_iter().map(|(reason, count)| format!("{count} skipped: {reason}\n")));
            lines += &(totals + "\n");
        }
        writeln!(std::io::stdout(), "{lines}{} goals; report: {}", goals.len(), page.display())?;
        failures.finish()
    }
}

/// In place of an earlier replay's, and of no other file.
fn fresh_journal(path: &Path) -> Result<Journal> {
    if path.exists() {
        ensure!(Records::read(path)?.kind == Kind::Replay.name(), "{} is not a replay's journal", path.display());
        std::fs::remove_file(path).with_context(|| format!("cannot replace {}", path.display()))?;
    }
    let journal = Journal::open(path.into(), Kind::Replay, "replay", Moment::default());
    match journal.fault() {
        Some(fault) => anyhow::bail!("{fault}"),
        None => Ok(journal),
    }
}
