//! The ROS 2 node: the edge between topics and actions and the plain stages.

mod arm;
mod camera;
mod health;
mod incoming;
mod inputs;
mod messages;
mod node;
mod outputs;
mod parameters;
mod worker;

pub use inputs::listen;
pub use node::run;
