//! What a camera and tf say, whether it comes from topics, a device or a file.

use std::time::Duration;

use image::RgbImage;
use nalgebra::{Isometry3, Quaternion, UnitQuaternion};

use super::{CompressedImage, DepthImage, FrameError, Intrinsics, RawImage};

/// One of a camera's two image streams.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    /// The colour images.
    Colour,
    /// The depth images.
    Depth,
}

impl Stream {
    /// In the order of their index.
    pub const BOTH: [Self; 2] = [Self::Colour, Self::Depth];

    /// The topic of its images, below the camera's name.
    pub fn image_topic(self, compressed: bool) -> &'static str {
        match compressed {
            false => ["color/image_raw", "depth/image_raw"][self as usize],
            true => ["color/image_raw/compressed", "depth/image_raw/compressedDepth"][self as usize],
        }
    }

    /// The topic of its calibration.
    pub fn info_topic(self) -> &'static str {
        ["color/camera_info", "depth/camera_info"][self as usize]
    }
}

/// When, and in which frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    /// Since the clock's epoch.
    pub stamp: Duration,
    /// The frame's name.
    pub frame: String,
}

/// Any one message.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    /// An image.
    Image(Stream, Image),
    /// A stream's calibration.
    Info(Stream, Info),
    /// `tf2_msgs/TFMessage`.
    Transforms {
        /// In any order.
        transforms: Vec<Transform>,
        /// Whether they hold for all time.
        is_static: bool,
    },
}

/// An image that is not decoded yet, as most never need to be.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    /// When it was taken.
    pub header: Header,
    /// Its bytes.
    pub pixels: Pixels,
}

/// An image's bytes.
#[derive(Clone, Debug, PartialEq)]
pub enum Pixels {
    /// `sensor_msgs/Image`.
    Raw(RawImage),
    /// `sensor_msgs/CompressedImage`.
    Compressed(CompressedImage),
}

impl Pixels {
    /// The stream that its encoding suits, if any.
    pub fn stream(&self) -> Option<Stream> {
        match self {
            Self::Raw(raw) => raw.stream(),
            Self::Compressed(compressed) => compressed.stream(),
        }
    }

    /// Decodes a colour image.
    pub fn colour(&self) -> Result<RgbImage, FrameError> {
        match self {
            Self::Raw(raw) => raw.colour(),
            Self::Compressed(compressed) => compressed.colour(),
        }
    }

    /// Decodes a depth image.
    pub fn depth(&self) -> Result<DepthImage, FrameError> {
        match self {
            Self::Raw(raw) => raw.depth(),
            Self::Compressed(compressed) => compressed.depth(),
        }
    }
}

/// The fields of `sensor_msgs/CameraInfo` that describe an unrectified image, unchecked.
#[derive(Clone, Debug, PartialEq)]
pub struct Info {
    /// That of its image.
    pub header: Header,
    /// Width and height.
    pub size: (u32, u32),
    /// The camera matrix, row by row.
    pub k: Vec<f64>,
    /// The distortion model.
    pub model: String,
    /// Its coefficients.
    pub d: Vec<f64>,
}

impl Info {
    /// The camera that it describes, if there can be one.
    pub fn intrinsics(&self) -> Result<Intrinsics, FrameError> {
        Intrinsics::new(self.size, &self.k, &self.model, &self.d)
    }
}

/// `geometry_msgs/TransformStamped`, unchecked: the child's pose in the header's frame.
#[derive(Clone, Debug, PartialEq)]
pub struct Transform {
    /// The time and the parent.
    pub header: Header,
    /// The child frame.
    pub child: String,
    /// `tx ty tz qx qy qz qw`.
    pub pose: [f64; 7],
}

impl Transform {
    /// A pose as its seven numbers.
    pub fn numbers(pose: &Isometry3<f64>) -> [f64; 7] {
        let (t, r) = (pose.translation, pose.rotation);
        [t.x, t.y, t.z, r.i, r.j, r.k, r.w]
    }

    /// Seven numbers as a pose. Typed quaternions have only a few digits, which tf2 accepts too.
    pub fn isometry([x, y, z, i, j, k, w]: [f64; 7]) -> Result<Isometry3<f64>, String> {
        let rotation = Quaternion::new(w, i, j, k);
        if !(0.99..1.01).contains(&rotation.norm()) {
            return Err(format!("the quaternion's length is {:.3}, not 1", rotation.norm()));
        }
        if !(x + y + z).is_finite() {
            return Err(format!("the translation {:?} is not finite", [x, y, z]));
        }
        Ok(Isometry3::from_parts([x, y, z].into(), UnitQuaternion::from_quaternion(rotation)))
    }
}
