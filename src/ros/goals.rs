//! Goals and their results as `tomatobot_msgs`.

use std::time::Duration;

use r2r::GoalStatus;
use r2r::tomatobot_msgs::action::{Pick, Spray};
use r2r::tomatobot_msgs::msg;

use super::messages::{self, header, point, pose, vector};
use crate::dispatch::{Ending, Outcome};
use crate::pipeline::State;
use crate::plan::{self, Decision, Goal, Surroundings};

fn surroundings(Surroundings { fruit, surfaces, keep_out }: &Surroundings) -> msg::Surroundings {
    msg::Surroundings {
        fruit: fruit.iter().map(|ball| msg::Ball { centre: point(&ball.position), radius: ball.radius }).collect(),
        surfaces: surfaces.iter().flat_map(|&surface| <[f32; 3]>::from(surface)).collect(),
        keep_out: keep_out.iter().map(|(centre, size)| msg::Box { centre: pose(centre), size: vector(size) }).collect(),
    }
}

pub fn pick(goal: &Goal, pick: &plan::Pick, deadline: Duration) -> Pick::Goal {
    Pick::Goal {
        header: header(&goal.frame, goal.stamp),
        target_id: goal.target,
        class_name: goal.class.clone(),
        position: point(&goal.position),
        radius: goal.radius,
        approach: pose(&pick.approach),
        grasp: pose(&pick.grasp),
        detach: pose(&pick.detach),
        retreat: pose(&pick.retreat),
        has_place: pick.place.is_some(),
        place: pose(&pick.place.unwrap_or(pick.retreat)),
        opening: pick.opening,
        max_force: pick.max_force,
        fingers: pick.fingers,
        surroundings: surroundings(&goal.surroundings),
        deadline: r2r::Clock::to_builtin_time(&deadline),
    }
}

pub fn spray(goal: &Goal, spray: &plan::Spray, deadline: Duration) -> Spray::Goal {
    Spray::Goal {
        header: header(&goal.frame, goal.stamp),
        target_ids: spray.targets.clone(),
        class_name: goal.class.clone(),
        position: point(&goal.position),
        radius: goal.radius,
        nozzle: pose(&spray.nozzle),
        tolerance: spray.tolerance,
        velocity: vector(&spray.velocity),
        product: spray.product.clone(),
        dose: spray.dose_ml,
        pulse: messages::duration(spray.pulse),
        surroundings: surroundings(&goal.surroundings),
        expires: r2r::Clock::to_builtin_time(&spray.expires.min(deadline)),
        deadline: r2r::Clock::to_builtin_time(&deadline),
    }
}

pub fn picked(result: r2r::Result<(GoalStatus, Pick::Result)>) -> Outcome {
    let read = |(status, Pick::Result { code, message, stranded })| Outcome {
        ending: ending(status, code),
        message,
        stranded,
        valve_stayed_shut: false,
    };
    result.map_or_else(undelivered, read)
}

pub fn sprayed(result: r2r::Result<(GoalStatus, Spray::Result)>) -> Outcome {
    let read = |(status, Spray::Result { code, message, stranded, valve_stayed_shut })| Outcome {
        ending: ending(status, code),
        message,
        stranded,
        valve_stayed_shut,
    };
    result.map_or_else(undelivered, read)
}

/// The two actions number their results alike.
fn ending(status: GoalStatus, code: u16) -> Ending {
    let is = |constant| code == constant as u16;
    match status {
        GoalStatus::Succeeded if code == Pick::Result::PICKED as u16 => Ending::Done,
        GoalStatus::Succeeded | GoalStatus::Canceled | GoalStatus::Aborted => match () {
            () if is(Spray::Result::TANK_EMPTY as u32) => Ending::TankEmpty,
            () if is(Spray::Result::NO_FLOW as u32) => Ending::NoFlow,
            () if code >= Spray::Result::FAULT as u16 => Ending::Fault,
            () if is(Spray::Result::UNREACHABLE as u32) => Ending::Unreachable,
            () if is(Spray::Result::EXPIRED as u32) => Ending::Expired,
            () if is(Spray::Result::CANCELLED as u32) || status == GoalStatus::Canceled => Ending::Cancelled,
            () => Ending::Failed,
        },
        _ => Ending::Unknown,
    }
}

fn undelivered(error: r2r::Error) -> Outcome {
    match error {
        r2r::Error::RCL_RET_ACTION_GOAL_REJECTED => Ending::Rejected.into(),
        error => Outcome { message: error.to_string(), ..Ending::Unknown.into() },
    }
}

pub fn sent(goal: &Goal, record: i64, now: Duration) -> msg::SentGoal {
    msg::SentGoal {
        header: header(&goal.frame, now),
        record,
        arm: goal.arm.clone(),
        kind: goal.task.job().name().into(),
        target_id: goal.target,
        class_name: goal.class.clone(),
        position: point(&goal.position),
        radius: goal.radius,
        tool: pose(goal.task.tool()),
    }
}

pub fn plan(frame: &str, stamp: Duration, state: &State, decisions: &[Decision]) -> msg::Plan {
    let (state, message) = match state {
        State::Halted(cause) => (msg::Plan::HALTED as u8, &**cause),
        State::Moving => (msg::Plan::MOVING as u8, "the trolley is moving"),
        State::Looking => (msg::Plan::LOOKING as u8, "looking"),
        State::Working => (msg::Plan::WORKING as u8, "working"),
        State::Done => (msg::Plan::DONE as u8, "nothing is left in reach"),
    };
    let decision = |one: &Decision| msg::Decision {
        target_id: one.target,
        class_name: one.class.to_string(),
        position: point(&one.position),
        skip: one.skip.map(plan::Skip::word).unwrap_or_default(),
        reason: one.skip.map(|skip| skip.to_string()).unwrap_or_default(),
    };
    msg::Plan {
        header: header(frame, stamp),
        state,
        message: message.into(),
        targets: decisions.iter().map(decision).collect(),
    }
}
