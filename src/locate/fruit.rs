//! Fits a fruit to a box of points that also holds leaves, neighbours and background.
//!
//! Three things place it: its own points lie on its skin, nothing is seen through it, and its outline reaches
//! each side of the box. Whatever is in front of it says nothing, as it may hide any part.

use std::ops::Range;

use nalgebra::{Matrix3, SMatrix, Vector2, Vector3};

use super::guess::guesses;
use super::samples::{Sample, Samples};
use super::spheroid::{Meeting, Slope, Spheroid};
use super::{Fit, Location, Unlocated};

// Lengths are shares of half the box's longer side, unless they say otherwise.
/// How far a real fruit's skin strays from a spheroid at most.
const UNEVENNESS: f32 = 0.13;
/// The standard deviations of one point's word on the skin and on the rim, and of a side of the box.
const SKIN_ERROR: f32 = 0.045;
const RIM_ERROR: f32 = 0.12;
const SIDE_ERROR: f32 = 0.07;
/// Stereo errs alike over about this many pixels.
const CORRELATED_PIXELS: f32 = 14.0;
/// The radius that a box suggests, its standard deviation, and the most and least that can be believed.
const USUAL_RADIUS: [f32; 2] = [1.05, 0.2];
const RADIUS_BOUNDS: Range<f32> = 0.7..2.2;
/// The standard deviations of the flattening about the usual one.
const FLATTENING_ERROR: [f32; 3] = [0.2, 0.15, 0.2];
/// As shares of the radius: what no fit can know of the centre, and the most doubt that still gives a position.
const LEAST_DEVIATION: f32 = 0.025;
const MAX_DEVIATION: f32 = 0.5;
const MIN_SCORE: f32 = 0.025;
/// A fruit's points span this much of its box each way, as the rim has no good depth.
const FULL_SPAN: f32 = 0.7;
/// Scoring reads one point in this many.
const SCORE_STEP: usize = 3;
const ROUNDS: usize = 3;

/// What a point says of a spheroid.
enum Evidence {
    /// It is on the skin, with this weight from 0 to 1.
    Skin(f32),
    /// It is behind, and its ray goes through.
    Through(Meeting),
    /// It is in front, or to one side.
    Nothing,
}

struct Fitter<'a> {
    samples: &'a Samples,
    /// Half the box's longer side, in metres.
    size: f32,
    /// How far from the skin a point may still be on it.
    tolerance: f32,
}

pub fn fit(samples: &Samples) -> Result<Fit, Unlocated> {
    let size = samples.half.max() * samples.depth;
    let fitter = Fitter { samples, size, tolerance: (UNEVENNESS * size).hypot(2.5 * samples.noise()) };
    let ranked = guesses(samples).map(|guess| (fitter.score(&guess), guess));
    let best = ranked.max_by(|a, b| a.0.total_cmp(&b.0)).and_then(|(_, guess)| fitter.refine(&guess));
    let is_credible = |(shape, _): &(Spheroid, _)| {
        RADIUS_BOUNDS.contains(&fitter.oversize(shape)) && fitter.score(shape) >= MIN_SCORE
    };
    let (shape, covariance) = best.filter(is_credible).ok_or(Unlocated::NoSurface)?;
    if covariance.trace().sqrt() > MAX_DEVIATION * shape.radius {
        return Err(Unlocated::TooHidden);
    }
    let (mut shares, mut shown) = (Vec::with_capacity(samples.inside), 0.0);
    for point in samples.in_box() {
        let skin = if let Evidence::Skin(weight) = fitter.evidence(&shape, point) { weight } else { 0.0 };
        shares.push(skin * point.own);
        // Depth is smeared at the rim, where a point's colour tells better.
        shown += f32::from(skin > 0.0 || (point.own > 0.5 && shape.meeting(&point.at).miss < 1.0));
    }
    let outline = std::f32::consts::PI * (shape.radius / shape.centre.z).powi(2)
        / (1.0 + shape.flattening.xy().norm_squared()).sqrt();
    let location = Location {
        position: shape.centre.cast().into(),
        radius: shape.radius.into(),
        covariance: covariance.cast(),
        hidden: (1.0 - shown / samples.inside as f32 * 4.0 * samples.half.product() / outline).clamp(0.0, 1.0).into(),
        patch: None,
    };
    Ok(Fit { location, shares })
}

