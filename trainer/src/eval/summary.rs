//! The figures of a trial, for the terminal, JSON and the report.

use std::fmt;

use serde::Serialize;

use super::curve::{ANY_SIZE, Sizes};
use super::{FOUND_IOU, Trial, mean};
use crate::data::LabelledPhoto;
use crate::recipe::Limit;

/// COCO's small, medium and large.
const SIZES: [Sizes; 3] = [0.0..=1024.0, 1024.0..=9216.0, 9216.0..=f32::MAX];
/// In a photo of overlapping objects, two boxes share at least this much of the smaller one.
const OVERLAPPING: f32 = 0.2;

#[derive(Serialize)]
pub struct ClassSummary {
    pub class: String,
    pub objects: usize,
    pub ap50: f64,
    pub ap70: f64,
    pub ap50_95: f64,
    pub threshold: Option<f32>,
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
}

#[derive(Serialize)]
pub struct Scores {
    pub photos: usize,
    pub map50: f64,
    pub map70: f64,
    pub map50_95: f64,
    pub f1: f64,
    pub classes: Vec<ClassSummary>,
}

#[derive(Serialize)]
pub struct Mistake {
    pub what: String,
    pub count: usize,
    pub of: usize,
}

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub all: Scores,
    pub separate: Scores,
    pub overlapping: Scores,
    /// Of small, medium and large objects.
    pub map50_by_size: [Option<f64>; 3],
    pub mistakes: Vec<Mistake>,
    pub median_ms: f64,
}

fn has_overlap(photo: &LabelledPhoto) -> bool {
    let boxes = || photo.labels.iter().map(|label| label.bbox);
    boxes()
        .enumerate()
        .any(|(index, a)| boxes().take(index).any(|b| a.clipped_to(&b).area() >= OVERLAPPING * a.area().min(b.area())))
}

impl Scores {
    fn of(trial: &Trial) -> Self {
        let summarise = |class: &str| {
            let curves: Vec<_> =
                (10..20).map(|twentieths| trial.curve(class, twentieths as f32 / 20.0, ANY_SIZE)).collect();
            let ap: Vec<_> = curves.iter().map(|curve| curve.average_precision().unwrap_or(0.0)).collect();
            let called = trial.called_curve(class, FOUND_IOU).points().last().unwrap_or_default();
            ClassSummary {
                class: class.into(),
                objects: curves[0].objects,
                ap50: ap[0],
                ap70: ap[4],
                ap50_95: ap.iter().sum::<f64>() / ap.len() as f64,
                threshold: trial.classes.iter().find(|known| *known.name == *class).map(|known| known.threshold),
                precision: 100.0 * called.precision,
                recall: 100.0 * called.recall,
                f1: 100.0 * called.f1(),
            }
        };
        let classes: Vec<_> = trial.judged_classes().into_iter().map(summarise).collect();
        let over = |figure: fn(&ClassSummary) -> f64| mean(classes.iter().map(figure)).unwrap_or(0.0);
        Self {
            photos: trial.cases.len(),
            map50: over(|c| c.ap50),
            map70: over(|c| c.ap70),
            map50_95: over(|c| c.ap50_95),
            f1: over(|c| c.f1),
            classes,
        }
    }
}

impl Summary {
    pub fn of(trial: &Trial, limits: &[Limit]) -> Self {
        let of_size = |sizes: Sizes| {
            mean(
                trial
                    .judged_classes()
                    .iter()
                    .filter_map(|class| trial.curve(class, FOUND_IOU, sizes.clone()).average_precision()),
            )
        };
        let mistake = |limit: &Limit| {
            let (names, of) = trial.breaches(limit);
            let called = limit.called.as_ref().map_or("anything else".into(), |names| names.join(" or "));
            Mistake { what: format!("{} called {called}", limit.truth), count: names.len(), of }
        };
        Self {
            all: Scores::of(trial),
            separate: Scores::of(&trial.subset(|photo| !has_overlap(photo))),
            overlapping: Scores::of(&trial.subset(has_overlap)),
            map50_by_size: SIZES.map(of_size),
            mistakes: limits.iter().map(mistake).filter(|mistake| mistake.of > 0).collect(),
            median_ms: trial.median_time.as_secs_f64() * 1e3,
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{:24} objects  AP50  AP70 AP50:95 threshold precision recall    F1", "class")?;
        for ClassSummary { class, objects, ap50, ap70, ap50_95, threshold, precision, recall, f1 } in &self.all.classes
        {
            let threshold = threshold.map_or("-".into(), |threshold| format!("{threshold:.2}"));
            writeln!(
                f,
                "{class:24} {objects:7} {ap50:5.1} {ap70:5.1} {ap50_95:7.1} {threshold:>9} {precision:9.1} {recall:6.1} {f1:5.1}"
            )?;
        }
        for (name, scores) in
            [("all", &self.all), ("separate objects", &self.separate), ("overlapping objects", &self.overlapping)]
        {
            let Scores { photos, map50, map70, map50_95, f1, .. } = scores;
            writeln!(
                f,
                "mAP50 {map50:.1}  mAP70 {map70:.1}  mAP50:95 {map50_95:.1}  F1 {f1:.1}  ({name}: {photos} photos)"
            )?;
        }
        let [small, medium, large] = self.map50_by_size.map(|map| map.map_or("-".into(), |map| format!("{map:.1}")));
        writeln!(f, "mAP50 by size: small {small}, medium {medium}, large {large}")?;
        for Mistake { what, count, of } in &self.mistakes {
            writeln!(f, "{what}: {count} of {of} ({:.1}%)", 100.0 * *count as f64 / *of as f64)?;
        }
        write!(f, "{:.1} ms a photo", self.median_ms)
    }
}
