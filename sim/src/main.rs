//! `tomatobot-sim`: seeded tomato rows, rendered as RGB-D recordings with their ground truth.

mod bench;
mod plant;
mod record;
mod render;
mod shape;
mod stereo;

use std::process::ExitCode;

use clap::Parser;

/// Generates seeded tomato rows, and renders them as RGB-D recordings with ground truth.
#[derive(Parser)]
#[command(name = "tomatobot-sim", version)]
enum Command {
    /// Render a pass along a row as a recording, with the fruit in truth.json
    #[command(after_help = "Example: tomatobot-sim record --seed 3 --frames 30 --out row/")]
    Record(record::Record),
    /// Measure how well one frame places fruit in trusses behind leaves
    #[command(after_help = "Example: tomatobot-sim positions --scenes 50")]
    Positions(bench::Positions),
    /// Measure whether each fruit keeps one id on passes along swinging rows
    #[command(after_help = "Example: tomatobot-sim tracking --rows 2")]
    Tracking(bench::Tracking),
}

fn main() -> ExitCode {
    tomatobot::exit_code(match Command::parse() {
        Command::Record(command) => command.run(),
        Command::Positions(command) => command.run(),
        Command::Tracking(command) => command.run(),
    })
}
