//! Frames and outcomes in, orders to the arms out: what the node and `replay` both drive.

mod arm;
mod instant;
mod state;
#[cfg(test)]
mod tests;

use std::time::Duration;

use nalgebra::{Isometry3, Point3};

pub use state::State;

use crate::config::{Config, Job};
use crate::dispatch::{self, Disabled, Ending, Outcome};
use crate::journal::{Journal, Moment, Sighting};
use crate::plan::{self, ArmStatus, Decision, Goal, Planner, Reach, Situation, Skip, Task};
use crate::world::{Sight, World};
use arm::{Arm, Flight};

/// The canopy that is passed is added up in steps of this many metres. The first view counts as one.
const STRIDE: f64 = 0.5;

/// What the caller must tell an arm.
#[derive(Debug)]
pub enum Order {
    /// A new goal, with its number in the journal and its deadline.
    Send(Box<Goal>, i64, Duration),
    /// The target of its pick is here.
    Refine(u64, Point3<f64>),
    /// Cancel its goal for this reason, and go on waiting for the result.
    Cancel(String),
    /// Stop waiting, and report no result.
    Abandon,
}

/// Keeps the world, plans, journals and dispatches. Arms and cameras go by their numbers in the configuration.
pub struct Pipeline {
    config: Config,
    world: World,
    planner: Planner,
    journal: Journal,
    arms: Vec<Arm>,
    decisions: Vec<Decision>,
    /// Whether anything has happened that the last round of planning did not know.
    has_news: bool,
    /// For each camera, its frames since anything moved.
    quiet_frames: Vec<u32>,
    /// Where the canopy was last added up.
    milestone: Option<Point3<f64>>,
}

impl Pipeline {
    /// A pipeline that has seen nothing, and is disabled.
    pub fn new(config: Config, journal: Journal) -> Self {
        Self {
            world: World::new(&config),
            planner: Planner::default(),
            journal,
            arms: config.all_arms().into_iter().map(|(name, own)| Arm::new(name, own, &config)).collect(),
            decisions: Vec::new(),
            has_news: false,
            quiet_frames: vec![0; config.all_cameras().len()],
            milestone: None,
            config,
        }
    }

    /// The rules in force.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Takes on thresholds that [`Config::with`] has changed.
    pub fn reconfigure(&mut self, config: Config) {
        self.arms.iter_mut().for_each(|arm| arm.dispatcher.timeouts = config.timeouts);
        (self.world.tracker.min_views, self.config) = (config.min_views, config);
        self.reconsider();
    }

    /// All that has been seen.
    pub fn world(&self) -> &World {
        &self.world
    }

    /// The journal.
    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// Writes what waits for the journal, or says why that fails.
    pub fn save(&mut self) -> Result<(), String> {
        self.journal.save();
        self.journal.fault().map_or(Ok(()), |fault| Err(fault.into()))
    }

    /// What becomes of each target near a camera, as of the last [`Self::step`].
    pub fn decisions(&self) -> &[Decision] {
        &self.decisions
    }

    /// An arm, why it is disabled if it is, and whether it is busy.
    pub fn arm(&self, arm: usize) -> (&ArmStatus, Option<Disabled>, bool) {
        let Arm { status, dispatcher, .. } = &self.arms[arm];
        (status, dispatcher.disabled(), dispatcher.is_busy())
    }

    /// Allows goals, or says why not. It counts as the first heartbeat.
    pub fn enable(&mut self, now: Duration) -> Result<(), String> {
        let unbounded = self.arms.iter().find(|arm| arm.status.config.workspace.is_none());
        if let Some(Arm { status: ArmStatus { name, .. }, .. }) = unbounded {
            let group = if name.is_empty() { String::new() } else { format!("arms.{name}.") };
            return Err(format!("set the parameters {group}workspace.min and {group}workspace.max"));
        }
        self.save()?;
        self.arms.iter_mut().for_each(|arm| arm.enable(now));
        self.has_news = true;
        Ok(())
    }

    /// Forbids goals, and has those in flight cancelled.
    pub fn disable(&mut self) {
        for arm in &mut self.arms {
            arm.dispatcher.disable(arm.dispatcher.disabled().unwrap_or(Disabled::ByRequest));
        }
    }

    /// The supervisor is still there.
    pub fn heartbeat(&mut self, now: Duration) {
        self.arms.iter_mut().for_each(|arm| arm.dispatcher.heartbeat(now));
    }

