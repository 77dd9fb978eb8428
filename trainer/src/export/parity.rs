//! Checks that ONNX Runtime finds in an exported graph what libtorch finds in the trainer's.

use anyhow::{Result, ensure};
use image::RgbImage;
use tch::{Kind, Tensor};
use tomatobot::detect::{BBox, Candidates, Detector, Letterbox, anchors, faster_rcnn, yolo};

use crate::network::{Forward, Network, Weights, moved_anchors, pixel_batch, proposals};

const COMPARED: usize = 10;
/// Nearly tied proposals may swap places in suppression, so a few boxes may differ.
const MAY_DIFFER: usize = 2;
const MAX_PIXELS_OFF: f32 = 0.1;
const MAX_SCORE_OFF: f32 = 0.002;

pub fn check(network: &Network, weights: &Weights, exported: &mut Detector, photo: &RgbImage) -> Result<()> {
    let mut letterbox = Letterbox::default();
    letterbox.fill(photo, exported.info().preprocessing);
    let expected = trainer_candidates(network, weights, letterbox.input())?;
    let found = exported.candidates(letterbox.input())?;
    let (classes, bounds) = (network.shape.classes.len(), BBox::of_image(letterbox.input().dimensions()));
    let near = |a: &[f32], b: &[f32], limit: f32| a.iter().zip(b).all(|(a, b)| (a - b).abs() <= limit);
    let differs = |(bbox, scores): &(&BBox, &[f32])| {
        let corners = <[f32; 4]>::from(bbox.clipped_to(&bounds));
        let same = |(other, others): (&BBox, _)| {
            near(&corners, &<[f32; 4]>::from(*other), MAX_PIXELS_OFF) && near(scores, others, MAX_SCORE_OFF)
        };
        !found.boxes.iter().zip(found.scores.chunks(classes)).any(same)
    };
    let different = expected.boxes.iter().zip(expected.scores.chunks(classes)).take(COMPARED).filter(differs).count();
    ensure!(
        different <= MAY_DIFFER,
        "the ONNX graph disagrees with the trainer on {different} of the {COMPARED} best boxes"
    );
    Ok(())
}

fn trainer_candidates(network: &Network, weights: &Weights, input: &RgbImage) -> Result<Candidates> {
    let (forward, classes) = (Forward::inference(network, weights), network.shape.classes.len());
    let maps = forward.maps(&pixel_batch([input]));
    let values = Vec::<f32>::try_from(forward.anchor_outputs(&maps).view([-1]))?;
    let anchors = anchors::grid(&network.shape.anchors, input.dimensions());
    let Some(head) = &network.roi_head else { return Ok(yolo::decode(&values, &anchors, classes)) };
    let moved = moved_anchors(network, &anchors, &values);
    let best = proposals(network, &moved, &values, &BBox::of_image(input.dimensions()), head.proposals);
    let (boxes, objectness): (Vec<_>, Vec<_>) = best.into_iter().unzip();
    let corners: Vec<_> = boxes.iter().flat_map(|&bbox| <[f32; 4]>::from(bbox)).collect();
    let [logits, deltas] = forward.head(head, &maps, &[boxes]);
    let columns = [
        Tensor::from_slice(&corners).view([-1, 4]),
        deltas,
        Tensor::from_slice(&objectness).view([-1, 1]),
        logits.softmax(1, Kind::Float),
    ];
    Ok(faster_rcnn::decode(&Vec::try_from(Tensor::cat(&columns, 1).view([-1]))?, classes))
}
