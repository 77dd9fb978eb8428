//! The feature extractors. Those that have pretrained weights use timm's tensor names.

mod inverted_residual;
mod plain;
mod resnet;

use serde::{Deserialize, Serialize};

use super::{Conv, Graph, LayerId};
use crate::recipe::NetworkRecipe;

/// The start of every backbone tensor's name.
pub const BACKBONE_PREFIX: &str = "backbone.";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backbone {
    Mobilenetv4Small,
    Mobilenetv2,
    /// That of YOLOv3-tiny-IRB.
    InvertedResidual,
    Resnet50,
    Vgg16,
    /// That of YOLOv3-tiny.
    DarknetTiny,
}

impl Backbone {
    /// The strides of the maps that it offers.
    pub fn strides(self) -> &'static [u32] {
        if self == Self::Vgg16 { &[8, 16] } else { &[8, 16, 32] }
    }

    /// Adds the layers, and returns the maps at the recipe's strides.
    pub(super) fn describe(self, graph: &mut Graph, recipe: &NetworkRecipe) -> Vec<LayerId> {
        let stage = match self {
            Self::Mobilenetv4Small => inverted_residual::mobilenet_v4_small,
            Self::Mobilenetv2 => inverted_residual::mobilenet_v2,
            Self::InvertedResidual => inverted_residual::twelve_blocks,
            Self::Resnet50 => resnet::resnet_50,
            Self::Vgg16 => plain::vgg_16,
            Self::DarknetTiny => plain::darknet_tiny,
        };
        let (mut x, mut maps) = (Graph::IMAGE, Vec::new());
        for &stride in self.strides().iter().filter(|&stride| Some(stride) <= recipe.strides.last()) {
            x = stage(graph, x, stride, recipe.pooling);
            if stride <= recipe.frozen_stride {
                graph.freeze();
            }
            maps.extend(recipe.strides.contains(&stride).then_some(x));
        }
        maps
    }
}

fn conv(name: &str, norm: &str, outputs: i64, kernel: i64) -> Conv {
    Conv::named(format!("{BACKBONE_PREFIX}{name}"), format!("{BACKBONE_PREFIX}{norm}"), outputs, kernel)
}
