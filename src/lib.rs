//! Finds tomato flowers, fruit and diseased leaves in RGB-D frames, and turns them into pick and spray goals.
//!
//! A frame goes one way: [`camera`], [`detect`] and [`locate`] (together, [`perception`]), then [`world`], [`plan`],
//! [`journal`] and [`dispatch`] (together, [`pipeline`]). These stages are synchronous, know nothing of ROS, and take time as an argument.

#[cfg(feature = "ros")]
pub mod arm;
pub mod background;
pub mod calibrate;
pub mod camera;
pub mod config;
pub mod detect;
pub mod dispatch;
#[cfg(feature = "cuda")]
mod gpu;
mod grid;
pub mod journal;
pub mod locate;
pub mod perception;
pub mod photo;
pub mod pipeline;
pub mod plan;
pub mod process;
pub mod recording;
pub mod report;
#[cfg(feature = "ros")]
pub mod ros;
pub mod sample;
#[cfg(test)]
mod testing;
pub mod text;
pub mod track;
pub mod world;
