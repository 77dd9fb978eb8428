//! The `pick` action's client.

use std::time::Duration;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, pending};
use r2r::tomatobot_msgs::action::Pick;
use r2r::{ActionClient, GoalStatus};
use tokio::sync::oneshot;

use super::messages;
use crate::plan::PickGoal;

/// How a goal ended.
pub enum Ending {
    Picked,
    /// The arm stands still, and the fruit may be where it was.
    NotPicked(String),
    /// The arm needs attention, or its state is unknown.
    Fault(String),
}

struct Flight {
    target: u64,
    cancel: Option<oneshot::Sender<()>>,
    ending: LocalBoxFuture<'static, Ending>,
}

pub struct Arm {
    client: ActionClient<Pick::Action>,
    flight: Option<Flight>,
    /// Resolves at the node's next spin if a server is there.
    probe: LocalBoxFuture<'static, bool>,
    connected: bool,
}

fn probe(client: &ActionClient<Pick::Action>) -> LocalBoxFuture<'static, bool> {
    let asked = r2r::Node::is_available(client);
    async move { asked.ok()?.await.ok() }.map(|found| found.is_some()).boxed_local()
}

impl Arm {
    pub fn new(node: &mut r2r::Node) -> r2r::Result<Self> {
        let client = node.create_action_client("pick")?;
        Ok(Self { probe: probe(&client), client, flight: None, connected: false })
    }

    /// Whether a server was there between the last two calls of [`Self::check_connection`].
    pub fn is_connected(&self) -> bool {
        self.connected
    }

    pub fn check_connection(&mut self) {
        let answer = (&mut self.probe).now_or_never();
        self.connected = answer == Some(true);
        if answer.is_some() {
            self.probe = probe(&self.client);
        }
    }

    pub fn send(&mut self, goal: &PickGoal, deadline: Duration) {
        let (request, (cancel, cancelled)) =
            (self.client.send_goal_request(messages::pick(goal, deadline)), oneshot::channel());
        let follow = async move {
            let (handle, result, _feedback) = request?.await?;
            // A cancel that is asked for before the goal is accepted goes out as soon as it is.
            let cancel = async {
                if cancelled.await.is_ok()
                    && let Ok(reply) = handle.cancel()
                {
                    // Only the result says that the arm has stopped, whatever this reply is.
                    let _ = reply.await;
                }
                pending().await
            };
            tokio::select! { result = result => result, never = cancel => never }
        };
        self.flight =
            Some(Flight { target: goal.target, cancel: Some(cancel), ending: follow.map(ending).boxed_local() });
    }

    pub fn cancel(&mut self) {
        if let Some(cancel) = self.flight.as_mut().and_then(|flight| flight.cancel.take()) {
            let _ = cancel.send(());
        }
    }

    pub fn abandon(&mut self) {
        self.flight = None;
    }

    /// Waits for the goal in flight to end, and gives its target. It may be dropped and called again.
    pub async fn ended(&mut self) -> (u64, Ending) {
        let Some(flight) = &mut self.flight else { return pending().await };
        let ended = (flight.target, flight.ending.as_mut().await);
        self.flight = None;
        ended
    }
}

fn ending(result: r2r::Result<(GoalStatus, Pick::Result)>) -> Ending {
    match result {
        Err(r2r::Error::RCL_RET_ACTION_GOAL_REJECTED) => Ending::NotPicked("the arm rejected it".into()),
        Err(error) => Ending::Fault(error.to_string()),
        Ok((GoalStatus::Succeeded, result)) if result.code == Pick::Result::PICKED as u16 => Ending::Picked,
        Ok((status, Pick::Result { code, message })) => {
            let has_stopped = matches!(status, GoalStatus::Succeeded | GoalStatus::Canceled | GoalStatus::Aborted);
            let said = format!("{status:?} with code {code} {message}");
            if has_stopped && code < Pick::Result::FAULT as u16 { Ending::NotPicked(said) } else { Ending::Fault(said) }
        }
    }
}
