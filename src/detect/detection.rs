//! From a network's raw boxes to objects with a name.

use std::sync::Arc;

use super::nms::Suppression;
use super::{BBox, Class};

/// A class and the belief in it, from 0 to 1.
#[derive(Clone, Debug, PartialEq)]
pub struct ClassScore {
    /// The name.
    pub class: Arc<str>,
    /// The belief.
    pub score: f32,
}

impl ClassScore {
    /// The best of an object's scores, in the order of `classes`, among those that reach their threshold.
    pub fn call<'a>(scores: &'a [Self], classes: &[Class]) -> Option<&'a Self> {
        let reached = scores.iter().zip(classes).filter(|(found, class)| found.score >= class.threshold);
        reached.map(|(found, _)| found).max_by(|a, b| a.score.total_cmp(&b.score))
    }
}

impl std::fmt::Display for ClassScore {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {:.2}", self.class, self.score)
    }
}

/// One object in a photo. A fruit that scores as two classes is still one detection.
#[derive(Clone, Debug, PartialEq)]
pub struct Detection {
    /// In pixels of the upright photo.
    pub bbox: BBox,
    /// What the object is called: see [`ClassScore::call`].
    pub called: ClassScore,
    /// Every class's score.
    pub scores: Vec<ClassScore>,
}

/// Decoded boxes before suppression, each with a score for every class.
#[derive(Clone, Debug, Default)]
pub struct Candidates {
    /// The boxes.
    pub boxes: Vec<BBox>,
    /// A row for each box, with a column for each class.
    pub scores: Vec<f32>,
}

impl Candidates {
    /// Suppresses overlaps, whatever their classes, and keeps the objects that can be called something.
    pub fn select(&self, classes: &[Class], suppression: Suppression) -> Vec<Detection> {
        let rows: Vec<_> = self.scores.chunks(classes.len()).collect();
        let totals: Vec<f32> = rows.iter().map(|row| row.iter().sum()).collect();
        let floor = classes.iter().map(|class| class.threshold).fold(1.0, f32::min).next_down().max(0.0);
        let name = |(index, remaining): (usize, f32)| {
            let decay = remaining / totals[index];
            let score = |(class, score): (&Class, &f32)| ClassScore { class: class.name.clone(), score: score * decay };
            let scores: Vec<_> = classes.iter().zip(rows[index]).map(score).collect();
            Some(Detection { bbox: self.boxes[index], called: ClassScore::call(&scores, classes)?.clone(), scores })
        };
        suppression
            .apply(&self.boxes, &totals, floor)
            .filter_map(name)
            .filter(|found| found.bbox.area() > 0.0)
            .collect()
    }

    /// Of the best boxes of two runs on one photo, how many the other run has too, give or take rounding, and how many
    /// there are.
    pub fn shared_with(&self, other: &Self, classes: usize) -> [usize; 2] {
        const BEST: usize = 20;
        let (mut shared, mut all) = (0, 0);
        for (these, those) in [(self, other), (other, self)] {
            let totals: Vec<f32> = these.scores.chunks(classes).map(|row| row.iter().sum()).collect();
            for (index, _) in (Suppression::Hard { iou: 0.5 }).apply(&these.boxes, &totals, 0.2).take(BEST) {
                let is_same = |(bbox, scores): (&BBox, &[f32])| {
                    let mut pairs = scores.iter().zip(&these.scores[index * classes..]);
                    bbox.iou(&these.boxes[index]) > 0.6 && pairs.all(|(one, another)| (one - another).abs() < 0.25)
                };
                shared += usize::from(those.boxes.iter().zip(those.scores.chunks(classes)).any(is_same));
                all += 1;
            }
        }
        [shared, all]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_doubtful_fruit_is_one_object_with_the_cautious_name_and_both_scores() {
        let classes = [("red", 0.6), ("turning", 0.3)].map(|(name, threshold)| Class { name: name.into(), threshold });
        let boxes = [[0.0, 0.0, 10.0, 10.0], [0.0, 0.0, 10.0, 11.0], [50.0, 0.0, 60.0, 10.0]].map(BBox::from);
        let candidates = Candidates { boxes: boxes.to_vec(), scores: vec![0.5, 0.4, 0.1, 0.7, 0.55, 0.1] };
        let found = candidates.select(&classes, Suppression::Soft { iou: 0.5 });
        assert_eq!(found.len(), 1);
        assert_eq!((&*found[0].called.class, found[0].called.score, found[0].scores[0].score), ("turning", 0.4, 0.5));
    }
}
