//! A model file, ready to find objects.

use image::RgbImage;

use super::anchors::{self, Anchor};
use super::runtime::Network;
use super::{Architecture, Candidates, Detection, Letterbox, ModelError, ModelInfo, RuntimeOptions, faster_rcnn, yolo};

/// Finds objects with any model that the trainer wrote; the file's metadata picks the decoder.
pub struct Detector {
    network: Network,
    info: ModelInfo,
    letterbox: Letterbox,
    /// The input size that the next two were made for.
    grid_size: (u32, u32),
    anchors: Vec<Anchor>,
    anchor_corners: Vec<[f32; 4]>,
}

impl Detector {
    /// The name of every model's pixel input.
    pub const IMAGE: &str = "image";

    /// Loads the bytes of an ONNX file.
    ///
    /// The PyPI builds of ONNX Runtime send telemetry unless `ORT_DISABLE_TELEMETRY=1` is in the
    /// environment before the first call: see [`crate::disable_telemetry`].
    pub fn load(model: &[u8], options: RuntimeOptions) -> Result<Self, ModelError> {
        let network = Network::load(model, options)?;
        let json = network.metadata(ModelInfo::KEY).ok_or_else(|| "it was not written by tomatobot-train".to_owned());
        let info = json.and_then(|json| ModelInfo::parse(&json)).map_err(ModelError::Invalid)?;
        Ok(Self {
            network,
            info,
            letterbox: Letterbox::default(),
            grid_size: (0, 0),
            anchors: Vec::new(),
            anchor_corners: Vec::new(),
        })
    }

    /// The model's classes and settings.
    pub fn info(&self) -> &ModelInfo {
        &self.info
    }

    /// Where the network runs, and why not on a GPU if that was tried.
    pub fn device(&self) -> &str {
        &self.network.device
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
        Ok(self.candidates(photo)?.select(&self.info.classes, self.info.suppression))
    }

    /// The network's boxes in the photo's pixels, before suppression and thresholds.
    pub fn candidates(&mut self, photo: &RgbImage) -> Result<Candidates, ModelError> {
        self.letterbox.fill(photo, self.info.preprocessing);
        let (input, classes) = (self.letterbox.input(), self.info.classes.len());
        if self.grid_size != input.dimensions() {
            self.grid_size = input.dimensions();
            self.anchors = anchors::grid(&self.info.anchors, self.grid_size);
            self.anchor_corners = self.anchors.iter().map(|anchor| anchor.bbox.into()).collect();
        }
        let mut candidates = match self.info.architecture {
            Architecture::FasterRcnn => {
                let anchors = Some((faster_rcnn::ANCHORS, &self.anchor_corners[..]));
                self.network.run(input, anchors, faster_rcnn::OUTPUT, |rows| faster_rcnn::decode(rows, classes))?
            }
            Architecture::Yolo => {
                self.network.run(input, None, yolo::OUTPUT, |rows| yolo::decode(rows, &self.anchors, classes))?
            }
        };
        candidates.boxes.iter_mut().for_each(|bbox| *bbox = self.letterbox.to_photo(bbox));
        Ok(candidates)
    }
}
