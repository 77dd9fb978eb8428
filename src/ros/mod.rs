//! The ROS 2 node: the edge between topics and actions and the plain stages.

mod arm;
mod camera;
mod health;
mod inputs;
mod messages;
mod node;
mod outputs;
mod parameters;
mod spinner;
mod tf;
mod worker;

pub use node::run;
