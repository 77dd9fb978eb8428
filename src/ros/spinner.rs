//! The thread that waits on the middleware and fills r2r's streams.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

/// The longest wait, which bounds how late a new action server or the end is noticed.
const WAIT: Duration = Duration::from_millis(20);

/// Spins a node until dropped, and then takes it off the network in good order.
pub struct Spinner {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Spinner {
    pub fn start(mut node: r2r::Node) -> Self {
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let thread = std::thread::spawn(move || {
            while !stopped.load(Ordering::Relaxed) {
                node.spin_once(WAIT);
            }
        });
        Self { stop, thread: Some(thread) }
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        // A panic there has been printed, and has ended the node's streams.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
