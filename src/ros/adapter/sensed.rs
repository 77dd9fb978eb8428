//! What the adapter hears of the robot.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use futures::StreamExt;
use nalgebra::Isometry3;
use r2r::QosProfile;
use r2r::sensor_msgs::msg::JointState;
use r2r::std_msgs::msg::Float64;
use r2r::tomatobot_msgs::msg::Refinement;

use crate::arm::{Joints, Model};
use crate::camera::{Message, TransformTree, has_jumped_back};
use crate::ros::inputs;
use crate::ros::runtime::Clock;

/// Joint states and transforms that are older than this say nothing of the present.
const STALE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Sensed {
    positions: HashMap<String, f64>,
    /// When each joint was last heard of.
    heard: HashMap<String, Duration>,
    tree: TransformTree,
    latest_time: Duration,
    /// Counts the jumps back in time.
    pub resets: u64,
    pub refinement: Option<Refinement>,
    /// The greatest since it was cleared, in millilitres a second.
    pub flow: f64,
    pub tank: Option<f64>,
}

/// Keeps `sensed` up to date for as long as it is polled.
pub fn listen<'a>(
    node: &mut r2r::Node,
    sensed: &'a RefCell<Sensed>,
    clock: &'a Clock,
) -> r2r::Result<impl Future<Output = ()> + use<'a>> {
    let mut transforms = inputs::transforms(node)?;
    let mut states = node.subscribe::<JointState>("joint_states", QosProfile::sensor_data())?;
    let mut refinements = node.subscribe("refinement", QosProfile::default())?;
    let mut flows = node.subscribe::<Float64>("flow", QosProfile::sensor_data())?;
    let mut levels = node.subscribe::<Float64>("tank", QosProfile::sensor_data())?;
    Ok(async move {
        loop {
            tokio::select! {
                Some(Message::Transforms { transforms, is_static }) = transforms.next() => {
                    let mut sensed = sensed.borrow_mut();
                    let now = sensed.follow(clock);
                    // A transform that is refused shows as a missing one, when a goal needs it.
                    transforms.iter().for_each(|transform| _ = sensed.tree.add(transform, is_static, now));
                }
                Some(state) = states.next() => sensed.borrow_mut().add_state(state, clock),
                Some(refinement) = refinements.next() => sensed.borrow_mut().refinement = Some(refinement),
                Some(flow) = flows.next() => sensed.borrow_mut().add_flow(flow.data),
                Some(level) = levels.next() => sensed.borrow_mut().tank = Some(level.data),
                else => return,
            }
        }
    })
}

impl Sensed {
    fn follow(&mut self, clock: &Clock) -> Duration {
        let now = clock.now();
        if has_jumped_back(std::mem::replace(&mut self.latest_time, now), now) {
            self.tree.restart();
            self.resets += 1;
        }
        now
    }

    fn add_state(&mut self, state: JointState, clock: &Clock) {
        let now = self.follow(clock);
        for (name, position) in state.name.into_iter().zip(state.position).filter(|(_, position)| position.is_finite())
        {
            self.heard.insert(name.clone(), now);
            self.positions.insert(name, position);
        }
    }

    fn add_flow(&mut self, flow: f64) {
        self.flow = self.flow.max(flow);
    }

    /// The arm's joints. All of the model's are set to what was last heard.
    pub fn joints(&self, model: &Model, now: Duration) -> Result<Joints, String> {
        self.positions.iter().for_each(|(name, &position)| model.set(name, position));
        let joints = model.select(&self.positions).map_err(|name| format!("joint_states has no joint {name}"))?;
        let is_fresh = model.joints.iter().all(|joint| self.heard[&joint.name].abs_diff(now) <= STALE);
        if is_fresh { Ok(joints) } else { Err("joint_states has stopped".into()) }
    }

    /// From a frame to the base's, for a base that moves through that frame at this velocity.
    pub fn to_base(
        &self,
        base: &str,
        frame: &str,
        velocity: &nalgebra::Vector3<f64>,
        now: Duration,
    ) -> Result<Isometry3<f64>, String> {
        let (stamp, pose) = self.tree.latest(base, frame)?;
        let age = stamp.map_or(0.0, |stamp| now.as_secs_f64() - stamp.as_secs_f64());
        let moved_on = pose * nalgebra::Translation3::from(-velocity * age);
        if age.abs() <= STALE.as_secs_f64() {
            Ok(moved_on)
        } else {
            Err(format!("the transform from {frame} to {base} is {age:.1} s old"))
        }
    }
}
