//! What each of our programs does at its start and its end.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

/// Turns off ONNX Runtime's telemetry upload, which only an environment variable stops in time, and has glibc keep the
/// memory of one frame for the next.
///
/// # Safety
/// As for [`std::env::set_var`]: call it at the start of `main`, before any other thread exists.
#[expect(unsafe_code)]
pub unsafe fn prepare() {
    unsafe { std::env::set_var("ORT_DISABLE_TELEMETRY", "1") };
    #[cfg(target_env = "gnu")]
    for (setting, bytes) in [(libc::M_MMAP_THRESHOLD, 32 << 20), (libc::M_TRIM_THRESHOLD, 256 << 20)] {
        unsafe { libc::mallopt(setting, bytes) };
    }
}

/// Ends a command: any error becomes one line on stderr. A reader that stops early, as `head` does, is no error.
pub fn exit_code(result: Result<()>) -> ExitCode {
    let is_closed_pipe = |error: &anyhow::Error| {
        error.downcast_ref::<std::io::Error>().is_some_and(|e| e.kind() == std::io::ErrorKind::BrokenPipe)
    };
    match result {
        Err(error) if !is_closed_pipe(&error) => {
            eprintln!("error: {}", format!("{error:#}").lines().next().unwrap_or_default());
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Where third-party parts and built engines are kept, as for `./run`.
pub fn cache_folder() -> Result<PathBuf> {
    let named = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let usual =
        || Some(named("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("tomatobot"));
    named("TOMATOBOT_CACHE").or_else(usual).context("there is no home folder: set TOMATOBOT_CACHE")
}

/// Print a shell's completions for this program
#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    /// Prints them for the command line `C`.
    pub fn run<C: clap::CommandFactory>(self) -> Result<()> {
        let (mut command, mut script) = (C::command(), Vec::new());
        let name = command.get_name().to_owned();
        clap_complete::generate(self.shell, &mut command, name, &mut script);
        Ok(std::io::stdout().write_all(&script)?)
    }
}
