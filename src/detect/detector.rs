//! A model file, ready to find objects.

use image::RgbImage;

use super::anchors::{self, Anchor};
use super::engine::{CpuEngine, Engine, Photo};
use super::runtime::one_line;
use super::{
    Architecture, Candidates, Detection, Device, Fit, ModelError, ModelInfo, RuntimeOptions, faster_rcnn, library,
    onnx, yolo,
};

/// Finds objects with any model that the trainer wrote; the file's metadata picks the decoder.
pub struct Detector {
    engine: Box<dyn Engine>,
    device: String,
    is_on_gpu: bool,
    info: ModelInfo,
    /// The input size that the next two were made for.
    grid_size: (u32, u32),
    anchors: Vec<Anchor>,
    anchor_corners: Vec<[f32; 4]>,
}

impl Detector {
    /// The name of every model's pixel input.
    pub const IMAGE: &str = "image";

    /// Loads the bytes of an ONNX file. A GPU is used only if it finds what the CPU does in a built-in photo.
    ///
    /// The PyPI builds of ONNX Runtime send telemetry unless `ORT_DISABLE_TELEMETRY=1` is in the
    /// environment before the first call: see [`crate::process::prepare`].
    pub fn load(bytes: &[u8], options: RuntimeOptions) -> Result<Self, ModelError> {
        let model = onnx::Model::read(bytes).map_err(ModelError::Invalid)?;
        let info = model.property(ModelInfo::KEY).and_then(ModelInfo::parse).map_err(ModelError::Invalid)?;
        let threads = options.thread_count();
        let engine = CpuEngine::load(library::environment()?, bytes, threads).map_err(ModelError::Invalid)?;
        let mut detector = Self {
            engine: Box::new(engine),
            device: format!("CPU, {threads} thread{}", if threads == 1 { "" } else { "s" }),
            is_on_gpu: false,
            info,
            grid_size: (0, 0),
            anchors: Vec::new(),
            anchor_corners: Vec::new(),
        };
        if options.device != Device::Cpu {
            match detector.move_to_gpu(&model, options.device).map_err(|error| one_line(format!("{error:#}"))) {
                Ok(()) => {}
                Err(cause) if options.device == Device::Auto => detector.device += &format!(" (no CUDA: {cause})"),
                Err(cause) => return Err(ModelError::Cuda(cause)),
            }
        }
        Ok(detector)
    }

    #[cfg(feature = "cuda")]
    fn move_to_gpu(&mut self, model: &onnx::Model, device: Device) -> anyhow::Result<()> {
        let engine = crate::gpu::GpuEngine::new(library::environment()?, model, device)?;
        let name = engine.describe()?;
        let agreement = self.change_engine(Box::new(engine))?;
        (self.device, self.is_on_gpu) = (format!("{name}, {agreement}"), true);
        Ok(())
    }

    #[cfg(not(feature = "cuda"))]
    fn move_to_gpu(&mut self, _: &onnx::Model, _: Device) -> anyhow::Result<()> {
        anyhow::bail!("this build lacks the feature `cuda`")
    }

    /// Takes on another engine if it agrees with this one on the sample, and says how well it does.
    #[cfg(feature = "cuda")]
    fn change_engine(&mut self, other: Box<dyn Engine>) -> anyhow::Result<String> {
        let sample = crate::sample::photo();
        let expected = self.candidates(&sample)?;
        let own = std::mem::replace(&mut self.engine, other);
        let mut compare = || {
            // The second run records a CUDA graph, and the third replays it.
            let [.., found] = [(); 3].map(|()| self.candidates(&sample));
            let (found, classes) = (found?, self.info.classes.len());
            let [shared, all] = expected.shared_with(&found, classes);
            anyhow::ensure!(10 * shared >= 9 * all, "only {shared} of {all} boxes in a trial photo are the CPU's");
            Ok(format!("agrees with the CPU on {shared} of {all} boxes"))
        };
        compare().inspect_err(|_| self.engine = own)
    }

    /// The model's classes and settings.
    pub fn info(&self) -> &ModelInfo {
        &self.info
    }

    /// Where the network runs, and why not on a GPU if that was tried.
    pub fn device(&self) -> &str {
        &self.device
    }

