//! The simulated robot as hardware: it follows its controllers, and publishes what it senses.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::StreamExt;
use futures::stream::LocalBoxStream;
use nalgebra::Isometry3;
use r2r::ActionServerGoalRequest;
use r2r::control_msgs::action::GripperCommand;
use rand_chacha::ChaCha8Rng;
use tomatobot::config::Config;

use super::bridge::{Bridge, OPTICAL_FRAME};
use super::controllers::{Trajectories, ready};
use super::referee::Referee;
use crate::gazebo::{Camera, Gazebo, Picture, RAIL, Robot};
use crate::greenhouse::{Extras, Greenhouse};

/// Steps of the physics from one command to the next.
const TICK: u32 = 5;
/// Contacts are looked for this many times in each.
const SUBSTEPS: u32 = 3;
/// In ticks.
const MAX_LAG: u32 = 100;
/// The trolley's, in metres a second.
const SPEED: f64 = 0.4;
/// Where it starts.
pub const START: f64 = -0.15;
const VALVE: &str = "valve";

pub struct Machine<'a> {
    pub bridge: Bridge,
    pub referee: Referee<'a>,
    config: &'a Config,
    world: PathBuf,
    gui: bool,
    gazebo: Gazebo,
    robot: Robot,
    arm: Trajectories,
    valve: Trajectories,
    grips: LocalBoxStream<'static, ActionServerGoalRequest<GripperCommand::Action>>,
    /// Every joint at the start.
    at_rest: HashMap<String, f64>,
    commands: HashMap<String, f64>,
    pub joints: HashMap<String, f64>,
    /// Where the trolley is going.
    pub stop: f64,
    /// The arm's motors do nothing until this time.
    pub stalled_until: Duration,
    is_new_pulse: bool,
    lagging_ticks: u32,
    rng: ChaCha8Rng,
}

impl<'a> Machine<'a> {
    /// The world's files go into `folder`.
    pub fn start(
        house: &'a Greenhouse,
        config: &'a Config,
        home: &[f64],
        folder: &Path,
        gui: bool,
        mut bridge: Bridge,
    ) -> Result<Self> {
        let referee = Referee::new(house)?;
        let arm = referee.model.joints.iter().map(|joint| &*joint.name).zip(home.iter().copied());
        let others = [(RAIL, START), ("grip", 0.04), ("grip_mirror", 0.04)];
        let at_rest: HashMap<_, _> = arm.chain(others).map(|(name, at)| (name.into(), at)).collect();
        let world = house.write(folder, &Extras { more: Robot::write(folder, &at_rest)?, is_unwatched: !gui })?;
        let mut gazebo = Gazebo::start(&world, gui)?;
        let mut machine = Self {
            arm: Trajectories::new(&mut bridge.node, "joint_trajectory_controller")?,
            valve: Trajectories::new(&mut bridge.node, "valve_controller")?,
            grips: bridge.node.create_action_server("gripper_controller/gripper_cmd")?.boxed_local(),
            robot: Robot::new(&mut gazebo, &at_rest)?,
            referee,
            bridge,
            config,
            world,
            gui,
            gazebo,
            commands: at_rest.clone(),
            joints: at_rest.clone(),
            at_rest,
            stop: START,
            stalled_until: Duration::ZERO,
            is_new_pulse: false,
            lagging_ticks: 0,
            rng: house.rng.clone(),
        };
        machine.settle().map(|()| machine)
    }

    /// Starts the world again, at time zero.
    pub fn reset(&mut self) -> Result<()> {
        self.gazebo = Gazebo::start(&self.world, self.gui)?;
        self.robot = Robot::new(&mut self.gazebo, &self.at_rest)?;
        self.referee.reset();
        (self.commands, self.stop, self.stalled_until) = (self.at_rest.clone(), START, Duration::ZERO);
        self.settle()
    }

    /// Gazebo's joints start at zero, and go to their first commands before anyone looks.
    fn settle(&mut self) -> Result<()> {
        self.joints = self.robot.drive(&mut self.gazebo, &self.commands, 100)?;
        self.referee.place(&self.joints);
        self.publish()
    }

    pub fn now(&self) -> Duration {
        self.gazebo.now
    }

    pub fn is_arm_moving(&self) -> bool {
        self.arm.is_busy() || self.valve.is_busy()
    }

    pub fn is_driving(&self) -> bool {
        (self.joints[RAIL] - self.stop).abs() > 1e-4
    }

