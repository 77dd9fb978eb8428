//! `detect`: photos in, boxes out.

use std::collections::HashSet;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow};
use image::RgbImage;
use tomatobot::background::in_order;
use tomatobot::detect::lines::{Entry, Line};
use tomatobot::detect::{ClassScore, Detection, RuntimeOptions};
use tomatobot::perception::Detectors;
use tomatobot::photo;
use tomatobot::report::draw;
use walkdir::WalkDir;

use super::Failures;

#[derive(clap::Args)]
pub struct Detect {
    /// Photos (JPEG, PNG, WebP, BMP, TIFF), or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// organs, organs-large, diseases, or an ONNX file; repeat it for several
    #[arg(long, default_value = "organs")]
    model: Vec<String>,
    /// Print one line of JSON for each photo
    #[arg(long)]
    json: bool,
    /// Write each photo with its boxes into this folder
    #[arg(long, value_name = "DIR")]
    draw: Option<PathBuf>,
    /// List an object under every class that scores this much, instead of once by the model's thresholds
    #[arg(long, value_name = "SCORE", value_parser = score)]
    min_score: Option<f32>,
    #[command(flatten)]
    runtime: RuntimeOptions,
}

fn score(text: &str) -> Result<f32> {
    text.parse().ok().filter(|score| (0.0..=1.0).contains(score)).context("a score is from 0 to 1")
}

impl Detect {
    pub fn run(self) -> Result<()> {
        let mut failures = Failures::default();
        let photos = self.find_photos(&mut failures);
        if photos.is_empty() {
            return failures.finish();
        }
        // A photo for each thread is quicker than all threads on each photo, as long as there are enough of them.
        let threads = self.runtime.thread_count();
        let lanes = if photos.len() >= 2 * threads { threads } else { 1 };
        let open = || -> Result<_> {
            let runtime = RuntimeOptions { threads: NonZeroUsize::new(threads / lanes), ..self.runtime };
            let mut detectors = Detectors::open(&self.model, runtime)?;
            if let Some(score) = self.min_score {
                detectors.0.iter_mut().for_each(|detector| detector.set_min_score(score));
            }
            Ok(detectors)
        };
        let detectors = open()?;
        let is_spread = lanes > 1 && !detectors.are_on_gpu();
        eprintln!(
            "running on {}{}",
            detectors.device(),
            if is_spread { format!(", {lanes} photos at once") } else { "".into() }
        );

        let (mut stdout, mut drawn) = (std::io::stdout().lock(), HashSet::new());
        let (spare, mut shared) = if is_spread { (Some(detectors), None) } else { (None, Some(detectors)) };
        let spare = Mutex::new(spare);
        let prepare = |own: &mut Option<Detectors>, (path, name): (PathBuf, PathBuf)| -> Result<_> {
            let image = photo::open(&path).map(|image| image.into_rgb8());
            if is_spread && own.is_none() {
                let spare = spare.lock().ok().and_then(|mut spare| spare.take());
                *own = Some(spare.map_or_else(open, Ok)?);
            }
            let found = own.as_mut().zip(image.as_ref().ok()).map(|(own, image)| own.detect(image)).transpose()?;
            Ok((path, name, image, found))
        };
        in_order(photos, lanes, prepare, |prepared| {
            let (path, name, image, found) = prepared?;
            let Ok(image) = image.map_err(|error| failures.note(error)) else { return Ok(()) };
            let detections = shared.as_mut().map_or(Ok(found.unwrap_or_default()), |shared| shared.detect(&image))?;
            writeln!(stdout, "{}", self.describe(&path, &detections)?)?;
            self.draw.as_ref().map_or(Ok(()), |folder| save_marked(image, &detections, &folder.join(name), &mut drawn))
        })?;
        failures.finish()
    }

    /// Each photo's path, and its name below the argument that led to it.
    fn find_photos(&self, failures: &mut Failures) -> Vec<(PathBuf, PathBuf)> {
        let mut photos = Vec::new();
        for root in &self.paths {
            let (before, mut failed) = (photos.len(), false);
            for entry in WalkDir::new(root).follow_links(true).sort_by_file_name() {
                match entry {
                    Ok(entry) if entry.file_type().is_dir() => {}
                    Ok(entry) if entry.depth() == 0 => photos.push((root.clone(), entry.file_name().into())),
                    Ok(entry)
                        if entry.file_type().is_file() && photo::is_photo(entry.path()) && !is_marked(entry.path()) =>
                    {
                        photos.push((
                            entry.path().into(),
                            entry.path().strip_prefix(root).unwrap_or(entry.path()).into(),
                        ));
                    }
                    Ok(_) => {}
                    Err(error) => {
                        let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
                        failures.note(anyhow!("cannot read {}: {cause}", error.path().unwrap_or(root).display()));
                        failed = true;
                    }
                }
            }
            if photos.len() == before && !failed {
                failures.note(anyhow!("{} holds no JPEG, PNG, WebP, BMP or TIFF photo", root.display()));
            }
        }
        photos
    }

    fn describe(&self, path: &Path, detections: &[Detection]) -> Result<String> {
        let mut entries = Vec::new();
        for (object, detection) in detections.iter().enumerate() {
            let is_also = |found: &&ClassScore| {
                **found != detection.called && self.min_score.is_some_and(|least| found.score >= least)
            };
            let classes = std::iter::once(&detection.called).chain(detection.scores.iter().filter(is_also));
            entries.extend(classes.map(|class| Entry::new(object, detection, class)));
        }
        if self.json {
            return Ok(serde_json::to_string(&Line { image: path.to_string_lossy().into(), detections: entries })?);
        }
        let row = |Entry { class, score, bbox, .. }: &Entry| {
            format!("\n  {class:10} {score:.2}  {:.0?}", <[f32; 4]>::from(*bbox))
        };
        Ok(format!("{}: {} found{}", path.display(), detections.len(), entries.iter().map(row).collect::<String>()))
    }
}

/// Drawn photos get an ending of their own, so that they never replace a user's photo and are not searched again.
pub const MARKED: &str = "boxes.jpg";

fn is_marked(path: &Path) -> bool {
    path.to_string_lossy().strip_suffix(MARKED).is_some_and(|rest| rest.ends_with('.'))
}

fn save_marked(mut image: RgbImage, detections: &[Detection], name: &Path, drawn: &mut HashSet<PathBuf>) -> Result<()> {
    draw::annotate(&mut image, detections);
    let numbered = (2..).map(|number| name.with_extension(format!("{number}.{MARKED}")));
    let path = std::iter::once(name.with_extension(MARKED))
        .chain(numbered)
        .find(|path| drawn.insert(path.clone()))
        .unwrap_or_default();
    let folder = std::fs::create_dir_all(path.with_file_name(""));
    folder
        .map_err(Into::into)
        .and_then(|()| image.save(&path))
        .with_context(|| format!("cannot write {}", path.display()))
}
