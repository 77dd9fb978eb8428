//! `tomatobot-sim`: seeded tomato rows, rendered as RGB-D recordings with their ground truth.

mod plant;
mod record;
mod render;
mod shape;

use std::process::ExitCode;

use clap::Parser;

/// Generates seeded tomato rows, and renders them as RGB-D recordings with ground truth.
#[derive(Parser)]
#[command(name = "tomatobot-sim", version)]
enum Command {
    /// Render a pass along a row as a recording, with the fruit in truth.json
    #[command(after_help = "Example: tomatobot-sim record --seed 3 --frames 30 --out row/")]
    Record(record::Record),
}

fn main() -> ExitCode {
    let Command::Record(record) = Command::parse();
    tomatobot::exit_code(record.run())
}
