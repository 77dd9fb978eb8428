//! Decodes Faster R-CNN, whose graph takes the anchors as an input and picks its own proposals.

use super::{BBox, Candidates};

/// The input `[anchors, 4]`, as corners in the order of [`super::anchors::grid`].
pub const ANCHORS: &str = "anchors";
/// The only output, with a row for each proposal: its corners, the head's four deltas, the first
/// stage's objectness, then the probability of each class and of the background.
pub const OUTPUT: &str = "proposals";
/// Where the probabilities start in a row.
pub const PROBABILITIES: usize = 9;

/// The length of a row.
pub fn row_length(classes: usize) -> usize {
    PROBABILITIES + classes + 1
}

/// Refines each proposal. The two stages err differently, so the belief that it is an object is
/// the geometric mean of theirs; the head then shares that among the classes.
pub fn decode(output: &[f32], classes: usize) -> Candidates {
    let mut candidates = Candidates::default();
    for row in output.chunks_exact(row_length(classes)) {
        let probabilities = &row[PROBABILITIES..][..classes];
        let foreground = probabilities.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        let share = (row[8] * foreground).sqrt() / foreground;
        candidates.boxes.push(BBox::from([row[0], row[1], row[2], row[3]]).moved_by([row[4], row[5], row[6], row[7]]));
        candidates.scores.extend(probabilities.iter().map(|probability| probability * share));
    }
    candidates
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn a_row_decodes_to_values_worked_by_hand() {
        let found = decode(&[0.0, 0.0, 10.0, 20.0, 0.5, 0.0, 0.0, 0.0, 0.2, 0.6, 0.2, 0.2], 2);
        assert_eq!(found.boxes, [[5.0, 0.0, 15.0, 20.0].into()]);
        assert_abs_diff_eq!(&found.scores[..], &[0.3, 0.1][..], epsilon = 1e-6);
    }
}
