//! Turns goals into joint trajectories for any arm with a URDF. `ros::adapter` sends them to ros2_control.

mod collision;
mod config;
mod jobs;
mod model;
mod motion;
mod path;
mod reach;
mod shapes;
#[cfg(test)]
mod tests;

pub use collision::Obstacles;
pub use config::AdapterConfig;
pub use jobs::{PickMoves, SprayMoves};
pub use model::{Joints, Model};
pub use motion::Mover;
pub use path::Path;
pub use reach::reach;
pub use shapes::{Body, to_pose, to_vector};
