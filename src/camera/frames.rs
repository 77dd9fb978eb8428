//! Where other parts of the robot were when an image was taken.

use std::collections::{BTreeMap, BTreeSet};

use nalgebra::Isometry3;

/// The frames to look up for each image.
#[derive(Clone, Debug, Default)]
pub struct WantedFrames {
    /// An image is of no use without these.
    pub needed: BTreeSet<String>,
    /// These may be missing.
    pub optional: BTreeSet<String>,
}

/// For each frame that is known, the pose that takes its points to the world frame.
#[derive(Clone, Debug, Default)]
pub struct Frames(pub BTreeMap<String, Isometry3<f64>>);

impl Frames {
    /// No name stands for the world frame.
    pub fn pose(&self, frame: Option<&str>) -> Option<Isometry3<f64>> {
        frame.map_or(Some(Isometry3::identity()), |frame| self.0.get(frame).copied())
    }
}
