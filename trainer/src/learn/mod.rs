//! Training: targets, losses, the optimiser, checkpoints and the loop around them.

mod checkpoint;
mod download;
mod fine_tune;
mod loss;
mod optimiser;
mod run;
mod start;
mod step;
mod targets;

pub use checkpoint::Checkpoint;
pub use run::{Budget, train};
pub use start::Origin;
