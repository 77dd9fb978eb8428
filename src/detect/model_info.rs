//! What a model file says about itself.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::anchors::AnchorLevel;
use super::nms::Suppression;

const MAX_SIDE: u32 = 4096;

/// Which decoder reads the network's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Architecture {
    /// See [`super::faster_rcnn`].
    FasterRcnn,
    /// See [`super::yolo`].
    Yolo,
}

/// A kind of object that a model knows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Class {
    /// As in the labels.
    pub name: Arc<str>,
    /// The score from which an object may be called this.
    pub threshold: f32,
}

/// How a photo becomes the network's input, which is RGB bytes of size `[1, rows, columns, 3]`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preprocessing {
    /// The photo is resized until its longer side is this many pixels.
    pub long_side: u32,
    /// It is then padded on the right and below, to a multiple of this.
    pub multiple: u32,
    /// The grey level of the padding.
    pub padding: u8,
}

/// Stored as JSON in the ONNX metadata, under [`Self::KEY`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelInfo {
    /// The version of this description and of the tensors' meaning.
    pub format: u32,
    /// The decoder.
    pub architecture: Architecture,
    /// In the order of the network's scores.
    pub classes: Vec<Class>,
    /// The input.
    pub preprocessing: Preprocessing,
    /// The reference boxes, finest level first.
    pub anchors: Vec<AnchorLevel>,
    /// What is done to overlapping boxes.
    pub suppression: Suppression,
}

impl ModelInfo {
    /// The metadata entry.
    pub const KEY: &str = "tomatobot";
    /// The format that this release writes.
    pub const FORMAT: u32 = 2;

    /// Reads and checks the metadata entry.
    pub fn parse(json: &str) -> Result<Self, String> {
        let damaged = |error| format!("its metadata is damaged: {error}");
        let value: serde_json::Value = serde_json::from_str(json).map_err(damaged)?;
        if value["format"] != Self::FORMAT {
            return Err(format!("its format is {}, and this release reads {}", value["format"], Self::FORMAT));
        }
        let info: Self = serde_json::from_value(value).map_err(damaged)?;
        let Preprocessing { long_side, multiple, .. } = info.preprocessing;
        let sizes_fit = [long_side, multiple].iter().all(|side| (1..=MAX_SIDE).contains(side));
        let strides_fit = info.anchors.iter().all(|level| multiple.is_multiple_of(level.stride));
        if !sizes_fit || !strides_fit || info.classes.is_empty() {
            return Err(format!(
                "its metadata needs a class, sides of 1 to {MAX_SIDE} pixels, and strides that divide them"
            ));
        }
        Ok(info)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_2: &str = r#"{"format":2,"architecture":"faster_rcnn","classes":[{"name":"red","threshold":0.5}],
        "preprocessing":{"long_side":640,"multiple":32,"padding":114},"anchors":[{"stride":8,"sizes":[[20,20]]}],
        "suppression":{"method":"soft","iou":0.4}}"#;

    #[test]
    fn format_2_opens_and_impossible_or_newer_metadata_is_refused() {
        assert_eq!(ModelInfo::parse(FORMAT_2).unwrap().suppression, Suppression::Soft { iou: 0.4 });
        for (from, to, cause) in [(":2,", ":3,", "format is 3"), (":8,", ":0,", "strides"), ("640", "99999", "sides")] {
            assert!(ModelInfo::parse(&FORMAT_2.replace(from, to)).unwrap_err().contains(cause), "{cause}");
        }
    }
}
