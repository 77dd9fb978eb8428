//! Fits a ball to a box of points that also holds leaves, neighbours and background.
//!
//! The box suggests a few outlines: the whole fruit, or one that goes on behind something on any side. For
//! each, the points vote on the distance. The best guesses are refined, and the one that explains most points wins.

use nalgebra::{Matrix4, Vector3, Vector4};

use super::samples::Samples;
use super::{Location, Unlocated};

const REFINED_GUESSES: usize = 3;
const REFINE_ROUNDS: usize = 5;
/// How far a real fruit's skin strays from a ball, as a share of its radius.
const SHAPE_TOLERANCE: f64 = 0.12;
/// The least of the box that must lie on the ball.
const MIN_SUPPORT: f64 = 0.08;
/// The box's outline counts as this share of the points, which holds a ball whose surface looks flat.
const OUTLINE_WEIGHT: f64 = 0.02;
/// A fitted radius stays within these multiples of half the box's longer side.
const RADIUS_BOUNDS: [f64; 2] = [0.7, 1.7];
/// A ball that only part of the box's outline supports must explain this much more to be preferred.
const HIDDEN_HANDICAP: f64 = 0.9;

#[derive(Clone, Copy)]
struct Ball {
    centre: Vector3<f64>,
    radius: f64,
}

pub fn fit(samples: &Samples) -> Result<Location, Unlocated> {
    let [across, down] = samples.half_sides;
    let longest = across.norm().max(down.norm());
    let beyond =
        |side: Vector3<f64>| (samples.axis + side * (longest / side.norm() - 1.0).max(0.25), longest, HIDDEN_HANDICAP);
    let outlines =
        [(samples.axis, samples.angular_radius(), 1.0), beyond(across), beyond(-across), beyond(down), beyond(-down)];
    let scored = |ball: Ball, handicap: f64| (handicap * support(samples, ball), ball, handicap);
    let mut guesses: Vec<_> = outlines
        .iter()
        .filter_map(|&(axis, angle, handicap)| Some(scored(vote(samples, axis.normalize(), angle)?, handicap)))
        .collect();
    guesses.sort_by(|a, b| b.0.total_cmp(&a.0));
    guesses.truncate(REFINED_GUESSES);

    let fits_box = |ball: &Ball| {
        let angle = ball.radius / ball.centre.norm();
        (RADIUS_BOUNDS[0]..RADIUS_BOUNDS[1]).contains(&(angle / longest))
            && (ball.centre.normalize() - samples.axis).norm() < angle
    };
    let refined = guesses
        .iter()
        .map(|&(_, guess, handicap)| scored(refine(samples, guess).filter(fits_box).unwrap_or(guess), handicap));
    let (support, ball, _) =
        refined.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 >= MIN_SUPPORT).ok_or(Unlocated::NoSurface)?;
    // A whole ball fills three quarters of its box; the less is seen, the less certain its centre.
    let doubt = 0.04 * ball.radius * 0.75 / support.min(0.75);
    Ok(Location::seen_at(
        ball.centre.into(),
        ball.radius,
        [doubt, (1.5 * doubt).hypot(samples.noise(ball.centre.norm()))],
    ))
}

fn tolerance(samples: &Samples, ball: Ball) -> f64 {
    (SHAPE_TOLERANCE * ball.radius).hypot(2.0 * samples.noise(ball.centre.norm()))
}

/// The ball with this outline that most points lie on. Each point implies a distance; the densest run of those wins.
fn vote(samples: &Samples, axis: Vector3<f64>, angle: f64) -> Option<Ball> {
    let implied = samples.points.iter().filter_map(|point| {
        let cosine = point.ray.dot(&axis);
        let chord = angle * angle - (1.0 - cosine * cosine);
        // Near the rim, a pixel's error would swing the distance.
        (chord > 0.15 * angle * angle).then(|| (point.range / (cosine - chord.sqrt()), point.weight))
    });
    let mut votes: Vec<_> = implied.collect();
    votes.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let ball_at = |distance: f64| Ball { centre: axis * distance, radius: angle * distance };
    let (mut best, mut end, mut weight) = (None, 0, 0.0);
    for (start, &(nearest, own_weight)) in votes.iter().enumerate() {
        let limit = nearest + 2.0 * tolerance(samples, ball_at(nearest));
        while let Some((_, more)) = votes.get(end).filter(|vote| vote.0 <= limit) {
            (end, weight) = (end + 1, weight + more);
        }
        if best.is_none_or(|(most, _)| weight > most) {
            best = Some((weight, votes[(start + end) / 2].0));
        }
        weight -= own_weight;
    }
    best.map(|(_, distance)| ball_at(distance))
}

/// Tukey's weight of a point on the ball's near side, with its distance from the skin and the skin's normal there.
fn contact(ball: Ball, tolerance: f64, ray: &Vector3<f64>, range: f64) -> (f64, f64, Vector3<f64>) {
    let outward = ray * range - ball.centre;
    let length = outward.norm().max(1e-9);
    let (gap, normal) = (length - ball.radius, outward / length);
    let weight = if normal.dot(ray) < 0.1 { (1.0 - (gap / (1.5 * tolerance)).powi(2)).max(0.0).powi(2) } else { 0.0 };
    (weight, gap, normal)
}

/// The share of the box's points that lie on the ball, less those seen through it. Points in front of it may be leaves, and cost nothing.
fn support(samples: &Samples, ball: Ball) -> f64 {
    let tolerance = tolerance(samples, ball);
    let worth = samples.points.iter().map(|point| {
        let along = point.ray.dot(&ball.centre);
        let is_well_inside = ball.centre.norm_squared() - along * along < 0.7 * ball.radius * ball.radius;
        if is_well_inside && point.range > along + tolerance {
            -1.0
        } else {
            point.weight * contact(ball, tolerance, &point.ray, point.range).0
        }
    });
    worth.sum::<f64>() / samples.points.len() as f64
}

/// Robust Gauss-Newton on centre and radius, held softly to the guess's outline.
fn refine(samples: &Samples, guess: Ball) -> Option<Ball> {
    let (axis, angle) = (guess.centre.normalize(), guess.radius / guess.centre.norm());
    // Its rows are the centre's offset from the axis, and the radius's from what the outline implies.
    let mut outline = (nalgebra::Matrix3::identity() - axis * axis.transpose()).to_homogeneous();
    outline.fixed_view_mut::<1, 3>(3, 0).copy_from(&(-angle * axis.transpose()));
    let stiffness = outline.transpose() * outline * (OUTLINE_WEIGHT * samples.points.len() as f64);
    (0..REFINE_ROUNDS).try_fold(guess, |ball, _| {
        let (tolerance, state) = (tolerance(samples, guess), ball.centre.push(ball.radius));
        let (mut curvature, mut pull): (Matrix4<f64>, Vector4<f64>) = (stiffness, -stiffness * state);
        for point in &samples.points {
            let (weight, gap, normal) = contact(ball, tolerance, &point.ray, point.range);
            if weight > 0.0 {
                let slope = normal.push(1.0);
                curvature += slope * (slope * weight * point.weight).transpose();
                pull += slope * (gap * weight * point.weight);
            }
        }
        let moved = state + curvature.cholesky()?.solve(&pull);
        Some(Ball { centre: moved.xyz(), radius: moved.w })
    })
}
