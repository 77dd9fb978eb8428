//! One moment of a camera.

use std::time::Duration;

use image::RgbImage;
use nalgebra::Isometry3;

use super::{DepthImage, Intrinsics};

/// An image with less than this between its darkest and brightest value shows nothing.
const MIN_CONTRAST: u8 = 12;

/// Why images or their calibration cannot be used.
#[derive(Clone, Debug, thiserror::Error, PartialEq)]
pub enum FrameError {
    /// The calibration is missing or impossible.
    #[error("the camera is not calibrated: {0}")]
    Calibration(String),
    /// The calibration is for other images.
    #[error("the {image} image is {}x{}, but its calibration is for {}x{}", size.0, size.1, calibrated.0, calibrated.1)]
    Size {
        /// Colour or depth.
        image: &'static str,
        /// The image's size.
        size: (u32, u32),
        /// The calibration's size.
        calibrated: (u32, u32),
    },
    /// The bytes do not make an image.
    #[error("{0}")]
    Pixels(String),
}

/// Colour and depth of one moment, pixel for pixel.
pub struct RgbdFrame {
    stamp: Duration,
    colour: RgbImage,
    depth: DepthImage,
    intrinsics: Intrinsics,
    pose: Isometry3<f64>,
}

impl RgbdFrame {
    /// `pose` takes points from the colour optical frame to the world frame, at `stamp`.
    pub fn new(
        stamp: Duration,
        colour: RgbImage,
        depth: DepthImage,
        intrinsics: Intrinsics,
        pose: Isometry3<f64>,
    ) -> Result<Self, FrameError> {
        intrinsics.check_size("colour", colour.dimensions())?;
        intrinsics.check_size("depth", depth.size())?;
        Ok(Self { stamp, colour, depth, intrinsics, pose })
    }

    /// When the colour image was taken.
    pub fn stamp(&self) -> Duration {
        self.stamp
    }

    /// The colour image.
    pub fn colour(&self) -> &RgbImage {
        &self.colour
    }

    /// The depth of each colour pixel.
    pub fn depth(&self) -> &DepthImage {
        &self.depth
    }

    /// The colour camera.
    pub fn intrinsics(&self) -> &Intrinsics {
        &self.intrinsics
    }

    /// From the optical frame to the world frame.
    pub fn pose(&self) -> &Isometry3<f64> {
        &self.pose
    }

    /// Dates the images otherwise.
    pub fn set_stamp(&mut self, stamp: Duration) {
        self.stamp = stamp;
    }

    /// Puts the camera elsewhere.
    pub fn set_pose(&mut self, pose: Isometry3<f64>) {
        self.pose = pose;
    }

    /// Why nothing could be found in this frame whatever is in front of the camera, if that is so.
    pub fn blindness(&self) -> Option<&'static str> {
        let (darkest, brightest) =
            self.colour.iter().step_by(101).fold((u8::MAX, 0), |(low, high), &v| (low.min(v), high.max(v)));
        if brightest.saturating_sub(darkest) < MIN_CONTRAST {
            return Some("the colour image is blank: the lens is covered, or it is too dark or too bright");
        }
        self.depth.is_empty().then_some("the depth image has no measurement")
    }
}
