//! The one way to start a run, here or on a cluster.

mod control;
mod local;
mod runner;
mod script;
mod start;

pub use control::{Event, RunError, Stop};
pub use local::Local;
pub use runner::{Finished, Runner};
pub(crate) use script::{ScriptRunner, plan_without_target};
pub(crate) use start::measure_watched;
pub use start::{run, run_on, run_with};
