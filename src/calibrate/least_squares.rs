//! Gauss-Newton for a few poses, with slopes by differences.

use nalgebra::{DMatrix, DVector, Isometry3, Vector3};

const ROUNDS: usize = 12;
const NUDGE: f64 = 1e-6;

/// A pose after a small translation and rotation in its own frame.
pub fn nudged(pose: &Isometry3<f64>, step: &[f64]) -> Isometry3<f64> {
    pose * Isometry3::new(Vector3::from_row_slice(&step[..3]), Vector3::from_row_slice(&step[3..6]))
}

pub struct Minimum {
    pub values: Vec<f64>,
    /// Of the values, for errors of unit variance.
    pub covariance: DMatrix<f64>,
}

/// The `count` values near zero with the least sum of squared `errors`, unless the errors do not decide them.
pub fn minimise(count: usize, errors: impl Fn(&[f64]) -> Vec<f64>) -> Option<Minimum> {
    let mut minimum = Minimum { values: vec![0.0; count], covariance: DMatrix::zeros(count, count) };
    for _ in 0..ROUNDS {
        let here = DVector::from_vec(errors(&minimum.values));
        let slope = |index: usize| {
            let mut values = minimum.values.clone();
            values[index] += NUDGE;
            (DVector::from_vec(errors(&values)) - &here) / NUDGE
        };
        let slopes = DMatrix::from_columns(&(0..count).map(slope).collect::<Vec<_>>());
        minimum.covariance = slopes.tr_mul(&slopes).cholesky()?.inverse();
        let step = &minimum.covariance * slopes.tr_mul(&here);
        minimum.values.iter_mut().zip(&step).for_each(|(value, step)| *value -= step);
        if step.norm() < 1e-8 {
            break;
        }
    }
    minimum.values.iter().all(|value| value.is_finite()).then_some(minimum)
}
