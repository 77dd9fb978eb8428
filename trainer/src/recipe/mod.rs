//! The TOML file that says what to train, and how. docs/training.md explains each key.

mod load;
mod source;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tomatobot::detect::nms::Suppression;

pub use source::Source;

use crate::network::{Backbone, Neck, Pooling};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub network: NetworkRecipe,
    pub training: Training,
    pub augment: Augment,
    pub export: Export,
    #[serde(default)]
    pub sources: BTreeMap<String, Source>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NetworkRecipe {
    pub backbone: Backbone,
    /// A Hugging Face repository with the backbone's weights. If it is empty, they start random.
    #[serde(default)]
    pub pretrained: String,
    #[serde(default)]
    pub pooling: Pooling,
    /// Normalise by the stored statistics in training too, as a model that is fine-tuned must.
    #[serde(default)]
    pub fixed_norm: bool,
    /// Pretrained layers up to this stride do not learn, which saves their backward pass.
    #[serde(default)]
    pub frozen_stride: u32,
    pub strides: Vec<u32>,
    pub neck: Neck,
    pub neck_channels: i64,
    pub anchors_per_level: usize,
    /// Widths and heights, finest level first. Without them k-means finds some.
    pub anchors: Option<Vec<[f32; 2]>>,
    pub long_side: u32,
    /// The second stage of Faster R-CNN. Without it the network is a YOLO.
    pub roi_head: Option<RoiHeadRecipe>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RoiHeadRecipe {
    pub bins: i64,
    pub width: i64,
    pub proposals: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Training {
    pub seed: u64,
    pub steps: u64,
    pub shards: usize,
    pub crops_per_shard: usize,
    #[serde(default = "default_rois")]
    pub rois_per_crop: usize,
    pub learning_rate: f64,
    pub backbone_rate: f64,
    pub weight_decay: f64,
}

fn default_rois() -> usize {
    64
}

/// Whatever is left out is off.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Augment {
    pub crop_sides: Vec<u32>,
    pub mosaic: f64,
    pub pastes: u8,
    pub mirror: bool,
    pub flip: bool,
    pub scale: Option<[f32; 2]>,
    pub stretch: f32,
    pub rotation_degrees: f32,
    pub colour: f32,
    pub equalise: f64,
    pub foreground: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Export {
    pub precision: Precision,
    pub suppression: Suppression,
    /// Divides Faster R-CNN's class logits. A head that has learnt its noisy labels by heart is too sure of itself.
    pub temperature: Option<f64>,
    #[serde(default)]
    pub limits: Vec<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Precision {
    Float,
    /// A quarter of the size, computed in floating point
    Int8Weights,
    /// Activations in 8 bits too: the fastest on a CPU
    Int8,
}

/// A mistake that the thresholds must keep rare.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    pub truth: String,
    /// The wrong names; without a list, every other class.
    pub called: Option<Vec<String>>,
    pub share: f64,
}

impl Limit {
    pub fn forbids(&self, class: &str) -> bool {
        self.called.as_ref().map_or(class != self.truth, |names| names.iter().any(|name| name == class))
    }
}

impl Recipe {
    pub fn source(&self, name: &str) -> Source {
        self.sources.get(name).cloned().unwrap_or_default()
    }
}