    /// Time has jumped back to `now`: all but the journal starts afresh.
    pub fn time_jumped(&mut self, now: Duration) {
        self.world.restart();
        (self.planner, self.decisions, self.milestone) = Default::default();
        self.quiet_frames.fill(0);
        for arm in &mut self.arms {
            arm.dispatcher.time_jumped(now);
            arm.status.stopped = Duration::ZERO;
        }
    }

    /// Says for each job whether an arm has a server, and whether that runs a goal that is not ours.
    pub fn set_server(&mut self, arm: usize, is_served: [bool; 2], is_occupied: bool, now: Duration) {
        let Arm { dispatcher, status, is_served: was_served, .. } = &mut self.arms[arm];
        let was_busy = dispatcher.is_busy();
        dispatcher.set_occupied(is_occupied, now);
        if dispatcher.is_busy() != was_busy {
            (status.stopped, self.has_news) = (now, true);
            self.quiet_frames.fill(0);
        }
        self.has_news |= std::mem::replace(was_served, is_served) != is_served;
    }

    /// An arm has said where it can reach.
    pub fn set_reach(&mut self, arm: usize, reach: Reach) {
        self.arms[arm].status.reach = Some(reach);
        self.reconsider();
    }

    /// An arm has said how many millilitres are in its tank.
    pub fn set_tank(&mut self, arm: usize, millilitres: f64) {
        self.arms[arm].status.tank = Some(millilitres);
    }

    /// An arm's crate has been emptied.
    pub fn empty_crate(&mut self, arm: usize) {
        self.journal.empty_crate(&self.arms[arm].status.name);
        self.has_news = true;
    }

    /// Takes in a pose of the trolley's frame, which may be newer than any image.
    pub fn move_trolley(&mut self, stamp: Duration, pose: Isometry3<f64>) {
        self.world.move_trolley(stamp, pose, &self.config);
    }

    /// Takes in a camera's frame, and gives each observation's target if that is confirmed.
    pub fn add(&mut self, camera: usize, sight: Sight) -> Vec<Option<u64>> {
        let stamp = sight.frame.stamp();
        if self.world.glimpses.get(&camera).is_some_and(|last| stamp < last.stamp) {
            self.time_jumped(stamp);
        }
        let is_arm_moving = self.arms.iter().any(|arm| arm.dispatcher.is_busy() || stamp < arm.status.stopped);
        let ids = self.world.add(camera, sight, is_arm_moving, &self.config);
        for check in self.planner.efforts.review(&self.world, camera, self.config.pick.verify) {
            self.journal.check(check.record, &self.arms[check.arm].status.name, check.is_gone);
        }
        let glimpse = &self.world.glimpses[&camera];
        let is_quiet = !is_arm_moving && !glimpse.is_blind && self.world.velocity(&self.config).is_none();
        let frames = &mut self.quiet_frames[camera];
        *frames = if is_quiet { frames.saturating_add(1) } else { 0 };
        // The first frames after a move settle what the ones before it got wrong.
        if *frames == 1 || *frames == self.config.min_views {
            self.planner.reconsider();
        }
        if camera == 0 && self.config.sprays() && self.arms.iter().any(|arm| arm.dispatcher.disabled().is_none()) {
            let trolley = self.world.frames.pose(Some(&self.config.trolley.frame)).unwrap_or(glimpse.pose);
            let place = Point3::from(trolley.translation.vector);
            let gone = self.milestone.map_or(STRIDE, |last| (place - last).norm());
            if gone >= STRIDE {
                self.journal.canopy += gone * self.config.spray.canopy_height;
                self.milestone = Some(place);
            }
        }
        self.has_news = true;
        ids
    }

    /// An arm's goal has ended.
    pub fn finish(&mut self, arm: usize, outcome: Outcome, now: Duration) {
        let Some((flight, goal)) = self.arms[arm].land(&outcome, now) else { return };
        self.planner.efforts.note(&goal, flight.record.id, arm, flight.camera, outcome.ending, now);
        if self.arms[arm].status.stopped == now {
            self.quiet_frames.fill(0);
        }
        self.journal.finish(&flight.record, outcome);
        self.reconsider();
    }

    /// Applies the timeouts, and plans if there is news. Call it after each event, and often besides.
    pub fn step(&mut self, now: Duration, moment: Moment) -> Vec<(usize, Order)> {
        self.journal.tick(now, moment);
        let is_moving = self.world.velocity(&self.config).is_some();
        if is_moving {
            self.quiet_frames.fill(0);
        }
        let mut orders: Vec<_> =
            (0..self.arms.len()).filter_map(|arm| Some((arm, self.watch(arm, is_moving, now)?))).collect();
        if std::mem::take(&mut self.has_news) {
            orders.extend(self.plan(now).and_then(|(arm, goal)| Some((arm, self.start(arm, goal, now)?))));
        }
        orders
    }

