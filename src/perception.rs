//! Everything that one frame can tell by itself: what is in it, and where.

use image::RgbImage;

use crate::camera::RgbdFrame;
use crate::detect::{Detection, Detector, ModelError, RuntimeOptions, models};
use crate::locate::{Form, Location, Unlocated, locate};

/// One object in one frame.
#[derive(Clone, Debug)]
pub struct Observation {
    /// Its box and scores.
    pub detection: Detection,
    /// What kind of organ its class is.
    pub form: Form,
    /// Its place in the optical frame.
    pub location: Result<Location, Unlocated>,
}

/// Locates each detection. A class that is not one of `fruit_classes` or `flower` is taken for a leaf.
pub fn observe(frame: &RgbdFrame, detections: Vec<Detection>, fruit_classes: &[String]) -> Vec<Observation> {
    let observation = |detection: Detection| {
        let class = &*detection.called.class;
        let form = match class {
            _ if fruit_classes.iter().any(|fruit| fruit == class) => Form::Fruit,
            "flower" => Form::Flower,
            _ => Form::Leaf,
        };
        Observation { form, location: locate(frame, &detection.bbox, form), detection }
    };
    detections.into_iter().map(observation).collect()
}

/// The models that look at each image.
pub struct Detectors(pub Vec<Detector>);

impl Detectors {
    /// Loads shipped models or model files.
    pub fn open(names: &[String], options: RuntimeOptions) -> Result<Self, ModelError> {
        names.iter().map(|name| models::open(name, options)).collect::<Result<_, _>>().map(Self)
    }

    /// Applies a configuration's thresholds, and refuses one that names classes which they lack.
    pub fn configure(&mut self, config: &crate::config::Config) -> anyhow::Result<()> {
        self.0.iter_mut().for_each(|detector| detector.set_thresholds(&config.thresholds));
        config.check_models(&self.classes())
    }

    /// Where they run.
    pub fn device(&self) -> &str {
        self.0.first().map_or("nothing", Detector::device)
    }

    /// Whether any of them runs on a GPU.
    pub fn are_on_gpu(&self) -> bool {
        self.0.iter().any(Detector::is_on_gpu)
    }

    /// The classes that they know.
    pub fn classes(&self) -> Vec<String> {
        self.0.iter().flat_map(|detector| &detector.info().classes).map(|class| class.name.to_string()).collect()
    }

    /// What they all find.
    pub fn detect(&mut self, image: &RgbImage) -> Result<Vec<Detection>, ModelError> {
        Detector::detect_with_all(&mut self.0, image)
    }
}
