//! `tomatobot-sim`: seeded tomato rows with their ground truth, and the whole robot at work in them.

mod bench;
#[cfg(feature = "gazebo")]
mod gazebo;
mod greenhouse;
#[cfg(feature = "gazebo")]
mod photos;
#[cfg(feature = "gazebo")]
mod record;
mod render;
mod shape;
mod stereo;
#[cfg(feature = "gazebo")]
mod trial;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use greenhouse::{Extras, Greenhouse, Settings};

/// Grows seeded tomato rows, and scores the node and an arm against their ground truth in Gazebo.
#[derive(Parser)]
#[command(name = "tomatobot-sim", version)]
enum Command {
    /// Run the node and the arm adapter along a row in Gazebo, and print the score
    #[cfg(feature = "gazebo")]
    #[command(after_help = "Example: tomatobot-sim run pick --seed 3")]
    Run(trial::Trial),
    /// Write a greenhouse as plain SDF, with the ground truth in truth.json
    #[command(after_help = "Example: tomatobot-sim greenhouse --seed 3 --foliage 1.5 --out world/")]
    Greenhouse {
        /// Which row to grow
        #[arg(long, default_value_t = 1)]
        seed: u64,
        #[command(flatten)]
        settings: Settings,
        /// The folder
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Render a pass along a row as a recording, with the fruit in truth.json
    #[cfg(feature = "gazebo")]
    #[command(after_help = "Example: tomatobot-sim record --seed 3 --frames 30 --out row/")]
    Record(record::Record),
    /// Render photos with boxes from the ground truth, for training
    #[cfg(feature = "gazebo")]
    #[command(after_help = "Example: tomatobot-sim photos --rows 4 --out rendered/")]
    Photos(photos::Photos),
    /// Measure how well one frame places fruit in trusses behind leaves
    #[command(after_help = "Example: tomatobot-sim positions --scenes 50")]
    Positions(bench::Positions),
    /// Measure whether each fruit keeps one id on passes along swinging rows
    #[command(after_help = "Example: tomatobot-sim tracking --rows 2")]
    Tracking(bench::Tracking),
    /// Time planning with 200 ripe fruit in view
    #[command(after_help = "Example: tomatobot-sim planning --frames 100")]
    Planning(bench::Planning),
    /// Count the planned picks that would collide, over many rows and without Gazebo
    #[command(after_help = "Example: tomatobot-sim ways --rows 5")]
    Ways(bench::Ways),
    #[command(after_help = "Example: source <(tomatobot-sim completions bash)")]
    Completions(tomatobot::process::Completions),
}

fn main() -> ExitCode {
    // SAFETY: no other thread exists yet.
    #[expect(unsafe_code)]
    unsafe {
        tomatobot::process::prepare();
        // Simulated goals must never find a real arm: they stay on this machine, in a ROS domain that is rarely used.
        std::env::set_var("GZ_IP", "127.0.0.1");
        std::env::set_var("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST");
        std::env::remove_var("ROS_STATIC_PEERS");
        std::env::remove_var("ROS_DISCOVERY_SERVER");
        std::env::set_var("ROS_DOMAIN_ID", (215 + std::process::id() % 17).to_string());
    }
    tomatobot::process::exit_code(match Command::parse() {
        Command::Greenhouse { seed, settings, out } => Greenhouse::grow(seed, &settings)
            .and_then(|greenhouse| greenhouse.write(&out, &Extras::default()))
            .map(|world| println!("{}", world.display())),
        #[cfg(feature = "gazebo")]
        Command::Record(command) => command.run(),
        #[cfg(feature = "gazebo")]
        Command::Photos(command) => command.run(),
        #[cfg(feature = "gazebo")]
        Command::Run(command) => command.run(),
        Command::Positions(command) => command.run(),
        Command::Tracking(command) => command.run(),
        Command::Planning(command) => command.run(),
        Command::Ways(command) => command.run(),
        Command::Completions(command) => command.run::<Command>(),
    })
}
