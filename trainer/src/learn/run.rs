//! The training loop: take steps, show progress, save.

use std::cell::Cell;
use std::fs::File;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use tomatobot::background::{in_order, usual_threads};
use tomatobot::detect::{Device, RuntimeOptions};

use super::checkpoint::{Checkpoint, State};
use super::start::Origin;
use super::step::Stepper;
use crate::data::{self, LabelledPhoto, Sampler};

const BAR_LENGTH: f64 = 1000.0;

#[derive(Clone, Copy, clap::Args)]
pub struct Budget {
    /// Length of the whole run in steps [default: the recipe's, and fewer for a small data set]
    #[arg(long, value_name = "N")]
    steps: Option<NonZeroU64>,
    /// Length of the whole run in minutes, instead of steps
    #[arg(long, value_name = "N", conflicts_with = "steps")]
    minutes: Option<f64>,
    /// Seconds between checkpoints
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    checkpoint_every: u64,
}

impl Budget {
    fn progress(&self, state: &State, photos: usize) -> f64 {
        let enough = state.recipe.training.steps.min((20 * photos as u64).max(500));
        match self.minutes {
            Some(minutes) => state.seconds / (minutes * 60.0),
            None => state.step as f64 / self.steps.map_or(enough, NonZeroU64::get) as f64,
        }
    }
}

/// Trains in the folder `run` until the budget is spent, and returns the last checkpoint.
pub fn train(
    run: &Path,
    origin: &Origin,
    photos: &[LabelledPhoto],
    budget: Budget,
    options: RuntimeOptions,
) -> Result<Checkpoint> {
    ensure!(budget.minutes.is_none_or(|minutes| minutes > 0.0 && minutes.is_finite()), "--minutes must be above zero");
    let device = device(options.device)?;
    let _lock = lock(run)?;
    let mut checkpoint = origin.resume_or_start(run, photos)?;
    checkpoint.optimiser = checkpoint.optimiser.to_device(device);
    let (network, recipe) = (checkpoint.network(), checkpoint.state.recipe.clone());
    let threads = options.threads.map_or_else(std::thread::available_parallelism, Ok).map(NonZeroUsize::get)?;
    let photos = data::shrunk(photos, &recipe, &run.join("photos"), threads)?;
    eprintln!("training on {device:?} with {threads} threads");
    let stepper = Stepper::new(&network, Sampler::new(&photos, &recipe, &network.shape.classes)?, &recipe, threads);
    tch::set_num_threads(1);

    let bar = ProgressBar::new(BAR_LENGTH as u64)
        .with_style(ProgressStyle::with_template("{wide_bar} {percent}% {msg}, {eta} left")?);
    let crops_per_step = recipe.training.shards * recipe.training.crops_per_shard;
    let (mut saved, mut losses) = (Instant::now(), Vec::new());
    let mut progress = budget.progress(&checkpoint.state, photos.len());
    // The sums and counts of the losses in the first and last fifth of the run.
    let mut ends = [(0.0, 0.0); 2];
    let (is_done, mut stepped) = (Cell::new(progress >= 1.0), Instant::now());
    let steps = (checkpoint.state.step..).take_while(|_| !is_done.get());
    let take_step = |batch: Result<Vec<_>>| {
        if is_done.get() {
            return Ok(());
        }
        let state = &mut checkpoint.state;
        let (loss, gradients) = stepper.gradients(&checkpoint.optimiser.weights, &batch?)?;
        state.step += 1;
        checkpoint.optimiser.update(&gradients, &recipe.training, state.step, progress);
        state.seconds += std::mem::replace(&mut stepped, Instant::now()).elapsed().as_secs_f64();
        progress = budget.progress(state, photos.len());
        is_done.set(progress >= 1.0);
        losses.push(loss);
        if !(0.2..0.8).contains(&progress) {
            let (sum, count) = &mut ends[usize::from(progress > 0.5)];
            (*sum, *count) = (*sum + loss, *count + 1.0);
        }

        let mean = losses.iter().sum::<f64>() / losses.len() as f64;
        let rate = (losses.len() * crops_per_step) as f64 / saved.elapsed().as_secs_f64();
        let line = format!("step {}, loss {mean:.3}, {rate:.1} crops/s", state.step);
        bar.set_position((progress * BAR_LENGTH) as u64);
        bar.set_message(line.clone());
        if progress >= 1.0 || saved.elapsed() >= Duration::from_secs(budget.checkpoint_every) {
            checkpoint.save(run)?;
            bar.suspend(|| eprintln!("{:3.0}% {line}", progress * 100.0));
            (saved, losses) = (Instant::now(), Vec::new());
        }
        Ok(())
    };
    // Drawing the next crops fills the time that shards wait for each other and for the optimiser.
    in_order(steps, threads.div_ceil(2).min(usual_threads()), |(): &mut (), step| stepper.batch(step), take_step)?;
    bar.finish_and_clear();
    let [first, last] = ends.map(|(sum, count): (f64, f64)| sum / count);
    if first.is_finite() && last.is_finite() {
        eprintln!("the loss {} from {first:.3} to {last:.3}", if last < first { "fell" } else { "rose" });
    }
    checkpoint.optimiser = checkpoint.optimiser.to_device(tch::Device::Cpu);
    Ok(checkpoint)
}

fn device(asked: Device) -> Result<tch::Device> {
    let found = if asked == Device::Cpu { tch::Device::Cpu } else { tch::Device::cuda_if_available() };
    ensure!(
        matches!(asked, Device::Auto | Device::Cpu) || found.is_cuda(),
        "cannot use CUDA: libtorch finds no NVIDIA GPU, or libtorch_cuda.so is not loaded"
    );
    Ok(found)
}

/// Two trainers in one folder would overwrite each other's checkpoints.
fn lock(run: &Path) -> Result<File> {
    let open = || std::fs::create_dir_all(run).and_then(|()| File::open(run));
    let folder = open().with_context(|| format!("cannot create {}", run.display()))?;
    folder.try_lock().with_context(|| format!("another trainer is using {}", run.display()))?;
    Ok(folder)
}
