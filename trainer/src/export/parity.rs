//! Checks that ONNX Runtime finds in an exported graph what libtorch finds in the trainer's.

use anyhow::{Result, ensure};
use image::RgbImage;
use tch::{Kind, Tensor};
use tomatobot::detect::{BBox, Candidates, Detector, Letterbox, anchors, faster_rcnn, yolo};

use crate::network::{Forward, Network, Weights, contenders, moved_anchors, pixel_batch, proposals};

const COMPARED: usize = 10;
const MAX_PIXELS_OFF: f32 = 0.1;
const MAX_SCORE_OFF: f32 = 0.002;

/// Nearly tied proposals may swap places in suppression. So each of the graph's best boxes must be one that
/// the trainer computes, chosen or not, and most of the trainer's own choice must be in the graph's.
pub fn check(network: &Network, weights: &Weights, graphs: &mut [Detector; 2], photo: &RgbImage) -> Result<()> {
    let (mut letterbox, classes) = (Letterbox::default(), network.shape.classes.len());
    let input = letterbox.of(photo, graphs[0].info().preprocessing);
    let (mut expected, chosen) = trainer_candidates(network, weights, input)?;
    expected.boxes.iter_mut().for_each(|bbox| *bbox = bbox.clipped_to(&BBox::of_image(input.dimensions())));
    let compared = chosen.min(COMPARED);
    for (graph, device) in graphs.iter_mut().zip(["CPU", "GPU"]) {
        let found = graph.candidates(input)?;
        let wrong = unmatched(&found, COMPARED, &expected, classes);
        let lost = unmatched(&expected, compared, &found, classes);
        ensure!(
            wrong == 0 && 2 * lost < compared,
            "the graph for a {device} disagrees with the trainer: of the {compared} best boxes, {wrong} are wrong and {lost} missing"
        );
    }
    Ok(())
}

/// How many of the first `count` boxes of `these` are not among `those`.
fn unmatched(these: &Candidates, count: usize, those: &Candidates, classes: usize) -> usize {
    let near = |a: &[f32], b: &[f32], limit: f32| a.iter().zip(b).all(|(a, b)| (a - b).abs() <= limit);
    let is_missing = |&(&bbox, scores): &(&BBox, &[f32])| {
        let same = |(&other, others): (&BBox, _)| {
            near(&<[f32; 4]>::from(bbox), &<[f32; 4]>::from(other), MAX_PIXELS_OFF)
                && near(scores, others, MAX_SCORE_OFF)
        };
        // The graph for a GPU fills its table up with boxes that score nothing.
        scores.iter().any(|&score| score > 0.0) && !those.boxes.iter().zip(those.scores.chunks(classes)).any(same)
    };
    these.boxes.iter().zip(these.scores.chunks(classes)).take(count).filter(is_missing).count()
}

/// For Faster R-CNN, the chosen proposals and then all that competed. The number is how many were chosen.
fn trainer_candidates(network: &Network, weights: &Weights, input: &RgbImage) -> Result<(Candidates, usize)> {
    let (forward, classes) = (Forward::inference(network, weights), network.shape.classes.len());
    let maps = forward.maps(&pixel_batch([input]));
    let values = Vec::<f32>::try_from(forward.anchor_outputs(&maps).view([-1]))?;
    let anchors = anchors::grid(&network.shape.anchors, input.dimensions());
    let Some(head) = &network.roi_head else { return Ok((yolo::decode(&values, &anchors, classes), anchors.len())) };
    let moved = moved_anchors(network, &anchors, &values);
    let all = contenders(network, &moved, &values, &BBox::of_image(input.dimensions()));
    let chosen = proposals(&all, head.proposals);
    let (boxes, objectness): (Vec<_>, Vec<_>) = chosen.iter().copied().chain(all).unzip();
    let corners: Vec<_> = boxes.iter().flat_map(|&bbox| <[f32; 4]>::from(bbox)).collect();
    let [logits, deltas] = forward.head(head, &maps, &[boxes]);
    let columns = [
        Tensor::from_slice(&corners).view([-1, 4]),
        deltas,
        Tensor::from_slice(&objectness).view([-1, 1]),
        logits.softmax(1, Kind::Float),
    ];
    Ok((faster_rcnn::decode(&Vec::try_from(Tensor::cat(&columns, 1).view([-1]))?, classes), chosen.len()))
}
