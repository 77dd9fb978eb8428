//! Chooses the score from which each class is reported.

use tomatobot::detect::Class;

use super::curve::ANY_SIZE;
use super::{FOUND_IOU, Trial};
use crate::recipe::Limit;

const LOWEST: f32 = 0.15;
const HIGHEST: f32 = 0.99;
const STEP: f32 = 0.01;
/// F1 is flat near its peak, so the middle of the range within this share of it is steadier than the peak itself.
const NEARLY_BEST: f64 = 0.98;
/// A model makes almost no mistakes on its own training photos, so they cannot show a limit to be met.
const UNPROVEN_FLOOR: f32 = 0.6;

/// Each class's best F1, then raised for the names that `limits` forbid until every limit holds.
pub fn choose_thresholds(mut trial: Trial, limits: &[Limit], unseen_photos: bool) -> Vec<Class> {
    let limits: Vec<_> =
        limits.iter().filter(|limit| trial.classes.iter().any(|class| *class.name == limit.truth)).collect();
    for index in 0..trial.classes.len() {
        let name = &trial.classes[index].name;
        let points: Vec<_> = trial.curve(name, FOUND_IOU, ANY_SIZE).points().collect();
        let best = points.iter().map(|point| point.f1()).fold(0.0, f64::max);
        let good: Vec<_> = points.iter().filter(|point| best > 0.0 && point.f1() >= NEARLY_BEST * best).collect();
        let middle = good.first().zip(good.last()).map_or(0.5, |(high, low)| (high.score + low.score) / 2.0);
        let floor =
            if !unseen_photos && limits.iter().any(|limit| limit.forbids(name)) { UNPROVEN_FLOOR } else { LOWEST };
        trial.classes[index].threshold = ((middle / STEP).floor() * STEP).clamp(floor, HIGHEST);
    }
    // One limit's change can break another, so they are all tried again after each.
    while let Some(index) = limits.iter().find_map(|limit| worst_offender(&trial, limit)) {
        trial.classes[index].threshold += STEP;
    }
    trial.classes
}

fn worst_offender(trial: &Trial, limit: &Limit) -> Option<usize> {
    let (names, objects) = trial.breaches(limit);
    let count = |class: &Class| names.iter().filter(|name| **name == *class.name).count();
    let can_rise = trial.classes.iter().enumerate().filter(|(_, class)| class.threshold < HIGHEST && count(class) > 0);
    can_rise
        .max_by_key(|(_, class)| count(class))
        .filter(|_| names.len() as f64 > limit.share * objects as f64)
        .map(|(index, _)| index)
}
