//! Distillation: a stronger model fills in the boxes that the labels lack, and gives its opinion of the others.

use anyhow::{Result, ensure};
use indicatif::ProgressIterator;
use tomatobot::detect::{Detection, RuntimeOptions, models};
use tomatobot::photo;

use super::{Label, LabelledPhoto, class_names};

const FAINT_SCORE: f32 = 0.1;
/// The belief, over all classes, from which an object without a label gets one.
const SURE_SCORE: f32 = 0.65;
const SAME_OBJECT_IOU: f32 = 0.6;
/// A box that shares more than this of itself or of a label may be part of that object.
const MAX_SHARED: f32 = 0.5;

/// Returns how many boxes were added. The label files stay as they are.
pub fn teach(photos: &mut [LabelledPhoto], model: &str, options: RuntimeOptions) -> Result<usize> {
    let mut teacher = models::open(model, options)?;
    let known: Vec<_> = teacher.info().classes.iter().map(|class| class.name.to_string()).collect();
    let classes = class_names(photos);
    ensure!(known == classes, "the teacher {model} has the classes {known:?}, and the photos {classes:?}");
    teacher.set_min_score(FAINT_SCORE);
    let lesson = |photo: &mut LabelledPhoto| {
        let found = teacher.detect(&photo::open(&photo.path)?.into_rgb8())?;
        Ok(amend(&mut photo.labels, &found))
    };
    photos.iter_mut().progress().map(lesson).sum()
}

fn amend(labels: &mut Vec<Label>, found: &[Detection]) -> usize {
    let before = labels.len();
    for detection in found {
        let total: f32 = detection.scores.iter().map(|class| class.score).sum();
        let opinion = detection.scores.iter().map(|class| class.score / total).collect();
        let touches = |label: &Label| {
            label.bbox.clipped_to(&detection.bbox).area() > MAX_SHARED * label.bbox.area().min(detection.bbox.area())
        };
        let is_same =
            |label: &&mut Label| label.opinion.is_empty() && label.bbox.iou(&detection.bbox) > SAME_OBJECT_IOU;
        if let Some(label) = labels.iter_mut().find(is_same) {
            label.opinion = opinion;
        } else if total >= SURE_SCORE && !labels.iter().any(touches) {
            labels.push(Label { opinion, ..Label::boxed(&detection.called.class, detection.bbox) });
        }
    }
    labels.len() - before
}

#[cfg(test)]
mod tests {
    use tomatobot::detect::ClassScore;

    use super::*;

    #[test]
    fn a_label_keeps_its_class_and_only_sure_objects_apart_from_it_are_added() {
        let found = |x: f32, side: f32, scores: [f32; 2]| {
            let scores =
                [("green", scores[0]), ("red", scores[1])].map(|(c, score)| ClassScore { class: c.into(), score });
            Detection { bbox: [x, 0.0, x + side, side].into(), called: scores[1].clone(), scores: scores.into() }
        };
        let mut labels = vec![Label::boxed("green", [0.0, 0.0, 20.0, 20.0].into())];
        let (same, part) = (found(1.0, 20.0, [0.125, 0.375]), found(2.0, 8.0, [0.0, 0.9]));
        let (sure, faint) = (found(50.0, 20.0, [0.0, 0.9]), found(90.0, 20.0, [0.0, 0.4]));
        assert_eq!(amend(&mut labels, &[same, part, sure, faint]), 1);
        assert_eq!((&*labels[0].class, &labels[0].opinion[..]), ("green", &[0.25, 0.75][..]));
        assert_eq!((&*labels[1].class, labels[1].bbox.x0), ("red", 50.0));
    }
}
