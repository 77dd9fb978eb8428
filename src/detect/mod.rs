//! Pixels in, boxes out.

pub mod anchors;
mod bbox;
mod detection;
mod detector;
pub(crate) mod engine;
pub mod faster_rcnn;
mod letterbox;
mod library;
pub mod lines;
mod model_info;
pub mod models;
pub mod nms;
pub mod onnx;
pub(crate) mod runtime;
pub mod yolo;

pub use bbox::{BBox, MAX_LOG_SCALE};
pub use detection::{Candidates, ClassScore, Detection};
pub use detector::Detector;
pub use letterbox::{Fit, Letterbox, PADDING};
pub use model_info::{Architecture, Class, ModelInfo, Preprocessing};
pub use runtime::{Device, ModelError, RuntimeOptions};
