//! What each arm does next, and why the other targets wait.

mod approach;
mod bounds;
mod efforts;
mod geometry;
mod glimpsed;
mod goal;
mod gripper;
mod pick;
mod setting;
mod skip;
mod spray;
mod truss;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use nalgebra::Point3;

pub use bounds::Reach;
pub use efforts::{Check, Efforts};
pub use geometry::Cone;
pub use goal::{Ball, Goal, Pick, Spray, Surroundings, Task};
pub use setting::ArmStatus;
pub use skip::Skip;
pub(crate) use {bounds::Bounds, spray::dose};

use crate::config::{Config, Job};
use crate::journal::Doses;
use crate::locate::Form;
use crate::track::Target;
use crate::world::World;
use setting::Setting;

/// Targets within this many metres of a camera are judged, also when they are out of sight.
const RANGE: f64 = 2.0;
/// A target without a way is looked at again after this long, even if nothing is known to have changed.
const LOOK_AGAIN: Duration = Duration::from_secs(10);

/// What becomes of one target.
#[derive(Clone, Debug)]
pub struct Decision {
    /// Its id.
    pub target: u64,
    /// Its class.
    pub class: Arc<str>,
    /// Its kind.
    pub form: Form,
    /// Its centre.
    pub position: Point3<f64>,
    /// Its radius.
    pub radius: f64,
    /// Why it gets no goal, unless it is due.
    pub skip: Option<Skip>,
    /// Its place among those that are due.
    turn: usize,
}

/// One round of planning.
#[derive(Default)]
pub struct Round {
    /// Those that are due come first, in order.
    pub decisions: Vec<Decision>,
    /// A goal for the arm with this number, which the caller should send.
    pub next: Option<(usize, Goal)>,
    /// Whether another round might find more, without any news.
    pub is_unfinished: bool,
    /// Looking for a way to a target is the costly part, so a round fails at that only once.
    has_searched_in_vain: bool,
}

/// What a round is planned from.
pub struct Situation<'a> {
    /// The rules.
    pub config: &'a Config,
    /// What has been seen.
    pub world: &'a World,
    /// What has been sprayed.
    pub doses: &'a Doses,
    /// The arms.
    pub arms: &'a [&'a ArmStatus],
    /// For each arm and each job, whether a goal can be sent now.
    pub may_start: &'a [[bool; 2]],
    /// The node's clock.
    pub now: Duration,
}

/// Remembers what has been tried, and what has no way to it.
#[derive(Default)]
pub struct Planner {
    /// The goals that have ended.
    pub efforts: Efforts,
    /// By arm and target, with the time.
    blocked: HashMap<(usize, u64), (Skip, Duration)>,
    viewpoint: u64,
}

impl Planner {
    /// Something has changed that may have cleared a way.
    pub fn reconsider(&mut self) {
        self.blocked.clear();
    }

    /// Judges the targets near the cameras, and finds the next goal.
    pub fn plan(&mut self, situation: &Situation) -> Round {
        let Situation { config, world, doses, arms, now, .. } = *situation;
        if std::mem::replace(&mut self.viewpoint, world.viewpoint) != world.viewpoint {
            self.reconsider();
        }
        self.blocked.retain(|_, (_, since)| now.abs_diff(*since) < LOOK_AGAIN);
        let targets = world.nearby(RANGE);
        let mut round =
            Round { decisions: targets.iter().map(|target| undecided(target)).collect(), ..Round::default() };
        let picks = arms.iter().filter_map(|arm| arm.at_work.as_ref()).filter(|(goal, _)| goal.task.job() == Job::Pick);
        let carrying_since = picks.map(|&(_, sent)| sent).min();
        for (number, arm) in arms.iter().enumerate() {
            let Some(bounds) = Bounds::new(config, &arm.config, arm.reach.as_ref(), &world.frames) else { continue };
            let to_lasting = world.frames.pose(Some(&config.journal.frame)).map(|pose| pose.inverse());
            let velocity = world.velocity(config);
            let setting = Setting {
                config,
                world,
                doses,
                now,
                arm,
                all_arms: arms,
                bounds,
                to_lasting,
                velocity,
                carrying_since,
            };
            for job in [Job::Pick, Job::Spray] {
                let may_start = situation.may_start[number][job as usize];
                self.plan_job(&setting, (number, job, may_start), &targets, &mut round);
            }
        }
        round.decisions.sort_by_key(|decision| (decision.skip.is_some(), decision.turn));
        round
    }

