//! A map of where the tools can be, for the planner.

use nalgebra::{Isometry3, Point3, Vector3};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::Model;
use crate::plan::Reach;

const SAMPLES: usize = 200_000;
const SIDE: usize = 36;

/// From random postures. Each cell also gets its neighbours' ways, which closes the gaps between them.
pub fn reach(model: &Model, tools: &[Isometry3<f64>], frame: &str) -> Reach {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let wrists = (0..SAMPLES).map(|_| model.wrist(&model.random(&mut rng)));
    let poses: Vec<_> = wrists
        .flat_map(|wrist| tools.iter().map(move |tool| wrist * tool))
        .map(|pose| (pose.translation.vector, pose * Vector3::z()))
        .collect();
    let half = 1.1 * poses.iter().map(|(place, _)| place.amax()).fold(0.01, f64::max);
    let (origin, cell) = (Point3::from([-half; 3]), 2.0 * half / SIDE as f64);
    let mut reach = Reach { frame: frame.into(), origin, cell, side: SIDE, cells: vec![0; SIDE.pow(3)] };
    for (place, axis) in poses {
        if let Some(index) = reach.index(&place.into()) {
            reach.cells[index] |= Reach::leanings(&axis, 0.5);
        }
    }
    for stride in [1, SIDE, SIDE * SIDE] {
        let at = |index: usize| reach.cells.get(index).copied().unwrap_or(0);
        reach.cells =
            (0..SIDE.pow(3)).map(|index| at(index.wrapping_sub(stride)) | at(index) | at(index + stride)).collect();
    }
    reach
}
