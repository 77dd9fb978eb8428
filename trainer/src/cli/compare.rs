//! `compare`: the papers' experiments, or anyone's, as one resumable command.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tomatobot::detect::RuntimeOptions;
use tomatobot::detect::nms::Suppression;

use super::TrainingData;
use super::train::MODEL_FILE;
use crate::data::spread;
use crate::eval::{Summary, Trial};
use crate::export::export;
use crate::files::replace;
use crate::learn::{self, Budget, Origin};
use crate::recipe::Recipe;

#[derive(clap::Args)]
pub struct Compare {
    #[command(flatten)]
    data: TrainingData,
    /// The recipes: names or TOML files
    #[arg(required = true)]
    recipes: Vec<String>,
    /// Gets a run folder for each recipe, with its model and its figures as JSON
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Score only this many validation photos, evenly spaced
    #[arg(long, value_name = "N")]
    val_photos: Option<usize>,
    #[command(flatten)]
    budget: Budget,
    #[command(flatten)]
    runtime: RuntimeOptions,
}

impl Compare {
    pub fn run(self) -> Result<()> {
        let names: Vec<_> = self
            .recipes
            .iter()
            .map(|recipe| Path::new(recipe).file_stem().unwrap_or_default().to_string_lossy())
            .collect();
        ensure!(names.iter().collect::<HashSet<_>>().len() == names.len(), "two recipes have the same file name");
        self.recipes.iter().try_for_each(|recipe| Recipe::load(recipe).map(drop))?;
        let [training, validation] = self.data.open(self.runtime)?;
        let validation: Vec<_> =
            spread(&validation, self.val_photos.unwrap_or(usize::MAX)).into_iter().cloned().collect();
        ensure!(!validation.is_empty(), "comparing needs validation photos: a val folder, or --val");

        println!(
            "| recipe | suppression | steps | mAP50 | mAP70 | F1 | separate | overlapping | MB | ms | AP50 by class |"
        );
        println!("|---|---|---|---|---|---|---|---|---|---|---|");
        for (recipe, name) in self.recipes.iter().zip(&names) {
            let (run, origin) = (self.out.join(&**name), Origin { recipe: Some(recipe.clone()), ..Origin::default() });
            let checkpoint = learn::train(&run, &origin, &training, self.budget, self.runtime)?;
            let (mut info, outputs) = export(&checkpoint, &training, &validation, self.runtime, &run.join(MODEL_FILE))?;
            let (steps, megabytes) = (checkpoint.state.step, run.join(MODEL_FILE).metadata()?.len() as f64 / 1e6);
            let (Suppression::Hard { iou } | Suppression::Soft { iou }) = info.suppression;
            for (method, suppression) in [("nms", Suppression::Hard { iou }), ("soft-nms", Suppression::Soft { iou })] {
                info.suppression = suppression;
                let recipe = &checkpoint.state.recipe;
                let summary = Summary::of(&Trial::new(&outputs, &info, recipe), &recipe.export.limits);
                replace(&run.join(format!("{method}.json")), |path| {
                    Ok(std::fs::write(path, serde_json::to_vec_pretty(&summary)?)?)
                })?;
                let Summary { all, separate, overlapping, median_ms, .. } = &summary;
                let figures = [all.map50, all.map70, all.f1, separate.map50, overlapping.map50, megabytes, *median_ms]
                    .map(|figure| format!("{figure:.1}"));
                let classes: Vec<_> =
                    all.classes.iter().map(|class| format!("{} {:.1}", class.class, class.ap50)).collect();
                println!("| {name} | {method} | {steps} | {} | {} |", figures.join(" | "), classes.join(", "));
            }
        }
        Ok(())
    }
}
