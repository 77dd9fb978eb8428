//! `eval`: scores a model file exactly as `tomatobot detect` runs it.

use std::path::PathBuf;

use anyhow::Result;
use tomatobot::detect::{RuntimeOptions, models};

use super::{Data, FOR_SCORING};
use crate::eval::{Outputs, Summary, Trial, write_report};
use crate::export::StoredModel;

#[derive(clap::Args)]
pub struct Eval {
    #[command(flatten)]
    data: Data,
    /// organs, organs-large, diseases, or an ONNX file
    #[arg(long, default_value = "organs")]
    model: String,
    /// Print the figures as one line of JSON
    #[arg(long)]
    json: bool,
    /// Where to write the page of curves, confusions and worst photos
    #[arg(long, value_name = "FILE", default_value = "eval.html")]
    report: PathBuf,
    #[command(flatten)]
    runtime: RuntimeOptions,
}

impl Eval {
    pub fn run(self) -> Result<()> {
        let mut detector = models::open(&self.model, self.runtime)?;
        let recipe = StoredModel::open(&self.model)?.origin.recipe;
        eprintln!("{} runs on {}", self.model, detector.device());
        let outputs = Outputs::of(&mut detector, &self.data.open()?.first_of(FOR_SCORING))?;
        let trial = Trial::new(&outputs, detector.info(), &recipe);
        let summary = Summary::of(&trial, &recipe.export.limits);
        println!("{}", if self.json { serde_json::to_string(&summary)? } else { summary.to_string() });
        write_report(&trial, &summary, &self.model, &self.report)?;
        eprintln!("report: {}", self.report.display());
        Ok(())
    }
}
