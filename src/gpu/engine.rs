//! A network on the GPU. A CUDA graph is recorded for fixed shapes and addresses, so each input size has a session.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, ensure};
use cudarc::driver::result::{memcpy_dtoh_sync, memcpy_htod_sync};
use ort::environment::Environment;
use ort::ep;
use ort::memory::{AllocationDevice, Allocator, AllocatorType, MemoryInfo, MemoryType};
use ort::session::{IoBinding, Session};
use ort::value::Tensor;

use super::Gpu;
use super::jobs::Letterbox;
use crate::detect::engine::{Engine, Photo};
use crate::detect::runtime::one_line;
use crate::detect::{Detector, Device, Fit, faster_rcnn, onnx};

/// How many input sizes keep their sessions.
const KEPT_SIZES: usize = 6;

pub struct GpuEngine {
    gpu: &'static Gpu,
    environment: &'static Environment,
    model: Vec<u8>,
    uses_tensorrt: bool,
    /// The last used comes last.
    sessions: Vec<Bound>,
}

/// The fields are dropped in this order, and the memory needs its allocator.
struct Bound {
    binding: IoBinding,
    input: Tensor<u8>,
    _allocator: Allocator,
    session: Session,
    size: (u32, u32),
    output: Vec<f32>,
}

impl GpuEngine {
    pub fn new(environment: &'static Environment, model: &onnx::Model, device: Device) -> Result<Self> {
        let (gpu, model) = (Gpu::first()?, model.for_gpu().map_err(anyhow::Error::msg)?);
        Ok(Self { gpu, environment, model, uses_tensorrt: device == Device::Tensorrt, sessions: Vec::new() })
    }

    pub fn describe(&self) -> Result<String> {
        Ok(format!("{} on {}", if self.uses_tensorrt { "TensorRT" } else { "CUDA" }, self.gpu.stream.context().name()?))
    }

    /// Without `error_on_failure`, a provider that cannot load falls back to the CPU unnoticed.
    fn providers(&self, size: (u32, u32)) -> Result<Vec<ep::ExecutionProviderDispatch>> {
        // TensorRT may leave some nodes to CUDA, and a CUDA graph cannot span the two.
        let cuda = ep::CUDA::default().with_cuda_graph(!self.uses_tensorrt).with_prefer_nhwc(!self.uses_tensorrt);
        let mut providers = vec![cuda.build().error_on_failure()];
        if self.uses_tensorrt {
            // The provider names an engine by its graph, not by its weights.
            let mut identity = DefaultHasher::new();
            (&self.model, size).hash(&mut identity);
            let cache = crate::process::cache_folder()?.join(format!("tensorrt/{:016x}", identity.finish()));
            std::fs::create_dir_all(&cache)?;
            let tensorrt = ep::TensorRT::default().with_fp16(true).with_engine_cache(true);
            providers.insert(0, tensorrt.with_engine_cache_path(cache.display()).build().error_on_failure());
        }
        Ok(providers)
    }

    fn bind(&self, fit: &Fit, anchors: Option<&[[f32; 4]]>) -> Result<Bound> {
        let (providers, refusal) = (self.providers(fit.input)?, |error| anyhow::Error::msg(one_line(error)));
        let mut builder = Session::builder(self.environment)?.with_execution_providers(providers).map_err(refusal)?;
        let anchor_count = anchors.map(|all| (faster_rcnn::ANCHORS, all.len() as u32));
        for (name, length) in [(onnx::COLUMNS, fit.input.0), (onnx::ROWS, fit.input.1)].into_iter().chain(anchor_count)
        {
            builder = builder.with_dimension_override(name, length.into()).map_err(refusal)?;
        }
        let mut session = builder.with_intra_threads(1).map_err(refusal)?.commit_from_memory(&self.model)?;
        let memory = MemoryInfo::new(AllocationDevice::CUDA, 0, AllocatorType::Device, MemoryType::Default)?;
        let (allocator, mut binding) = (Allocator::new(&session, memory)?, session.create_binding()?);
        let input = Tensor::<u8>::new(&allocator, fit.shape())?;
        binding.bind_input(Detector::IMAGE, &input)?;
        if let Some(anchors) = anchors {
            let table = Tensor::<f32>::new(&allocator, [anchors.len(), 4])?;
            // SAFETY: the table has just been given this size.
            unsafe { memcpy_htod_sync(table.data_ptr() as u64, anchors.as_flattened()) }?;
            self.gpu.stream.context().synchronize()?;
            binding.bind_input(faster_rcnn::ANCHORS, &table)?;
        }
        let declared = session.outputs().first().context("the graph has no output")?;
        let (name, shape) = (declared.name().to_owned(), declared.dtype().tensor_shape().cloned().unwrap_or_default());
        ensure!(shape.iter().all(|&side| side > 0), "the output's shape {shape} is not fixed");
        let output = vec![0.0; shape.num_elements()];
        binding.bind_output(name, Tensor::<f32>::new(&allocator, shape)?)?;
        session.run_binding(&binding)?;
        Ok(Bound { binding, input, _allocator: allocator, session, size: fit.input, output })
    }
}

impl Engine for GpuEngine {
    fn run(&mut self, photo: &mut Photo, fit: &Fit, anchors: Option<&[[f32; 4]]>) -> Result<&[f32]> {
        let gpu = self.gpu;
        gpu.stream.context().bind_to_thread()?;
        let bound = match self.sessions.iter().position(|bound| bound.size == fit.input) {
            Some(index) => self.sessions.remove(index),
            None => self.bind(fit, anchors)?,
        };
        self.sessions.drain(..self.sessions.len().saturating_sub(KEPT_SIZES - 1));
        self.sessions.push(bound);
        let Bound { binding, input, session, output, .. } = self.sessions.last_mut().expect("one was just added");

        let pixels = match &mut photo.uploaded {
            Some(pixels) => pixels,
            empty => empty.insert(gpu.stream.clone_htod(photo.pixels.as_raw())?),
        };
        // SAFETY: `fit` is this photo's, and the input was made for its size.
        unsafe { gpu.run(&Letterbox::new(gpu.address(pixels), input.data_ptr() as u64, fit)) }?;
        for (_, found) in session.run_binding(binding)? {
            binding.synchronize_outputs()?;
            // SAFETY: this is the tensor that was bound, with as many values as `output`.
            unsafe {
                memcpy_dtoh_sync(output, found.downcast::<ort::value::TensorValueType<f32>>()?.data_ptr() as u64)
            }?;
        }
        Ok(output)
    }
}
