//! An action client that knows whether it has a server, and whose goals can be cancelled at any time.

use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{LocalBoxFuture, pending};
use r2r::{ActionClient, GoalStatus, WrappedActionTypeSupport};
use tokio::sync::oneshot;

/// A server that has not been seen for this long is gone.
const GONE: Duration = Duration::from_millis(500);

pub struct Client<A: WrappedActionTypeSupport> {
    client: ActionClient<A>,
    /// Resolves at the node's next spin if a server is there.
    probe: LocalBoxFuture<'static, bool>,
    /// Since when a server has been there, and when it last was.
    seen: Option<[Instant; 2]>,
}

/// A goal that has been sent.
pub struct Sent<T> {
    cancel: Option<oneshot::Sender<()>>,
    pub result: LocalBoxFuture<'static, T>,
}

impl<T> Sent<T> {
    /// Only the result says that it has stopped.
    pub fn cancel(&mut self) {
        if let Some(cancel) = self.cancel.take() {
            let _ = cancel.send(());
        }
    }
}

fn probe<A: WrappedActionTypeSupport + 'static>(client: &ActionClient<A>) -> LocalBoxFuture<'static, bool> {
    let asked = r2r::Node::is_available(client);
    async move { asked.ok()?.await.ok() }.map(|found| found.is_some()).boxed_local()
}

impl<A: WrappedActionTypeSupport + 'static> Client<A> {
    pub fn new(node: &mut r2r::Node, name: &str) -> r2r::Result<Self> {
        let client = node.create_action_client(name)?;
        Ok(Self { probe: probe(&client), client, seen: None })
    }

    /// Looks for the server. Call it often.
    pub fn check(&mut self) {
        let Some(is_there) = (&mut self.probe).now_or_never() else { return };
        if is_there {
            let now = Instant::now();
            self.seen = Some([self.present_for().map_or(now, |time| now - time), now]);
        }
        self.probe = probe(&self.client);
    }

    /// For how long a server has been there, if one is.
    pub fn present_for(&self) -> Option<Duration> {
        self.seen.filter(|[_, last]| last.elapsed() < GONE).map(|[first, _]| first.elapsed())
    }

    /// For how long none has been seen, if one ever was.
    pub fn absent_for(&self) -> Duration {
        self.seen.map_or(Duration::ZERO, |[_, last]| last.elapsed())
    }

    /// Sends a goal, whose result is put through `read`.
    pub fn send<T: 'static>(&self, goal: A::Goal, read: fn(r2r::Result<(GoalStatus, A::Result)>) -> T) -> Sent<T> {
        let (request, (cancel, cancelled)) = (self.client.send_goal_request(goal), oneshot::channel());
        let follow = async move {
            let (handle, result, _feedback) = request?.await?;
            // A cancel that is asked for before the goal is accepted goes out as soon as it is.
            let cancel = async {
                if cancelled.await.is_ok()
                    && let Ok(reply) = handle.cancel()
                {
                    let _ = reply.await;
                }
                pending().await
            };
            tokio::select! { result = result => result, never = cancel => never }
        };
        Sent { cancel: Some(cancel), result: follow.map(read).boxed_local() }
    }
}
