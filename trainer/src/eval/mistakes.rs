//! What each labelled object is called at the thresholds.

use tomatobot::detect::{ClassScore, Detection};

use super::curve::assign;
use super::{Case, FOUND_IOU, Trial};
use crate::recipe::Limit;

/// A label and a detection of the same object. Without one of them, it is a miss or a false alarm.
pub struct Verdict<'a> {
    pub truth: Option<&'a str>,
    pub called: Option<&'a str>,
}

impl Trial<'_> {
    /// The detections that reach a threshold, with the name that they get.
    pub(super) fn called<'c>(&self, case: &'c Case) -> Vec<(&'c Detection, &'c ClassScore)> {
        case.detections
            .iter()
            .filter_map(|found| Some((found, ClassScore::call(&found.scores, &self.classes)?)))
            .collect()
    }

    /// Leaves out what the photo's source cannot judge.
    pub(super) fn verdicts<'c>(&self, case: &'c Case) -> Vec<Verdict<'c>> {
        let (labels, called) = (&case.photo.labels, self.called(case));
        let boxes: Vec<_> = labels.iter().map(|label| label.bbox).collect();
        let mut verdicts: Vec<_> =
            labels.iter().map(|label| Verdict { truth: Some(&label.class), called: None }).collect();
        for (object, (_, name)) in
            assign(called.iter().map(|(found, _)| found.bbox), &boxes, FOUND_IOU, |_| true).into_iter().zip(&called)
        {
            match object {
                Some(object) => verdicts[object].called = Some(&name.class),
                None => verdicts.push(Verdict { truth: None, called: Some(&name.class) }),
            }
        }
        verdicts.retain(|verdict| verdict.truth.or(verdict.called).is_some_and(|class| case.source.scores(class)));
        verdicts
    }

    /// For each object of the limit's class that any detection calls a forbidden name, that name; and how many objects there are.
    pub(super) fn breaches(&self, limit: &Limit) -> (Vec<String>, usize) {
        let (mut names, mut objects) = (Vec::new(), 0);
        for case in self.cases.iter().filter(|case| case.source.scores(&limit.truth)) {
            let called = self.called(case);
            for label in case.photo.labels.iter().filter(|label| label.class == limit.truth) {
                let wrong = called
                    .iter()
                    .find(|(found, name)| limit.forbids(&name.class) && found.bbox.iou(&label.bbox) >= FOUND_IOU);
                names.extend(wrong.map(|(_, name)| name.class.to_string()));
                objects += 1;
            }
        }
        (names, objects)
    }
}
