//! easy_handeye2's `.calib` file.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use nalgebra::Isometry3;
use serde::{Deserialize, Serialize};

use crate::camera::Transform;

/// A camera is nearer than this to what holds it, in metres. More is likely a file in millimetres.
const MAX_OFFSET: f64 = 10.0;

/// What holds the camera.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Mounting {
    /// The camera is on the arm, and the marker stands still
    EyeInHand,
    /// The camera stands still, and the marker is on the arm
    #[serde(rename = "eye_on_base", alias = "eye_to_hand")]
    #[value(alias = "eye-on-base")]
    EyeToHand,
}

/// A camera's place on a robot.
#[derive(Clone, Debug, PartialEq)]
pub struct HandEye {
    /// Which of the next two frames holds it.
    pub mounting: Mounting,
    /// The arm's base.
    pub base_frame: String,
    /// The arm's flange or tool.
    pub tool_frame: String,
    /// A frame of the camera.
    pub camera_frame: String,
    /// That frame's pose in the one that holds it.
    pub pose: Isometry3<f64>,
}

#[derive(Serialize, Deserialize)]
struct File {
    parameters: Parameters,
    transform: Pose,
}

#[derive(Serialize, Deserialize)]
struct Parameters {
    #[serde(default)]
    name: String,
    calibration_type: Mounting,
    robot_base_frame: String,
    robot_effector_frame: String,
    tracking_base_frame: String,
}

#[derive(Serialize, Deserialize)]
struct Pose {
    translation: Translation,
    rotation: Rotation,
}

#[derive(Serialize, Deserialize)]
struct Translation {
    x: f64,
    y: f64,
    z: f64,
}

#[derive(Serialize, Deserialize)]
struct Rotation {
    x: f64,
    y: f64,
    z: f64,
    w: f64,
}

impl HandEye {
    /// Reads a file.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::from_yaml(&crate::text::read(path)?);
        read().with_context(|| format!("cannot use the hand-eye calibration {}", path.display()))
    }

    /// Parses a file's text.
    pub fn from_yaml(text: &str) -> Result<Self> {
        let File { parameters, transform: Pose { translation: t, rotation: r } } = serde_norway::from_str(text)?;
        let pose = Transform::isometry([t.x, t.y, t.z, r.x, r.y, r.z, r.w]).map_err(anyhow::Error::msg)?;
        let offset = pose.translation.vector.norm();
        ensure!(offset < MAX_OFFSET, "the camera is {offset:.0} m from its mount: the translation must be in metres");
        Ok(Self {
            mounting: parameters.calibration_type,
            base_frame: parameters.robot_base_frame,
            tool_frame: parameters.robot_effector_frame,
            camera_frame: parameters.tracking_base_frame,
            pose,
        })
    }

    /// As the file `NAME.calib`.
    pub fn to_yaml(&self, name: &str) -> Result<String> {
        let [x, y, z, i, j, k, w] = Transform::numbers(&self.pose);
        let parameters = Parameters {
            name: name.into(),
            calibration_type: self.mounting,
            robot_base_frame: self.base_frame.clone(),
            robot_effector_frame: self.tool_frame.clone(),
            tracking_base_frame: self.camera_frame.clone(),
        };
        let transform = Pose { translation: Translation { x, y, z }, rotation: Rotation { x: i, y: j, z: k, w } };
        Ok(serde_norway::to_string(&File { parameters, transform })?)
    }

    /// The frame that holds the camera.
    pub fn mount(&self) -> &str {
        if self.mounting == Mounting::EyeInHand { &self.tool_frame } else { &self.base_frame }
    }
}
