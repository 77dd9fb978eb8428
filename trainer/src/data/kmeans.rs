//! Anchor sizes from the labels, by k-means with 1 - IoU as the distance.

use tomatobot::detect::BBox;
use tomatobot::detect::anchors::AnchorLevel;

use super::LabelledPhoto;
use crate::recipe::NetworkRecipe;

const MAX_ROUNDS: usize = 300;

/// The recipe's anchors, or else clusters of the boxes as the network will see them, the smallest on the finest level.
pub fn anchor_levels(photos: &[LabelledPhoto], network: &NetworkRecipe) -> Vec<AnchorLevel> {
    let sizes = photos.iter().flat_map(|photo| {
        let scale = photo.scale_to(network.long_side);
        photo.labels.iter().map(move |label| label.bbox.scaled([scale; 2]).size())
    });
    let count = network.strides.len() * network.anchors_per_level;
    let centres = network.anchors.clone().unwrap_or_else(|| cluster(sizes.collect(), count));
    let levels = network.strides.iter().zip(centres.chunks(network.anchors_per_level));
    levels.map(|(&stride, sizes)| AnchorLevel { stride, sizes: sizes.to_vec() }).collect()
}

fn cluster(mut sizes: Vec<[f32; 2]>, count: usize) -> Vec<[f32; 2]> {
    let by_area = |a: &[f32; 2], b: &[f32; 2]| (a[0] * a[1]).total_cmp(&(b[0] * b[1]));
    let iou = |a, b| BBox::around([0.0; 2], a).iou(&BBox::around([0.0; 2], b));
    sizes.sort_by(by_area);
    // Starting from quantiles needs no seed.
    let mut centres: Vec<_> = (0..count).map(|k| sizes[(2 * k + 1) * sizes.len() / (2 * count)]).collect();
    for _ in 0..MAX_ROUNDS {
        let mut sums = vec![[0f32; 3]; count];
        for &size in &sizes {
            let nearest = (0..count).max_by(|&a, &b| iou(size, centres[a]).total_cmp(&iou(size, centres[b])));
            let sum = &mut sums[nearest.unwrap_or(0)];
            *sum = [sum[0] + size[0], sum[1] + size[1], sum[2] + 1.0];
        }
        let mean = |(&[w, h, n], &old): (&[f32; 3], _)| if n > 0.0 { [w / n, h / n] } else { old };
        let moved: Vec<_> = sums.iter().zip(&centres).map(mean).collect();
        if moved == centres {
            break;
        }
        centres = moved;
    }
    centres.sort_by(by_area);
    centres
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clusters_follow_overlap_where_euclidean_distance_would_merge_the_small_boxes() {
        let sizes = [4.0, 6.0, 19.0, 21.0, 170.0, 230.0].map(|side| [side, side]);
        assert_eq!(cluster(sizes.to_vec(), 3), [[5.0, 5.0], [20.0, 20.0], [200.0, 200.0]]);
    }
}
