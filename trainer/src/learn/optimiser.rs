//! AdamW with weight averaging. libtorch's own keeps its moments out of reach of a checkpoint.

use std::f64::consts::PI;

use tch::{Device, Tensor};

use crate::network::{BACKBONE_PREFIX, Weights};
use crate::recipe::Training;

const BETAS: (f64, f64) = (0.9, 0.99);
const MAX_GRADIENT_NORM: f64 = 10.0;
const WARM_UP: f64 = 0.02;
const FINAL_RATE: f64 = 0.02;

pub struct Optimiser {
    pub weights: Weights,
    /// A running mean of `weights`, which scores better and is what gets exported.
    pub average: Weights,
    pub first_moments: Weights,
    pub second_moments: Weights,
}

/// The share of the full learning rate when this share of the run is done.
fn schedule(progress: f64) -> f64 {
    let cosine = (1.0 + (PI * progress.min(1.0)).cos()) / 2.0;
    (progress / WARM_UP).clamp(0.01, 1.0) * (FINAL_RATE + (1.0 - FINAL_RATE) * cosine)
}

impl Optimiser {
    pub fn new(weights: Weights) -> Self {
        let zeros = || weights.map(|_, tensor| tensor.zeros_like());
        Self {
            average: weights.map(|_, tensor| tensor.copy()),
            first_moments: zeros(),
            second_moments: zeros(),
            weights,
        }
    }

    /// Takes step number `step`, counted from 1.
    pub fn update(&mut self, gradients: &Weights, recipe: &Training, step: u64, progress: f64) {
        // One number is read back, as each reading waits for a GPU.
        let norms: Vec<_> = gradients.0.values().map(Tensor::norm).collect();
        let clip = (MAX_GRADIENT_NORM / Tensor::stack(&norms, 0).norm().double_value(&[])).min(1.0);
        let unbias = |beta: f64| 1.0 - beta.powf(step as f64);
        for (name, gradient) in &gradients.0 {
            let share = if name.starts_with(BACKBONE_PREFIX) { recipe.backbone_rate } else { 1.0 };
            let rate = recipe.learning_rate * share * schedule(progress);
            let gradient = gradient * clip;
            let first = self.first_moments.0[name].shallow_clone().lerp_(&gradient, 1.0 - BETAS.0);
            let second = self.second_moments.0[name].shallow_clone().lerp_(&gradient.square(), 1.0 - BETAS.1);
            let mut weight = self.weights.0[name].shallow_clone();
            if weight.dim() > 1 {
                weight *= 1.0 - rate * recipe.weight_decay;
            }
            weight -= first * (rate / unbias(BETAS.0)) / ((second / unbias(BETAS.1)).sqrt() + 1e-8);
        }
        // The mean reaches back over about a twelfth of the steps so far, whatever the run's length.
        let newest = (12.0 / step as f64).min(1.0);
        for (average, weight) in self.average.0.values_mut().zip(self.weights.0.values()) {
            let _ = average.lerp_(weight, newest);
        }
    }

    pub fn to_device(&self, device: Device) -> Self {
        let [weights, average, first_moments, second_moments] =
            self.parts().map(|(_, part)| part.map(|_, tensor| tensor.to_device(device)));
        Self { weights, average, first_moments, second_moments }
    }

    /// Every set of tensors, under its name in a checkpoint.
    pub fn parts(&self) -> [(&'static str, &Weights); 4] {
        [
            ("weights", &self.weights),
            ("average", &self.average),
            ("first", &self.first_moments),
            ("second", &self.second_moments),
        ]
    }
}

#[cfg(test)]
mod tests {
    use tch::Tensor;

    use super::*;
    use crate::recipe::Recipe;

    #[test]
    fn the_first_step_moves_each_weight_by_the_rate_against_its_gradient() {
        let named = |values: [f32; 2]| Weights([("bias".into(), Tensor::from_slice(&values))].into());
        let recipe = Recipe::load("organs").unwrap().training;
        let mut optimiser = Optimiser::new(named([0.0, 0.0]));
        optimiser.update(&named([3.0, -0.01]), &recipe, 1, 0.5);
        let rate = (recipe.learning_rate * 0.51) as f32;
        assert!(optimiser.weights.0["bias"].allclose(&Tensor::from_slice(&[-rate, rate]), 1e-4, 0.0, false));
    }
}
