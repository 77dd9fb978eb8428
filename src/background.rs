//! Work on other threads.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use std::thread::JoinHandle;

/// More threads than this make the shipped networks no faster.
const MAX_USUAL_THREADS: usize = 4;

/// How many threads work on a job unless the user says.
pub fn usual_threads() -> usize {
    std::thread::available_parallelism().map_or(1, std::num::NonZeroUsize::get).min(MAX_USUAL_THREADS)
}

/// A thread that is asked to stop, and waited for, when this is dropped, so that devices and nodes close in good order.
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

/// Works on items with `lanes` threads, each with a state of its own, and hands `take` the results in the items' order.
/// The calling thread makes the items meanwhile, and is about two for each thread ahead.
pub fn in_order<I: Send, S: Default, T: Send>(
    items: impl IntoIterator<Item = I>,
    lanes: usize,
    work: impl Fn(&mut S, I) -> T + Sync,
    mut take: impl FnMut(T) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    std::thread::scope(|scope| {
        let start = |_| {
            let ((give, given), (done, results), work) = (channel(), channel(), &work);
            scope.spawn(move || {
                let mut state = S::default();
                given.into_iter().try_for_each(|item| done.send(work(&mut state, item)).ok())
            });
            (give, results)
        };
        let (gives, results): (Vec<_>, Vec<_>) = (0..lanes).map(start).unzip();
        let mut awaited = VecDeque::new();
        for (item, (give, result)) in items.into_iter().zip(gives.iter().zip(&results).cycle()) {
            anyhow::ensure!(give.send(item).is_ok(), "a thread died");
            awaited.push_back(result);
            let due = awaited.len().saturating_sub(2 * lanes);
            awaited.drain(..due).try_for_each(|result| take(result.recv()?))?;
        }
        awaited.into_iter().try_for_each(|result| take(result.recv()?))
    })
}
