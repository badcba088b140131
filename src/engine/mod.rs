//! Runs a plan: worker threads, the request loop, and the collection of what they measured.

mod collect;
mod connection;
mod coordinator;
mod cpu;
mod drain;
mod gate;
mod lane;
mod machine;
mod opening;
mod recorder;
mod timeline;
mod worker;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use coordinator::{Measured, measure};
pub use machine::make_room_for;

use crate::plan::PlanError;
use crate::results::Interval;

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
    /// The run was stopped before any load was sent.
    #[error("interrupted before any load was sent")]
    Interrupted,
}

/// Ends a run early, from any thread. The result covers the time that ran.
#[derive(Debug, Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// Asks every run that was given this handle to end.
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether that has been asked.
    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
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
    /// One more second has been measured.
    Interval(&'a Interval),
    /// The measured time is over. Its last interval may still follow.
    Measured,
}
