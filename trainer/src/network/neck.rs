//! The top-down path that lets fine maps see what the coarse ones know.

use serde::{Deserialize, Serialize};

use super::{Activation, Conv, Graph, LayerId};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Neck {
    /// A feature pyramid of depthwise-separable convolutions.
    Separable,
    /// A feature pyramid of plain 3x3 convolutions.
    Full,
    /// YOLOv3-tiny's: narrow, enlarge, concatenate.
    Darknet,
}

pub struct Level {
    pub merged: LayerId,
    /// What the anchors' values are predicted from.
    pub tower: LayerId,
}

impl Neck {
    /// Takes and returns the finest level first.
    pub fn describe(self, graph: &mut Graph, features: &[LayerId], width: i64) -> Vec<Level> {
        let mut levels: Vec<Level> = Vec::new();
        for (index, &feature) in features.iter().enumerate().rev() {
            let coarser = levels.first().map(|level| level.merged);
            let level = match self {
                Self::Darknet => darknet(graph, index, feature, coarser, width),
                _ => self.pyramid(graph, index, feature, coarser, width),
            };
            levels.insert(0, level);
        }
        levels
    }

    fn pyramid(self, graph: &mut Graph, index: usize, feature: LayerId, coarser: Option<LayerId>, width: i64) -> Level {
        let mut sum = graph.conv(feature, Conv::new(&format!("neck.{index}.lateral"), width, 1).linear());
        if let Some(coarser) = coarser {
            let enlarged = graph.upsample(coarser);
            sum = graph.add(sum, enlarged, Activation::None);
        }
        let mut mix = |input, name: String, kernel| {
            if self == Self::Full {
                return graph.conv(input, Conv::new(&name, width, 3));
            }
            let spatial = graph.conv(input, Conv::new(&format!("{name}.dw"), width, kernel).depthwise().linear());
            graph.conv(spatial, Conv::new(&format!("{name}.pw"), width, 1))
        };
        let merged = mix(sum, format!("neck.{index}"), 5);
        Level { merged, tower: mix(merged, format!("rpn.{index}"), 3) }
    }
}

fn darknet(graph: &mut Graph, index: usize, feature: LayerId, coarser: Option<LayerId>, width: i64) -> Level {
    let conv = |part, outputs, kernel| {
        Conv::new(&format!("neck.{index}.{part}"), outputs, kernel).activation(Activation::Leaky)
    };
    let Some(coarser) = coarser else {
        let merged = graph.conv(feature, conv("narrow", width, 1));
        return Level { merged, tower: graph.conv(merged, conv("mix", 2 * width, 3)) };
    };
    let narrow = graph.conv(coarser, conv("narrow", width / 2, 1));
    let enlarged = graph.upsample(narrow);
    let both = graph.concat(enlarged, feature);
    let merged = graph.conv(both, conv("mix", width, 3));
    Level { merged, tower: merged }
}
