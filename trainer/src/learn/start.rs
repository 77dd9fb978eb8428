//! Where a run's first weights come from: its checkpoint, a model, a pretrained backbone, or chance.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::download::download;
use super::{Checkpoint, fine_tune};
use crate::data::{self, LabelledPhoto};
use crate::export::StoredModel;
use crate::network::{Network, Shape, Weights};
use crate::recipe::Recipe;

#[derive(Default, clap::Args)]
pub struct Origin {
    /// organs, organs-large, diseases, or a TOML file [default: organs, or the recipe of the --from model]
    #[arg(long)]
    pub recipe: Option<String>,
    /// Fine-tune this model: organs, organs-large, diseases, or an ONNX file that this trainer wrote
    #[arg(long, value_name = "MODEL")]
    pub from: Option<String>,
    /// The backbone's safetensors file [default: downloaded from the recipe's Hugging Face repository]
    #[arg(long, value_name = "FILE", conflicts_with = "from")]
    pub backbone: Option<PathBuf>,
}

impl Origin {
    pub(super) fn resume_or_start(&self, run: &Path, photos: &[LabelledPhoto]) -> Result<Checkpoint> {
        let asked = self.recipe.as_deref().map(Recipe::load).transpose()?;
        let model = self.from.as_deref().map(StoredModel::open).transpose()?;
        let recipe = match &model {
            Some(model) => Some(fine_tune::recipe(&model.origin.recipe, asked)),
            None => asked,
        };
        if Checkpoint::path(run).exists() {
            return resume(run, recipe.as_ref(), photos);
        }
        let recipe = recipe.map_or_else(|| Recipe::load("organs"), Ok)?;
        let mut shape = Shape::of(photos, &recipe);
        if let Some(model) = &model {
            shape.anchors = model.origin.shape.anchors.clone();
        }
        eprintln!("{} photos of {}", photos.len(), shape.classes.join(", "));
        tch::manual_seed(recipe.training.seed as i64);
        let network = Network::new(&recipe.network, shape);
        let mut weights = Weights::random(&network);
        if let Some(model) = &model {
            fine_tune::inherit(&weights, &network, model)?;
        } else if self.backbone.is_some() || !recipe.network.pretrained.is_empty() {
            let file = self.backbone.clone().map_or_else(|| download(&recipe.network.pretrained), Ok)?;
            weights.load_backbone(&file).with_context(|| format!("cannot use the backbone {}", file.display()))?;
        }
        Ok(Checkpoint::new(recipe, network.shape, weights))
    }
}

fn resume(run: &Path, asked: Option<&Recipe>, photos: &[LabelledPhoto]) -> Result<Checkpoint> {
    let checkpoint = Checkpoint::load(run)?;
    let (state, run) = (&checkpoint.state, run.display());
    ensure!(
        asked.is_none_or(|recipe| *recipe == state.recipe),
        "the run in {run} follows another recipe: pass that one, or another --out"
    );
    let classes = &state.shape.classes;
    ensure!(*classes == data::class_names(photos), "the run in {run} has the classes {classes:?}: pass another --out");
    eprintln!("resuming at step {}", state.step);
    Ok(checkpoint)
}
