//! `tomatobot-train`: checks data sets, and trains, scores and exports tomatobot's detectors.

mod cli;
mod data;
mod eval;
mod export;
mod files;
mod learn;
mod network;
mod pictures;
mod recipe;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    // SAFETY: no other thread exists yet.
    #[expect(unsafe_code)]
    unsafe {
        tomatobot::process::prepare();
    }
    tomatobot::process::exit_code(cli::Command::parse().run())
}
