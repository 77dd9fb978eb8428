//! Where and how networks run, and why they may not.

use std::fmt;
use std::num::NonZeroUsize;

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
    /// The same through TensorRT, whose engines take minutes to build and are then kept.
    Tensorrt,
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

impl RuntimeOptions {
    /// The threads that were asked for, or else the default.
    pub fn thread_count(&self) -> usize {
        self.threads.map_or_else(crate::background::usual_threads, NonZeroUsize::get)
    }
}

/// Why a model cannot be loaded or run.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// The shared library is missing or too old.
    #[error("cannot load ONNX Runtime 1.24 or later (ORT_DYLIB_PATH can name it): {0}")]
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
pub(crate) fn one_line(error: impl fmt::Display) -> String {
    error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}
