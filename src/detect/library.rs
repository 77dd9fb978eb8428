//! Finds and loads ONNX Runtime's shared library.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use ort::environment::Environment;
use ort::logging::LogLevel;

use super::ModelError;
use super::runtime::one_line;
use crate::process::cache_folder;

const VERSION: &str = include_str!("../../setup/onnxruntime.version").trim_ascii();

pub fn environment() -> Result<&'static Environment, ModelError> {
    static ENVIRONMENT: OnceLock<Result<Environment, String>> = OnceLock::new();
    let load = || {
        let library = find().map_err(|error| one_line(format!("{error:#}")))?;
        // Its errors come back as values, so its own log would only repeat them.
        let silent = Arc::new(|_: LogLevel, _: &str, _: &str, _: &str, _: &str| ());
        ort::init_from(library).map_err(one_line)?.with_telemetry(false).with_logger(silent).build().map_err(one_line)
    };
    ENVIRONMENT.get_or_init(load).as_ref().map_err(|cause| ModelError::Library(cause.clone()))
}

/// The one that the user names, or that a package put beside the program, or else the makers' wheel in the cache.
fn find() -> Result<PathBuf> {
    if let Some(named) = std::env::var_os("ORT_DYLIB_PATH").filter(|path| !path.is_empty()) {
        return Ok(named.into());
    }
    let beside = std::env::current_exe()?.with_file_name("libonnxruntime.so");
    if beside.exists() {
        return Ok(beside);
    }
    let folder = cache_folder()?.join(format!("onnxruntime-{VERSION}"));
    if !folder.exists() {
        install(&folder).context("cannot install it with python3 -m pip")?;
    }
    Ok(folder.join(format!("onnxruntime/capi/libonnxruntime.so.{VERSION}")))
}

fn install(folder: &Path) -> Result<()> {
    eprintln!("Setting up ONNX Runtime in {}", folder.display());
    let unfinished = folder.with_extension(format!("part{}", std::process::id()));
    // -I keeps a pip.py in the working folder from being run.
    let options = "-I -m pip install --quiet --no-compile --no-deps --only-binary=:all: --python-version=3.11 --target";
    let pip = Command::new("python3")
        .args(options.split(' '))
        .arg(&unfinished)
        .arg(format!("onnxruntime=={VERSION}"))
        .output()?;
    let moved = pip.status.success() && std::fs::rename(&unfinished, folder).is_ok();
    let _ = std::fs::remove_dir_all(unfinished);
    // Another process may have been quicker.
    ensure!(moved || folder.exists(), "{}", String::from_utf8_lossy(&pip.stderr).lines().last().unwrap_or_default());
    Ok(())
}
