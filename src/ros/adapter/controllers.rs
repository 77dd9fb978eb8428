//! The actions of ros2_control, each followed to its end.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use r2r::control_msgs::action::{FollowJointTrajectory as Follow, GripperCommand};
use r2r::trajectory_msgs::msg::{JointTrajectory, JointTrajectoryPoint};
use r2r::{GoalStatus, WrappedActionTypeSupport};
use tokio::time::{sleep, timeout};

use super::sensed::Sensed;
use super::worker::Failure;
use crate::arm::{AdapterConfig, Joints, Model, Path};
use crate::ros::action::{Client, Sent};
use crate::ros::messages;
use crate::ros::runtime::Clock;

const POLL: Duration = Duration::from_millis(5);
/// How long a controller may take beyond its plan, to end a cancelled goal, or to be found.
const GRACE: Duration = Duration::from_secs(2);
/// An arm has arrived when no joint is further off than this.
const ARRIVED: f64 = 0.01;
/// In seconds: how long a valve takes from shut to open in its trajectory.
const VALVE_EDGE: f64 = 0.001;

pub struct Controllers<'a> {
    arm: Client<Follow::Action>,
    gripper: Option<Client<GripperCommand::Action>>,
    valve: Option<Client<Follow::Action>>,
    model: &'a Model,
    pub sensed: &'a RefCell<Sensed>,
    pub clock: &'a Clock,
    stop: &'a Cell<bool>,
    /// The present goal's, and the count of jumps in time when it began.
    deadline: Duration,
    resets: u64,
}

fn followed(result: r2r::Result<(GoalStatus, Follow::Result)>) -> Result<(), String> {
    match result.map_err(|error| error.to_string())? {
        (GoalStatus::Succeeded, Follow::Result { error_code: 0, .. }) => Ok(()),
        (status, Follow::Result { error_code, error_string }) => {
            Err(format!("{status:?} with code {error_code} {error_string}"))
        }
    }
}

/// Whether something stopped the fingers. A controller that does not allow stalling aborts then.
fn gripped(result: r2r::Result<(GoalStatus, GripperCommand::Result)>) -> Result<bool, String> {
    let (status, result) = result.map_err(|error| error.to_string())?;
    if result.stalled || status == GoalStatus::Succeeded {
        Ok(result.stalled || !result.reached_goal)
    } else {
        Err(format!("{status:?}"))
    }
}

fn trajectory(joint_names: Vec<String>, points: impl Iterator<Item = (f64, Vec<f64>, Vec<f64>)>) -> Follow::Goal {
    let point = |(seconds, positions, velocities)| {
        let time_from_start = messages::duration(Duration::from_secs_f64(seconds));
        JointTrajectoryPoint { positions, velocities, time_from_start, ..Default::default() }
    };
    Follow::Goal {
        trajectory: JointTrajectory { joint_names, points: points.map(point).collect(), ..Default::default() },
        ..Default::default()
    }
}

async fn find<A: WrappedActionTypeSupport + 'static>(
    client: Option<&mut Client<A>>,
    name: &str,
) -> Result<(), Failure> {
    let (Some(client), started) = (client, Instant::now()) else { return Ok(()) };
    // The answer that waits may be from long ago.
    client.check();
    while started.elapsed() < GRACE {
        let asked = Instant::now();
        sleep(POLL).await;
        client.check();
        if client.present_for().is_some() && client.absent_for() <= asked.elapsed() {
            return Ok(());
        }
    }
    Err(Failure::fault(format!("nothing serves the {name}'s controller")))
}

impl<'a> Controllers<'a> {
    pub fn new(
        node: &mut r2r::Node,
        config: &AdapterConfig,
        model: &'a Model,
        sensed: &'a RefCell<Sensed>,
        clock: &'a Clock,
        stop: &'a Cell<bool>,
    ) -> r2r::Result<Self> {
        Ok(Self {
            arm: Client::new(node, &config.controller)?,
            gripper: config.gripper.as_ref().map(|own| Client::new(node, &own.controller)).transpose()?,
            valve: config.nozzle.as_ref().map(|own| Client::new(node, &own.controller)).transpose()?,
            model,
            sensed,
            clock,
            stop,
            deadline: Duration::MAX,
            resets: 0,
        })
    }

