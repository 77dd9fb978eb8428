//! Why a target gets no goal.

use serde::Serialize;

/// The reason, for people as text and for programs as a word.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each is its own text")]
pub enum Skip {
    #[error("no arm does that job, or holds that product")]
    NoArm,
    #[error("it is outside the workspace, or each way to it is")]
    OutsideWorkspace,
    #[error("it is in a keep-out volume, or each way to it is")]
    KeepOut,
    #[error("the arm cannot reach it from here")]
    Unreachable,
    #[error("its views disagree, or its score is low")]
    Doubtful,
    #[error("the newest frame does not show it")]
    OutOfSight,
    #[error("it has just moved, and one more frame must show it there")]
    Moving,
    #[error("an arm is at work on it")]
    InProgress,
    #[error("another arm is at work too near it")]
    NearOtherArm,
    #[error("it has been tried too often")]
    GaveUp,
    #[error("doses are remembered in a frame that tf lacks")]
    NoLastingFrame,
    #[error("the trolley is moving too fast")]
    TrolleyMoving,

    #[error("it is not ripe")]
    NotRipe,
    #[error("it has been picked")]
    Picked,
    #[error("its size is outside pick.radius, or too large for the gripper")]
    Size,
    #[error("its position is less certain than pick.max_uncertainty")]
    Uncertain,
    #[error("it came into sight while an arm was at work, so it may be in the gripper")]
    MaybeHeld,
    #[error("its zone is inside the pre-harvest interval of a treatment")]
    PreHarvest,
    #[error("the crate is full")]
    CrateFull,
    #[error("a leaf hides too much of it for its position to be sure")]
    BehindLeaf,
    #[error("no way in is clear for the gripper")]
    NoClearApproach,

    #[error("its class has no treatment")]
    NoTreatment,
    #[error("its class is only reported")]
    ReportOnly,
    #[error("it has had too few recent views")]
    TooFewViews,
    #[error("it has had a dose, whose cooldown runs")]
    Dosed,
    #[error("its zone has had as many doses as the cap allows")]
    Capped,
    #[error("the tank is empty, or there was no flow")]
    TankEmpty,
    #[error("it is too large for the nozzle's cone")]
    TooLarge,
    #[error("the cone would take in a patch that has had a dose")]
    BesideDose,
    #[error("the cone would take in red or turning fruit")]
    FruitInCone,
    #[error("the cone would take in space that no camera has seen")]
    UnseenInCone,
    #[error("something is in the nozzle's way")]
    Shielded,
}

impl Skip {
    /// Its name in snake case.
    pub fn word(self) -> String {
        crate::text::word(self)
    }
}

/// Fails with a reason unless something holds.
pub(super) fn require(holds: bool, otherwise: Skip) -> Result<(), Skip> {
    if holds { Ok(()) } else { Err(otherwise) }
}
