//! Solves for the camera's pose on its mount, and the marker's on whatever holds that.
//!
//! With `link` from the camera's mount to the marker's holder, each view says `link * camera * seen = marker`.

use anyhow::{Context, Result, ensure};
use nalgebra::{Isometry3, Matrix3, Point3, Rotation3, Translation3, UnitQuaternion, Vector2, Vector3};

use super::least_squares::{minimise, nudged};
use super::marker::{self, CORNERS};
use super::{Mounting, View};

const MIN_VIEWS: usize = 6;
/// The least that the arm must have turned about its second axis, as a standard deviation in degrees.
const MIN_TURN: f64 = 4.0;
/// Dots further than this from a flat marker's, in pixels, mean a wrong lens calibration or a bent print.
const MAX_PIXEL_ERROR: f64 = 1.5;
/// A view is an outlier beyond this many times the median residual, and beyond this many metres.
const OUTLIER: (f64, f64) = (3.0, 0.001);
/// In metres: the largest median residual, and the largest standard deviation of the camera's position.
const MAX_RESIDUAL: f64 = 0.005;
const MAX_DEVIATION: f64 = 0.002;
const TRIPLES: usize = 200;

/// The result of a calibration.
#[derive(Debug)]
pub struct Solution {
    /// The optical frame's pose on its mount.
    pub camera: Isometry3<f64>,
    /// Its standard deviation in metres, and in radians.
    pub deviation: [f64; 2],
    /// The print's size over its nominal size.
    pub print_scale: f64,
    /// For each view, how far the marker's corners are from where the others put them, in metres, and whether it was used.
    pub residuals: Vec<(f64, bool)>,
}

#[derive(Clone, Copy)]
struct Pair {
    link: Isometry3<f64>,
    seen: Isometry3<f64>,
    /// In the frame of the marker's holder.
    tool: Point3<f64>,
}

#[derive(Clone, Copy)]
struct Estimate {
    camera: Isometry3<f64>,
    marker: Isometry3<f64>,
    scale: f64,
}

/// `print_scale` is what the print is believed to be. If the views clearly say otherwise, they are believed.
pub fn solve(views: &[View], mounting: Mounting, print_scale: f64) -> Result<Solution> {
    ensure!(
        views.len() >= MIN_VIEWS,
        "{} distinct poses show the marker, and it takes {MIN_VIEWS}: the others are too alike or miss it",
        views.len()
    );
    let blur = median(views.iter().map(|view| view.sighting.error));
    ensure!(
        blur < MAX_PIXEL_ERROR,
        "the marker's dots are {blur:.1} pixels off: the print is not flat, or the intrinsics are wrong"
    );
    let pair = |&View { tool, sighting, .. }: &View| match mounting {
        Mounting::EyeInHand => Pair { link: tool, seen: sighting.pose, tool: tool.translation.vector.into() },
        Mounting::EyeToHand => Pair { link: tool.inverse(), seen: sighting.pose, tool: Point3::origin() },
    };
    let pairs: Vec<_> = views.iter().map(pair).collect();
    check_turns(&pairs)?;

    // The three views that suit the most others give a start that outliers have no part in.
    let triple = |n: usize| {
        [0.8191725, 0.6710436, 0.5497005].map(|step| pairs[((n as f64 * step).fract() * pairs.len() as f64) as usize])
    };
    let misfit = |estimate: &Estimate| median(pairs.iter().map(|pair| estimate.residual(pair)));
    let starts = (0..TRIPLES).filter_map(|n| Estimate::direct(&triple(n), print_scale));
    let mut estimate = starts.min_by(|a, b| misfit(a).total_cmp(&misfit(b))).context("the poses are too alike")?;
    let (mut used, mut deviations) = (Vec::new(), Vec::new());
    let fits =
        |estimate: &Estimate, pair: &Pair, median: f64| estimate.residual(pair) < (OUTLIER.0 * median).max(OUTLIER.1);
    for _ in 0..4 {
        let median = misfit(&estimate);
        used = pairs.iter().map(|pair| fits(&estimate, pair, median)).collect();
        (estimate, deviations) = estimate.refined(&chosen(&pairs, &used), true).context("the poses are too alike")?;
    }
    let kept = chosen(&pairs, &used);
    if (estimate.scale - print_scale).abs() < 3.0 * deviations[12] {
        (estimate, deviations) =
            Estimate { scale: print_scale, ..estimate }.refined(&kept, false).context("the poses are too alike")?;
    }

    let (residual, [shift, turn]) =
        (misfit(&estimate), [0, 3].map(|first| Vector3::from_row_slice(&deviations[first..first + 3]).norm()));
    ensure!(
        residual < MAX_RESIDUAL
            && kept.len() >= MIN_VIEWS.max(pairs.len() * 3 / 5)
            && (0.5..2.0).contains(&(estimate.scale / print_scale)),
        "the views disagree, by {:.1} mm at the median: check the mounting, the arm's frames and units, and that nothing slipped",
        residual * 1e3
    );
    check_turns(&kept)?;
    ensure!(
        shift < MAX_DEVIATION,
        "the poses are too alike to place the camera better than {:.1} mm: add some that turn further",
        shift * 1e3
    );
    let residuals = pairs.iter().map(|pair| estimate.residual(pair)).zip(used).collect();
    Ok(Solution { camera: estimate.camera, deviation: [shift, turn], print_scale: estimate.scale, residuals })
}

