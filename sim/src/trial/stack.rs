//! The unchanged `tomatobot node` and `tomatobot arm`, as child processes.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Map, Value};
use tomatobot::config::{Config, tree};

use super::scenario::Scenario;
use crate::gazebo::Process;

pub struct Stack {
    folder: PathBuf,
    node: Option<Process>,
    arm: Process,
}

/// Writes a parameter file for each program, and gives the node's configuration and the arm's home.
pub fn configure(scenario: &Scenario, folder: &Path) -> Result<(Config, Vec<f64>)> {
    let write = |name: &str, shipped: &str, own: &Map<String, Value>, more: Vec<(String, Value)>| {
        let path = folder.join(format!("{name}.yaml"));
        std::fs::write(&path, shipped)?;
        let all: Map<_, _> = tree::read(&path, "")?.into_iter().chain(tree::parameters(own)).chain(more).collect();
        std::fs::write(&path, serde_norway::to_string(&serde_json::json!({"/**": {"ros__parameters": all}}))?)?;
        anyhow::Ok(all)
    };
    let (simulated, journal) =
        (("use_sim_time".to_owned(), true.into()), folder.canonicalize()?.join("simulation.sqlite"));
    if journal.exists() {
        std::fs::remove_file(&journal)?;
    }
    let more = vec![simulated.clone(), ("journal.path".into(), journal.to_string_lossy().into())];
    let arm = tomatobot::arm::AdapterConfig::from_parameters(write(
        "arm",
        include_str!("../../../launch/arm.yaml"),
        &scenario.arm,
        vec![simulated],
    )?)?;
    let node = Config::from_parameters(write("node", include_str!("../../robot/node.yaml"), &scenario.node, more)?)?;
    Ok((node, arm.home.unwrap_or_default()))
}

fn start(folder: &Path, name: &str) -> Result<Process> {
    let program = std::env::current_exe().context("cannot find tomatobot")?.with_file_name("tomatobot");
    let mut command = Command::new(program);
    command.args([name, "--ros-args", "--params-file"]).arg(folder.join(format!("{name}.yaml")));
    Process::start(&mut command, &folder.join(format!("{name}.log")))
}

impl Stack {
    /// After [`configure`].
    pub fn start(folder: &Path) -> Result<Self> {
        ["node.log", "arm.log"].iter().try_for_each(|log| std::fs::write(folder.join(log), ""))?;
        Ok(Self { node: Some(start(folder, "node")?), arm: start(folder, "arm")?, folder: folder.into() })
    }

    /// With SIGKILL.
    pub fn restart_node(&mut self) -> Result<()> {
        self.node = None;
        self.node = Some(start(&self.folder, "node")?);
        Ok(())
    }

    /// Fails if either has ended.
    pub fn check(&mut self) -> Result<()> {
        self.node.iter_mut().chain([&mut self.arm]).try_for_each(|process| process.check(None))
    }
}
