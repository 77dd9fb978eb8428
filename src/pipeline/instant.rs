//! The arms of `replay`, which are always there and always succeed.

use std::time::Duration;

use super::{Order, Pipeline};
use crate::dispatch::Ending;
use crate::journal::Moment;
use crate::plan::Goal;

impl Pipeline {
    /// Does all that is due at this time, and gives the goals. It fails if the journal does.
    pub fn succeed_at_once(&mut self, now: Duration) -> Result<Vec<Goal>, String> {
        for arm in &mut self.arms {
            arm.enable(now);
            arm.is_served = [true; 2];
        }
        let mut goals = Vec::new();
        while self.has_news {
            for (arm, order) in self.step(now, Moment::of_stamp(now)) {
                if let Order::Send(mut goal, ..) = order {
                    self.finish(arm, Ending::Done.into(), now);
                    goal.surroundings.surfaces = Vec::new();
                    goals.push(*goal);
                }
            }
        }
        self.journal.fault().map_or(Ok(goals), |fault| Err(fault.into()))
    }
}
