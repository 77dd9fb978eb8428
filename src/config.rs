//! The node's parameters, which `replay --config` reads from the same YAML file. docs/ros.md explains each.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use nalgebra::Point3;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::camera::{CameraConfig, Source};
use crate::detect::{Device, RuntimeOptions};

/// Everything that can be set. Times are seconds in files, and lengths metres.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Shipped models or model files, all of which see each frame.
    pub models: Vec<String>,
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
    /// Which fruit is picked.
    pub pick: PickRules,
    /// Where goals may be. The node cannot be enabled without it.
    pub workspace: Option<Workspace>,
    /// How long the arm and the supervisor may take.
    pub timeouts: Timeouts,
    /// ROS's own: follow `/clock`.
    pub use_sim_time: bool,
}

/// Which fruit is picked.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PickRules {
    /// The ripe classes.
    pub classes: Vec<String>,
    /// The least mean score for them.
    pub min_score: f64,
    /// The least share of views that call it one of them.
    pub min_agreement: f64,
    /// The smallest and largest radius.
    pub radius: [f64; 2],
}

/// The box that a goal's position must be in.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workspace {
    /// The frame that it is fixed in, such as the arm's base; the world frame if there is none.
    pub frame: Option<String>,
    /// Its lowest corner.
    pub min: [f64; 3],
    /// Its highest corner.
    pub max: [f64; 3],
}

/// How long others may take.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Timeouts {
    /// From sending a goal to cancelling it.
    #[serde(with = "seconds")]
    pub goal: Duration,
    /// From cancelling a goal to giving the arm up.
    #[serde(with = "seconds")]
    pub cancel: Duration,
    /// Between heartbeats.
    #[serde(with = "seconds")]
    pub heartbeat: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            models: vec!["organs".into()],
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
            workspace: None,
            timeouts: Timeouts::default(),
            use_sim_time: false,
        }
    }
}

impl Default for PickRules {
    fn default() -> Self {
        Self { classes: vec!["red".into()], min_score: 0.5, min_agreement: 0.9, radius: [0.005, 0.08] }
    }
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { goal: Duration::from_secs(30), cancel: Duration::from_secs(3), heartbeat: Duration::from_secs(2) }
    }
}

impl Workspace {
    /// Whether a point of its own frame is inside.
    pub fn contains(&self, point: &Point3<f64>) -> bool {
        (0..3).all(|axis| (self.min[axis]..=self.max[axis]).contains(&point[axis]))
    }
}

impl Config {
    /// From ROS parameters, whose names have a dot for each level.
    pub fn from_parameters(parameters: impl IntoIterator<Item = (String, Value)>) -> Result<Self> {
        let mut tree = Value::Object(Map::new());
        for (name, value) in parameters.into_iter().flat_map(|(name, value)| flatten(name, value)) {
            let descend = |node, key| Some(Value::as_object_mut(node)?.entry(key).or_insert_with(|| Map::new().into()));
            *name
                .split('.')
                .try_fold(&mut tree, descend)
                .with_context(|| format!("{name} is inside a value that is not a group"))? = value;
        }
        let config: Self = serde_path_to_error::deserialize(tree).map_err(|error| anyhow!("parameter {error}"))?;
        config.check().map(|()| config)
    }

