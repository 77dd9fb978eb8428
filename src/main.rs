//! The `tomatobot` command.

mod cli;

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
