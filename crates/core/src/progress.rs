use crate::{Error, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

type Listener = dyn Fn(&str, usize, usize) + Send + Sync;

/// Reports the progress of a long call, and cancels it. Clones share one state, so another thread can hold one.
///
/// ```
/// # use meltwatch_core::{Error, Progress};
/// let progress = Progress::new(|task, done, total| println!("{task}: {done} of {total}"));
/// progress.clone().cancel();
/// assert!(matches!(progress.report("trees", 1, 100), Err(Error::Cancelled)));
/// ```
#[derive(Clone, Default)]
pub struct Progress {
    listener: Option<Arc<Listener>>,
    cancelled: Arc<AtomicBool>,
}

impl Progress {
    /// Calls `listener(task, done, total)` during the operation, from any thread.
    pub fn new(listener: impl Fn(&str, usize, usize) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..Self::default() }
    }

    /// The same progress for one step of a larger job: the listener receives "`step`: task".
    #[must_use]
    pub fn with_prefix(&self, step: impl Into<String>) -> Self {
        let (outer, step) = (self.listener.clone(), step.into());
        let listener = outer.map(|outer| -> Arc<Listener> {
            Arc::new(move |task, done, total| outer(&format!("{step}: {task}"), done, total))
        });
        Self { listener, cancelled: self.cancelled.clone() }
    }

    /// Makes the work end with [`Error::Cancelled`] at its next step.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Fails if the work has been cancelled.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Notifies the listener that `done` of `total` steps are finished, then [checks](Self::check_cancelled).
    pub fn report(&self, task: &str, done: usize, total: usize) -> Result<()> {
        if let Some(listener) = &self.listener {
            listener(task, done, total);
        }
        self.check_cancelled()
    }
}

impl std::fmt::Debug for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Progress").field("cancelled", &self.cancelled).finish_non_exhaustive()
    }
}
