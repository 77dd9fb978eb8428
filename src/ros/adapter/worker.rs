//! The steps of a pick and of a spray.

use std::collections::VecDeque;
use std::time::Duration;

use nalgebra::{Isometry3, Point3, Translation3, Vector3};
use r2r::builtin_interfaces::msg::Time;
use r2r::tomatobot_msgs::action::{Pick, Spray};

use super::controllers::Controllers;
use super::requests;
use crate::arm::{AdapterConfig, Joints, Model, Mover, Obstacles, Path, PickMoves};
use crate::config::MAX_PULSE;
use crate::plan::{self, Surroundings};
use crate::ros::incoming;

/// A refinement of less than the first is not worth a move, and one of more than the second is not believed.
const REFINEMENT: [f64; 2] = [0.001, 0.02];
/// A base that has moved this far since the moves were checked has spoilt the check.
const BASE_SLACK: f64 = 0.005;
/// How far the nozzle's axis may be off, in radians.
const AIM_SLACK: f64 = 0.03;
/// How long an arm that has arrived may take to settle on its aim, in seconds.
const SETTLING: f64 = 0.5;
/// Less than this share of the planned flow is none.
const MIN_FLOW: f64 = 0.3;
/// For opening the gripper outside a goal, in newtons.
const GENTLE: f64 = 10.0;

/// A result code other than success, and why.
#[derive(Default)]
pub struct Failure {
    pub code: u16,
    pub message: String,
}

impl Failure {
    pub fn fault(message: String) -> Self {
        Self { code: Pick::Result::FAULT as u16, message }
    }

    pub fn cancelled(message: &str) -> Self {
        Self { code: Pick::Result::CANCELLED as u16, message: message.into() }
    }

    fn unreachable(message: String) -> Self {
        Self { code: Pick::Result::UNREACHABLE as u16, message }
    }
}

pub struct Worker<'a> {
    config: &'a AdapterConfig,
    model: &'a Model,
    controllers: Controllers<'a>,
    /// The gripper's and the nozzle's place on the wrist.
    tools: [Option<Isometry3<f64>>; 2],
    /// The checked way out of the plants. The arm is somewhere on its first move.
    way_home: VecDeque<Path>,
    /// The count of jumps in time when that was planned. A simulator that was reset has put the arm back itself.
    resets: u64,
}

impl<'a> Worker<'a> {
    pub fn new(config: &'a AdapterConfig, model: &'a Model, controllers: Controllers<'a>) -> anyhow::Result<Self> {
        let tool = |link: &str, offset: Vector3<f64>| anyhow::Ok(model.on_wrist(link)? * Translation3::from(offset));
        let gripper = config.gripper.as_ref().map(|own| tool(&own.link, own.offset)).transpose()?;
        let nozzle = config.nozzle.as_ref().map(|own| tool(&own.link, own.offset)).transpose()?;
        let fits = |home: &Vec<f64>| {
            home.len() == model.joints.len() && model.joints.iter().zip(home).all(|(joint, &at)| joint.allows(at))
        };
        anyhow::ensure!(
            config.home.as_ref().is_none_or(fits),
            "parameter home needs {} values within the joints' limits",
            model.joints.len()
        );
        Ok(Self { config, model, controllers, tools: [gripper, nozzle], way_home: VecDeque::new(), resets: 0 })
    }

    pub fn tools(&self) -> Vec<Isometry3<f64>> {
        self.tools.iter().flatten().copied().collect()
    }

    pub fn is_stranded(&self) -> bool {
        !self.way_home.is_empty() && self.resets == self.controllers.sensed.borrow().resets
    }

    /// Gives where the arm is, and where it ends.
    async fn begin(&mut self, seen: &Time, deadline: &Time) -> Result<[Joints; 2], Failure> {
        if self.is_stranded() {
            return Err(Failure::fault("the last goal left the arm among the plants: call ~/home".into()));
        }
        // A network delivers what it held back once a break in it has mended.
        let age = self.controllers.clock.now().saturating_sub(requests::limit(seen));
        if age.as_secs_f64() > self.config.max_goal_age {
            return Err(Failure::cancelled(&format!("the goal's image is {age:.1?} old, past max_goal_age")));
        }
        let start = self.controllers.begin(requests::limit(deadline)).await?;
        (self.way_home, self.resets) = (VecDeque::new(), self.controllers.sensed.borrow().resets);
        Ok([start.clone(), self.config.home.clone().map_or(start, Joints::from_vec)])
    }

    fn to_base(&self, frame: &str, velocity: &Vector3<f64>) -> Result<Isometry3<f64>, Failure> {
        let (sensed, now) = (self.controllers.sensed.borrow(), self.controllers.clock.now());
        sensed.to_base(&self.config.base_link, frame, velocity, now).map_err(Failure::fault)
    }

