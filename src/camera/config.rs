//! One camera's parameters. docs/cameras.md explains each.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};

/// Where a camera's images come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// Raw image topics
    #[default]
    Topics,
    /// Their compressed and compressedDepth forms
    Compressed,
    /// A RealSense device, opened directly
    Realsense,
}

/// One camera.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CameraConfig {
    /// Where its images come from.
    pub source: Source,
    /// The colour camera's optical frame, if the images are stamped with another.
    pub optical_frame: Option<String>,
    /// A ROS camera YAML file, in place of the colour stream's own calibration.
    pub intrinsics: Option<PathBuf>,
    /// An easy_handeye2 file, which says where on the robot the camera is.
    pub hand_eye: Option<PathBuf>,
    /// Which RealSense; any, if there is none.
    #[serde(deserialize_with = "serial")]
    pub serial: Option<String>,
    /// A RealSense's width and height, for both streams.
    pub size: [u16; 2],
    /// Its frames a second.
    pub rate: u16,
    /// A `.bag` file that librealsense plays in place of a device.
    pub file: Option<PathBuf>,
}

impl Default for CameraConfig {
    fn default() -> Self {
        Self {
            source: Source::Topics,
            optical_frame: None,
            intrinsics: None,
            hand_eye: None,
            serial: None,
            size: [640, 480],
            rate: 30,
            file: None,
        }
    }
}

impl CameraConfig {
    /// The optical frame of the camera with this name, where nothing else names it. realsense-ros calls it the same.
    pub fn own_frame(&self, name: &str) -> String {
        let name = if name.is_empty() { "camera" } else { name };
        self.optical_frame.clone().unwrap_or_else(|| format!("{name}_color_optical_frame"))
    }
}

/// YAML makes a number of twelve bare digits, which realsense-ros's users prevent with an underscore.
fn serial<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "put the serial number in quotes")]
    enum Serial {
        Text(String),
        Number(u64),
    }
    Ok(Some(match Serial::deserialize(deserializer)? {
        Serial::Text(text) => text.trim_start_matches('_').into(),
        Serial::Number(number) => format!("{number:012}"),
    }))
}
