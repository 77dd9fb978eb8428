//! Hand-eye calibration: where a camera is on a robot, from views of a printed marker and the arm's poses.

mod dots;
mod file;
mod least_squares;
pub mod marker;
mod sighting;
mod solve;
mod views;

pub use file::{HandEye, Mounting};
pub use sighting::{Sighting, sight};
pub use solve::{Solution, solve};
pub use views::{View, Views};

#[cfg(test)]
mod tests;
