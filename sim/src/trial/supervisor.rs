//! Runs a row in lock-step: it drives the trolley, enables the node, and brings about the scenario's faults.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use futures::FutureExt;
use image::RgbImage;
use nalgebra::Point3;
use r2r::std_srvs::srv::Trigger;
use r2r::tomatobot_msgs::msg::{Decision, Plan};
use tomatobot::ros::messages::header;

use super::controllers::ready;
use super::machine::Machine;
use super::scenario::{Fault, Trouble};
use super::stack::Stack;
use crate::greenhouse::STRIDE;

/// Ticks from the trolley's stop to a frame, and between frames.
const SETTLE: u32 = 7;
const BETWEEN_FRAMES: u32 = 1;
/// How long a camera stops or an arm stalls, in simulated time.
const OUTAGE: Duration = Duration::from_secs(12);
/// While the stack thinks, the world takes one tick in this much real time.
const THINKING: Duration = Duration::from_millis(250);
/// The node gets this long, in real time, for a frame; and this many frames at one stop without a goal.
const FRAME_LIMIT: Duration = Duration::from_secs(3);
const FRUITLESS_FRAMES: u32 = 60;

/// What the camera saw, for the report.
pub struct Still {
    pub caption: String,
    pub image: RgbImage,
}

pub struct Supervisor<'a> {
    pub machine: Machine<'a>,
    stack: Stack,
    faults: Vec<Fault>,
    pub faults_struck: usize,
    pub forbidden_goals: usize,
    blind_until: Duration,
    last_frame: Duration,
    fruitless_frames: u32,
    /// The number of the last goal that was filmed at work.
    filmed_goal: usize,
    pub stills: Vec<Still>,
    /// What the node last said of the targets, at each stop.
    pub decisions: Vec<(f64, Decision)>,
    pub simulated: Duration,
}

impl<'a> Supervisor<'a> {
    pub fn new(machine: Machine<'a>, stack: Stack, faults: Vec<Fault>) -> Self {
        let (blind_until, last_frame, simulated, stills, decisions) = Default::default();
        Self {
            machine,
            stack,
            faults,
            faults_struck: 0,
            forbidden_goals: 0,
            blind_until,
            last_frame,
            fruitless_frames: 0,
            filmed_goal: 0,
            stills,
            decisions,
            simulated,
        }
    }

    /// Works along the row until the trolley is past `end`.
    pub fn run(&mut self, end: f64) -> Result<()> {
        while self.machine.stop <= end {
            self.stack.check()?;
            self.listen(Duration::ZERO)?;
            let state = self.machine.bridge.plan.as_ref().map(|plan| plan.state);
            if self.machine.is_arm_moving() {
                self.move_arm()?;
            } else if state == Some(Plan::WORKING as u8) || self.machine.now() < self.blind_until {
                self.let_think(state)?;
            } else {
                self.look()?;
            }
        }
        self.simulated += self.machine.now();
        Ok(())
    }

    fn listen(&mut self, limit: Duration) -> Result<()> {
        self.machine.serve(limit)?;
        while let Some(goal) = ready(&mut self.machine.bridge.goals) {
            let sent = Duration::new(goal.header.stamp.sec as u64, goal.header.stamp.nanosec);
            self.forbidden_goals += usize::from(sent > self.last_frame + Duration::from_secs(1));
            self.machine.referee.announce(
                (goal.kind == "pick").then(|| Point3::new(goal.position.x, goal.position.y, goal.position.z)),
            );
            self.fruitless_frames = 0;
        }
        Ok(())
    }

