//! A thread that lives as long as its owner.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

/// When dropped, asks its thread to stop and waits for it, so that devices and nodes are closed in good order.
pub struct Background {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Background {
    /// Starts `work`, which must often ask its argument whether to go on.
    pub fn start(work: impl FnOnce(&dyn Fn() -> bool) + Send + 'static) -> Self {
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        Self { stop, thread: Some(std::thread::spawn(move || work(&|| !stopped.load(Ordering::Relaxed)))) }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        // A panic there has been printed, and has ended the thread's streams.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
