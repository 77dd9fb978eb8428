//! The node's line to one arm.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use futures::future::pending;
use r2r::action_msgs::msg::{GoalStatus as Status, GoalStatusArray};
use r2r::action_msgs::srv::CancelGoal;
use r2r::tomatobot_msgs::action::{Pick, Spray};
use r2r::tomatobot_msgs::msg::Refinement;
use r2r::{Publisher, QosProfile};

use super::action::{Client, Sent};
use super::camera::below;
use super::goals;
use crate::config::{ArmConfig, Config, Job, Timeouts};
use crate::dispatch::Outcome;
use crate::plan::{Goal, Task};

/// A new server gets this long to say whether it is running a goal already.
const INTRODUCTION: Duration = Duration::from_millis(400);
/// It gets this long if the journal says that it may be. Fast DDS can take 3 s to repeat a message for a late reader.
const LONG_INTRODUCTION: Duration = Duration::from_secs(7);
/// How often a server is asked to cancel goals that are not ours.
const REMINDER: Duration = Duration::from_secs(1);
/// A goal is lost with its server after this long.
const LOST: Duration = Duration::from_secs(3);

pub struct Link {
    pick: Option<Client<Pick::Action>>,
    spray: Option<Client<Spray::Action>>,
    pub refinements: Publisher<Refinement>,
    flight: Option<(Job, Sent<Outcome>)>,
    /// For each job, the goals that its server shows as running, and since when each is being cancelled.
    running: [HashMap<Vec<u8>, Option<Instant>>; 2],
    /// Those of them that we have seen end, or have given up.
    settled: HashSet<Vec<u8>>,
    /// For each job, whether a goal from before our start may be running, and its server has not said.
    is_in_doubt: [bool; 2],
    started: Instant,
    canceller: r2r::Client<CancelGoal::Service>,
    reminded: Option<Instant>,
}

/// The jobs that an arm gets goals for.
pub fn jobs(arm: &ArmConfig, config: &Config) -> Vec<Job> {
    [Job::Pick, Job::Spray]
        .into_iter()
        .filter(|&job| arm.jobs.contains(&job) && (job == Job::Pick || config.sprays()))
        .collect()
}

impl Link {
    /// `unended` are the jobs that an earlier run may have left a goal of.
    pub fn new(node: &mut r2r::Node, name: &str, jobs: &[Job], unended: &[Job]) -> r2r::Result<Self> {
        Ok(Self {
            pick: jobs.contains(&Job::Pick).then(|| Client::new(node, &below(name, "pick"))).transpose()?,
            spray: jobs.contains(&Job::Spray).then(|| Client::new(node, &below(name, "spray"))).transpose()?,
            refinements: node.create_publisher(&below(name, "refinement"), QosProfile::default())?,
            flight: None,
            running: Default::default(),
            settled: HashSet::new(),
            is_in_doubt: [Job::Pick, Job::Spray].map(|job| unended.contains(&job)),
            started: Instant::now(),
            canceller: node.create_client(&below(name, "pick/_action/cancel_goal"), QosProfile::services_default())?,
            reminded: None,
        })
    }

    /// Looks for the servers, and says for each job whether one is there.
    pub fn check_servers(&mut self) -> [bool; 2] {
        self.pick.iter_mut().for_each(Client::check);
        self.spray.iter_mut().for_each(Client::check);
        for (job, time) in self.presence().into_iter().enumerate() {
            self.is_in_doubt[job] &= time < Some(LONG_INTRODUCTION);
        }
        self.servers()
    }

    pub fn servers(&self) -> [bool; 2] {
        [0, 1].map(|job| self.presence()[job] >= Some(INTRODUCTION) && !self.is_in_doubt[job])
    }

    fn presence(&self) -> [Option<Duration>; 2] {
        [self.pick.as_ref().and_then(Client::present_for), self.spray.as_ref().and_then(Client::present_for)]
    }

    /// Whether the server of the goal in flight has gone.
    pub fn is_lost(&self) -> bool {
        let absent = [self.pick.as_ref().map(Client::absent_for), self.spray.as_ref().map(Client::absent_for)];
        self.flight.as_ref().is_some_and(|&(job, _)| absent[job as usize] > Some(LOST))
    }

    pub fn set_statuses(&mut self, job: Job, statuses: GoalStatusArray) {
        self.is_in_doubt[job as usize] = false;
        let before = std::mem::take(&mut self.running[job as usize]);
        for Status { goal_info, status } in statuses.status_list {
            let id = goal_info.goal_id.uuid;
            if [Status::STATUS_ACCEPTED as i8, Status::STATUS_EXECUTING as i8].contains(&status) {
                self.running[job as usize].insert(id, None);
            } else if status == Status::STATUS_CANCELING as i8 {
                let since = before.get(&id).copied().flatten().unwrap_or_else(Instant::now);
                self.running[job as usize].insert(id, Some(since));
            }
        }
        self.settled.retain(|id| self.running.iter().any(|goals| goals.contains_key(id)));
    }

    /// Whether a server shows a goal running, or may yet. An r2r server shows a cancelled one as cancelling for ever, so that
    /// counts only for as long as a cancel may take.
    pub fn is_occupied(&self, timeouts: &Timeouts) -> bool {
        let mut goals = self.unsettled(Job::Pick).chain(self.unsettled(Job::Spray));
        goals.any(|cancelling| cancelling.is_none_or(|since| since.elapsed() < timeouts.cancel))
            || (self.is_in_doubt != [false; 2] && self.started.elapsed() < timeouts.goal)
    }

    /// For each running goal that we still count, since when it is being cancelled.
    fn unsettled(&self, job: Job) -> impl Iterator<Item = Option<Instant>> {
        self.running[job as usize].iter().filter(|(id, _)| !self.settled.contains(*id)).map(|(_, &since)| since)
    }

    /// Asks the server to cancel any pick that it shows while we have none, and says whether it did ask.
    pub fn cancel_other_picks(&mut self) -> bool {
        let is_due = self.flight.is_none()
            && self.unsettled(Job::Pick).any(|cancelling| cancelling.is_none())
            && self.reminded.is_none_or(|at| at.elapsed() >= REMINDER);
        if is_due {
            // No id and no stamp stand for all goals. Only their status says that they have stopped.
            drop(self.canceller.request(&CancelGoal::Request::default()));
            self.reminded = Some(Instant::now());
        }
        is_due
    }

    pub fn send(&mut self, goal: &Goal, deadline: Duration) {
        let sent = match &goal.task {
            Task::Pick(pick) => {
                self.pick.as_ref().map(|client| client.send(goals::pick(goal, pick, deadline), goals::picked))
            }
            Task::Spray(spray) => {
                self.spray.as_ref().map(|client| client.send(goals::spray(goal, spray, deadline), goals::sprayed))
            }
        };
        self.flight = sent.map(|sent| (goal.task.job(), sent));
    }

    pub fn is_flying(&self) -> bool {
        self.flight.is_some()
    }

    pub fn cancel(&mut self) {
        self.flight.iter_mut().for_each(|(_, sent)| sent.cancel());
    }

    /// Stops waiting for whatever goal is running.
    pub fn settle(&mut self) {
        self.flight = None;
        self.settled.extend(self.running.iter().flat_map(HashMap::keys).cloned());
    }

    /// Waits for the goal in flight to end. It may be dropped and called again.
    pub async fn ended(&mut self) -> Outcome {
        let Some((_, sent)) = &mut self.flight else { return pending().await };
        let outcome = sent.result.as_mut().await;
        self.settle();
        outcome
    }
}