    fn move_arm(&mut self) -> Result<()> {
        self.machine.tick()?;
        let (now, goal) = (self.machine.now(), self.machine.referee.goals);
        let is_out = self.machine.referee.link("tool").translation.z > 0.95;
        for Fault { kind, .. } in
            self.faults.extract_if(.., |fault| fault.at_goal <= goal && is_out).take(1).collect::<Vec<_>>()
        {
            eprintln!("{now:6.1?}  fault: {kind:?}");
            self.faults_struck += 1;
            match kind {
                Trouble::CameraStops => self.blind_until = now + OUTAGE,
                Trouble::ArmStalls => self.machine.stalled_until = now + OUTAGE / 2,
                Trouble::NodeKilled => {
                    self.stack.restart_node()?;
                    self.machine.bridge.plan = None;
                }
                Trouble::WorldReset => {
                    (self.simulated, self.blind_until) = (self.simulated + now, Duration::ZERO);
                    self.machine.reset()?;
                }
            }
        }
        // A few frames show the arm at work: to the report, and to the node, which must not take a held fruit for a target.
        if goal % 4 == 1 && self.filmed_goal < goal && self.machine.referee.held().is_some() && now >= self.blind_until
        {
            self.filmed_goal = goal;
            let image = self.machine.film()?.colour;
            self.last_frame = self.machine.now();
            self.stills.push(Still { caption: format!("goal {goal}"), image });
        }
        Ok(())
    }

    fn let_think(&mut self, state: Option<u8>) -> Result<()> {
        let started = Instant::now();
        while state == Some(Plan::WORKING as u8) && started.elapsed() < THINKING {
            self.listen(Duration::from_millis(5))?;
            if self.machine.is_arm_moving() || self.machine.bridge.plan.as_ref().map(|plan| plan.state) != state {
                return Ok(());
            }
        }
        self.machine.tick().map(drop)
    }

    /// Shows the node one frame, and acts on its answer.
    fn look(&mut self) -> Result<()> {
        (0..BETWEEN_FRAMES).try_for_each(|_| self.machine.tick().map(drop))?;
        let (image, asked) = (self.machine.film()?.colour, Instant::now());
        (self.last_frame, self.fruitless_frames) = (self.machine.now(), self.fruitless_frames + 1);
        let stamp = header("", self.last_frame).stamp;
        while self.machine.bridge.plan.as_ref().is_none_or(|plan| plan.header.stamp != stamp) {
            if asked.elapsed() > FRAME_LIMIT / if self.machine.bridge.plan.is_some() { 1 } else { 10 } {
                ensure!(self.fruitless_frames < FRUITLESS_FRAMES, "the node does not answer frames");
                return Ok(());
            }
            self.listen(Duration::from_millis(5))?;
        }
        let Some(Plan { state, message, targets, .. }) = self.machine.bridge.plan.clone() else { return Ok(()) };
        let stop = self.machine.stop;
        ensure!(self.fruitless_frames < FRUITLESS_FRAMES, "the node is stuck at {stop:.2} m: {message}");
        if state == Plan::HALTED as u8 {
            self.recover()?;
        } else if state == Plan::DONE as u8 {
            eprintln!("{:6.1?}  done at {stop:.2} m, after {} goals", self.last_frame, self.machine.referee.goals);
            self.stills.push(Still { caption: format!("done at {stop:.2} m"), image });
            self.decisions.extend(targets.into_iter().map(|decision| (stop, decision)));
            (self.machine.stop, self.fruitless_frames) = (stop + STRIDE, 0);
            while self.machine.is_driving() && self.machine.tick()? {}
            (0..SETTLE).try_for_each(|_| self.machine.tick().map(drop))?;
        }
        Ok(())
    }

    /// What an operator would do: send the arm home, and enable the node.
    fn recover(&mut self) -> Result<()> {
        let (mut answer, mut idle) =
            (Box::pin(self.machine.bridge.home.request(&Trigger::Request {})?), Instant::now());
        let is_home = loop {
            self.listen(Duration::from_millis(2))?;
            if self.machine.is_arm_moving() || self.machine.now() < self.machine.stalled_until {
                self.machine.tick()?;
                idle = Instant::now();
            }
            match (&mut answer).now_or_never() {
                Some(answer) => break answer?.success,
                None if idle.elapsed() > FRAME_LIMIT => break false,
                None => {}
            }
        };
        match is_home.then(|| self.machine.bridge.enable()).transpose()?.flatten() {
            Some(answer) if !answer.success => bail!("{}", answer.message),
            _ => Ok(()),
        }
    }
}
