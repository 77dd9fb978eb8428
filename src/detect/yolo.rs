//! Decodes YOLOv3, which predicts a box and its classes straight from each anchor.

use super::anchors::Anchor;
use super::{BBox, Candidates};

/// The only output, with a row of logits for each anchor: `tx, ty, tw, th`, objectness, then each class.
pub const OUTPUT: &str = "anchor_logits";
/// Where the class logits start in a row.
pub const CLASS_LOGITS: usize = 5;
/// Anchors with less objectness than this (0.2%) are not decoded.
const MIN_OBJECTNESS_LOGIT: f32 = -6.2;
/// Bounds the work of suppression when a poorly trained model sees objects everywhere.
const MAX_CANDIDATES: usize = 400;

/// The probability that a logit stands for.
pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

/// The box of one row. Its centre may move up to one cell from the anchor's: YOLOv3's sigmoid, stretched
/// as by Darknet's `scale_x_y = 2` so that a cell's edge needs no infinite logit.
pub fn decode_box(anchor: &Anchor, row: &[f32]) -> BBox {
    let [across, down] = anchor.cell_share();
    let shift = |logit| 2.0 * sigmoid(logit) - 1.0;
    anchor.bbox.moved_by([shift(row[0]) * across, shift(row[1]) * down, row[2], row[3]])
}

/// Scores each likely anchor by its objectness times the softmax of its classes.
pub fn decode(output: &[f32], anchors: &[Anchor], classes: usize) -> Candidates {
    let rows = anchors.iter().zip(output.chunks_exact(CLASS_LOGITS + classes));
    let mut likely: Vec<_> = rows.filter(|(_, row)| row[4] > MIN_OBJECTNESS_LOGIT).collect();
    likely.sort_unstable_by(|a, b| b.1[4].total_cmp(&a.1[4]));
    let mut candidates = Candidates::default();
    for (anchor, row) in likely.into_iter().take(MAX_CANDIDATES) {
        let logits = &row[CLASS_LOGITS..];
        let highest = logits.iter().copied().fold(f32::MIN, f32::max);
        let odds = logits.iter().map(|logit| (logit - highest).exp());
        let share = sigmoid(row[4]) / odds.clone().sum::<f32>();
        candidates.boxes.push(decode_box(anchor, row));
        candidates.scores.extend(odds.map(|odds| odds * share));
    }
    candidates
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn a_row_decodes_to_values_worked_by_hand() {
        let anchor = Anchor { bbox: [0.0, 0.0, 40.0, 20.0].into(), stride: 16 };
        let (three, two) = (3f32.ln(), 2f32.ln());
        let rows = [[three, 0.0, 0.0, two, 0.0, three, 0.0], [0.0, 0.0, 0.0, 0.0, -9.0, 0.0, 0.0]];
        let found = decode(rows.as_flattened(), &[anchor; 2], 2);
        assert_abs_diff_eq!(&<[f32; 4]>::from(found.boxes[0])[..], &[8.0, -10.0, 48.0, 30.0][..], epsilon = 1e-4);
        assert_abs_diff_eq!(&found.scores[..], &[0.375, 0.125][..], epsilon = 1e-6);
    }
}
