//! How a caller follows a run, stops it, and learns why it could not be made.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::metrics::{Row, Snapshot};
use crate::plan::PlanError;
use crate::results::Interval;
use crate::workload::WorkloadError;

/// Why a run could not be made. Each message is one line that names the cause and the fix.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The plan is not valid.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// A file, a name or a limit of this machine stands in the way.
    #[error("{0}")]
    Setup(String),
    /// No first connection could be opened.
    #[error("{0}")]
    Unreachable(String),
    /// A script failed.
    #[error("{0}")]
    Script(String),
    /// throng itself has a fault.
    #[error("{0} panicked, which is a fault in throng: please report it with the lines above")]
    Panic(&'static str),
    /// The run was stopped before any load was sent.
    #[error("interrupted before any load was sent")]
    Interrupted,
}

impl RunError {
    pub(crate) fn setup(error: impl ToString) -> Self {
        Self::Setup(error.to_string())
    }
}

impl From<WorkloadError> for RunError {
    fn from(error: WorkloadError) -> Self {
        Self::Script(error.0)
    }
}

/// Ends a run early, from any thread. The result covers the time that ran.
#[derive(Debug, Clone, Default)]
pub struct Stop {
    is_requested: Arc<AtomicBool>,
    outer: Option<Box<Self>>,
}

impl Stop {
    /// Asks every run that was given this handle to end.
    pub fn request(&self) {
        self.is_requested.store(true, Ordering::Relaxed);
    }

    /// Whether that has been asked.
    pub fn is_requested(&self) -> bool {
        self.is_requested.load(Ordering::Relaxed) || self.outer.iter().any(|it| it.is_requested())
    }

    /// A handle that this one stops too, and that does not stop this one.
    pub(super) fn inner(&self) -> Self {
        Self { outer: Some(self.clone().into()), ..Self::default() }
    }
}

/// What a run tells its observer, on the thread that called it, in this order.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The first connections are open. The load starts when the observer returns.
    Starting,
    /// The warm-up, if there was one, is over.
    Measuring,
    /// One more second has been measured, and this is all that is known of it.
    Snapshot(&'a Snapshot),
    /// The figures of that same second, as the result will hold them.
    Interval(&'a Interval),
    /// Requests have ended, of a run that logs each.
    Rows(&'a [Row]),
    /// The measured time is over. Its last second may still follow.
    Measured,
}
