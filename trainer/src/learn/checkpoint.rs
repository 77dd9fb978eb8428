//! All of a run's state in one safetensors file, replaced atomically.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tch::{Device, Tensor};

use super::optimiser::Optimiser;
use crate::files::replace;
use crate::network::{Network, Shape, Weights};
use crate::recipe::Recipe;

const FORMAT: u32 = 1;
const STATE: &str = "state";

/// Stored as JSON, in the bytes of the tensor `state`.
#[derive(Serialize, Deserialize)]
pub struct State {
    format: u32,
    pub recipe: Recipe,
    pub shape: Shape,
    pub step: u64,
    pub seconds: f64,
}

pub struct Checkpoint {
    pub state: State,
    pub optimiser: Optimiser,
}

impl Checkpoint {
    pub fn new(recipe: Recipe, shape: Shape, weights: Weights) -> Self {
        Self {
            state: State { format: FORMAT, recipe, shape, step: 0, seconds: 0.0 },
            optimiser: Optimiser::new(weights),
        }
    }

    pub fn path(run: &Path) -> PathBuf {
        run.join("checkpoint.safetensors")
    }

    pub fn network(&self) -> Network {
        Network::new(&self.state.recipe.network, self.state.shape.clone())
    }

    pub fn save(&self, run: &Path) -> Result<()> {
        let state = Tensor::from_slice(&serde_json::to_vec(&self.state)?);
        let mut tensors = vec![(STATE.to_owned(), &state)];
        let on_cpu = self.optimiser.to_device(Device::Cpu);
        for (part, weights) in on_cpu.parts() {
            tensors.extend(weights.0.iter().map(|(name, tensor)| (format!("{part}/{name}"), tensor)));
        }
        replace(&Self::path(run), |path| Ok(Tensor::write_safetensors(&tensors, path)?))
    }

    pub fn load(run: &Path) -> Result<Self> {
        let path = Self::path(run);
        Self::read(&path).with_context(|| format!("cannot read the checkpoint {}", path.display()))
    }

    fn read(path: &Path) -> Result<Self> {
        let stored: BTreeMap<_, _> = Tensor::read_safetensors(path)?.into_iter().collect();
        let find = |name: &str| stored.get(name).with_context(|| format!("the tensor {name} is missing"));
        let state: serde_json::Value = serde_json::from_slice(&Vec::<u8>::try_from(find(STATE)?)?)?;
        ensure!(state["format"] == FORMAT, "its format is {}, and this trainer reads {FORMAT}", state["format"]);
        let state: State = serde_json::from_value(state)?;
        state.recipe.check()?;
        let optimiser = Optimiser::new(Weights::random(&Network::new(&state.recipe.network, state.shape.clone())));
        for (part, weights) in optimiser.parts() {
            for (name, tensor) in &weights.0 {
                tensor.shallow_clone().f_copy_(find(&format!("{part}/{name}"))?)?;
            }
        }
        Ok(Self { state, optimiser })
    }
}
