//! What both of our nodes need: a clock, a thread that spins, and signals.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

use crate::background::Background;

/// The longest wait on the middleware, which bounds how late a new action server or the end is noticed.
pub const SPIN: Duration = Duration::from_millis(20);

/// Runs a node's one task on this thread.
pub fn block_on(task: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(task)
}

/// Spins a node until the result is dropped.
pub fn spin(mut node: r2r::Node) -> Background {
    Background::start(move |go_on| {
        while go_on() {
            node.spin_once(SPIN);
        }
    })
}

/// Resolves at SIGINT, SIGTERM or SIGHUP, which from this call on do not end the process.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate, mut hang_up) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, _ = hang_up.recv() => {} }
    })
}

/// A node's ROS time.
pub struct Clock(Arc<Mutex<r2r::Clock>>);

impl Clock {
    pub fn of(node: &r2r::Node) -> Self {
        Self(node.get_ros_clock())
    }

    pub fn now(&self) -> Duration {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get_now().unwrap_or_default()
    }
}