    fn reconsider(&mut self) {
        self.planner.reconsider();
        self.has_news = true;
    }

    /// What is due for an arm's goal in flight.
    fn watch(&mut self, number: usize, is_moving: bool, now: Duration) -> Option<Order> {
        let arm = &mut self.arms[number];
        let is_dragged = is_moving && arm.status.at_work.as_ref().is_some_and(|(goal, _)| goal.task.job() == Job::Pick);
        if is_dragged {
            arm.dispatcher.cancel();
        }
        match arm.dispatcher.poll(now) {
            Some(dispatch::Order::Cancel) => {
                let otherwise = if is_dragged { "the trolley is moving" } else { "its time is up" };
                Some(Order::Cancel(arm.dispatcher.disabled().map_or(otherwise.into(), |why| why.to_string())))
            }
            Some(dispatch::Order::Abandon) => {
                if arm.flight.is_none() {
                    self.arms.iter_mut().for_each(|arm| arm.dispatcher.disable(Disabled::ArmSilent));
                }
                self.finish(number, Ending::Unknown.into(), now);
                Some(Order::Abandon)
            }
            None if self.has_news => arm.refine(&self.world, &self.config).map(|(id, place)| Order::Refine(id, place)),
            None => None,
        }
    }

    fn plan(&mut self, now: Duration) -> Option<(usize, Goal)> {
        self.arms.iter_mut().for_each(|arm| arm.status.in_crate = self.journal.in_crate(&arm.status.name));
        // An arm at a goal that is not ours may be at any target.
        let is_clear = self.journal.fault().is_none() && !self.arms.iter().any(|arm| arm.dispatcher.is_occupied());
        let may_start = |arm: &Arm| arm.is_served.map(|is_served| is_served && is_clear && arm.dispatcher.may_start());
        let (arms, may_start): (Vec<_>, Vec<_>) = self.arms.iter().map(|arm| (&arm.status, may_start(arm))).unzip();
        let (config, world, doses) = (&self.config, &self.world, self.journal.doses());
        let round = self.planner.plan(&Situation { config, world, doses, arms: &arms, may_start: &may_start, now });
        (self.decisions, self.has_news) = (round.decisions, round.is_unfinished || round.next.is_some());

        let (frame, to_lasting) = self.lasting_frame();
        let is_telling =
            |one: &&Decision| one.skip != Some(Skip::OutOfSight) && self.world.glimpse_of(one.target).is_some();
        for Decision { target, class, form, position, radius, skip, .. } in self.decisions.iter().filter(is_telling) {
            self.journal.sight(Sighting {
                target: *target,
                time: now.as_secs_f64(),
                class: class.clone(),
                is_fruit: form.job() == Job::Pick,
                frame: frame.clone(),
                position: to_lasting * position,
                radius: *radius,
                skip: *skip,
            });
        }
        round.next
    }

    /// The frame that the journal is kept in, and the way to it: the world frame, where the lasting one is missing.
    fn lasting_frame(&self) -> (String, Isometry3<f64>) {
        let lasting = &self.config.journal.frame;
        let known = self.world.frames.pose(Some(lasting)).map(|pose| (lasting.clone(), pose.inverse()));
        known.unwrap_or_else(|| (self.config.world_frame.clone(), Isometry3::identity()))
    }

    /// Journals a goal, and only then gives the order.
    fn start(&mut self, number: usize, mut goal: Goal, now: Duration) -> Option<Order> {
        let (frame, to_lasting) = self.lasting_frame();
        let dose = match &goal.task {
            Task::Spray(spray) => {
                let treatment = self.config.treatments.get(&goal.class)?;
                Some(plan::dose(&goal, spray, treatment, &frame, &to_lasting, self.journal.doses().now))
            }
            Task::Pick(_) => None,
        };
        let camera = self.world.glimpse_of(goal.target)?.camera();
        let record = self.journal.record(&goal, (&frame, to_lasting * goal.position), dose)?;
        let (arm, id, surroundings) = (&mut self.arms[number], record.id, std::mem::take(&mut goal.surroundings));
        arm.flight = Some(Flight { record, camera, nearest: (goal.position - camera).norm() });
        arm.status.at_work = Some((goal.clone(), now));
        Some(Order::Send(Box::new(Goal { surroundings, ..goal }), id, arm.dispatcher.start(now)))
    }
}
