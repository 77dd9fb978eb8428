//! RGB-D frames, and how they are put together from what a camera sends.

mod compressed;
mod config;
mod depth;
mod frame;
mod frames;
mod intrinsics;
mod lens;
mod message;
mod raw;
#[cfg(feature = "realsense")]
mod realsense;
mod registration;
mod rig;
mod sync;
mod tf;

pub use compressed::CompressedImage;
pub use config::{CameraConfig, Source};
pub use depth::DepthImage;
pub use frame::{FrameError, RgbdFrame};
pub use frames::{Frames, WantedFrames};
pub use intrinsics::Intrinsics;
pub use message::{Header, Image, Info, Message, Pixels, Stream, Transform};
pub use raw::RawImage;
#[cfg(feature = "realsense")]
pub use realsense::open_realsense;
#[cfg(feature = "cuda")]
pub(crate) use registration::Projection;
pub use registration::Registrar;
pub use rig::{Capture, Geometry, Rig};
pub use sync::Synchroniser;
pub(crate) use sync::{has_jumped_back, nearest};
pub use tf::TransformTree;

/// This build cannot open a RealSense.
#[cfg(not(feature = "realsense"))]
pub fn open_realsense(
    _: &CameraConfig,
    _: &str,
    _: impl FnMut(Result<Message, String>),
) -> anyhow::Result<crate::background::Background> {
    anyhow::bail!("this build cannot open a RealSense: use ./run, or build with --features realsense")
}