fn chosen(pairs: &[Pair], used: &[bool]) -> Vec<Pair> {
    pairs.iter().zip(used).filter(|&(_, &used)| used).map(|(&pair, _)| pair).collect()
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Turns about one axis leave the camera free to slide along it.
fn check_turns(pairs: &[Pair]) -> Result<()> {
    let turns = pairs
        .iter()
        .flat_map(|a| pairs.iter().map(move |b| (a.link.rotation.inverse() * b.link.rotation).scaled_axis()));
    let spread = turns.map(|turn| turn * turn.transpose()).sum::<Matrix3<f64>>() / (2.0 * pairs.len().pow(2) as f64);
    let degrees = median(spread.symmetric_eigenvalues().iter().copied()).max(0.0).sqrt().to_degrees();
    ensure!(
        degrees >= MIN_TURN,
        "the poses are too alike: they turn by {degrees:.1} degrees about a second axis, and it takes {MIN_TURN}"
    );
    Ok(())
}

impl Estimate {
    /// The arm and the camera see each motion turn about the same axis, which gives the rotation. The rest is then linear.
    fn direct(pairs: &[Pair; 3], scale: f64) -> Option<Self> {
        let motions = [1, 2].map(|i| {
            (
                pairs[0].link.inv_mul(&pairs[i].link),
                scaled(&pairs[0].seen, scale) * scaled(&pairs[i].seen, scale).inverse(),
            )
        });
        let frame = |[first, second]: [Vector3<f64>; 2]| {
            (first.cross(&second).norm() > 1e-3).then(|| UnitQuaternion::face_towards(&first, &second))
        };
        let rotation = frame(motions.map(|(arm, _)| arm.rotation.scaled_axis()))?
            / frame(motions.map(|(_, seen)| seen.rotation.scaled_axis()))?;
        let (mut curvature, mut pull) = (Matrix3::zeros(), Vector3::zeros());
        for (arm, seen) in motions {
            let slope = Rotation3::from(arm.rotation).into_inner() - Matrix3::identity();
            curvature += slope.tr_mul(&slope);
            pull += slope.tr_mul(&(rotation * seen.translation.vector - arm.translation.vector));
        }
        let camera = Isometry3::from_parts((curvature.try_inverse()? * pull).into(), rotation);
        Some(Self { camera, marker: pairs[0].link * camera * scaled(&pairs[0].seen, scale), scale })
    }

    /// With the standard deviation of each value: the camera's six, the marker's six, and the scale if it is free.
    fn refined(&self, pairs: &[Pair], frees_scale: bool) -> Option<(Self, Vec<f64>)> {
        // A view's error is a turn and a shift. The arm's turn is about the tool and the camera's about the
        // marker, so the point at which the shifts are smallest tells whose errors to weigh for.
        let spread = |at_tool: bool| {
            let squares =
                pairs.iter().map(|pair| Vector2::from(self.error(pair, at_tool).map(|part| part.norm_squared())));
            (at_tool, (squares.sum::<Vector2<f64>>() / pairs.len() as f64).map(|square| square.sqrt().max(1e-9)))
        };
        let (at_tool, spread) = std::cmp::min_by(spread(true), spread(false), |a, b| a.1.x.total_cmp(&b.1.x));
        let lever = (spread.x / spread.y).clamp(0.02, 2.0);
        let moved = |step: &[f64]| Self {
            camera: nudged(&self.camera, step),
            marker: nudged(&self.marker, &step[6..]),
            scale: self.scale + step.get(12).unwrap_or(&0.0),
        };
        let errors = |step: &[f64]| -> Vec<_> {
            let weighed = pairs
                .iter()
                .map(|pair| moved(step).error(pair, at_tool))
                .flat_map(|[shift, turn]| [shift, turn * lever]);
            weighed.flat_map(<[f64; 3]>::from).collect()
        };
        let minimum = minimise(12 + usize::from(frees_scale), errors)?;
        let squares: f64 = errors(&minimum.values).iter().map(|error| error * error).sum();
        let variance = squares / (6.0 * pairs.len() as f64 - 13.0).max(1.0);
        Some((
            moved(&minimum.values),
            minimum.covariance.diagonal().iter().map(|own| (own * variance).sqrt()).collect(),
        ))
    }

    /// From where the marker should be to where a view puts it, in its holder's frame.
    fn disagreement(&self, pair: &Pair) -> Isometry3<f64> {
        pair.link * self.camera * scaled(&pair.seen, self.scale) / self.marker
    }

    /// That as a shift of the tool or of the marker's middle, and a turn.
    fn error(&self, pair: &Pair, at_tool: bool) -> [Vector3<f64>; 2] {
        let point = if at_tool { pair.tool } else { self.marker * (marker::dot(CORNERS[2]) / 2.0) };
        let disagreement = self.disagreement(pair);
        [disagreement * point - point, disagreement.rotation.scaled_axis()]
    }

    fn residual(&self, pair: &Pair) -> f64 {
        let corners = CORNERS.map(|corner| self.marker * marker::dot(corner));
        (corners.iter().map(|corner| (self.disagreement(pair) * corner - corner).norm_squared()).sum::<f64>() / 4.0)
            .sqrt()
    }
}

/// A larger print that looks the same is further away.
fn scaled(seen: &Isometry3<f64>, scale: f64) -> Isometry3<f64> {
    Isometry3::from_parts(Translation3::from(seen.translation.vector * scale), seen.rotation)
}