    fn plan_job(
        &mut self,
        setting: &Setting,
        (arm, job, may_start): (usize, Job, bool),
        targets: &[&Target],
        round: &mut Round,
    ) {
        let camera = |target: &Target| setting.world.glimpse_of(target.id).map(|glimpse| glimpse.camera());
        let mut due = Vec::new();
        for (index, &target) in targets.iter().enumerate().filter(|(_, one)| one.form.job() == job) {
            let history = self.efforts.history(job, target, arm, camera(target));
            let judged = match job {
                Job::Pick if setting.arm.config.jobs.contains(&job) => pick::judge(setting, target, &history),
                Job::Spray if setting.arm.config.jobs.contains(&job) => spray::judge(setting, target, &history),
                Job::Pick => Err(Skip::NoArm),
                Job::Spray => spray::treatment(setting, target).and(Err(Skip::NoArm)),
            };
            match judged {
                Ok(()) => due.push((index, target, history)),
                Err(skip) => round.decisions[index].offer(Some(skip)),
            }
        }

        let all_due: Vec<_> = due.iter().map(|&(_, target, _)| target).collect();
        let from_crate =
            pick::place(setting, 0.0).filter(|_| job == Job::Pick).map(|pose| pose.translation.vector.into());
        due.sort_by_cached_key(|(_, target, history)| {
            let start = from_crate.or(setting.arm.last_place).or(camera(target)).unwrap_or_default();
            let in_front = if job == Job::Pick { pick::covered_by(target, &all_due) } else { 0 };
            // A distance is never negative, so its bits are in its order.
            (history.setbacks(), in_front, (target.location.position - start).norm().to_bits())
        });
        let mut is_looking = setting.arm.at_work.is_none();
        for (turn, (index, target, history)) in due.iter().enumerate() {
            let mut skip = self.blocked.get(&(arm, target.id)).map(|&(skip, _)| skip);
            let is_next = skip.is_none() && is_looking && round.next.is_none();
            if is_next && round.has_searched_in_vain {
                round.is_unfinished = true;
            } else if is_next {
                let goal = if job == Job::Pick {
                    pick::goal(setting, target, history)
                } else {
                    spray::goal(setting, target, history, &all_due)
                };
                match goal {
                    Ok(goal) if may_start => {
                        round.next = Some((arm, Goal { surroundings: setting.surroundings(&goal, target), ..goal }));
                    }
                    Ok(_) => is_looking = false,
                    Err(why) => {
                        self.blocked.insert((arm, target.id), (why, setting.now));
                        (skip, round.has_searched_in_vain) = (Some(why), true);
                    }
                }
            }
            round.decisions[*index].offer(skip);
            round.decisions[*index].turn = turn;
        }
    }
}

fn undecided(target: &Target) -> Decision {
    let (class, place) = (target.class().clone(), &target.location);
    let (position, radius) = (place.position, place.radius);
    Decision { target: target.id, class, form: target.form, position, radius, skip: Some(Skip::NoArm), turn: 0 }
}

impl Decision {
    /// Of several arms' verdicts, that of the one which comes nearest to a goal stands.
    fn offer(&mut self, skip: Option<Skip>) {
        let rank = |skip| match skip {
            Some(Skip::NoArm) => 0,
            Some(Skip::OutsideWorkspace) => 1,
            Some(Skip::CrateFull | Skip::TankEmpty | Skip::NearOtherArm) => 3,
            Some(_) => 2,
            None => 4,
        };
        if rank(skip) > rank(self.skip) {
            self.skip = skip;
        }
    }
}
