//! One arm's goal, from sending it to its end.

use std::time::Duration;

use nalgebra::Point3;

use crate::config::{ArmConfig, Config};
use crate::dispatch::{Disabled, Dispatcher, Ending, Outcome};
use crate::journal::Record;
use crate::plan::{ArmStatus, Bounds, Goal, Task};
use crate::world::World;

/// A view refines a goal if it is nearer than this share of the last one's distance,
const NEARER: f64 = 0.85;
/// and moves it by no more than this many metres. More would be another fruit, or a way that nobody checked.
const MAX_REFINEMENT: f64 = 0.015;

pub struct Flight {
    pub record: Record,
    /// Where the camera was for the goal.
    pub camera: Point3<f64>,
    /// How near to the target it has been.
    pub nearest: f64,
}

pub struct Arm {
    pub status: ArmStatus,
    pub dispatcher: Dispatcher,
    pub flight: Option<Flight>,
    /// By job.
    pub is_served: [bool; 2],
}

impl Arm {
    pub fn new(name: String, own: ArmConfig, config: &Config) -> Self {
        let status = ArmStatus {
            name,
            config: own,
            reach: None,
            in_crate: 0,
            tank: None,
            is_dry: false,
            stopped: Duration::ZERO,
            last_place: None,
            at_work: None,
        };
        Self { status, dispatcher: Dispatcher::new(config.timeouts), flight: None, is_served: [false; 2] }
    }

    pub fn enable(&mut self, now: Duration) {
        self.dispatcher.enable(now);
        self.status.is_dry = false;
        if self.flight.is_none() && self.status.at_work.take().is_some() {
            self.status.stopped = now;
        }
    }

    /// Ends the flight. An arm that may be anywhere keeps its place taken until it is enabled again.
    pub fn land(&mut self, outcome: &Outcome, now: Duration) -> Option<(Flight, Goal)> {
        let (flight, (goal, _)) = self.flight.take().zip(self.status.at_work.clone())?;
        self.dispatcher.finished();
        let trouble = match outcome.ending {
            Ending::Unknown => Some(Disabled::ArmSilent),
            Ending::Fault => Some(Disabled::ArmFault),
            _ => outcome.stranded.then_some(Disabled::Stranded),
        };
        match trouble {
            Some(why) => self.dispatcher.disable(why),
            None => self.status.at_work = None,
        }
        self.status.is_dry |= matches!(outcome.ending, Ending::TankEmpty | Ending::NoFlow);
        if !matches!(outcome.ending, Ending::Rejected | Ending::Unreachable) {
            (self.status.stopped, self.status.last_place) = (now, Some(goal.position));
        }
        Some((flight, goal))
    }

    /// The target of the pick in flight and its new position, if a camera has closed in on it.
    pub fn refine(&mut self, world: &World, config: &Config) -> Option<(u64, Point3<f64>)> {
        let (flight, (goal, _)) = self.flight.as_mut().zip(self.status.at_work.as_ref())?;
        let Task::Pick(pick) = &goal.task else { return None };
        let target = world.tracker.near(goal.position, MAX_REFINEMENT).find(|target| target.id == goal.target)?;
        let position = target.location.position;
        let distance = (position - world.glimpse_of(goal.target)?.camera()).norm();
        let start = position + (pick.retreat.translation.vector - goal.position.coords);
        let bounds = Bounds::new(config, &self.status.config, None, &world.frames)?;
        let is_permitted =
            bounds.permit_line(&start, &position, goal.radius.max(self.status.config.gripper.body_radius)).is_ok();
        (distance < NEARER * flight.nearest && is_permitted).then(|| {
            flight.nearest = distance;
            (goal.target, position)
        })
    }
}