    /// Starts on a goal once all controllers are there, and gives the arm's joints.
    pub async fn begin(&mut self, deadline: Duration) -> Result<Joints, Failure> {
        find(Some(&mut self.arm), "arm").await?;
        find(self.gripper.as_mut(), "gripper").await?;
        find(self.valve.as_mut(), "valve").await?;
        (self.deadline, self.resets) = (deadline, self.sensed.borrow().resets);
        self.interruption().and_then(|()| self.joints())
    }

    pub fn joints(&self) -> Result<Joints, Failure> {
        self.sensed.borrow().joints(self.model, self.clock.now()).map_err(Failure::fault)
    }

    fn interruption(&self) -> Result<(), Failure> {
        match () {
            () if self.stop.get() => Err(Failure::cancelled("cancelled")),
            () if self.sensed.borrow().resets != self.resets => Err(Failure::cancelled("time jumped back")),
            () if self.clock.now() > self.deadline => Err(Failure::cancelled("the deadline passed")),
            () => self.joints().map(drop),
        }
    }

    /// Waits for something, or until this time, and says whether it came.
    pub async fn wait(&self, until: Duration, has_come: impl Fn() -> bool) -> Result<bool, Failure> {
        while !has_come() {
            self.interruption()?;
            if self.clock.now() >= until {
                return Ok(false);
            }
            sleep(POLL).await;
        }
        Ok(true)
    }

    /// Waits for a result that should take this many seconds. At any interruption the goal is cancelled.
    async fn finish<T>(&self, mut sent: Sent<Result<T, String>>, seconds: f64, name: &str) -> Result<T, Failure> {
        let late = self.clock.now() + Duration::from_secs_f64(1.5 * seconds) + GRACE;
        let failure = tokio::select! {
            biased;
            result = &mut sent.result => return result.map_err(|cause| Failure::fault(format!("the {name}'s controller failed: {cause}"))),
            waited = self.wait(late, || false) => waited.err().unwrap_or_else(|| Failure::fault(format!("the {name} has stalled"))),
        };
        sent.cancel();
        let unanswered = Failure::fault(format!("{}, and the {name}'s controller does not answer", failure.message));
        Err(timeout(GRACE, sent.result).await.map_or(unanswered, |_| failure))
    }

    pub async fn follow(&self, path: &Path) -> Result<(), Failure> {
        self.interruption()?;
        let names = self.model.joints.iter().map(|joint| joint.name.clone()).collect();
        let points = path
            .points()
            .skip(1)
            .map(|(time, posture, speeds)| (time, posture.as_slice().into(), speeds.as_slice().into()));
        self.finish(self.arm.send(trajectory(names, points), followed), path.duration, "arm").await?;
        // A controller without tolerances reports success wherever the arm is.
        let has_arrived = || self.joints().is_ok_and(|joints| (joints - path.end()).amax() < ARRIVED);
        let arrived = self.wait(self.clock.now() + GRACE, has_arrived).await?;
        arrived.then_some(()).ok_or_else(|| Failure::fault("the arm has stalled".into()))
    }

    /// Moves the fingers, and says whether something stopped them.
    pub async fn grip(&self, position: f64, max_effort: f64) -> Result<bool, Failure> {
        self.interruption()?;
        let Some(gripper) = &self.gripper else { return Ok(false) };
        let command = r2r::control_msgs::msg::GripperCommand { position, max_effort };
        self.finish(gripper.send(GripperCommand::Goal { command }, gripped), GRACE.as_secs_f64(), "gripper").await
    }

    /// One trajectory both opens and shuts the valve. It is never cancelled, as that would hold the valve open.
    pub async fn pulse(&self, joint: &str, seconds: f64) -> Result<(), Failure> {
        let Some(valve) = &self.valve else { return Ok(()) };
        let points = [(VALVE_EDGE, 1.0), (VALVE_EDGE + seconds, 1.0), (2.0 * VALVE_EDGE + seconds, 0.0)];
        let goal =
            trajectory(vec![joint.into()], points.into_iter().map(|(time, open)| (time, vec![open], Vec::new())));
        let (mut sent, started) = (valve.send(goal, followed), self.clock.now());
        while self.clock.now().abs_diff(started) < Duration::from_secs_f64(seconds) + GRACE {
            if let Ok(result) = timeout(POLL, &mut sent.result).await {
                return result.map_err(|cause| Failure::fault(format!("the valve's controller failed: {cause}")));
            }
        }
        Err(Failure::fault("the valve's controller does not answer".into()))
    }
}
