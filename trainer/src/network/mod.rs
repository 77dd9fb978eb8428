//! Each detector, described once as data. Training (`forward`) and ONNX export both follow it.

mod backbone;
mod depthwise;
mod forward;
mod graph;
mod neck;
mod proposals;
mod roi_align;
mod shape;
mod weights;

pub use backbone::{BACKBONE_PREFIX, Backbone};
pub use forward::{Forward, pixel_batch};
pub use graph::{Activation, Conv, Dense, Graph, Layer, LayerId, Learning, Pool, Pooling};
pub use neck::Neck;
pub use proposals::{PROPOSAL_CANDIDATES, PROPOSAL_IOU, contenders, moved_anchors, proposals};
pub use shape::Shape;
pub use weights::{Weights, is_statistic};

use crate::recipe::NetworkRecipe;

/// An input's sides are multiples of this, the coarsest stride.
pub const SIDE_MULTIPLE: u32 = 32;
/// Pixels enter as `(value - PADDING) / PIXEL_SPREAD`, close to ImageNet's scaling for all three channels.
pub const PIXEL_SPREAD: f64 = 58.0;

/// Faster R-CNN, or without its second stage a YOLO.
pub struct Network {
    pub shape: Shape,
    pub graph: Graph,
    /// On each level, the convolution that gives every anchor's values.
    pub anchor_maps: Vec<LayerId>,
    /// Four for the box, the objectness of each group, and for a YOLO the class logits.
    pub anchor_values: usize,
    pub roi_head: Option<RoiHead>,
}

/// The second stage.
pub struct RoiHead {
    /// The finest map of the pyramid, which has seen the coarser ones. RoIAlign reads only this.
    pub map: LayerId,
    pub stride: u32,
    pub bins: i64,
    pub proposals: usize,
    pub hidden: [Dense; 2],
    /// Logits of each class, then of the background.
    pub classifier: Dense,
    pub box_refiner: Dense,
}

impl RoiHead {
    pub fn layers(&self) -> impl Iterator<Item = &Dense> {
        self.hidden.iter().chain([&self.classifier, &self.box_refiner])
    }
}

impl Network {
    pub fn new(recipe: &NetworkRecipe, shape: Shape) -> Self {
        let mut graph = Graph::default();
        let features = recipe.backbone.describe(&mut graph, recipe);
        if recipe.pretrained.is_empty() {
            graph.relearn(|_| Learning::Full);
        }
        let levels = recipe.neck.describe(&mut graph, &features, recipe.neck_channels);
        let classes = shape.classes.len();
        let anchor_values = 4 + shape.group_count() + if recipe.roi_head.is_some() { 0 } else { classes };
        let outputs = (recipe.anchors_per_level * anchor_values) as i64;
        let predict = |(index, level): (usize, &neck::Level)| {
            graph.conv(level.tower, Conv::new(&format!("rpn.{index}.out"), outputs, 1).linear().biased())
        };
        let anchor_maps = levels.iter().enumerate().map(predict).collect();
        if recipe.fixed_norm {
            graph.relearn(|learning| if learning == Learning::Full { Learning::FixedNorm } else { learning });
        }
        let roi_head = recipe.roi_head.map(|head| RoiHead {
            map: levels[0].merged,
            stride: recipe.strides[0],
            bins: head.bins,
            proposals: head.proposals,
            hidden: [
                Dense::hidden("head.0", graph.channels(levels[0].merged) * head.bins.pow(2), head.width),
                Dense::hidden("head.1", head.width, head.width),
            ],
            classifier: Dense::output("head.classes", head.width, classes as i64 + 1, 1.0),
            // Proposals are already close, so the refinement takes small steps.
            box_refiner: Dense::output("head.boxes", head.width, 4, 0.2),
        });
        Self { shape, graph, anchor_maps, anchor_values, roi_head }
    }
}
