//! When an arm may be given a goal, and when one must be cancelled.

mod outcome;

use std::time::Duration;

pub use outcome::{Ending, Outcome};

use crate::config::Timeouts;

/// Why no goal may be sent until someone enables the node.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Disabled {
    /// As after every start.
    #[error("not enabled")]
    ByRequest,
    /// The supervisor has gone quiet.
    #[error("the heartbeat stopped")]
    NoHeartbeat,
    /// It may still be moving.
    #[error("the arm did not end a goal in time, and may still be moving")]
    ArmSilent,
    /// The arm said so.
    #[error("the arm reported a fault")]
    ArmFault,
    /// It said that too.
    #[error("the arm stopped among the plants, or with a fruit")]
    Stranded,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Arm {
    Idle,
    /// With a goal that is not ours, as after our restart.
    Occupied {
        deadline: Duration,
    },
    Working {
        deadline: Duration,
    },
    Cancelling {
        deadline: Duration,
    },
}

/// What the caller must do to the goal in flight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// Ask the arm to cancel it, and go on waiting for its result.
    Cancel,
    /// Stop waiting, and report no result for it.
    Abandon,
}

/// The rules for one arm: one goal at a time, each with a deadline, and only while enabled.
pub struct Dispatcher {
    /// They apply from the next goal or heartbeat.
    pub timeouts: Timeouts,
    /// The time of the last heartbeat, while enabled.
    permission: Result<Duration, Disabled>,
    arm: Arm,
    /// Set from being disabled, or from a jump in time, until the goal in flight has been cancelled.
    must_cancel: bool,
}

impl Dispatcher {
    /// Starts disabled.
    pub fn new(timeouts: Timeouts) -> Self {
        Self { timeouts, permission: Err(Disabled::ByRequest), arm: Arm::Idle, must_cancel: false }
    }

    /// Allows goals. It counts as the first heartbeat.
    pub fn enable(&mut self, now: Duration) {
        self.permission = Ok(now);
    }

    /// Forbids goals, and has the one in flight cancelled.
    pub fn disable(&mut self, why: Disabled) {
        self.permission = Err(why);
        self.must_cancel = true;
    }

    /// Keeps the permission alive. A heartbeat that comes too late does not bring it back.
    pub fn heartbeat(&mut self, now: Duration) {
        self.expire(now);
        self.permission = self.permission.map(|_| now);
    }

    /// Time has jumped back to `now`: the goal in flight is from another world, and the timeouts start again.
    pub fn time_jumped(&mut self, now: Duration) {
        self.permission = self.permission.map(|_| now);
        self.must_cancel = true;
        if let Arm::Cancelling { deadline } | Arm::Occupied { deadline } = &mut self.arm {
            *deadline = now + self.timeouts.cancel;
        }
    }

    /// Why it is disabled, if it is.
    pub fn disabled(&self) -> Option<Disabled> {
        self.permission.err()
    }

    /// Whether a goal is in flight.
    pub fn is_busy(&self) -> bool {
        self.arm != Arm::Idle
    }

    /// Says whether the arm's server shows a goal running that is not ours. That gets as long as ours would.
    pub fn set_occupied(&mut self, is_occupied: bool, now: Duration) {
        match self.arm {
            Arm::Idle if is_occupied => {
                self.arm = Arm::Occupied { deadline: now + self.timeouts.goal + self.timeouts.cancel }
            }
            Arm::Occupied { .. } if !is_occupied => self.arm = Arm::Idle,
            _ => {}
        }
    }

    /// Whether it is at such a goal.
    pub fn is_occupied(&self) -> bool {
        matches!(self.arm, Arm::Occupied { .. })
    }

    /// Whether a goal may be sent, as of the last [`Self::poll`].
    pub fn may_start(&self) -> bool {
        self.permission.is_ok() && !self.is_busy()
    }

    /// A goal is being sent. Gives its deadline.
    pub fn start(&mut self, now: Duration) -> Duration {
        let deadline = now + self.timeouts.goal;
        (self.arm, self.must_cancel) = (Arm::Working { deadline }, false);
        deadline
    }

    /// Has the goal in flight cancelled, and goes on after that.
    pub fn cancel(&mut self) {
        self.must_cancel = true;
    }

    /// The arm has rejected or ended the goal, so it stands still.
    pub fn finished(&mut self) {
        self.arm = Arm::Idle;
    }

