//! What a detector asks of a device.

use image::RgbImage;
use ort::environment::Environment;
use ort::session::Session;
use ort::value::TensorRef;

use super::runtime::one_line;
use super::{Detector, Fit, Letterbox, faster_rcnn};

/// A photo, and its copy on the GPU once the first detector has made that.
pub(crate) struct Photo<'a> {
    pub pixels: &'a RgbImage,
    #[cfg(feature = "cuda")]
    pub uploaded: Option<cudarc::driver::CudaSlice<u8>>,
}

impl<'a> Photo<'a> {
    pub fn new(pixels: &'a RgbImage) -> Self {
        Self {
            pixels,
            #[cfg(feature = "cuda")]
            uploaded: None,
        }
    }
}

/// Letterboxes a photo and runs a graph on it.
pub(crate) trait Engine: Send {
    /// Gives the graph's only output. `anchors` is its second input, if it has one, and follows from the input's size.
    fn run(&mut self, photo: &mut Photo, fit: &Fit, anchors: Option<&[[f32; 4]]>) -> anyhow::Result<&[f32]>;
}

pub(super) struct CpuEngine {
    session: Session,
    letterbox: Letterbox,
    output: Vec<f32>,
}

impl CpuEngine {
    pub fn load(environment: &Environment, model: &[u8], threads: usize) -> Result<Self, String> {
        let builder = Session::builder(environment).map_err(one_line)?.with_intra_threads(threads).map_err(one_line)?;
        // Idle workers must not spin between frames.
        let mut builder = builder.with_config_entry("session.force_spinning_stop", "1").map_err(one_line)?;
        let session = builder.commit_from_memory(model).map_err(one_line)?;
        Ok(Self { session, letterbox: Letterbox::default(), output: Vec::new() })
    }
}

impl Engine for CpuEngine {
    fn run(&mut self, photo: &mut Photo, fit: &Fit, anchors: Option<&[[f32; 4]]>) -> anyhow::Result<&[f32]> {
        let image = self.letterbox.fill(photo.pixels, fit);
        let mut inputs = ort::inputs![Detector::IMAGE => TensorRef::from_array_view((fit.shape(), &**image))?];
        if let Some(anchors) = anchors {
            let table = TensorRef::from_array_view(([anchors.len(), 4], anchors.as_flattened()))?;
            inputs.push((faster_rcnn::ANCHORS.into(), table.into()));
        }
        self.output.clear();
        for (_, output) in self.session.run(inputs)? {
            self.output.extend_from_slice(output.try_extract_tensor()?.1);
        }
        Ok(&self.output)
    }
}
