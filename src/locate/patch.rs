//! Fits a plane to a flower or a leaf. Petals leave gaps, through which the background shows.

use nalgebra::{Matrix2, Matrix3, Unit, Vector2, Vector3};

use super::samples::{Sample, Samples};
use super::{Fit, Location, Patch, Unlocated};

/// How far from the plane a point may be in each round, as a share of half the box.
const TOLERANCES: [f32; 5] = [1.0, 0.7, 0.5, 0.35, 0.3];
/// The least of the box that must lie on the plane.
const MIN_SUPPORT: f32 = 0.06;

pub fn fit(samples: &Samples) -> Result<Fit, Unlocated> {
    let (points, size) = (samples.in_box(), samples.half.max() * samples.depth);
    // The plane is z = slope x + slope y + height, around the box's axis.
    let mut plane = Vector3::new(0.0, 0.0, samples.depth);
    let terms = |point: &Sample| (point.at * point.z).push(1.0);
    let mut shares = Vec::new();
    for tolerance in TOLERANCES.map(|share| (share * size).hypot(3.0 * samples.noise())) {
        let share = |point: &Sample| {
            point.own * (1.0 - ((point.z - plane.dot(&terms(point))) / tolerance).powi(2)).max(0.0).powi(2)
        };
        shares = points.iter().map(share).collect();
        // A slight pull towards facing the camera keeps a few points from tilting it at will.
        let mut curvature = Matrix3::from_diagonal(&Vector3::new(1.0, 1.0, 0.0)) * (0.2 * size).powi(2);
        let mut pull = Vector3::zeros();
        for (point, &share) in points.iter().zip(&shares) {
            curvature += terms(point) * terms(point).transpose() * share;
            pull += terms(point) * ((point.z - samples.depth) * share);
        }
        plane = curvature.cholesky().ok_or(Unlocated::NoSurface)?.solve(&pull) + Vector3::z() * samples.depth;
    }
    let total: f32 = shares.iter().sum();
    if total.is_nan() || total < MIN_SUPPORT * samples.cells {
        return Err(Unlocated::NoSurface);
    }

    let weighted = || points.iter().zip(&shares).map(|(point, &share)| (point.point(), share / total));
    let centre: Vector3<f32> = weighted().map(|(point, share)| point * share).sum();
    let normal = Vector3::new(plane.x, plane.y, -1.0).normalize();
    let first = normal.cross(&Vector3::y()).normalize();
    let second = normal.cross(&first);
    let flat = |point: Vector3<f32>| Vector2::new(first.dot(&(point - centre)), second.dot(&(point - centre)));
    let spread: Matrix2<f32> = weighted().map(|(point, share)| flat(point) * flat(point).transpose() * share).sum();
    let spread = spread.symmetric_eigen();
    let (long, short) = (spread.eigenvalues.imax(), 1 - spread.eigenvalues.imax());
    // An even ellipse is four standard deviations long.
    let extent = [long, short].map(|axis| 4.0 * f64::from(spread.eigenvalues[axis].max(0.0)).sqrt());
    let along = first * spread.eigenvectors[(0, long)] + second * spread.eigenvectors[(1, long)];

    let covers = |point: &&Sample| point.z < plane.dot(&terms(point)) - 0.5 * size;
    let radius = f64::from(size).max(extent[0] / 2.0);
    let deviations = Vector3::new(0.15 * radius, 0.15 * radius, (0.2 * radius).hypot(samples.noise().into()));
    let location = Location {
        position: centre.cast().into(),
        radius,
        covariance: Matrix3::from_diagonal(&deviations.component_mul(&deviations)),
        hidden: points.iter().filter(covers).count() as f64 / points.len() as f64,
        patch: Some(Patch {
            normal: Unit::new_normalize(normal.cast()),
            along: Unit::new_normalize(along.cast()),
            extent,
        }),
    };
    Ok(Fit { location, shares })
}