    /// Whether that is a GPU.
    pub fn is_on_gpu(&self) -> bool {
        self.is_on_gpu
    }

    /// Replaces every class's stored threshold.
    pub fn set_min_score(&mut self, score: f32) {
        self.info.classes.iter_mut().for_each(|class| class.threshold = score);
    }

    /// Replaces the stored thresholds of those of these classes that the model has.
    pub fn set_thresholds(&mut self, scores: &std::collections::BTreeMap<String, f32>) {
        for class in &mut self.info.classes {
            class.threshold = scores.get(&*class.name).copied().unwrap_or(class.threshold);
        }
    }

    /// The objects in a photo, most certain first.
    pub fn detect(&mut self, photo: &RgbImage) -> Result<Vec<Detection>, ModelError> {
        Self::detect_with_all(std::slice::from_mut(self), photo)
    }

    /// What each of them finds, one after another. A GPU is sent the photo once.
    pub fn detect_with_all(detectors: &mut [Self], photo: &RgbImage) -> Result<Vec<Detection>, ModelError> {
        let (mut photo, mut found) = (Photo::new(photo), Vec::new());
        for detector in detectors {
            found.extend(detector.look(&mut photo)?.select(&detector.info.classes, detector.info.suppression));
        }
        Ok(found)
    }

    /// The network's boxes in the photo's pixels, before suppression and thresholds.
    pub fn candidates(&mut self, photo: &RgbImage) -> Result<Candidates, ModelError> {
        self.look(&mut Photo::new(photo))
    }

    fn look(&mut self, photo: &mut Photo) -> Result<Candidates, ModelError> {
        let (fit, classes) = (Fit::new(photo.pixels.dimensions(), self.info.preprocessing), self.info.classes.len());
        if self.grid_size != fit.input {
            self.grid_size = fit.input;
            self.anchors = anchors::grid(&self.info.anchors, self.grid_size);
            self.anchor_corners = self.anchors.iter().map(|anchor| anchor.bbox.into()).collect();
        }
        let anchors = (self.info.architecture == Architecture::FasterRcnn).then_some(&self.anchor_corners[..]);
        let rows = self.engine.run(photo, &fit, anchors).map_err(|error| ModelError::Inference(one_line(error)))?;
        let mut candidates = match self.info.architecture {
            Architecture::FasterRcnn => faster_rcnn::decode(rows, classes),
            Architecture::Yolo => yolo::decode(rows, &self.anchors, classes),
        };
        candidates.boxes.iter_mut().for_each(|bbox| *bbox = fit.to_photo(bbox));
        Ok(candidates)
    }
}

#[cfg(all(test, feature = "cuda"))]
mod tests {
    use super::*;
    use crate::detect::models;

    /// The graph that a GPU would be given, on the CPU.
    fn half_precision(name: &str) -> Box<dyn Engine> {
        let graph = onnx::Model::read(&models::read(name).unwrap()).unwrap().for_gpu().unwrap();
        Box::new(CpuEngine::load(library::environment().unwrap(), &graph, 2).unwrap())
    }

    fn open(name: &str) -> Detector {
        models::open(name, RuntimeOptions { device: Device::Cpu, threads: None }).unwrap()
    }

    #[test]
    fn each_shipped_model_s_graph_for_a_gpu_passes_the_trial() {
        for name in ["organs", "organs-large", "diseases"] {
            let agreement = open(name).change_engine(half_precision(name)).unwrap();
            assert!(!agreement.contains(" 0 of"), "{name} {agreement}");
        }
    }

    #[test]
    fn an_engine_that_finds_other_boxes_is_not_taken_on() {
        struct Blind;
        impl Engine for Blind {
            fn run(&mut self, _: &mut Photo, _: &Fit, _: Option<&[[f32; 4]]>) -> anyhow::Result<&[f32]> {
                Ok(&[])
            }
        }
        let mut detector = open("organs");
        assert!(detector.change_engine(Box::new(Blind)).unwrap_err().to_string().starts_with("only 0 of"));
        assert!(!detector.detect(&crate::sample::photo()).unwrap().is_empty());
    }
}
