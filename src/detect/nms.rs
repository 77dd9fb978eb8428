//! Non-maximum suppression, hard and soft.

use serde::{Deserialize, Serialize};

use super::BBox;

/// What happens to a box that overlaps a better one by more than `iou`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "method", rename_all = "snake_case", deny_unknown_fields)]
pub enum Suppression {
    /// It is dropped.
    Hard {
        /// The overlap that is still allowed.
        iou: f32,
    },
    /// Linear Soft-NMS: its score is multiplied by `1 - IoU`, so touching fruit survives.
    Soft {
        /// The overlap that costs nothing.
        iou: f32,
    },
}

impl Suppression {
    fn decay(self, overlap: f32) -> f32 {
        match self {
            Self::Hard { iou } if overlap > iou => 0.0,
            Self::Soft { iou } if overlap > iou => 1.0 - overlap,
            _ => 1.0,
        }
    }

    /// Yields the index and remaining score of each box that stays above `floor`, best first.
    pub fn apply(self, boxes: &[BBox], scores: &[f32], floor: f32) -> impl Iterator<Item = (usize, f32)> {
        let mut waiting: Vec<_> = scores.iter().copied().enumerate().filter(|&(_, s)| s > floor).collect();
        // Of equals the first wins, as in ONNX.
        let rank = |a: (usize, f32), b: (usize, f32)| a.1.total_cmp(&b.1).then(b.0.cmp(&a.0));
        std::iter::from_fn(move || {
            let best = (0..waiting.len()).max_by(|&a, &b| rank(waiting[a], waiting[b]))?;
            let kept = waiting.swap_remove(best);
            waiting.retain_mut(|(index, score)| {
                *score *= self.decay(boxes[kept.0].iou(&boxes[*index]));
                *score > floor
            });
            Some(kept)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{any_box, seeded};

    #[test]
    fn soft_nms_lowers_what_hard_nms_drops() {
        // The second box overlaps the first by 6/8; the third overlaps neither.
        let boxes = [[0.0, 0.0, 7.0, 1.0], [1.0, 0.0, 8.0, 1.0], [20.0, 0.0, 28.0, 1.0]].map(BBox::from);
        let run = |method: Suppression| method.apply(&boxes, &[0.9, 0.8, 0.5], 0.0).collect::<Vec<_>>();
        assert_eq!(run(Suppression::Soft { iou: 0.5 }), [(0, 0.9), (2, 0.5), (1, 0.2)]);
        assert_eq!(run(Suppression::Hard { iou: 0.5 }), [(0, 0.9), (2, 0.5)]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn scores_come_in_order_and_never_rise(input in prop::collection::vec((any_box(), 0f32..1.0), 0..40)) {
            let (boxes, scores): (Vec<_>, Vec<_>) = input.into_iter().unzip();
            let kept: Vec<_> = Suppression::Soft { iou: 0.3 }.apply(&boxes, &scores, 0.0).collect();
            prop_assert!(kept.is_sorted_by(|a, b| a.1 >= b.1));
            prop_assert!(kept.iter().all(|&(index, score)| score <= scores[index]));
        }
    }
}
