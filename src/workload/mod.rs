//! What to send next, and whether a reply passed.
//!
//! A [`Workload`] is prepared once per run. It gives each worker thread a [`Source`], which gives
//! each connection a [`User`].

mod batch;
mod encoder;
mod fixed;
mod lua;
mod reply;
mod scenario;
mod urls;

use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

pub use batch::{Batch, Part};
pub use reply::{Keep, Reply};

use crate::plan::{self, Plan};
use crate::results::{Cause, PlayedRequest, Rejection, RunResult, Warning};

/// The most that a user keeps of a buffer between requests.
const IDLE_BUFFER_BYTES: usize = 16 << 10;

/// A workload that cannot be prepared or cannot go on. The message names the file and line.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct WorkloadError(pub String);

/// Why a user sends no more.
#[derive(Debug, Clone, Copy)]
pub struct Halt;

pub trait Workload {
    /// Called once for each worker, in order.
    fn source(&mut self) -> Result<Box<dyn SourceSeed>, WorkloadError>;

    /// A request like those that will be sent, to check up front that the client can send it.
    fn sample(&self) -> Option<&Batch> {
        None
    }

    /// What a dry run sent and received.
    fn played(&self) -> Vec<PlayedRequest> {
        Vec::new()
    }

    /// What the workload itself saw that weakens the figures. Called when the load has ended.
    fn warnings(&self) -> Vec<Warning> {
        Vec::new()
    }

    /// Called after the report has been printed.
    fn done(&mut self, _result: &RunResult) -> Result<(), WorkloadError> {
        Ok(())
    }
}

/// A [`Source`] on its way to its thread.
pub trait SourceSeed: Send {
    fn start(self: Box<Self>) -> Rc<dyn Source>;
}

pub trait Source {
    /// `number` counts from 0 over the whole run.
    fn user(self: Rc<Self>, number: usize) -> Box<dyn User>;

    /// How many requests are usually written together.
    fn depth(&self) -> u64;

    /// Where new connections should go from now on, if that has changed.
    fn redirection(&self) -> Option<SocketAddr> {
        None
    }

    /// The error that halted its users, if one did.
    fn error(&self) -> Option<WorkloadError> {
        None
    }

    /// Called when the worker's load has ended.
    fn finish(&self) {}
}

pub trait User {
    /// How long to wait before the next request. It never counts as latency.
    fn pause(&mut self) -> Result<Duration, Halt> {
        Ok(Duration::ZERO)
    }

    /// The next requests to write together.
    fn next(&mut self) -> Result<Rc<Batch>, Halt>;

    /// Takes a reply, and says whether it is ok.
    fn judge(&mut self, reply: &Reply) -> Result<(), Rejection> {
        reply.judged_by_status()
    }

    /// The requests that had no reply yet will get none.
    fn failed(&mut self, _cause: Cause) {}
}

/// Reads and checks all that the plan's workload needs, before any load is sent.
pub fn prepare(plan: &Plan) -> Result<Box<dyn Workload>, WorkloadError> {
    match &plan.workload {
        plan::Workload::Fixed => Ok(Box::new(fixed::Fixed::new(plan)?)),
        plan::Workload::Scenario(steps) => {
            Ok(Box::new(Arc::new(scenario::Shared::new(plan, steps.clone())?)))
        }
        plan::Workload::Urls(list) => {
            Ok(Box::new(Arc::new(urls::UrlCycle::new(plan, list.clone()))))
        }
        plan::Workload::Script(script) => Ok(Box::new(lua::Scripted::new(plan, script)?)),
    }
}
