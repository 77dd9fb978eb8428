//! `train` and `export`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tomatobot::detect::RuntimeOptions;

use super::TrainingData;
use crate::data::LabelledPhoto;
use crate::eval::{Summary, Trial};
use crate::export::export;
use crate::learn::{self, Budget, Checkpoint, Origin};
use crate::recipe::Precision;

pub const MODEL_FILE: &str = "model.onnx";

#[derive(clap::Args)]
pub struct Train {
    #[command(flatten)]
    data: TrainingData,
    /// Folder for the checkpoint and model.onnx; a run found there is resumed
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    origin: Origin,
    #[command(flatten)]
    budget: Budget,
    #[command(flatten)]
    runtime: RuntimeOptions,
}

impl Train {
    pub fn run(self) -> Result<()> {
        let [training, validation] = self.data.open(self.runtime)?;
        let checkpoint = learn::train(&self.out, &self.origin, &training, self.budget, self.runtime)?;
        finish(&checkpoint, [&training, &validation], self.runtime, &self.out.join(MODEL_FILE))
    }
}

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    data: TrainingData,
    /// The folder that `train` was given as --out
    #[arg(long, value_name = "DIR")]
    run: PathBuf,
    /// The file to write [default: model.onnx in the run's folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// How numbers are stored [default: the recipe's]
    #[arg(long, value_enum)]
    precision: Option<Precision>,
    #[command(flatten)]
    runtime: RuntimeOptions,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let mut checkpoint = Checkpoint::load(&self.run)?;
        let export = &mut checkpoint.state.recipe.export;
        export.precision = self.precision.unwrap_or(export.precision);
        let [training, validation] = self.data.open(self.runtime)?;
        finish(&checkpoint, [&training, &validation], self.runtime, &self.out.unwrap_or(self.run.join(MODEL_FILE)))
    }
}

fn finish(
    checkpoint: &Checkpoint,
    [training, validation]: [&[LabelledPhoto]; 2],
    runtime: RuntimeOptions,
    path: &Path,
) -> Result<()> {
    let (info, outputs) = export(checkpoint, training, validation, runtime, path)?;
    if !validation.is_empty() {
        let recipe = &checkpoint.state.recipe;
        eprintln!("{}", Summary::of(&Trial::new(&outputs, &info, recipe), &recipe.export.limits));
    }
    println!("{}", path.display());
    Ok(())
}