    pub fn publish(&self) -> Result<()> {
        let base = self.referee.link("base_link");
        let on_base = |link| ("base_link", link, base.inverse() * self.referee.link(link));
        let frames = [
            ("map", "odom", Isometry3::identity()),
            ("odom", "base_link", base),
            on_base(OPTICAL_FRAME),
            on_base("tool"),
        ];
        self.bridge.publish_state(self.now(), &self.joints, &frames)
    }

    /// Serves the controllers, waiting this long at most for news.
    pub fn serve(&mut self, limit: Duration) -> Result<()> {
        self.bridge.spin(limit);
        self.arm.poll(self.gazebo.now, &self.joints)?;
        self.is_new_pulse |= self.valve.poll(self.gazebo.now, &[(VALVE.into(), 0.0)].into())?;
        let Some(request) = ready(&mut self.grips) else { return Ok(()) };
        let (mut goal, _) = request.accept()?;
        let (wanted, held) = (goal.goal.command.position, self.referee.held());
        let stopped_at =
            if wanted < self.commands["grip"] - 1e-4 && wanted < 0.005 { self.referee.close() } else { None };
        if let Some(fruit) =
            held.filter(|_| wanted > self.commands["grip"]).and_then(|_| self.referee.open(self.config))
        {
            self.gazebo.set_pose(&format!("fruit_{fruit}"), &Isometry3::translation(0.0, 0.0, -1.0))?;
        }
        let position = stopped_at.unwrap_or(wanted).clamp(0.0, 0.045);
        self.commands.extend(["grip", "grip_mirror"].map(|finger| (finger.into(), position)));
        while (self.joints["grip"] - position).abs() > 1e-4 && self.tick()? {}
        let (stalled, reached_goal) = (stopped_at.is_some(), stopped_at.is_none());
        Ok(goal.succeed(GripperCommand::Result { position, effort: 0.0, stalled, reached_goal })?)
    }

    /// Runs the world for a moment. Says whether any joint moved.
    pub fn tick(&mut self) -> Result<bool> {
        let seconds = f64::from(TICK) * Greenhouse::STEP;
        let (middle, end) =
            (self.now() + Duration::from_secs_f64(seconds / 2.0), self.now() + Duration::from_secs_f64(seconds));
        if end > self.stalled_until {
            self.arm.command(end, &mut self.commands);
        }
        let rail = self.commands[RAIL];
        self.commands.insert(RAIL.into(), self.stop.clamp(rail - SPEED * seconds, rail + SPEED * seconds));
        if self.gui {
            self.carry()?;
        }
        let before = std::mem::replace(&mut self.joints, self.robot.drive(&mut self.gazebo, &self.commands, TICK)?);
        for share in (1..=SUBSTEPS).map(|step| f64::from(step) / f64::from(SUBSTEPS)) {
            let between = |(name, to): (&String, &f64)| {
                (name.clone(), to + (before.get(name).unwrap_or(to) - to) * (1.0 - share))
            };
            self.referee.place(&self.joints.iter().map(between).collect());
        }
        let lagging = self
            .commands
            .iter()
            .find(|(name, wanted)| (self.joints[*name] - *wanted).abs() > 1e-3)
            .map(|(name, _)| name);
        self.lagging_ticks = if lagging.is_some() { self.lagging_ticks + 1 } else { 0 };
        ensure!(
            self.lagging_ticks < MAX_LAG,
            "Gazebo's joint {} does not follow its commands",
            lagging.map_or("", |name| name)
        );
        let mut valve = HashMap::new();
        self.valve.command(middle, &mut valve);
        if valve.get(VALVE).is_some_and(|&open| open > 0.5) {
            self.referee.spray(seconds, std::mem::take(&mut self.is_new_pulse));
        }
        self.publish()?;
        Ok(before.iter().any(|(name, from)| (self.joints[name] - from).abs() > 1e-6))
    }

    /// Puts a held fruit where the gripper is, which matters only to those who look.
    fn carry(&mut self) -> Result<()> {
        let Some(fruit) = self.referee.held() else { return Ok(()) };
        self.gazebo.set_pose(&format!("fruit_{fruit}"), &self.referee.link("tool").translation.into())
    }

    /// Renders a frame and publishes it.
    pub fn film(&mut self) -> Result<Picture> {
        self.carry()?;
        let picture = Camera::WIDE.take(&mut self.gazebo, &mut self.rng)?;
        self.publish()?;
        self.bridge.publish_picture(self.now(), &picture).map(|()| picture)
    }
}