impl Fitter<'_> {
    #[inline]
    fn evidence(&self, shape: &Spheroid, point: &Sample) -> Evidence {
        let off = shape.gap(&point.point()) / self.tolerance;
        let is_in_front = point.z < shape.centre.z + 0.1 * shape.radius;
        if off.abs() < 1.0 && is_in_front {
            return Evidence::Skin((1.0 - off * off).powi(2));
        }
        let is_through = |meeting: &Meeting| meeting.miss < 1.0 && point.z > meeting.middle + 0.5 * self.tolerance;
        (!is_in_front).then(|| shape.meeting(&point.at)).filter(is_through).map_or(Evidence::Nothing, Evidence::Through)
    }

    /// About the share of the box that the shape explains, less what speaks against it.
    fn score(&self, shape: &Spheroid) -> f32 {
        let (mut sum, mut low, mut high) = (0.0, Vector2::repeat(f32::MAX), Vector2::repeat(f32::MIN));
        for (index, point) in self.samples.points.iter().enumerate().step_by(SCORE_STEP) {
            sum += match self.evidence(shape, point) {
                // The box would have been drawn around this too.
                Evidence::Skin(weight) if index >= self.samples.inside => -0.5 * weight,
                Evidence::Skin(weight) => {
                    if weight > 0.3 {
                        (low, high) = (low.inf(&point.at), high.sup(&point.at));
                    }
                    weight * point.own
                }
                Evidence::Through(meeting) => -3.0 * (1.0 - meeting.miss),
                _ => 0.0,
            };
        }
        let span =
            (high - low).component_div(&(2.0 * self.samples.half)).map(|share| (share / FULL_SPAN).clamp(0.0, 1.0));
        sum * SCORE_STEP as f32 / self.samples.cells * span.product() / (0.7 + 0.3 * self.oversize(shape).max(1.0))
    }

    /// Its radius over half the box's longer side.
    fn oversize(&self, shape: &Spheroid) -> f32 {
        shape.radius / (shape.centre.z * self.samples.half.max())
    }

    /// Robust Gauss-Newton, which also gives the centre's covariance.
    fn refine(&self, guess: &Spheroid) -> Option<(Spheroid, Matrix3<f32>)> {
        let mut shape = Spheroid { flattening: Spheroid::usual_flattening(), ..*guess };
        let mut solver = None;
        for _ in 0..ROUNDS {
            let equations = self.equations(&shape);
            shape = shape.moved(&solver.insert(equations.curvature.cholesky()?).solve(&equations.pull));
        }
        let floor = Matrix3::from_diagonal(&Vector3::new(1.0, 1.0, 2.0)) * (LEAST_DEVIATION * shape.radius).powi(2);
        Some((shape, solver?.inverse().fixed_view::<3, 3>(0, 0) + floor))
    }

    fn equations(&self, shape: &Spheroid) -> Equations {
        let samples = self.samples;
        // Neighbouring points share their stereo error, and the fruit's own unevenness.
        let pixels_each = 4.0 * samples.half.product() / (samples.pixel.powi(2) * samples.cells);
        let skin = (samples.noise().powi(2) * (CORRELATED_PIXELS / pixels_each).max(1.0)
            + (SKIN_ERROR * self.size).powi(2))
        .recip();
        let rim = (RIM_ERROR * self.size).hypot(2.0 * samples.pixel * samples.depth).powi(-2);
        let mut equations = Equations::default();
        for point in &samples.points {
            match self.evidence(shape, point) {
                Evidence::Skin(weight) if point.own > 0.0 => {
                    equations.hold(shape, &point.point(), weight * point.own * skin)
                }
                Evidence::Through(meeting) if meeting.miss > 0.2 => {
                    equations.hold(shape, &(point.at.push(1.0) * meeting.middle), rim * (1.0 - point.own));
                }
                _ => {}
            }
        }
        let deviation = (SIDE_ERROR * self.size).hypot(0.5 * samples.pixel * samples.depth);
        for (point, holds_centre) in samples.sides.iter().flatten().map(|&side| shape.closest_on_side(side)) {
            // The fruit must reach each side, but may go on beyond one that is behind something.
            let beyond = (-shape.gap(&point) / (0.8 * deviation)).max(0.0);
            if holds_centre {
                equations.hold(shape, &point, (deviation * (1.0 + beyond * beyond)).powi(-2));
            }
        }
        let expected = [
            (3, self.size * USUAL_RADIUS[0] - shape.radius, USUAL_RADIUS[1] * self.size),
            (4, -shape.flattening.x, FLATTENING_ERROR[0]),
            (5, Spheroid::usual_flattening().y - shape.flattening.y, FLATTENING_ERROR[1]),
            (6, -shape.flattening.z, FLATTENING_ERROR[2]),
            (7, 0.0, 1.0),
        ];
        for (index, wanted, deviation) in expected {
            equations.curvature[(index, index)] += deviation.powi(-2);
            equations.pull[index] += wanted * deviation.powi(-2);
        }
        equations
    }
}

/// The normal equations of a least-squares step.
#[derive(Default)]
struct Equations {
    curvature: SMatrix<f32, 8, 8>,
    pull: Slope,
}

impl Equations {
    /// Asks that the skin go through a point.
    #[inline]
    fn hold(&mut self, shape: &Spheroid, point: &Vector3<f32>, weight: f32) {
        let slope = shape.slope(point);
        let weighted = slope * weight;
        for (column, &factor) in self.curvature.data.0.iter_mut().zip(&slope.data.0[0]) {
            column.iter_mut().zip(&weighted.data.0[0]).for_each(|(sum, value)| *sum += value * factor);
        }
        self.pull += weighted * shape.gap(point);
    }
}
