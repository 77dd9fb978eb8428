//! The parameters of `tomatobot arm`. docs/arm.md explains each.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use nalgebra::Vector3;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::{Region, tree, within};

/// Everything that can be set.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AdapterConfig {
    /// A URDF file; without one, the topic `robot_description`.
    pub urdf: Option<PathBuf>,
    /// The link that the arm stands on.
    pub base_link: String,
    /// The trajectory controller's action.
    pub controller: String,
    /// Where the arm waits, a value for each joint; without it, where each goal finds it.
    pub home: Option<Vec<f64>>,
    /// The share of the URDF's speed limits that is used.
    pub speed: f64,
    /// Of any joint, in radians a second squared.
    pub acceleration: f64,
    /// On a straight line, in metres a second.
    pub tool_speed: f64,
    /// The least gap between a link and an obstacle.
    pub clearance: f64,
    /// A goal whose image is older than this many seconds when it arrives is not begun.
    pub max_goal_age: f64,
    /// Boxes in the base link's frame, besides those that each goal brings.
    pub keep_out: BTreeMap<String, Region>,
    /// Without it, Pick is not served.
    pub gripper: Option<Gripper>,
    /// Without it, Spray is not served.
    pub nozzle: Option<Nozzle>,
    /// ROS's own: follow `/clock`.
    pub use_sim_time: bool,
}

/// A gripper with one command.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gripper {
    /// The link whose z points out of it, with a finger on its y.
    pub link: String,
    /// From there to a held fruit's centre.
    #[serde(default)]
    pub offset: Vector3<f64>,
    /// Its controller's action.
    pub controller: String,
    /// The joint that the command moves.
    pub joint: String,
    /// The command's position when it is closed, and when it is open.
    pub positions: [f64; 2],
    /// Between the open fingers.
    pub max_opening: f64,
}

/// A nozzle whose valve is a joint: 0 is shut and 1 open.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nozzle {
    /// The link whose z is the cone's axis.
    pub link: String,
    /// From there to the cone's apex.
    #[serde(default)]
    pub offset: Vector3<f64>,
    /// The action of a trajectory controller that has only the valve.
    pub controller: String,
    /// The valve.
    pub joint: String,
    /// What is in the tank.
    pub product: String,
    /// Whether the topic `flow` must show each pulse.
    #[serde(default)]
    pub has_flow_sensor: bool,
}

impl Default for AdapterConfig {
    fn default() -> Self {
        Self {
            urdf: None,
            base_link: "base_link".into(),
            controller: "joint_trajectory_controller/follow_joint_trajectory".into(),
            home: None,
            speed: 0.5,
            acceleration: 3.0,
            tool_speed: 0.15,
            clearance: 0.01,
            max_goal_age: 2.5,
            keep_out: BTreeMap::new(),
            gripper: None,
            nozzle: None,
            use_sim_time: false,
        }
    }
}

impl Gripper {
    /// The command for a gap between the fingers.
    pub fn position(&self, opening: f64) -> f64 {
        let [closed, open] = self.positions;
        closed + (open - closed) * (opening / self.max_opening).clamp(0.0, 1.0)
    }
}

impl AdapterConfig {
    /// From ROS parameters.
    pub fn from_parameters(parameters: impl IntoIterator<Item = (String, Value)>) -> Result<Self> {
        let config: Self = tree::parse(parameters)?;
        within(
            "",
            &[
                ("speed", config.speed, 0.01, 1.0),
                ("acceleration", config.acceleration, 0.1, 50.0),
                ("tool_speed", config.tool_speed, 0.01, 1.0),
                ("max_goal_age", config.max_goal_age, 0.1, 60.0),
                ("clearance", config.clearance, 0.0, 0.1),
                ("gripper.max_opening", config.gripper.as_ref().map_or(0.1, |own| own.max_opening), 0.01, 0.3),
            ],
        )?;
        ensure!(
            config.gripper.is_some() || config.nozzle.is_some(),
            "set the parameters under gripper, or under nozzle"
        );
        for (name, region) in &config.keep_out {
            region.check(&format!("keep_out.{name}"))?;
            let is_on_base = region.frame.as_ref().is_none_or(|frame| *frame == config.base_link);
            ensure!(
                is_on_base,
                "parameter keep_out.{name}.frame must be base_link; the node's keep_out takes any frame"
            );
        }
        Ok(config)
    }
}
