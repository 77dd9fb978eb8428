//! What the trolley is told.

use std::time::Duration;

use super::Pipeline;
use crate::config::Job;
use crate::plan::Skip;

/// The work as a whole. The trolley may drive on only when it is `Done`.
#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// Someone must see to this.
    Halted(String),
    /// The trolley is.
    Moving,
    /// Too few frames have come since something changed.
    Looking,
    /// A goal is in flight or due.
    Working,
    /// Nothing is left in reach.
    Done,
}

impl Pipeline {
    /// The state as of the last [`Self::step`].
    pub fn state(&self, now: Duration) -> State {
        let decisions = self.decisions();
        let has = |skip| decisions.iter().any(|decision| decision.skip == skip);
        let halt = |skip: Skip| has(Some(skip)).then(|| skip.to_string());
        let is_busy = self.arms.iter().any(|arm| arm.dispatcher.is_busy());
        let cause = self.disabled_arm().or(self.journal.fault().map(String::from));
        let needed = self.config.min_views.max(if self.config.sprays() { self.config.spray.min_views } else { 0 });
        if let Some(cause) = cause {
            State::Halted(cause)
        } else if is_busy {
            State::Working
        } else if let Some(cause) = self.blind_camera(now).or_else(|| self.missing_server()) {
            State::Halted(cause)
        } else if has(None) {
            State::Working
        } else if let Some(cause) = [Skip::CrateFull, Skip::TankEmpty, Skip::NoLastingFrame].into_iter().find_map(halt)
        {
            State::Halted(cause)
        } else if self.world.velocity(&self.config).is_some() {
            State::Moving
        } else if self.quiet_frames.iter().any(|&frames| frames < needed) {
            State::Looking
        } else {
            State::Done
        }
    }

    fn disabled_arm(&self) -> Option<String> {
        let named = |name: &str, why| if name.is_empty() { format!("{why}") } else { format!("{name}: {why}") };
        self.arms.iter().find_map(|arm| Some(named(&arm.status.name, arm.dispatcher.disabled()?)))
    }

    fn blind_camera(&self, now: Duration) -> Option<String> {
        let sees = |number| {
            let newest = self.world.glimpses.get(&number);
            newest.is_some_and(|glimpse| !glimpse.is_blind && glimpse.stamp.abs_diff(now) <= self.config.max_frame_age)
        };
        (0..self.quiet_frames.len()).any(|number| !sees(number)).then(|| "a camera is blind".into())
    }

    fn missing_server(&self) -> Option<String> {
        let is_due = |job| self.decisions().iter().any(|one| one.skip.is_none() && one.form.job() == job);
        let is_served = |job: Job| self.arms.iter().any(|arm| arm.is_served[job as usize]);
        let missing = [Job::Pick, Job::Spray].into_iter().find(|&job| is_due(job) && !is_served(job))?;
        Some(format!("nothing serves the action {}", missing.name()))
    }
}