    /// Applies the timeouts. Call it often.
    pub fn poll(&mut self, now: Duration) -> Option<Order> {
        self.expire(now);
        match self.arm {
            Arm::Working { deadline } if self.must_cancel || now >= deadline => {
                self.arm = Arm::Cancelling { deadline: now + self.timeouts.cancel };
                Some(Order::Cancel)
            }
            Arm::Cancelling { deadline } | Arm::Occupied { deadline } if now >= deadline => {
                (self.arm, self.permission) = (Arm::Idle, Err(Disabled::ArmSilent));
                Some(Order::Abandon)
            }
            _ => None,
        }
    }

    fn expire(&mut self, now: Duration) {
        if self.permission.is_ok_and(|beat| now > beat + self.timeouts.heartbeat) {
            self.disable(Disabled::NoHeartbeat);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[derive(Clone, Debug)]
    enum Event {
        Enable,
        Disable,
        Heartbeat,
        Result,
        Wait(u64),
        JumpBack,
    }

    fn event() -> impl Strategy<Value = Event> {
        prop_oneof![
            2 => Just(Event::Enable),
            1 => Just(Event::Disable),
            6 => Just(Event::Heartbeat),
            2 => Just(Event::Result),
            8 => (1u64..4).prop_map(Event::Wait),
            1 => Just(Event::JumpBack),
        ]
    }

    const TIMEOUTS: Timeouts =
        Timeouts { goal: Duration::from_secs(5), cancel: Duration::from_secs(2), heartbeat: Duration::from_secs(3) };

    #[test]
    fn a_silent_arm_is_cancelled_at_the_deadline_and_then_gets_nothing_until_enabled_again() {
        let (mut dispatcher, at) = (Dispatcher::new(TIMEOUTS), Duration::from_secs);
        dispatcher.enable(at(0));
        assert_eq!(dispatcher.start(at(0)), at(5));
        let mut second = |now| {
            dispatcher.heartbeat(at(now));
            assert!(!dispatcher.may_start());
            dispatcher.poll(at(now)).map(|order| (now, order))
        };
        assert_eq!((1..20).filter_map(&mut second).collect::<Vec<_>>(), [(5, Order::Cancel), (7, Order::Abandon)]);
        assert_eq!(dispatcher.disabled(), Some(Disabled::ArmSilent));
        dispatcher.enable(at(20));
        assert!(dispatcher.may_start());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, ..seeded() })]

        /// Watches from outside, as the supervisor and the arm would.
        #[test]
        fn no_order_of_events_gives_a_forbidden_goal_or_leaves_one_running(events in prop::collection::vec(event(), 0..60)) {
            let (mut dispatcher, mut now) = (Dispatcher::new(TIMEOUTS), Duration::from_secs(1000));
            let (mut allowed_until, mut flight) = (None, None::<(Duration, bool)>);
            for event in events {
                let mut revoked = false;
                match event {
                    Event::Enable => { dispatcher.enable(now); allowed_until = Some(now + TIMEOUTS.heartbeat) }
                    Event::Disable => { dispatcher.disable(Disabled::ByRequest); allowed_until = None }
                    Event::Heartbeat => { dispatcher.heartbeat(now); allowed_until = allowed_until.map(|_| now + TIMEOUTS.heartbeat) }
                    Event::Result if flight.take().is_some() => dispatcher.finished(),
                    Event::Result => {}
                    Event::Wait(seconds) => now += Duration::from_secs(seconds),
                    Event::JumpBack => {
                        now -= Duration::from_secs(10);
                        dispatcher.time_jumped(now);
                        (revoked, allowed_until) = (true, allowed_until.map(|_| now + TIMEOUTS.heartbeat));
                    }
                }
                allowed_until = allowed_until.filter(|&until| now <= until);
                match dispatcher.poll(now) {
                    Some(Order::Cancel) => flight = Some((flight.unwrap().0, true)),
                    Some(Order::Abandon) => { prop_assert!(flight.take().unwrap().1); allowed_until = None }
                    None => {}
                }
                if let Some((deadline, cancelled)) = flight {
                    prop_assert!(cancelled || (now < deadline && allowed_until.is_some() && !revoked));
                }
                let started = dispatcher.may_start().then(|| dispatcher.start(now));
                prop_assert_eq!(started.is_some(), allowed_until.is_some() && flight.is_none());
                flight = started.map(|deadline| (deadline, false)).or(flight);
            }
        }
    }
}
