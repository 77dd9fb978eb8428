//! The clock that cooldowns run on. It counts only time that has surely passed, so no jump of another ends one early.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// What the machine's clocks say, in seconds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Moment {
    /// Differs after each boot.
    pub boot: String,
    /// Since then. Nothing can set it.
    pub uptime: f64,
    /// Since 1970, if it is right.
    pub wall: f64,
}

impl Moment {
    /// This machine's, now.
    pub fn now() -> std::io::Result<Self> {
        static BOOT: LazyLock<std::io::Result<String>> =
            LazyLock::new(|| std::fs::read_to_string("/proc/sys/kernel/random/boot_id"));
        let uptime = std::fs::read_to_string("/proc/uptime")?;
        Ok(Self {
            boot: BOOT.as_ref().map_err(std::io::Error::kind)?.clone(),
            uptime: uptime.split(' ').next().unwrap_or_default().parse().map_err(std::io::Error::other)?,
            wall: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
        })
    }

    /// For a recording, whose stamps are the only clock.
    pub fn of_stamp(stamp: Duration) -> Self {
        Self { uptime: stamp.as_secs_f64(), ..Self::default() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Clock {
    pub seconds: f64,
    /// Its `wall` is the latest that was ever believed.
    last: Moment,
}

impl Clock {
    pub fn new(moment: Moment) -> Self {
        Self { seconds: 0.0, last: moment }
    }

    /// Moves on to a moment, but by no more than `limit` seconds.
    pub fn advance(&mut self, moment: &Moment, limit: f64) {
        // Only the wall clock knows how long a machine was off.
        let passed =
            if moment.boot == self.last.boot { moment.uptime - self.last.uptime } else { moment.wall - self.last.wall };
        self.seconds += passed.min(limit).max(0.0);
        self.last = Moment { wall: moment.wall.max(self.last.wall + passed.max(0.0)), ..moment.clone() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_time_that_has_passed_counts() {
        let at = |boot: &str, uptime, wall| Moment { boot: boot.into(), uptime, wall };
        let mut clock = Clock::new(at("a", 50.0, 1e9));
        for (moment, expected) in [
            (at("a", 60.0, 5e8), 10.0),
            // A board without a clock battery boots in 1970, and the next time is told the date first.
            (at("b", 20.0, 20.0), 10.0),
            (at("c", 20.0, 1e9 + 110.0), 110.0),
            (at("c", 30.0, 2e9), 120.0),
        ] {
            clock.advance(&moment, f64::MAX);
            assert_eq!(clock.seconds, expected);
        }
    }
}
