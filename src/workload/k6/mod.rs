//! k6's scripts, on QuickJS.
//!
//! Each virtual user has an interpreter and a stack of its own, so that `http.get` can block while
//! the worker serves others. Setup, the load, teardown and the summary are each a [`Stage`]: one run
//! of the engine.

mod api;
mod call;
mod executor;
mod failure;
mod interpreter;
mod load;
mod location;
mod modules;
mod options;
mod origins;
mod quickjs;
mod samples;
mod script;
mod sources;
mod stage;
mod syntax;
mod test;
mod user;
mod vu;

pub use failure::{Failure, Reason};
pub use options::{Fields, K6_VERSION, Scenario, assign_users};
pub use stage::{Job, Stage};
pub use test::{Inputs, Test, system_environment};