    fn obstacles(&self, around: &Surroundings, to_base: &Isometry3<f64>, start: &Joints) -> Obstacles {
        let own = self.config.keep_out.values().map(|region| (region.centre().into(), region.size()));
        Obstacles::new(around, to_base, own, self.model, start)
    }

    /// Moves away from home.
    async fn advance(&mut self, paths: impl IntoIterator<Item = Path>) -> Result<(), Failure> {
        for path in paths {
            self.way_home.push_front(path.reversed());
            self.controllers.follow(&path).await?;
        }
        Ok(())
    }

    /// Makes this many moves of the way home.
    async fn withdraw(&mut self, moves: usize) -> Result<(), Failure> {
        for _ in 0..moves.min(self.way_home.len()) {
            self.controllers.follow(&self.way_home[0]).await?;
            self.way_home.pop_front();
        }
        Ok(())
    }

    /// Goes home from wherever a goal was interrupted, and lets go of any fruit there.
    pub async fn recover(&mut self) -> Result<(), Failure> {
        if !self.is_stranded() {
            return Ok(());
        }
        let here = self.controllers.begin(Duration::MAX).await?;
        let rest = self.way_home[0].from(&here);
        if (&rest.postures[1] - &here).amax() > 0.2 {
            self.way_home.clear();
            return Err(Failure::fault("the arm was moved by other means, and stays where it is".into()));
        }
        self.way_home[0] = rest;
        self.withdraw(usize::MAX).await?;
        let Some(gripper) = &self.config.gripper else { return Ok(()) };
        self.controllers.grip(gripper.positions[1], GENTLE).await.map(drop)
    }

