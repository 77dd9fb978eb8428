//! The node's parameters, which `replay --config` reads from the same YAML file. docs/ros.md explains each.

mod arm;
mod check;
mod rules;
#[cfg(test)]
mod tests;
pub mod tree;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use arm::{ArmConfig, Crate, Detach, Gripper, Job, Nozzle, Region};
pub use check::{MAX_PULSE, within};
pub use rules::{PickRules, SprayRules, Timeouts, Treatment, TrolleyRules};
pub(crate) use tree::seconds;

use crate::camera::{CameraConfig, WantedFrames};
use crate::detect::{Device, RuntimeOptions};

/// The parameters whose names start like this can change while the node runs.
const CHANGEABLE: [&str; 6] = ["pick.", "spray.", "timeouts.", "min_views", "trolley.max_speed", "trolley.settle"];

/// Everything that can be set. Times are seconds in files, and lengths metres.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Shipped models or model files, all of which see each frame.
    pub models: Vec<String>,
    /// The least score of a class, in place of the one that its model stores.
    pub thresholds: BTreeMap<String, f32>,
    /// Where they run.
    pub device: Device,
    /// CPU threads for each; 0 chooses.
    pub threads: usize,
    /// The frame that targets are tracked and goals given in.
    pub world_frame: String,
    /// The camera, if there is only one.
    pub camera: CameraConfig,
    /// Several cameras, by name.
    pub cameras: BTreeMap<String, CameraConfig>,
    /// How far apart colour and depth stamps may be.
    #[serde(with = "seconds")]
    pub sync_tolerance: Duration,
    /// How old a frame may be when it leads to a goal.
    #[serde(with = "seconds")]
    pub max_frame_age: Duration,
    /// How many frames confirm a target.
    pub min_views: u32,
    /// The classes that are round fruit.
    pub fruit_classes: Vec<String>,
    /// Which fruit is picked, and how.
    pub pick: PickRules,
    /// What any spraying must keep to.
    pub spray: SprayRules,
    /// What each class of flower or leaf gets.
    pub treatments: BTreeMap<String, Treatment>,
    /// An only arm's [`ArmConfig::jobs`].
    pub jobs: Vec<Job>,
    /// An only arm's [`ArmConfig::workspace`].
    pub workspace: Option<Region>,
    /// An only arm's gripper.
    pub gripper: Gripper,
    /// An only arm's crate.
    #[serde(rename = "crate")]
    pub fruit_crate: Option<Crate>,
    /// An only arm's nozzle.
    pub nozzle: Nozzle,
    /// Several arms, by name.
    pub arms: BTreeMap<String, ArmConfig>,
    /// How far apart the targets of two arms at work must be.
    pub arm_spacing: f64,
    /// Where no arm may go, by name.
    pub keep_out: BTreeMap<String, Region>,
    /// What counts as standing still.
    pub trolley: TrolleyRules,
    /// Where goals are recorded.
    pub journal: JournalConfig,
    /// How long the arm and the supervisor may take.
    pub timeouts: Timeouts,
    /// ROS's own: follow `/clock`.
    pub use_sim_time: bool,
}

/// Where goals are recorded.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JournalConfig {
    /// The file, if not the usual one.
    pub path: Option<PathBuf>,
    /// A frame that is the same after a restart, in which doses are remembered.
    pub frame: String,
}

impl Default for JournalConfig {
    fn default() -> Self {
        Self { path: None, frame: "map".into() }
    }
}

impl Default for Config {
    fn default() -> Self {
        let ArmConfig { jobs, workspace, gripper, fruit_crate, nozzle } = ArmConfig::default();
        Self {
            models: vec!["organs".into()],
            thresholds: BTreeMap::new(),
            device: Device::Auto,
            threads: 0,
            world_frame: "odom".into(),
            camera: CameraConfig::default(),
            cameras: BTreeMap::new(),
            sync_tolerance: Duration::from_millis(17),
            max_frame_age: Duration::from_secs(1),
            min_views: 3,
            fruit_classes: ["green", "turning", "red"].map(String::from).into(),
            pick: PickRules::default(),
            spray: SprayRules::default(),
            treatments: BTreeMap::new(),
            jobs,
            workspace,
            gripper,
            fruit_crate,
            nozzle,
            arms: BTreeMap::new(),
            arm_spacing: 0.3,
            keep_out: BTreeMap::new(),
            trolley: TrolleyRules::default(),
            journal: JournalConfig::default(),
            timeouts: Timeouts::default(),
            use_sim_time: false,
        }
    }
}

