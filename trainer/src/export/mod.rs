//! From a checkpoint to a checked ONNX file with its thresholds.

mod builder;
mod layers;
mod model;
mod parameters;
mod parity;
mod proposals;
mod quantise;
mod second_stage;

use std::path::Path;

use anyhow::Result;
use prost::Message;
use tomatobot::detect::{
    Architecture, Class, Detector, Device, ModelInfo, PADDING, Preprocessing, RuntimeOptions, onnx,
};
use tomatobot::photo;

use model::ModelOrigin;
pub use model::StoredModel;
use parameters::Storage;

use crate::data::{LabelledPhoto, spread};
use crate::eval::{self, Outputs, Trial};
use crate::files::replace;
use crate::learn::Checkpoint;
use crate::network::SIDE_MULTIPLE;
use crate::recipe::Precision;

const CALIBRATION_PHOTOS: usize = 48;
/// How many training photos stand in for missing validation photos.
const STAND_IN_PHOTOS: usize = 200;
/// The mAP50 points that 8-bit activations may cost.
const MAX_INT8_LOSS: f64 = 1.0;

/// Writes the checkpoint's averaged weights to `path`.
///
/// Returns the file's description, and its outputs on the photos that its thresholds were chosen on.
pub fn export(
    checkpoint: &Checkpoint,
    training: &[LabelledPhoto],
    validation: &[LabelledPhoto],
    options: RuntimeOptions,
    path: &Path,
) -> Result<(ModelInfo, Outputs)> {
    tch::set_num_threads(options.threads.map_or(1, |threads| threads.get() as i32));
    let recipe = &checkpoint.state.recipe;
    let origin =
        ModelOrigin { recipe: recipe.clone(), shape: checkpoint.state.shape.clone(), steps: checkpoint.state.step };
    let network = checkpoint.network();
    let is_classifier =
        |name: &str| network.roi_head.as_ref().is_some_and(|head| name.starts_with(&head.classifier.name));
    let weights = &checkpoint
        .optimiser
        .average
        .map(|name, tensor| tensor / recipe.export.temperature.filter(|_| is_classifier(name)).unwrap_or(1.0));
    let mut info = ModelInfo {
        format: ModelInfo::FORMAT,
        architecture: if network.roi_head.is_some() { Architecture::FasterRcnn } else { Architecture::Yolo },
        classes: origin.shape.classes.iter().map(|name| Class { name: name.as_str().into(), threshold: 0.5 }).collect(),
        preprocessing: Preprocessing { long_side: recipe.network.long_side, multiple: SIDE_MULTIPLE, padding: PADDING },
        anchors: origin.shape.anchors.clone(),
        suppression: recipe.export.suppression,
    };
    // A GPU rounds differently, and the integer operators are the CPU's.
    let on_cpu = RuntimeOptions { device: Device::Cpu, ..options };
    let load = |graph: &onnx::Graph| -> Result<_> {
        Ok(Detector::load(&model::file(graph, &info, &origin)?.encode_to_vec(), on_cpu)?)
    };
    let with_gpu_graph = |graph: &onnx::Graph, info: &ModelInfo, element| -> Result<_> {
        let mut file = model::file(graph, info, &origin)?;
        file.set_gpu_graph(&model::graph(&network, weights, Storage::Shared(graph, element)));
        Ok(file)
    };

    let mut graph = model::graph(&network, weights, Storage::Float);
    let for_gpu = with_gpu_graph(&graph, &info, onnx::FLOAT)?.for_gpu().map_err(anyhow::Error::msg)?;
    let mut exact = [load(&graph)?, Detector::load(&for_gpu, on_cpu)?];
    let count = |photo: &&LabelledPhoto| photo.labels.len();
    for (photo, turn) in
        training.iter().min_by_key(count).into_iter().chain(training.iter().max_by_key(count)).zip([true, false])
    {
        let photo = photo::open(&photo.path)?;
        let portrait = photo.height() > photo.width();
        let photo = if portrait == turn { photo } else { photo.rotate90() }.into_rgb8();
        parity::check(&network, weights, &mut exact, &photo)?;
    }

    let judges: Vec<_> = if validation.is_empty() {
        spread(training, STAND_IN_PHOTOS).into_iter().cloned().collect()
    } else {
        validation.to_vec()
    };
    if recipe.export.precision != Precision::Float {
        graph = model::graph(&network, weights, Storage::ByteWeights);
    }
    let mut outputs = Outputs::of(&mut load(&graph)?, &judges)?;
    if recipe.export.precision == Precision::Int8 {
        let typical =
            quantise::calibrate(&network, weights, info.preprocessing, &spread(training, CALIBRATION_PHOTOS))?;
        let integer = model::graph(&network, weights, Storage::Bytes(&typical));
        let integer_outputs = Outputs::of(&mut load(&integer)?, &judges)?;
        let [before, after] =
            [&outputs, &integer_outputs].map(|outputs| Trial::new(outputs, &info, recipe).mean_ap50());
        let accepted = before - after <= MAX_INT8_LOSS;
        eprintln!(
            "8-bit activations take mAP50 from {before:.1} to {after:.1}: {}",
            if accepted { "used" } else { "not used" }
        );
        if accepted {
            (graph, outputs) = (integer, integer_outputs);
        }
    }

    info.classes =
        eval::choose_thresholds(Trial::new(&outputs, &info, recipe), &recipe.export.limits, !validation.is_empty());
    let thresholds: Vec<_> =
        info.classes.iter().map(|class| format!("{} {:.2}", class.name, class.threshold)).collect();
    let basis = if validation.is_empty() { "training photos; --val gives better ones" } else { "validation photos" };
    eprintln!("thresholds: {} (from {} {basis})", thresholds.join(", "), judges.len());
    let bytes = with_gpu_graph(&graph, &info, onnx::HALF)?.encode_to_vec();
    replace(path, |path| Ok(std::fs::write(path, bytes)?))?;
    Ok((info, outputs))
}
