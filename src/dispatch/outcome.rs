//! How a goal ended.

use serde::Serialize;

/// In a word.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// Picked, or sprayed.
    Done,
    /// The arm would not take the goal.
    Rejected,
    /// It found no way, and has not moved.
    Unreachable,
    /// It went there in vain.
    Failed,
    /// It came too late to spray.
    Expired,
    /// We asked it to stop.
    Cancelled,
    /// It needs attention.
    Fault,
    /// Its tank does.
    TankEmpty,
    /// Its nozzle does.
    NoFlow,
    /// It never said.
    Unknown,
}

impl Ending {
    /// Its name in snake case.
    pub fn word(self) -> String {
        crate::text::word(self)
    }
}

/// All that an arm says of it.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// In a word.
    pub ending: Ending,
    /// In its own.
    pub message: String,
    /// It stopped among the plants, or with a fruit.
    pub stranded: bool,
    /// It vouches that nothing was sprayed.
    pub valve_stayed_shut: bool,
}

impl From<Ending> for Outcome {
    fn from(ending: Ending) -> Self {
        Self { ending, message: String::new(), stranded: false, valve_stayed_shut: false }
    }
}
