//! The command line.

mod bench;
mod calibrate;
mod detect;
mod journal;
mod live;
mod locate;
mod playback;
mod record;
mod replay;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tomatobot::config::Config;
use tomatobot::process::Completions;

#[cfg(not(feature = "ros"))]
const NO_ROS: &str = "this build has no ROS: use ./run, or build with --features ros";

/// Finds tomato flowers, fruit and diseased leaves in RGB-D frames, and turns them into pick and spray goals.
#[derive(clap::Parser)]
#[command(name = "tomatobot", version)]
pub enum Command {
    /// Find organs or diseased leaves in photos
    #[command(after_help = "Example: tomatobot detect photos/ --draw marked/")]
    Detect(detect::Detect),
    /// Give each detection of a recording its position in 3D
    #[command(after_help = "Example: tomatobot locate demo/recording --json")]
    Locate(locate::Locate),
    /// Run the whole pipeline on a recording, against an arm that always succeeds
    #[command(after_help = "Example: tomatobot replay demo/recording --out out/")]
    Replay(replay::Replay),
    /// Record a camera and tf as an MCAP rosbag
    #[command(after_help = "Example: tomatobot record --source realsense --seconds 60 --out row.mcap")]
    Record(record::Record),
    /// Find where the camera is on the robot, from a printed marker and the arm's poses
    #[command(
        after_help = "Examples: tomatobot calibrate --draw-marker marker.svg\n          tomatobot calibrate poses.mcap --mounting eye-in-hand --out wrist.calib"
    )]
    Calibrate(calibrate::Calibrate),
    /// Export a journal's treatments and harvest, and draw its map
    #[command(after_help = "Example: tomatobot journal --out records/")]
    Journal(journal::Journal),
    /// Run the ROS 2 node
    #[command(after_help = "Example: tomatobot node --ros-args --params-file launch/tomatobot.yaml")]
    Node(RosArguments),
    /// Serve the node's goals with an arm's ros2_control controllers
    #[command(after_help = "Example: tomatobot arm --ros-args --params-file launch/arm.yaml")]
    Arm(RosArguments),
    /// Check a live system, given the node's own ROS arguments, and say how to mend what is wrong
    #[command(after_help = "Example: tomatobot doctor --ros-args --params-file launch/tomatobot.yaml")]
    Doctor {
        /// How long to listen
        #[arg(long, value_name = "N", default_value_t = 5)]
        seconds: u16,
        #[command(flatten)]
        ros: RosArguments,
    },
    /// Time each stage of a frame on this machine
    #[command(after_help = "Example: tomatobot bench --model organs --size 640x480 --threads 1")]
    Bench(bench::Bench),
    #[command(after_help = "Example: source <(tomatobot completions bash)")]
    Completions(Completions),
}

#[derive(clap::Args)]
pub struct RosArguments {
    /// ROS's own arguments, which rcl reads: parameters, remappings, the namespace
    #[arg(long, value_name = "ARG", num_args = 0.., allow_hyphen_values = true)]
    ros_args: Vec<String>,
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Detect(command) => command.run(),
            Self::Locate(command) => command.run(),
            Self::Replay(command) => command.run(),
            Self::Record(command) => command.run(),
            Self::Calibrate(command) => command.run(),
            Self::Journal(command) => command.run(),
            Self::Bench(command) => command.run(),
            Self::Completions(command) => command.run::<Self>(),
            #[cfg(feature = "ros")]
            Self::Node(_) => tomatobot::ros::run(),
            #[cfg(feature = "ros")]
            Self::Arm(_) => tomatobot::ros::adapter::run(),
            #[cfg(feature = "ros")]
            Self::Doctor { seconds, .. } => tomatobot::ros::doctor::run(std::time::Duration::from_secs(seconds.into())),
            #[cfg(not(feature = "ros"))]
            Self::Node(_) | Self::Arm(_) | Self::Doctor { .. } => anyhow::bail!(NO_ROS),
        }
    }
}

/// The node's parameter file, or its defaults, for a command that works on one camera.
fn one_camera_config(path: Option<&Path>) -> Result<Config> {
    let config = path.map_or_else(|| Ok(Config::default()), Config::read)?;
    ensure!(config.cameras.is_empty(), "this command works on one camera: give its parameters as camera, not cameras");
    Ok(config)
}

/// Writes a file, and its folder if need be, and gives its path.
fn write_into(folder: &Path, name: &str, bytes: impl AsRef<[u8]>) -> Result<PathBuf> {
    let path = folder.join(name);
    let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, bytes));
    written.with_context(|| format!("cannot write {}", path.display())).map(|()| path)
}

/// Lets a command go on past a bad file and still fail. Each is one line on stderr; the last is the command's error.
#[derive(Default)]
struct Failures(Option<anyhow::Error>);

impl Failures {
    fn note(&mut self, error: impl Into<anyhow::Error>) {
        if let Some(earlier) = self.0.replace(error.into()) {
            eprintln!("error: {earlier:#}");
        }
    }

    fn finish(self) -> Result<()> {
        self.0.map_or(Ok(()), Err)
    }
}