impl Config {
    /// For an arm that is not there: no limit on size, clearance or the trolley's speed.
    pub fn unlimited() -> Self {
        let mut config = Self::default();
        (config.pick.radius, config.pick.max_uncertainty) = ([0.0, f64::MAX], f64::MAX);
        (config.pick.check_approach, config.gripper.max_opening) = (false, f64::MAX);
        config.trolley.max_speed = f64::MAX;
        config
    }

    /// From ROS parameters, whose names have a dot for each level.
    pub fn from_parameters(parameters: impl IntoIterator<Item = (String, Value)>) -> Result<Self> {
        let config: Self = tree::parse(parameters)?;
        config.check().map(|()| config)
    }

    /// From a ROS parameter file, or a file of just the parameters.
    pub fn read(path: &Path) -> Result<Self> {
        let config = tree::read(path, "tomatobot").and_then(Self::from_parameters);
        config.with_context(|| format!("cannot use the configuration {}", path.display()))
    }

    /// The same with one parameter changed, if that one can change while the node runs.
    pub fn with(&self, name: &str, value: Value) -> Result<Self> {
        let can_change = CHANGEABLE.iter().any(|start| name.starts_with(start)) && name != "spray.protected";
        ensure!(can_change, "parameter {name} is read only when the node starts");
        Self::from_parameters(tree::parameters(self).into_iter().chain([(name.into(), value)]))
    }

    /// Each camera with its name, which is empty for an only one.
    pub fn all_cameras(&self) -> Vec<(&str, &CameraConfig)> {
        let named: Vec<_> = self.cameras.iter().map(|(name, camera)| (&**name, camera)).collect();
        if named.is_empty() { vec![("", &self.camera)] } else { named }
    }

    /// Each arm with its name, which is empty for an only one.
    pub fn all_arms(&self) -> Vec<(String, ArmConfig)> {
        if self.arms.is_empty() {
            vec![(String::new(), self.only_arm())]
        } else {
            self.arms.clone().into_iter().collect()
        }
    }

    fn only_arm(&self) -> ArmConfig {
        let Self { jobs, workspace, gripper, fruit_crate, nozzle, .. } = self.clone();
        ArmConfig { jobs, workspace, gripper, fruit_crate, nozzle }
    }

    /// Whether any treatment is more than a report.
    pub fn sprays(&self) -> bool {
        self.treatments.values().any(|treatment| !treatment.report_only)
    }

    /// The frames whose poses planning uses.
    pub fn wanted_frames(&self) -> WantedFrames {
        let tools = self.all_arms().into_iter().map(|(_, arm)| arm.gripper.frame);
        WantedFrames {
            needed: self.boxes().map(|region| region.frame).chain(tools).flatten().collect(),
            optional: [self.trolley.frame.clone(), self.journal.frame.clone()].into(),
        }
    }

    /// Whether a workspace, crate or keep-out box is fixed in the world frame.
    pub fn has_box_in_world(&self) -> bool {
        self.boxes().any(|region| region.frame.is_none())
    }

    fn boxes(&self) -> impl Iterator<Item = Region> {
        let of_arm = |(_, arm): (_, ArmConfig)| [arm.workspace, arm.fruit_crate.map(|own| own.region())];
        self.all_arms().into_iter().flat_map(of_arm).flatten().chain(self.keep_out.values().cloned())
    }

    /// How to run the models.
    pub fn runtime(&self) -> RuntimeOptions {
        RuntimeOptions { device: self.device, threads: NonZeroUsize::new(self.threads) }
    }
}
