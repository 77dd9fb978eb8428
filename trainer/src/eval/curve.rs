//! Precision against recall, and average precision, by COCO's rules.

use std::ops::RangeInclusive;

use tomatobot::detect::{BBox, ClassScore};

use super::{LOWEST_SCORE, Trial};

/// Box areas in pixels.
pub type Sizes = RangeInclusive<f32>;
pub const ANY_SIZE: Sizes = 0.0..=f32::MAX;
const MAX_PER_PHOTO: usize = 100;

/// One class's detections, best first, each with whether it found an object.
pub struct Curve {
    pub hits: Vec<(f32, bool)>,
    pub objects: usize,
}

/// Gives each box, in order, the free object that it overlaps most, if by `iou` or more. Objects that `count` go first.
pub fn assign(
    boxes: impl Iterator<Item = BBox>,
    objects: &[BBox],
    iou: f32,
    counts: impl Fn(&BBox) -> bool,
) -> Vec<Option<usize>> {
    let mut free = vec![true; objects.len()];
    let take = |bbox: BBox| {
        let near = (0..objects.len())
            .filter(|&i| free[i])
            .map(|i| (counts(&objects[i]), objects[i].iou(&bbox), i))
            .filter(|o| o.1 >= iou);
        let (.., best) = near.max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))?;
        free[best] = false;
        Some(best)
    };
    boxes.map(take).collect()
}

impl Trial<'_> {
    /// Every object competes for the class with its score for it, whatever it is called.
    pub(super) fn curve(&self, class: &str, iou: f32, sizes: Sizes) -> Curve {
        self.curve_of(class, iou, sizes, |scores| {
            scores.iter().find(|found| &*found.class == class && found.score >= LOWEST_SCORE)
        })
    }

    /// Only the objects that the thresholds call this class.
    pub(super) fn called_curve(&self, class: &str, iou: f32) -> Curve {
        self.curve_of(class, iou, ANY_SIZE, |scores| {
            ClassScore::call(scores, &self.classes).filter(|found| &*found.class == class)
        })
    }

    fn curve_of(
        &self,
        class: &str,
        iou: f32,
        sizes: Sizes,
        entered: impl Fn(&[ClassScore]) -> Option<&ClassScore>,
    ) -> Curve {
        let counts = |bbox: &BBox| sizes.contains(&bbox.area());
        let mut curve = Curve { hits: Vec::new(), objects: 0 };
        for case in self.cases.iter().filter(|case| case.source.scores(class)) {
            let objects: Vec<_> =
                case.photo.labels.iter().filter(|label| label.class == class).map(|label| label.bbox).collect();
            let mut found: Vec<_> =
                case.detections.iter().filter_map(|d| Some((entered(&d.scores)?.score, d.bbox))).collect();
            found.sort_by(|a, b| b.0.total_cmp(&a.0));
            found.truncate(MAX_PER_PHOTO);
            for (object, (score, bbox)) in
                assign(found.iter().map(|found| found.1), &objects, iou, counts).into_iter().zip(&found)
            {
                if counts(object.map_or(bbox, |index| &objects[index])) {
                    curve.hits.push((*score, object.is_some()));
                }
            }
            curve.objects += objects.iter().filter(|bbox| counts(bbox)).count();
        }
        curve.hits.sort_by(|a, b| b.0.total_cmp(&a.0));
        curve
    }
}

/// Precision and recall, from 0 to 1, of the detections down to `score`.
#[derive(Clone, Copy, Default)]
pub struct Point {
    pub score: f32,
    pub precision: f64,
    pub recall: f64,
}

impl Point {
    pub fn f1(&self) -> f64 {
        2.0 * self.precision * self.recall / (self.precision + self.recall).max(f64::MIN_POSITIVE)
    }
}

impl Curve {
    pub fn points(&self) -> impl Iterator<Item = Point> {
        (1..).zip(&self.hits).scan(0.0, |found, (tried, &(score, hit))| {
            *found += f64::from(hit);
            Some(Point { score, precision: *found / f64::from(tried), recall: *found / self.objects.max(1) as f64 })
        })
    }

    /// The best precision at each recall of 0, 0.01, ... 1 or more.
    pub fn envelope(&self) -> [f64; 101] {
        let mut best = [0f64; 101];
        for point in self.points() {
            // COCO's levels are multiples of 0.01 in floating point, which decides the borderline cases.
            let reached = (0..101).rev().find(|&level| level as f64 * 0.01 <= point.recall).unwrap_or(0);
            best[reached] = best[reached].max(point.precision);
        }
        (0..100).rev().for_each(|level| best[level] = best[level].max(best[level + 1]));
        best
    }

    pub fn average_precision(&self) -> Option<f64> {
        (self.objects > 0).then(|| self.envelope().iter().sum::<f64>() / 1.01)
    }
}
