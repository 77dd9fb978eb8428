//! OpenCV's two models of lens distortion, between ideal and seen points at depth 1.

use super::FrameError;

const UNDISTORT_ROUNDS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lens {
    Pinhole,
    /// `k1, k2, p1, p2, k3, k4, k5, k6`.
    Polynomial([f64; 8]),
    /// `k1` to `k4`, of the angle from the axis.
    Fisheye([f64; 4]),
}

impl Lens {
    pub fn new(model: &str, d: &[f64]) -> Result<Self, FrameError> {
        let fits = |count: usize| d.iter().all(|v| v.is_finite()) && d.iter().skip(count).all(|&v| v == 0.0);
        let coefficient = |index: usize| d.get(index).copied().unwrap_or(0.0);
        match model {
            "equidistant" if fits(4) => Ok(Self::Fisheye(std::array::from_fn(coefficient))),
            _ if fits(0) => Ok(Self::Pinhole),
            "plumb_bob" | "rational_polynomial" if fits(8) => Ok(Self::Polynomial(std::array::from_fn(coefficient))),
            _ => Err(FrameError::Calibration(format!(
                "the distortion {model:?} {d:?} is not plumb_bob, rational_polynomial or equidistant"
            ))),
        }
    }

    /// The model and coefficients as ROS names them.
    pub fn describe(&self) -> (&'static str, Vec<f64>) {
        match self {
            Self::Pinhole => ("plumb_bob", vec![0.0; 5]),
            Self::Polynomial(d @ [.., 0.0, 0.0, 0.0]) => ("plumb_bob", d[..5].into()),
            Self::Polynomial(d) => ("rational_polynomial", d.into()),
            Self::Fisheye(d) => ("equidistant", d.into()),
        }
    }

    /// Nothing far outside the view, where the polynomial folds back into the image.
    #[inline]
    pub fn distort(&self, ideal: [f64; 2]) -> Option<[f64; 2]> {
        let (gain, shift) = self.at(ideal);
        (0.5..2.0).contains(&gain).then_some([ideal[0] * gain + shift[0], ideal[1] * gain + shift[1]])
    }

    #[inline]
    pub fn undistort(&self, seen: [f64; 2]) -> [f64; 2] {
        let mut guess = seen;
        for _ in 0..UNDISTORT_ROUNDS {
            let (gain, shift) = self.at(guess);
            let better = [(seen[0] - shift[0]) / gain, (seen[1] - shift[1]) / gain];
            if (better[0] - guess[0]).abs() + (better[1] - guess[1]).abs() < 1e-7 {
                return better;
            }
            guess = better;
        }
        guess
    }

    /// The radial factor and the tangential shift.
    #[inline]
    fn at(&self, [x, y]: [f64; 2]) -> (f64, [f64; 2]) {
        let r2 = x * x + y * y;
        match *self {
            Self::Pinhole => (1.0, [0.0; 2]),
            Self::Polynomial([k1, k2, p1, p2, k3, k4, k5, k6]) => (
                (1.0 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1.0 + r2 * (k4 + r2 * (k5 + r2 * k6))),
                [2.0 * p1 * x * y + p2 * (r2 + 2.0 * x * x), p1 * (r2 + 2.0 * y * y) + 2.0 * p2 * x * y],
            ),
            Self::Fisheye([k1, k2, k3, k4]) => {
                let radius = r2.sqrt().max(1e-9);
                let (angle, a2) = (radius.atan(), radius.atan().powi(2));
                (angle * (1.0 + a2 * (k1 + a2 * (k2 + a2 * (k3 + a2 * k4)))) / radius, [0.0; 2])
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn a_fisheye_maps_45_degrees_to_a_value_worked_by_hand_and_back() {
        // 0.785398 * (1 + 0.1 * 0.616850)
        let lens = Lens::new("equidistant", &[0.1, 0.0, 0.0, 0.0]).unwrap();
        assert_abs_diff_eq!(lens.distort([1.0, 0.0]).unwrap()[0], 0.833845, epsilon = 1e-6);
        assert_abs_diff_eq!(lens.undistort([0.833845, 0.0])[0], 1.0, epsilon = 1e-5);
    }
}
