//! RGB-D frames, and where they come from.

mod depth;
mod frame;
mod intrinsics;
mod poses;
mod raw;
mod recording;
mod sync;

pub use depth::DepthImage;
pub use frame::{FrameError, RgbdFrame};
pub use intrinsics::Intrinsics;
pub use raw::RawImage;
pub use recording::{Recording, Skipped};
pub use sync::Synchroniser;
