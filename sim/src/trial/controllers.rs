//! The actions of ros2_control, as commands for Gazebo's joints.

use std::collections::HashMap;
use std::time::Duration;

use futures::stream::LocalBoxStream;
use futures::{FutureExt, StreamExt};
use r2r::control_msgs::action::FollowJointTrajectory as Follow;
use r2r::trajectory_msgs::msg::JointTrajectoryPoint;
use r2r::{ActionServerCancelRequest, ActionServerGoal, ActionServerGoalRequest};

/// What a stream has ready.
pub fn ready<T>(stream: &mut LocalBoxStream<'static, T>) -> Option<T> {
    stream.next().now_or_never()?
}

struct Playing {
    goal: ActionServerGoal<Follow::Action>,
    cancels: LocalBoxStream<'static, ActionServerCancelRequest>,
    started: Duration,
    /// Where its joints were then.
    from: Vec<f64>,
}

/// A trajectory controller without tolerances, which goes straight from each point to the next.
pub struct Trajectories {
    requests: LocalBoxStream<'static, ActionServerGoalRequest<Follow::Action>>,
    playing: Option<Playing>,
}

fn seconds(point: &JointTrajectoryPoint) -> f64 {
    f64::from(point.time_from_start.sec) + 1e-9 * f64::from(point.time_from_start.nanosec)
}

impl Trajectories {
    pub fn new(node: &mut r2r::Node, controller: &str) -> r2r::Result<Self> {
        Ok(Self {
            requests: node.create_action_server(&format!("{controller}/follow_joint_trajectory"))?.boxed_local(),
            playing: None,
        })
    }

    pub fn is_busy(&self) -> bool {
        self.playing.is_some()
    }

    /// Takes any new goal or cancel, and ends a goal whose time is up. Says whether one has begun.
    pub fn poll(&mut self, now: Duration, joints: &HashMap<String, f64>) -> r2r::Result<bool> {
        if let Some(Playing { goal, cancels, started, .. }) = &mut self.playing {
            let is_over = goal
                .goal
                .trajectory
                .points
                .last()
                .is_none_or(|last| now.abs_diff(*started).as_secs_f64() >= seconds(last));
            match ready(cancels) {
                Some(cancel) => {
                    cancel.accept();
                    goal.cancel(Follow::Result::default())?;
                }
                None if now < *started => {
                    goal.abort(Follow::Result { error_code: -3, error_string: "the world was reset".into() })?
                }
                None if is_over => goal.succeed(Follow::Result::default())?,
                None => return Ok(false),
            }
            self.playing = None;
        }
        let Some(request) = ready(&mut self.requests) else { return Ok(false) };
        let (names, points) = (&request.goal.trajectory.joint_names, &request.goal.trajectory.points);
        let from: Option<Vec<_>> = names.iter().map(|name| joints.get(name).copied()).collect();
        match from.filter(|from| points.iter().all(|point| point.positions.len() == from.len())) {
            Some(from) => {
                let (goal, cancels) = request.accept()?;
                self.playing = Some(Playing { goal, cancels: cancels.boxed_local(), started: now, from });
                Ok(true)
            }
            None => request.reject().map(|()| false),
        }
    }

    /// Sets the commands for a time.
    pub fn command(&self, time: Duration, commands: &mut HashMap<String, f64>) {
        let Some(Playing { goal, started, from, .. }) = &self.playing else { return };
        let (trajectory, time) = (&goal.goal.trajectory, time.saturating_sub(*started).as_secs_f64());
        let next = trajectory.points.partition_point(|point| seconds(point) <= time);
        let (then, before) = next
            .checked_sub(1)
            .map_or((0.0, from), |last| (seconds(&trajectory.points[last]), &trajectory.points[last].positions));
        for (index, name) in trajectory.joint_names.iter().enumerate() {
            let gone = |after: &JointTrajectoryPoint| {
                (after.positions[index] - before[index]) * (time - then) / (seconds(after) - then)
            };
            commands.insert(name.clone(), before[index] + trajectory.points.get(next).map_or(0.0, gone));
        }
    }
}
