use approx::assert_abs_diff_eq;
use tomatobot::detect::{BBox, ClassScore};

use super::*;
use crate::data::{Label, Split};
use crate::recipe::Limit;

fn slot(index: usize) -> BBox {
    BBox::around([20.0 * index as f32, 0.0], [10.0; 2])
}

fn photo(classes: &[&str]) -> LabelledPhoto {
    let labels = classes.iter().enumerate().map(|(index, class)| Label::boxed(class, slot(index))).collect();
    LabelledPhoto { path: "a.png".into(), size: (640, 480), source: String::new(), split: Split::Validation, labels }
}

/// Each detection is a slot with its scores for red and for turning.
fn trial<'a>(photo: &'a LabelledPhoto, found: &[(usize, [f32; 2])]) -> Trial<'a> {
    let classes = ["red", "turning"].map(|name| Class { name: name.into(), threshold: 0.3 }).to_vec();
    let detection = |&(index, scores): &(usize, [f32; 2])| {
        let scores: Vec<_> =
            classes.iter().zip(scores).map(|(class, score)| ClassScore { class: class.name.clone(), score }).collect();
        Detection { bbox: slot(index), called: scores[0].clone(), scores }
    };
    let case = Case { photo, source: Source::default(), detections: found.iter().map(detection).collect() };
    Trial { classes, cases: vec![case], median_time: Duration::ZERO }
}

#[test]
fn average_precision_matches_a_value_worked_by_hand() {
    // Hit, repeat, hit, of four objects: precision 1 at 26 recall levels, 2/3 at the next 25.
    let photo = photo(&["red"; 4]);
    let trial = trial(&photo, &[(0, [0.9, 0.0]), (0, [0.8, 0.0]), (1, [0.7, 0.0])]);
    assert_abs_diff_eq!(trial.mean_ap50(), 100.0 * (26.0 + 25.0 * 2.0 / 3.0) / 101.0, epsilon = 1e-9);
    let red = &Summary::of(&trial, &[]).all.classes[0];
    assert_eq!((red.precision.round(), red.recall), (67.0, 50.0));
}

#[test]
fn a_source_does_not_judge_a_class_that_it_leaves_unlabelled() {
    let photo = photo(&["red"]);
    let mut trial = trial(&photo, &[(0, [0.5, 0.0])]);
    let mut other = trial.cases[0].clone();
    other.source.unlabelled.push("red".into());
    other.detections[0].bbox = slot(5);
    trial.cases.push(other);
    assert_abs_diff_eq!(trial.mean_ap50(), 100.0, epsilon = 1e-9);
}

#[test]
fn the_red_threshold_rises_until_turning_fruit_is_no_longer_called_red() {
    let photo = photo(&["red", "red", "red", "turning"]);
    let found = [(0, [0.9, 0.0]), (3, [0.55, 0.4]), (1, [0.5, 0.0]), (2, [0.45, 0.0])];
    let limit = Limit { truth: "turning".into(), called: Some(vec!["red".into()]), share: 0.1 };
    let red = |limits: &[Limit], unseen| choose_thresholds(trial(&photo, &found), limits, unseen)[0].threshold;
    assert!(red(&[], true) <= 0.45);
    assert!((0.55..0.57).contains(&red(std::slice::from_ref(&limit), true)));
    assert!(red(&[limit], false) >= 0.6);
}
