//! The first stage's boxes, chosen as the exported graph chooses them.

use tomatobot::detect::anchors::Anchor;
use tomatobot::detect::nms::Suppression;
use tomatobot::detect::{BBox, yolo};

use super::Network;

/// Proposals that overlap a better one by more than this are dropped.
pub const PROPOSAL_IOU: f32 = 0.7;
/// How many of the best anchors compete to become proposals.
pub const PROPOSAL_CANDIDATES: usize = 600;

/// Where one image's anchor values put each anchor.
pub fn moved_anchors(network: &Network, anchors: &[Anchor], values: &[f32]) -> Vec<BBox> {
    let moved = |(anchor, row): (&Anchor, &[f32])| match network.roi_head {
        Some(_) => anchor.bbox.moved_by([row[0], row[1], row[2], row[3]]),
        None => yolo::decode_box(anchor, row),
    };
    anchors.iter().zip(values.chunks(network.anchor_values)).map(moved).collect()
}

/// The moved anchors that compete to become proposals, cut to `bounds`, with their objectness.
pub fn contenders(network: &Network, moved: &[BBox], values: &[f32], bounds: &BBox) -> Vec<(BBox, f32)> {
    let logits = values.chunks(network.anchor_values).map(|row| row[4..].iter().copied().fold(f32::MIN, f32::max));
    let mut ranked: Vec<_> = moved.iter().zip(logits).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let best = ranked.iter().take(PROPOSAL_CANDIDATES);
    best.map(|&(bbox, logit)| (bbox.clipped_to(bounds), yolo::sigmoid(logit))).collect()
}

/// The best `count` that do not overlap a better one.
pub fn proposals(contenders: &[(BBox, f32)], count: usize) -> Vec<(BBox, f32)> {
    let (boxes, scores): (Vec<_>, Vec<_>) = contenders.iter().copied().unzip();
    let kept = Suppression::Hard { iou: PROPOSAL_IOU }.apply(&boxes, &scores, 0.0);
    kept.take(count).map(|(index, _)| contenders[index]).collect()
}
