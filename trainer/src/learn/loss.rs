//! The losses, masked where a source does not label a class.

use tch::{Kind, Reduction, Tensor};
use tomatobot::detect::anchors::Anchor;
use tomatobot::detect::{BBox, MAX_LOG_SCALE, yolo};

use super::targets::{self, Reach, Role};
use crate::data::{Sample, Truth};
use crate::network::Network;

/// The penalty that remains for finding a class where it is not labelled. At zero, calling all the
/// background of fruit photos "flower" would cost nothing.
const UNLABELLED_WEIGHT: f32 = 0.05;
const BOX_WEIGHT: f64 = 2.0;
/// The share of YOLO's class target that is spread evenly, as leaves are often misnamed in the labels.
const LABEL_SMOOTHING: f64 = 0.1;
/// The share of an object's class target that a teacher's opinion takes from its label.
const TEACHER_SHARE: f32 = 0.5;

/// Rows of a prediction that stand for an object, and the deltas that they should give.
#[derive(Default)]
struct BoxTargets {
    rows: Vec<i64>,
    deltas: Vec<f32>,
}

impl BoxTargets {
    fn push(&mut self, row: usize, reference: &BBox, truth: &BBox) {
        self.rows.push(row as i64);
        self.deltas.extend(reference.deltas_to(truth));
    }

    fn count(&self) -> f64 {
        self.rows.len().max(1) as f64
    }

    fn select(&self, predictions: &Tensor) -> Tensor {
        predictions.index_select(0, &Tensor::from_slice(&self.rows))
    }

    fn loss(&self, selected: &Tensor) -> Tensor {
        let wanted = Tensor::from_slice(&self.deltas).view_as(selected);
        (-generalised_iou(selected, &wanted) + 1.0).sum(Kind::Float) * (BOX_WEIGHT / self.count())
    }
}

/// Overlap does not change when both boxes are shifted and stretched alike, so deltas are enough.
fn generalised_iou(a: &Tensor, b: &Tensor) -> Tensor {
    let corners = |deltas: &Tensor| {
        let (centre, half) =
            (deltas.narrow(1, 0, 2), deltas.narrow(1, 2, 2).clamp_max(f64::from(MAX_LOG_SCALE)).exp() / 2.0);
        (&centre - &half, centre + half)
    };
    let area = |low: &Tensor, high: &Tensor| {
        let size = (high - low).clamp_min(0.0);
        size.select(1, 0) * size.select(1, 1)
    };
    let ((a0, a1), (b0, b1)) = (corners(a), corners(b));
    let shared = area(&a0.maximum(&b0), &a1.minimum(&b1));
    let union = area(&a0, &a1) + area(&b0, &b1) - &shared;
    let hull = area(&a0.minimum(&b0), &a1.maximum(&b1));
    shared / &union - (&hull - union) / hull
}

/// Minus the logarithm of the total probability of whatever each row's label allows.
fn masked_cross_entropy(log_probabilities: &Tensor, allowed: &[bool]) -> Tensor {
    let forbidden = Tensor::from_slice(allowed).view_as(log_probabilities).logical_not();
    -log_probabilities.masked_fill(&forbidden, -1e4).logsumexp([1], false)
}

/// Mixes into each row's loss the cross entropy with a teacher's opinion of its object, where there is one.
fn taught(losses: &Tensor, log_probabilities: &Tensor, objects: &[Option<&Truth>]) -> Tensor {
    let columns = log_probabilities.size()[1] as usize;
    let row = |truth: &Option<&Truth>| {
        let opinion = truth.map_or(Vec::new(), |truth| truth.opinion.clone());
        opinion.into_iter().map(|p| p * TEACHER_SHARE).chain(std::iter::repeat(0.0)).take(columns)
    };
    let wanted = Tensor::from_slice(&objects.iter().flat_map(row).collect::<Vec<_>>()).view_as(log_probabilities);
    let row_sums = |table: &Tensor| table.sum_dim_intlist(1, false, Kind::Float);
    losses * (-row_sums(&wanted) + 1.0) - row_sums(&(wanted * log_probabilities))
}

