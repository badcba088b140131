//! What sends a plan's load, and what it hands back.

use std::time::{Duration, Instant};

use super::control::{Event, RunError, Stop};
use crate::plan::Plan;
use crate::results::{Exchange, RunResult, SampledRequest};
use crate::workload::Workload;

/// Something that sends load. [`run_on`](crate::run_on) makes a whole run with one.
pub trait Runner {
    /// Sends a loaded plan's load until its end or `stop`. The result has not been judged.
    fn measure(
        &mut self,
        plan: &Plan,
        stop: &Stop,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<Finished, RunError>;

    /// Runs a plan of one request, which asks whether a server is up and at rest.
    fn probe(&mut self, plan: &Plan, stop: &Stop) -> Result<RunResult, RunError> {
        self.measure(plan, stop, &mut |_| {})?.conclude()
    }

    /// The time by which a sweep keeps its budget.
    fn now(&self) -> Instant {
        Instant::now()
    }

    /// Lets a short time pass without load.
    fn wait(&mut self, time: Duration) {
        std::thread::sleep(time);
    }

    /// Fails if it can tell, without sending anything, that it has no room for the plan.
    fn check(&self, _plan: &Plan) -> Result<(), RunError> {
        Ok(())
    }
}

/// A run whose load has ended. Report its result, then [`conclude`](Self::conclude) it.
#[must_use]
pub struct Finished {
    /// What was measured, up to the error if a script failed.
    pub result: RunResult,
    pub(crate) samples: Vec<SampledRequest>,
    pub(super) error: Option<RunError>,
    /// Only a run in this process has one.
    pub(super) workload: Option<Box<dyn Workload>>,
}

impl From<RunResult> for Finished {
    fn from(result: RunResult) -> Self {
        Self { result, samples: Vec::new(), error: None, workload: None }
    }
}

impl Finished {
    /// Each request of a [`Plan::for_dry_run`], and what came of it.
    pub fn exchanges(&self) -> Vec<Exchange> {
        self.workload.iter().flat_map(|workload| workload.exchanges()).collect()
    }

    /// Gives the error of a script that failed, or calls the script's `done`.
    pub fn conclude(self) -> Result<RunResult, RunError> {
        self.error.map_or(Ok(()), Err)?;
        self.workload.map_or(Ok(()), |mut workload| workload.done(&self.result))?;
        Ok(self.result)
    }
}