    pub async fn pick(&mut self, goal: &Pick::Goal, stage: &dyn Fn(u8)) -> Result<(), Failure> {
        let (Some(gripper), Some(tool)) = (&self.config.gripper, self.tools[0]) else {
            return Err(Failure::fault("no gripper".into()));
        };
        self.controllers.sensed.borrow_mut().refinement = None;
        let [start, home] = self.begin(&goal.header.stamp, &goal.deadline).await?;
        let to_base = self.to_base(&goal.header.frame_id, &Vector3::zeros())?;
        let obstacles = self.obstacles(
            &requests::surroundings(&goal.surroundings).map_err(Failure::unreachable)?,
            &to_base,
            &start,
        );
        let (config, model) = (self.config, self.model);
        let plan = |shift, from: &Joints| -> Result<(plan::Pick, PickMoves), String> {
            let pick = requests::pick(goal, &to_base, shift, gripper.max_opening)?;
            model.set(&gripper.joint, gripper.position(pick.opening));
            let moves = Mover::new(model, config, &obstacles, tool, from).pick(&pick, goal.radius, from, &home)?;
            Ok((pick, moves))
        };
        let (pick, mut moves) = plan(Vector3::zeros(), &start).map_err(Failure::unreachable)?;
        let open = gripper.position(pick.opening);

        stage(Pick::Feedback::APPROACHING as u8);
        self.controllers.grip(open, pick.max_force).await?;
        self.advance(std::mem::take(&mut moves.out)).await?;
        let fruit = incoming::point(&goal.position);
        let failure = 'attempt: {
            if (self.to_base(&goal.header.frame_id, &Vector3::zeros())? * fruit - to_base * fruit).norm() > BASE_SLACK {
                return Err(Failure::cancelled("the base has moved"));
            }
            if let Some(shift) = self.refinement(goal, &fruit) {
                match plan(shift, &self.controllers.joints()?) {
                    Ok((_, refined)) => moves = refined,
                    Err(cause) => break 'attempt format!("no way to the refined position: {cause}"),
                }
            }
            self.advance(moves.out.into_iter().chain([moves.inward])).await?;
            stage(Pick::Feedback::GRASPING as u8);
            if !self.controllers.grip(gripper.positions[0], pick.max_force).await? && pick.fingers > 0 {
                self.controllers.grip(open, pick.max_force).await?;
                break 'attempt "the gripper closed on nothing".into();
            }
            let carried = moves.carry.len();
            self.way_home = [moves.detach, moves.retreat].into_iter().chain(moves.carry).chain(moves.back).collect();
            for (next, count) in [
                (Pick::Feedback::DETACHING as u8, 1),
                (Pick::Feedback::RETREATING as u8, 1),
                (Pick::Feedback::PLACING as u8, carried),
            ] {
                stage(next);
                self.withdraw(count).await?;
            }
            self.controllers.grip(open, pick.max_force).await?;
            return self.withdraw(usize::MAX).await;
        };
        stage(Pick::Feedback::RETREATING as u8);
        self.withdraw(usize::MAX).await?;
        Err(Failure { code: Pick::Result::GRASP_FAILED as u16, message: failure })
    }

    fn refinement(&self, goal: &Pick::Goal, fruit: &Point3<f64>) -> Option<Vector3<f64>> {
        let newest = self.controllers.sensed.borrow_mut().refinement.take()?;
        let shift = incoming::point(&newest.position) - fruit;
        let is_for_it = newest.target_id == goal.target_id && newest.header.frame_id == goal.header.frame_id;
        (is_for_it && (REFINEMENT[0]..REFINEMENT[1]).contains(&shift.norm())).then_some(shift)
    }

    pub async fn spray(
        &mut self,
        goal: &Spray::Goal,
        stage: &dyn Fn(u8),
        valve_stayed_shut: &mut bool,
    ) -> Result<(), Failure> {
        let (Some(nozzle), Some(tool)) = (&self.config.nozzle, self.tools[1]) else {
            return Err(Failure::fault("no nozzle".into()));
        };
        if goal.product != nozzle.product {
            return Err(Failure::fault(format!(
                "the goal is for {}, and the tank holds {}",
                goal.product, nozzle.product
            )));
        }
        if let Some(left) = self.controllers.sensed.borrow().tank.filter(|&left| left < goal.dose) {
            return Err(Failure { code: Spray::Result::TANK_EMPTY as u16, message: format!("the tank has {left} ml") });
        }
        let read = || {
            let pulse = requests::in_range(
                "pulse",
                incoming::time(goal.pulse.sec, goal.pulse.nanosec).as_secs_f64(),
                MAX_PULSE,
            )?;
            Ok((
                pulse,
                requests::pose(&goal.nozzle)?,
                requests::vector(&goal.velocity)?,
                requests::surroundings(&goal.surroundings)?,
            ))
        };
        let (pulse, aim, velocity, around) = read().map_err(Failure::unreachable)?;
        let [start, home] = self.begin(&goal.header.stamp, &goal.deadline).await?;
        let (frame, expires, planned) =
            (&goal.header.frame_id, requests::limit(&goal.expires), self.controllers.clock.now());
        let to_base = self.to_base(frame, &velocity)?;
        let mut obstacles = self.obstacles(&around, &to_base, &start);
        obstacles.velocity = to_base * velocity;
        let moves =
            Mover::new(self.model, self.config, &obstacles, tool, &start).spray(&(to_base * aim), pulse, &start, &home);
        let moves = moves.map_err(Failure::unreachable)?;
        let (fires, expired) = (planned + Duration::from_secs_f64(moves.fires.unwrap_or_default()), |message: &str| {
            Failure { code: Spray::Result::EXPIRED as u16, message: message.into() }
        });
        if fires > expires {
            return Err(expired("the goal expires before the arm can be there"));
        }

        stage(Spray::Feedback::AIMING as u8);
        self.advance(moves.out).await?;
        self.way_home = moves.back.into();
        self.controllers.wait(fires, || false).await?;
        let is_aimed = || {
            let actual =
                self.to_base(frame, &velocity)?.inverse() * self.model.wrist(&self.controllers.joints()?) * tool;
            let miss = |seconds: f64| (actual.translation.vector + velocity * seconds - aim.translation.vector).norm();
            let is_straight = (actual * Vector3::z()).angle(&(aim * Vector3::z())) <= AIM_SLACK;
            Ok::<_, Failure>(is_straight && miss(0.0).max(miss(pulse)) <= goal.tolerance)
        };
        let settled =
            self.controllers.clock.now() + Duration::from_secs_f64(SETTLING.min(BASE_SLACK / velocity.norm()));
        self.controllers.wait(settled, || is_aimed().unwrap_or(true)).await?;
        let is_aimed = is_aimed()?;
        let outcome = if self.controllers.clock.now() > expires {
            Err(expired("the goal expired on the way"))
        } else if !is_aimed {
            Err(expired("the nozzle is not where the goal wants it"))
        } else {
            stage(Spray::Feedback::SPRAYING as u8);
            (*valve_stayed_shut, self.controllers.sensed.borrow_mut().flow) = (false, 0.0);
            self.controllers.pulse(&nozzle.joint, pulse).await?;
            Ok(())
        };
        stage(Spray::Feedback::RETREATING as u8);
        self.withdraw(usize::MAX).await?;
        outcome?;
        if nozzle.has_flow_sensor && self.controllers.sensed.borrow().flow < MIN_FLOW * goal.dose / pulse {
            return Err(Failure {
                code: Spray::Result::NO_FLOW as u16,
                message: "the flow sensor did not show the pulse".into(),
            });
        }
        Ok(())
    }
}
