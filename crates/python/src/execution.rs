//! Runs the library without the GIL, while the calling thread handles Ctrl-C and reports progress.

use crate::error::{Result, type_error};
use meltwatch::{Error, Progress};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// The interval at which signals are handled and progress is reported.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The pools that no call is using, each with the id of the process that has its threads.
///
/// rayon's global pool would deadlock after a fork, which `multiprocessing` does. Each concurrent call takes a
/// separate pool, because in a shared one a short call can steal a long one and wait for it.
static IDLE_POOLS: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn acquire_pool() -> Result<ThreadPool> {
    while let Some((process_id, pool)) = lock(&IDLE_POOLS).pop() {
        if process_id == std::process::id() {
            return Ok(pool);
        }
        // Dropping it would signal threads that this process does not have.
        std::mem::forget(pool);
    }
    Ok(ThreadPoolBuilder::new().build().map_err(|error| Error::Other(error.into()))?)
}

/// The latest `(task, done, total)` of each task since the last poll.
type ProgressUpdates = Mutex<Vec<(String, usize, usize)>>;

fn create_progress(updates: Arc<ProgressUpdates>) -> Progress {
    Progress::new(move |task, done, total| {
        let mut updates = lock(&updates);
        match updates.iter_mut().find(|update| update.0 == task) {
            Some(update) => (update.1, update.2) = (done, total),
            None => updates.push((task.to_owned(), done, total)),
        }
    })
}

fn poll(py: Python, callback: Option<&Bound<PyAny>>, updates: &ProgressUpdates) -> PyResult<()> {
    py.check_signals()?;
    let updates = std::mem::take(&mut *lock(updates));
    callback.map_or(Ok(()), |callback| {
        updates.into_iter().try_for_each(|update| callback.call1(update).map(drop))
    })
}

/// Runs `work`, and passes its progress to `callback`. An exception from the callback or from a signal handler
/// cancels the work, and is raised once the work has stopped.
pub fn run_cancellable<T: Send>(
    py: Python,
    callback: Option<&Bound<PyAny>>,
    work: impl FnOnce(&Progress) -> meltwatch::Result<T> + Send,
) -> Result<T> {
    let mut output = None;
    run_on_pool(py, callback, Box::new(|progress| output = Some(work(progress))))?;
    Ok(output.expect("the pool has run the work")?)
}

/// Runs `work` that reports no progress and cannot be cancelled.
pub fn run_detached<T: Send>(py: Python, work: impl FnOnce() -> meltwatch::Result<T> + Send) -> Result<T> {
    run_cancellable(py, None, |_| work())
}

fn run_on_pool(
    py: Python,
    callback: Option<&Bound<PyAny>>,
    work: Box<dyn FnOnce(&Progress) + Send + '_>,
) -> Result<()> {
    if let Some(callback) = callback.filter(|callback| !callback.is_callable()) {
        return Err(type_error("progress", callback, "callable"));
    }
    let updates = Arc::default();
    let progress = &callback.map_or_else(Progress::default, |_| create_progress(Arc::clone(&updates)));
    let pool = acquire_pool()?;
    // The channel disconnects when the work returns or panics.
    let (sender, mut receiver) = mpsc::channel::<()>();
    let mut status = Ok(());
    pool.in_place_scope(|scope| {
        scope.spawn(move |_| {
            work(progress);
            drop(sender);
        });
        let mut is_running = true;
        while is_running {
            let receiver = &mut receiver;
            is_running =
                py.detach(move || receiver.recv_timeout(POLL_INTERVAL)) == Err(RecvTimeoutError::Timeout);
            if status.is_ok() {
                status = poll(py, callback, &updates).inspect_err(|_| progress.cancel());
            }
        }
    });
    lock(&IDLE_POOLS).push((std::process::id(), pool));
    Ok(status?)
}
