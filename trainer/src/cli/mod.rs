//! The command line.

mod check;
mod compare;
mod eval;
mod train;

use std::path::PathBuf;

use anyhow::Result;
use tomatobot::detect::RuntimeOptions;
use tomatobot::process::Completions;

use crate::data::{DataSet, LabelledPhoto, Renames, Split, screen, teach};

/// Checks data sets, and trains, scores and exports tomatobot's detectors.
#[derive(clap::Parser)]
#[command(name = "tomatobot-train", version)]
pub enum Command {
    /// Audit a data set: counts, broken files, boxes outside their photo, copies across splits
    #[command(after_help = "Example: tomatobot-train check photos/ --sheet sheet.jpg")]
    Check(check::Check),
    /// Print the anchors that k-means finds for a data set
    #[command(after_help = "Example: tomatobot-train anchors photos/ --recipe diseases")]
    Anchors(check::Anchors),
    /// Train a detector, or resume, and write DIR/model.onnx
    #[command(after_help = "Example: tomatobot-train train photos/ --from organs --out run/ --minutes 10")]
    Train(train::Train),
    /// Score a model on labelled photos
    #[command(after_help = "Example: tomatobot-train eval photos/val --model run/model.onnx --report eval.html")]
    Eval(eval::Eval),
    /// Write a run's latest checkpoint as a checked ONNX file
    #[command(after_help = "Example: tomatobot-train export photos/ --run run/")]
    Export(train::Export),
    /// Train several recipes at one budget, and print a table of their scores
    #[command(
        after_help = "Example: tomatobot-train compare photos/ trainer/recipes/organ-paper/*.toml --steps 500 --out runs/"
    )]
    Compare(compare::Compare),
    #[command(after_help = "Example: source <(tomatobot-train completions bash)")]
    Completions(Completions),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Check(command) => command.run(),
            Self::Anchors(command) => command.run(),
            Self::Train(command) => command.run(),
            Self::Eval(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Compare(command) => command.run(),
            Self::Completions(command) => command.run::<Self>(),
        }
    }
}

#[derive(clap::Args)]
struct Data {
    /// Folder of photos with VOC, COCO, YOLO or LabelMe labels; sub-folders named val, valid or test are held out
    data: PathBuf,
    #[command(flatten)]
    renames: Renames,
}

impl Data {
    fn open(&self) -> Result<DataSet> {
        DataSet::open(&self.data, &self.renames)
    }
}

/// A folder with nothing but held-out photos was named on purpose, so they are used.
const FOR_TRAINING: [Split; 3] = [Split::Training, Split::Test, Split::Validation];
const FOR_SCORING: [Split; 3] = [Split::Validation, Split::Test, Split::Training];

#[derive(clap::Args)]
struct TrainingData {
    #[command(flatten)]
    data: Data,
    /// Photos to choose the thresholds on [default: DATA's val folder, or else the training photos]
    #[arg(long, value_name = "DIR")]
    val: Option<PathBuf>,
    /// Drop training boxes in which this model sees nothing, in photos that have several such; `check` lists them
    #[arg(long, value_name = "MODEL")]
    screen: Option<String>,
    /// Learn from this model too: its opinion of each box, and the sure objects that the labels lack
    #[arg(long, value_name = "MODEL")]
    teacher: Option<String>,
}

impl TrainingData {
    /// The training photos, and the validation photos if there are any.
    fn open(&self, runtime: RuntimeOptions) -> Result<[Vec<LabelledPhoto>; 2]> {
        let set = self.data.open()?;
        let mut training = set.first_of(FOR_TRAINING);
        if let Some(model) = &self.screen {
            eprintln!("screening dropped boxes in {} photos", screen(&mut training, model, runtime)?.len());
        }
        if let Some(model) = &self.teacher {
            eprintln!("the teacher added {} boxes", teach(&mut training, model, runtime)?);
        }
        let validation = match &self.val {
            Some(folder) => DataSet::open(folder, &self.data.renames)?.first_of(FOR_SCORING),
            None if training.iter().any(|photo| photo.split == Split::Validation) => Vec::new(),
            None => set.only(Split::Validation),
        };
        Ok([training, validation])
    }
}