    /// From a ROS parameter file, or a file of just the parameters.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            // Through YAML's own value type, which refuses a key that is given twice.
            let file = serde_json::to_value(serde_norway::from_str::<serde_norway::Value>(&crate::text::read(path)?)?)?;
            ensure!(file.is_object(), "it holds no parameters");
            let entries = flatten(String::new(), file);
            let is_for_ros = entries.iter().any(|(name, _)| name.contains(".ros__parameters."));
            let own = |(name, value): (String, Value)| match name.split_once(".ros__parameters.") {
                Some((node, name)) => (node.ends_with('*') || node.rsplit(['/', '.']).next() == Some("tomatobot"))
                    .then(|| (name.into(), value)),
                None => Some((name, value)),
            };
            let parameters: Vec<_> = entries.into_iter().filter_map(own).collect();
            ensure!(!is_for_ros || !parameters.is_empty(), "it has no parameters for the node tomatobot or /**");
            Self::from_parameters(parameters)
        };
        read().with_context(|| format!("cannot use the configuration {}", path.display()))
    }

    /// Every parameter that has a value, by its ROS name.
    pub fn parameters(&self) -> Vec<(String, Value)> {
        let tree = serde_json::to_value(self).unwrap_or_default();
        flatten(String::new(), tree).into_iter().filter(|(_, value)| !value.is_null()).collect()
    }

    /// Each camera with its name, which is empty for an only one.
    pub fn all_cameras(&self) -> Vec<(&str, &CameraConfig)> {
        let named: Vec<_> = self.cameras.iter().map(|(name, camera)| (&**name, camera)).collect();
        if named.is_empty() { vec![("", &self.camera)] } else { named }
    }

    /// The frame that the workspace is fixed in, if it has one of its own.
    pub fn workspace_frame(&self) -> Option<String> {
        self.workspace.as_ref().and_then(|workspace| workspace.frame.clone())
    }

    /// How to run the models.
    pub fn runtime(&self) -> RuntimeOptions {
        RuntimeOptions { device: self.device, threads: NonZeroUsize::new(self.threads) }
    }

    fn check(&self) -> Result<()> {
        let Self { pick, timeouts, .. } = self;
        for (name, value, low, high) in [
            ("threads", self.threads as f64, 0.0, 256.0),
            ("sync_tolerance", self.sync_tolerance.as_secs_f64(), 0.0, 0.5),
            ("max_frame_age", self.max_frame_age.as_secs_f64(), 0.01, 10.0),
            ("min_views", f64::from(self.min_views), 1.0, 1000.0),
            ("pick.min_score", pick.min_score, 0.0, 1.0),
            ("pick.min_agreement", pick.min_agreement, 0.5, 1.0),
            ("pick.radius[0]", pick.radius[0], 0.0, 1.0),
            ("pick.radius[1]", pick.radius[1], pick.radius[0], 1.0),
            ("timeouts.goal", timeouts.goal.as_secs_f64(), 0.1, 3600.0),
            ("timeouts.cancel", timeouts.cancel.as_secs_f64(), 0.1, 60.0),
            ("timeouts.heartbeat", timeouts.heartbeat.as_secs_f64(), 0.1, 60.0),
        ] {
            ensure!((low..=high).contains(&value), "parameter {name} is {value}, outside {low} to {high}");
        }
        ensure!(!self.models.is_empty(), "parameter models is empty");
        ensure!(!self.world_frame.is_empty(), "parameter world_frame is empty");
        ensure!(
            self.cameras.is_empty() || self.camera == CameraConfig::default(),
            "parameter camera has no effect beside cameras"
        );
        for (name, camera) in self.all_cameras() {
            let group = if name.is_empty() { "camera".into() } else { format!("cameras.{name}") };
            let is_for_a_device = camera.serial.is_some() || camera.file.is_some();
            ensure!(
                camera.source == Source::Realsense || !is_for_a_device,
                "parameter {group}.source must be realsense for a serial or a file"
            );
        }
        for class in &pick.classes {
            ensure!(
                self.fruit_classes.contains(class),
                "parameter pick.classes has {class:?}, which is not in fruit_classes"
            );
        }
        if let Some(Workspace { min, max, .. }) = &self.workspace {
            ensure!(
                min.iter().zip(max).all(|(low, high)| low < high),
                "parameter workspace.min {min:?} is not below workspace.max {max:?}"
            );
        }
        Ok(())
    }
}

fn flatten(name: String, value: Value) -> Vec<(String, Value)> {
    let Value::Object(group) = value else { return vec![(name, value)] };
    let join = |key| if name.is_empty() { key } else { format!("{name}.{key}") };
    group.into_iter().flat_map(|(key, value)| flatten(join(key), value)).collect()
}

/// A duration as a number of seconds.
pub(crate) mod seconds {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(duration.as_secs_f64())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        Duration::try_from_secs_f64(f64::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Config> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, text)?;
        Config::read(file.path())
    }

    #[test]
    fn a_ros_file_and_a_plain_one_say_the_same_and_whole_numbers_will_do() {
        let for_ros = "camera: {ros__parameters: {fps: 30}}\n/row/tomatobot: {ros__parameters: {timeouts.goal: 5, pick: {min_score: 1}}}";
        for text in [for_ros, "timeouts: {goal: 5.0}\npick.min_score: 1.0"] {
            let config = read(text).unwrap();
            assert_eq!((config.timeouts.goal.as_secs(), config.pick.min_score, config.min_views), (5, 1.0, 3));
        }
    }

    #[test]
    fn bad_parameters_are_refused_by_name() {
        for (text, named) in [
            ("pick: {min_scor: 1}", "min_scor"),
            ("pick: {min_score: 70}", "pick.min_score is 70"),
            ("timeouts: {goal: -1}", "timeouts.goal"),
            ("workspace: {min: [0, 0, 1], max: [1, 1, 0]}", "workspace.min"),
            ("workspace: {min: [0, 0, .nan], max: [1, 1, 1]}", "workspace.min"),
            ("pick: {classes: [flower]}", "flower"),
            ("cameras: {left: {serial: 12345}}", "cameras.left.source"),
            ("camera.rate: 15\ncameras.left.source: topics", "no effect"),
            ("min_views: 3\nmin_views: 1", "duplicate"),
            ("other: {ros__parameters: {min_views: 1}}", "no parameters for"),
        ] {
            let error = format!("{:#}", read(text).unwrap_err());
            assert!(error.contains(named), "{error}");
        }
    }

    #[test]
    fn the_shipped_parameter_file_holds_the_defaults() {
        let shipped = Config::read(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/launch/tomatobot.yaml"))).unwrap();
        assert_eq!(shipped.parameters(), Config::default().parameters());
    }
}
