//! The `tomatobot` command.

mod cli;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    // SAFETY: no other thread exists yet.
    #[expect(unsafe_code)]
    unsafe {
        tomatobot::disable_telemetry();
    }
    tomatobot::exit_code(cli::Command::parse().run())
}