/// The loss of the anchors' values: Faster R-CNN's first stage, or all of a YOLO. `moved` is where they put each sample's anchors.
///
/// Objectness learns the IoU of the moved anchor with its object (quality focal loss), so a few
/// dozen proposals are enough and the final score knows how well a box fits.
pub fn anchor_loss(
    network: &Network,
    outputs: &Tensor,
    anchors: &[Anchor],
    moved: &[Vec<BBox>],
    samples: &[Sample],
) -> Tensor {
    let (shape, is_yolo) = (&network.shape, network.roi_head.is_none());
    let groups = 0..shape.group_count();
    let (mut wanted, mut weights, mut allowed, mut cell_shares) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let (mut boxes, mut objects) = (BoxTargets::default(), Vec::new());
    for (image, (sample, moved)) in samples.iter().zip(moved).enumerate() {
        let weight =
            |group| if shape.of_group(group, &sample.boxed).all(|boxed| boxed) { 1.0 } else { UNLABELLED_WEIGHT };
        let background: Vec<_> = groups.clone().map(weight).collect();
        let reach = if is_yolo { Reach::OneCell } else { Reach::Anywhere };
        for (index, role) in targets::anchor_roles(anchors, moved, sample, reach).into_iter().enumerate() {
            if let Role::Object(object) = role {
                let truth = &sample.objects[object];
                let fit = moved[index].iou(&truth.bbox);
                wanted.extend(
                    groups.clone().map(|g| if shape.of_group(g, &truth.classes).any(|is| is) { fit } else { 0.0 }),
                );
                weights.extend(groups.clone().map(|_| 1.0));
                allowed.extend(&truth.classes);
                objects.push(Some(truth));
                cell_shares.extend(anchors[index].cell_share());
                boxes.push(image * anchors.len() + index, &anchors[index].bbox, &truth.bbox);
            } else {
                wanted.extend(groups.clone().map(|_| 0.0));
                weights.extend(background.iter().map(|&weight| if role == Role::Ignored { 0.0 } else { weight }));
            }
        }
    }
    let outputs = outputs.view([-1, network.anchor_values as i64]);
    let logits = outputs.narrow(1, 4, groups.end as i64).reshape([-1]);
    let wanted = Tensor::from_slice(&wanted);
    let entropy = logits.binary_cross_entropy_with_logits::<Tensor>(&wanted, None, None, Reduction::None);
    let focal = entropy * (logits.sigmoid() - wanted).square() * Tensor::from_slice(&weights);
    let objectness = focal.sum(Kind::Float) * (2.0 / boxes.count());
    let found = boxes.select(&outputs);
    if !is_yolo {
        return objectness + boxes.loss(&found.narrow(1, 0, 4));
    }
    let shifts = (found.narrow(1, 0, 2).sigmoid() * 2.0 - 1.0)
        * Tensor::from_slice(&cell_shares).view([boxes.rows.len() as i64, 2]);
    let classes = found.slice(1, yolo::CLASS_LOGITS as i64, None, 1).log_softmax(1, Kind::Float);
    let naming = taught(&masked_cross_entropy(&classes, &allowed), &classes, &objects)
        .lerp(&-classes.mean_dim(1, false, Kind::Float), LABEL_SMOOTHING);
    objectness + boxes.loss(&Tensor::cat(&[shifts, found.narrow(1, 2, 2)], 1)) + naming.sum(Kind::Float) / boxes.count()
}

/// The loss of Faster R-CNN's second stage.
pub fn head_loss(logits: &Tensor, deltas: &Tensor, proposals: &[Vec<BBox>], samples: &[Sample]) -> Tensor {
    let (mut allowed, mut is_background, mut boxes) = (Vec::new(), Vec::new(), BoxTargets::default());
    let mut objects = vec![None; logits.size()[0] as usize];
    let each = samples.iter().zip(proposals).flat_map(|(sample, boxes)| boxes.iter().map(move |bbox| (sample, bbox)));
    for (row, (sample, proposal)) in each.enumerate() {
        let role = targets::proposal_role(proposal, sample);
        is_background.push(f32::from(role == Role::Background));
        match role {
            Role::Object(object) => {
                let truth = &sample.objects[object];
                allowed.extend(truth.classes.iter().copied().chain([false]));
                boxes.push(row, proposal, &truth.bbox);
                objects[row] = Some(truth);
            }
            Role::Background => allowed.extend(sample.boxed.iter().map(|boxed| !boxed).chain([true])),
            Role::Ignored => allowed.extend(sample.boxed.iter().map(|_| true).chain([true])),
        }
    }
    let log_probabilities = logits.log_softmax(1, Kind::Float);
    let masked = taught(&masked_cross_entropy(&log_probabilities, &allowed), &log_probabilities, &objects);
    let unmasked = -log_probabilities.select(1, -1);
    let leak = Tensor::from_slice(&is_background) * f64::from(UNLABELLED_WEIGHT);
    masked.lerp_tensor(&unmasked, &leak).mean(Kind::Float) * 2.0 + boxes.loss(&boxes.select(deltas))
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn generalised_iou_matches_a_value_worked_by_hand() {
        // Unit squares half a side apart on both axes: shared 1/4, union 7/4, hull 9/4.
        let [a, b] = [[0f32; 4], [0.5, 0.5, 0.0, 0.0]].map(|deltas| Tensor::from_slice(&deltas).view([1, 4]));
        assert_abs_diff_eq!(generalised_iou(&a, &b).double_value(&[0]), 1.0 / 7.0 - 2.0 / 9.0, epsilon = 1e-6);
    }

    fn loss_of_calling(class: usize, objects: Vec<Truth>, boxed: [bool; 2]) -> f64 {
        let sample =
            Sample { image: image::RgbImage::new(32, 32), objects, ignored: Vec::new(), boxed: boxed.to_vec() };
        let logits = Tensor::from_slice(&[0, 1, 2].map(|c| if c == class { 10f32 } else { 0.0 })).view([1, 3]);
        let deltas = Tensor::from_slice(&[0f32; 4]).view([1, 4]);
        head_loss(&logits, &deltas, &[vec![BBox::of_image((32, 32))]], &[sample]).double_value(&[])
    }

    #[test]
    fn finding_an_unlabelled_class_costs_a_twentieth() {
        let (masked, plain) = (loss_of_calling(0, vec![], [false, true]), loss_of_calling(0, vec![], [true, true]));
        assert_abs_diff_eq!(masked / plain, 0.05, epsilon = 1e-3);
    }

    #[test]
    fn a_teacher_that_disagrees_takes_half_of_the_target() {
        let truth = |opinion| vec![Truth { bbox: BBox::of_image((32, 32)), classes: vec![true, false], opinion }];
        let (split, wrong) =
            (loss_of_calling(0, truth(vec![0.0, 1.0]), [true; 2]), loss_of_calling(1, truth(vec![]), [true; 2]));
        assert_abs_diff_eq!(split / wrong, 0.5, epsilon = 1e-3);
    }

    #[test]
    fn a_merged_label_accepts_either_class_but_not_background() {
        let either = || vec![Truth { bbox: BBox::of_image((32, 32)), classes: vec![true, true], opinion: Vec::new() }];
        let losses = [0, 1, 2].map(|class| loss_of_calling(class, either(), [true, true]));
        assert!(losses[0] < 1e-3 && losses[1] < 1e-3 && losses[2] > 10.0, "{losses:?}");
    }
}
