//! Decides which view is of which target.
//!
//! A truss swings as one, and drifting odometry shifts all fruit alike, often by more than the gap between two of
//! them. So each view first finds the shift that best fits it and its neighbours, and is paired after that.

use std::time::Duration;

use nalgebra::Vector3;

use super::target::{Target, View};

/// The largest shift, and how near views are that share one, in metres.
const MAX_SHIFT: f64 = 0.07;
const TRUSS: f64 = 0.13;
/// A shift that follows on from no earlier one must explain more than this many views.
const JUMP_COST: f64 = 1.2;
/// A target's last shift says nothing after this long.
const RECENT: Duration = Duration::from_millis(500);
/// The squared Mahalanobis distance that holds 99% of the views of one organ.
const SAME_ORGAN: f64 = 11.3;

/// A target that a view may be of.
struct Choice {
    target: usize,
    /// From its place at rest to the view.
    offset: Vector3<f64>,
    radius: f64,
    /// From 0 to 1, by size and class.
    likeness: f64,
}

impl Choice {
    /// From 0 to 1.
    fn fit(&self, shift: &Vector3<f64>) -> f64 {
        self.likeness * (1.0 - (self.offset - shift).norm_squared() / (0.7 * self.radius).powi(2)).max(0.0)
    }
}

pub struct Pairing {
    /// An index into the targets.
    pub target: Option<usize>,
    pub shift: Vector3<f64>,
}

/// One for each view.
pub fn pair(views: &[View], targets: &[Target]) -> Vec<Pairing> {
    let choices: Vec<_> = views.iter().map(|view| choices(view, targets)).collect();
    let mut pairings: Vec<_> =
        (0..views.len()).map(|own| Pairing { target: None, shift: shift(own, views, targets, &choices) }).collect();
    let mut costs = Vec::new();
    for (number, view) in views.iter().enumerate() {
        for choice in &choices[number] {
            let left = choice.offset - pairings[number].shift;
            let is_within_error = || {
                let covariance = targets[choice.target].location.covariance + view.location.covariance;
                covariance.try_inverse().is_some_and(|inverse| left.dot(&(inverse * left)) < SAME_ORGAN)
            };
            let radii = left.norm() / choice.radius;
            if radii < 1.0 || (radii < 3.0 && is_within_error()) {
                costs.push((radii + 0.5 * (1.0 - choice.likeness), number, choice.target));
            }
        }
    }
    costs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut is_taken = vec![false; targets.len()];
    for (_, number, target) in costs {
        if pairings[number].target.is_none() && !std::mem::replace(&mut is_taken[target], true) {
            pairings[number].target = Some(target);
        }
    }
    pairings
}

fn choices(view: &View, targets: &[Target]) -> Vec<Choice> {
    let choice = |(index, target): (usize, &Target)| {
        let (offset, [own, other]) =
            (view.location.position - target.rest, [view.location.radius, target.location.radius]);
        (offset.norm_squared() < (MAX_SHIFT + own.max(other)).powi(2) && target.form == view.form).then(|| {
            let by_class = if target.last_called == view.detection.called.class { 1.0 } else { 0.6 };
            Choice {
                target: index,
                offset,
                radius: own.max(other),
                likeness: by_class * own.min(other) / own.max(other),
            }
        })
    };
    targets.iter().enumerate().filter_map(choice).collect()
}

fn shift(own: usize, views: &[View], targets: &[Target], choices: &[Vec<Choice>]) -> Vector3<f64> {
    let view = &views[own];
    let is_near =
        |&other: &usize| (views[other].location.position - view.location.position).norm_squared() < TRUSS * TRUSS;
    let truss: Vec<_> = (0..views.len()).filter(is_near).collect();
    let best = |member: usize, shift: Vector3<f64>| {
        choices[member].iter().map(move |choice| (choice.fit(&shift), choice.offset)).max_by(|a, b| a.0.total_cmp(&b.0))
    };
    let support = |shift| truss.iter().filter_map(|&member| best(member, shift)).map(|(fit, _)| fit).sum::<f64>();
    let priced = |member: usize| {
        choices[member].iter().filter(|choice| choice.offset.norm() < MAX_SHIFT).map(|choice| {
            let target = &targets[choice.target];
            let before = if view.stamp.abs_diff(target.last_seen) < RECENT { target.sway() } else { Vector3::zeros() };
            ((((choice.offset - before).norm() / choice.radius).powi(2) / 2.0).min(JUMP_COST), choice.offset)
        })
    };
    // A fruit that is new has no target of its own, and swings with its neighbours all the same.
    let of_neighbours = truss.iter().filter_map(|&member| priced(member).min_by(|a, b| a.0.total_cmp(&b.0)));
    let mut offered: Vec<_> = priced(own).chain(of_neighbours).collect();
    offered.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut chosen = (support(Vector3::zeros()), Vector3::zeros());
    for (cost, shift) in offered {
        if truss.len() as f64 - cost > chosen.0 {
            chosen = std::cmp::max_by((support(shift) - cost, shift), chosen, |a, b| a.0.total_cmp(&b.0));
        }
    }

    let (mut sum, mut certainty) = (Vector3::zeros(), 0.0);
    for &member in &truss {
        if let Some((fit, offset)) = best(member, chosen.1) {
            let weight = fit / views[member].location.covariance.trace();
            (sum, certainty) = (sum + offset * weight, certainty + weight);
        }
    }
    // A shift no larger than its own error is none, and must not undo the averaging of views.
    let mean = sum / certainty.max(1e-9);
    mean * (1.0 - 3.0 / (certainty * mean.norm_squared()).max(1e-9)).max(0.0)
}
