//! How good a model is on labelled photos.

mod curve;
mod mistakes;
mod report;
mod summary;
mod thresholds;

use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::ProgressIterator;
use tomatobot::detect::{Candidates, Class, Detection, Detector, ModelInfo};
use tomatobot::photo;

pub use report::write_report;
pub use summary::Summary;
pub use thresholds::choose_thresholds;

use crate::data::LabelledPhoto;
use crate::recipe::{Recipe, Source};

/// Average precision takes in every detection down to this score.
const LOWEST_SCORE: f32 = 0.001;
/// A detection that overlaps an object this much has found it.
const FOUND_IOU: f32 = 0.5;

/// A network's boxes for each photo, before suppression and thresholds, so that both can be tried without running it again.
pub struct Outputs {
    photos: Vec<(LabelledPhoto, Candidates)>,
    median_time: Duration,
}

impl Outputs {
    pub fn of(detector: &mut Detector, photos: &[LabelledPhoto]) -> Result<Self> {
        let mut times = Vec::new();
        let run = |photo: &LabelledPhoto| {
            let pixels = photo::open(&photo.path)?.into_rgb8();
            let started = Instant::now();
            let candidates = detector.candidates(&pixels)?;
            times.push(started.elapsed());
            Ok((photo.clone(), candidates))
        };
        let photos = photos.iter().progress().map(run).collect::<Result<_>>()?;
        times.sort();
        Ok(Self { photos, median_time: times.get(times.len() / 2).copied().unwrap_or_default() })
    }
}

/// One photo, how far its labels can be believed, and every detection in it.
#[derive(Clone)]
struct Case<'a> {
    photo: &'a LabelledPhoto,
    source: Source,
    detections: Vec<Detection>,
}

/// A model's detections beside the truth.
pub struct Trial<'a> {
    classes: Vec<Class>,
    cases: Vec<Case<'a>>,
    median_time: Duration,
}

impl<'a> Trial<'a> {
    pub fn new(outputs: &'a Outputs, info: &ModelInfo, recipe: &Recipe) -> Self {
        let lenient: Vec<_> =
            info.classes.iter().map(|class| Class { threshold: LOWEST_SCORE, ..class.clone() }).collect();
        let case = |(photo, candidates): &'a (LabelledPhoto, Candidates)| Case {
            photo,
            source: recipe.source(&photo.source),
            detections: candidates.select(&lenient, info.suppression),
        };
        Self {
            classes: info.classes.clone(),
            cases: outputs.photos.iter().map(case).collect(),
            median_time: outputs.median_time,
        }
    }

    /// The classes that the labels can judge, sorted. One that the model lacks scores zero.
    fn judged_classes(&self) -> Vec<&str> {
        let judged = self
            .cases
            .iter()
            .flat_map(|case| case.photo.labels.iter().filter(|label| case.source.scores(&label.class)));
        judged.map(|label| label.class.as_str()).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// The same trial on some of the photos.
    fn subset(&self, keep: impl Fn(&LabelledPhoto) -> bool) -> Self {
        let cases = self.cases.iter().filter(|case| keep(case.photo)).cloned().collect();
        Self { classes: self.classes.clone(), cases, median_time: self.median_time }
    }

    /// In percent, as are all figures.
    pub fn mean_ap50(&self) -> f64 {
        mean(
            self.judged_classes()
                .iter()
                .filter_map(|class| self.curve(class, FOUND_IOU, curve::ANY_SIZE).average_precision()),
        )
        .unwrap_or(0.0)
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

#[cfg(test)]
mod tests;
