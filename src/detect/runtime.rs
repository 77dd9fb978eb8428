//! ONNX Runtime: loading the library, choosing a device, running a graph.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::OnceLock;

use image::RgbImage;
use ort::environment::Environment;
use ort::logging::LogLevel;
use ort::session::Session;
use ort::session::builder::SessionBuilder;
use ort::value::TensorRef;

/// More threads than this make the shipped networks no faster.
const MAX_DEFAULT_THREADS: usize = 4;

/// Where a network runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    /// CUDA if it works, otherwise the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The first NVIDIA GPU, or an error.
    Cuda,
}

/// How to run a network.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct RuntimeOptions {
    /// Where the network runs
    #[arg(long, value_enum, default_value_t)]
    pub device: Device,
    /// CPU threads for the network [default: the cores, up to 4]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
}

/// Why a model cannot be loaded or run.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// The shared library is missing or too old.
    #[error("cannot load ONNX Runtime 1.24 or later (use ./run, or set ORT_DYLIB_PATH): {0}")]
    Library(String),
    /// CUDA was asked for and does not work.
    #[error("cannot use CUDA: {0}")]
    Cuda(String),
    /// The file cannot be read.
    #[error("cannot read the model {0}")]
    Unreadable(String),
    /// The file is not a model of ours.
    #[error("not a usable tomatobot model: {0}")]
    Invalid(String),
    /// The network failed on an input.
    #[error("inference failed: {0}")]
    Inference(String),
}

/// ONNX Runtime's messages run over several lines.
fn one_line(error: impl fmt::Display) -> String {
    error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Without VNNI, x86's quick 8-bit products overflow, so ONNX Runtime must be told to take the slower way.
fn byte_sums_saturate() -> bool {
    #[cfg(target_arch = "x86_64")]
    return !(is_x86_feature_detected!("avx512vnni") || is_x86_feature_detected!("avxvnni"));
    #[cfg(not(target_arch = "x86_64"))]
    false
}

fn environment() -> Result<&'static Environment, ModelError> {
    static ENVIRONMENT: OnceLock<Result<Environment, String>> = OnceLock::new();
    let load = || {
        let library = std::env::var_os("ORT_DYLIB_PATH").unwrap_or_else(|| "libonnxruntime.so".into());
        // Its errors come back as values, so its own log would only repeat them.
        let silent = std::sync::Arc::new(|_: LogLevel, _: &str, _: &str, _: &str, _: &str| ());
        ort::init_from(library).map_err(one_line)?.with_telemetry(false).with_logger(silent).build().map_err(one_line)
    };
    ENVIRONMENT.get_or_init(load).as_ref().map_err(|cause| ModelError::Library(cause.clone()))
}

#[cfg(feature = "cuda")]
fn with_cuda(builder: SessionBuilder) -> Result<SessionBuilder, String> {
    if !std::path::Path::new("/dev").read_dir().is_ok_and(|mut all| all.any(|d| d.is_ok_and(is_gpu))) {
        return Err("this machine has no NVIDIA GPU with a driver".into());
    }
    // Without `error_on_failure`, a provider that cannot load falls back to the CPU unnoticed.
    builder.with_execution_providers([ort::ep::CUDA::default().build().error_on_failure()]).map_err(one_line)
}

/// The device files of desktop cards, Jetson boards and WSL.
#[cfg(feature = "cuda")]
fn is_gpu(entry: std::fs::DirEntry) -> bool {
    ["nvidiactl", "nvmap", "dxg"].iter().any(|name| entry.file_name() == *name)
}

#[cfg(not(feature = "cuda"))]
fn with_cuda(_: SessionBuilder) -> Result<SessionBuilder, String> {
    Err("this build lacks the feature `cuda`".into())
}

/// A loaded graph, and a description of where it runs.
pub(super) struct Network {
    session: Session,
    pub device: String,
}

impl Network {
    pub fn load(model: &[u8], options: RuntimeOptions) -> Result<Self, ModelError> {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let threads = options.threads.map_or(cores.min(MAX_DEFAULT_THREADS), NonZeroUsize::get);
        let environment = environment()?;
        let builder = || -> Result<_, String> {
            let mut builder =
                Session::builder(environment).map_err(one_line)?.with_intra_threads(threads).map_err(one_line)?;
            // Idle workers must not spin between frames.
            for key in ["session.force_spinning_stop"]
                .into_iter()
                .chain(byte_sums_saturate().then_some("session.x64quantprecision"))
            {
                builder = builder.with_config_entry(key, "1").map_err(one_line)?;
            }
            Ok(builder)
        };
        let commit = |mut builder: SessionBuilder| builder.commit_from_memory(model).map_err(one_line);
        let mut device = format!("CPU, {threads} thread{}", if threads == 1 { "" } else { "s" });
        if options.device != Device::Cpu {
            match builder().and_then(with_cuda).and_then(commit) {
                Ok(session) => return Ok(Self { session, device: "CUDA".into() }),
                Err(cause) if options.device == Device::Cuda => return Err(ModelError::Cuda(cause)),
                Err(cause) => device = format!("{device} (no CUDA: {cause})"),
            }
        }
        Ok(Self { session: builder().and_then(commit).map_err(ModelError::Invalid)?, device })
    }

    pub fn metadata(&self, key: &str) -> Option<String> {
        self.session.metadata().ok()?.custom(key)
    }

    /// Runs the graph on an image, and a named table of boxes if it takes one, and hands its output to `read`.
    pub fn run<T>(
        &mut self,
        image: &RgbImage,
        boxes: Option<(&str, &[[f32; 4]])>,
        output: &str,
        read: impl FnOnce(&[f32]) -> T,
    ) -> Result<T, ModelError> {
        let run = || -> ort::Result<T> {
            let size = [1, image.height() as usize, image.width() as usize, 3];
            let mut inputs =
                ort::inputs![super::Detector::IMAGE => TensorRef::from_array_view((size, image.as_raw().as_slice()))?];
            if let Some((name, boxes)) = boxes {
                inputs
                    .push((name.into(), TensorRef::from_array_view(([boxes.len(), 4], boxes.as_flattened()))?.into()));
            }
            let outputs = self.session.run(inputs)?;
            let found =
                outputs.get(output).ok_or_else(|| ort::Error::new(format!("the model has no output {output}")))?;
            Ok(read(found.try_extract_tensor::<f32>()?.1))
        };
        run().map_err(|error| ModelError::Inference(one_line(error)))
    }
}
