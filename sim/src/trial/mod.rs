//! `run`: Gazebo, the node and the arm adapter in closed loop, scored against the ground truth.

mod bridge;
mod controllers;
mod machine;
mod referee;
mod report;
mod scenario;
mod stack;
mod supervisor;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tomatobot::config::Job;

use crate::bench::rounded;
use crate::greenhouse::Greenhouse;
use bridge::Bridge;
use machine::{Machine, START};
use scenario::Scenario;
use stack::Stack;
use supervisor::Supervisor;

#[derive(clap::Args)]
pub struct Trial {
    /// pick, spray, or a scenario file
    scenario: String,
    /// Which row to grow [default: the scenario's, or 1]
    #[arg(long)]
    seed: Option<u64>,
    /// Print the score as one line of JSON
    #[arg(long)]
    json: bool,
    /// Open Gazebo's window too
    #[arg(long)]
    gui: bool,
    /// The folder for report.html, junit.xml, the world, the logs and the journal [default: beside the programs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Fail unless the scenario's pass criteria are met, as a scenario file always does
    #[arg(long)]
    strict: bool,
}

impl Trial {
    pub fn run(self) -> Result<()> {
        let has_display = std::env::var_os("DISPLAY").is_some_and(|name| !name.is_empty());
        ensure!(has_display || !self.gui, "--gui needs an X display, and DISPLAY is not set");
        let (started, scenario) = (Instant::now(), Scenario::open(&self.scenario)?);
        let seed = self.seed.or(scenario.seed).unwrap_or(1);
        let name = format!("{}-{seed}", PathBuf::from(&self.scenario).file_stem().unwrap_or_default().display());
        let out = self
            .out
            .clone()
            .map_or_else(|| std::env::current_exe().map(|own| own.with_file_name("sim").join(&name)), Ok)?;
        let write = |file: &str, text: String| {
            std::fs::write(out.join(file), text).with_context(|| format!("cannot write into {}", out.display()))
        };
        std::fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;
        // This stands if the run itself fails.
        write("junit.xml", report::junit(&name, &[("run", Some("it did not reach the row's end".into()))], 0.0)?)?;

        let house = Greenhouse::grow(seed, &scenario.greenhouse)?;
        let (config, home) = stack::configure(&scenario, &out)?;
        let (stack, bridge) = (Stack::start(&out)?, Bridge::new()?);
        eprintln!("ROS_DOMAIN_ID is {}", std::env::var("ROS_DOMAIN_ID").unwrap_or_default());
        let machine = Machine::start(&house, &config, &home, &out.join("world"), self.gui, bridge)?;
        let mut supervisor = Supervisor::new(machine, stack, scenario.faults.clone());
        supervisor.run(house.length - START)?;

        let mut score = supervisor.machine.referee.score();
        (score.forbidden_goals, score.faults) = (supervisor.forbidden_goals, supervisor.faults_struck);
        (score.simulated_seconds, score.seconds) =
            (rounded(supervisor.simulated.as_secs_f64()), started.elapsed().as_secs_f64().round());
        let (verdicts, misses) = (
            scenario.judge(&score),
            report::misses(&house, &supervisor, [config.jobs.contains(&Job::Pick), config.sprays()]),
        );
        write("report.html", report::page(&name, &score, &verdicts, &misses, &supervisor)?)?;
        write("junit.xml", report::junit(&name, &verdicts, score.seconds)?)?;
        let failures: Vec<_> = verdicts.into_iter().filter_map(|(_, failure)| failure).collect();
        misses.iter().chain(&failures).for_each(|line| eprintln!("{line}"));
        eprintln!("report: {}", out.join("report.html").display());
        if self.json {
            println!("{}", serde_json::to_string(&score)?);
        } else {
            print!("{}", serde_norway::to_string(&score)?);
        }
        let is_strict = self.strict || !["pick", "spray"].contains(&&*self.scenario);
        ensure!(failures.is_empty() || !is_strict, "{}", failures.join("; "));
        Ok(())
    }
}
