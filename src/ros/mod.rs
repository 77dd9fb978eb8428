//! The ROS 2 nodes: the edge between topics and actions and the plain stages.

mod action;
pub mod adapter;
mod arguments;
mod camera;
pub mod doctor;
mod goals;
mod health;
mod incoming;
mod inputs;
mod link;
mod log;
pub mod messages;
mod node;
mod outputs;
mod parameters;
mod runtime;
mod worker;

pub use inputs::listen;
pub use node::run;
