//! One run from plan to judged result: the engine measures, then analysis concludes.

use crate::engine::{self, Event, Measured, RunError, Stop};
use crate::results::PlayedRequest;
use crate::workload::Workload;
use crate::{Plan, RunResult, analysis};

/// Runs a plan to its end.
///
/// Failed requests, warnings and failed requirements are in the result. An error means that the
/// run could not be made, or that a script failed.
pub fn run(plan: &Plan) -> Result<RunResult, RunError> {
    run_with(plan, &Stop::default(), |_| {})?.conclude()
}

/// Runs a plan until its end or `stop`, and tells `observer` how it goes.
pub fn run_with(
    plan: &Plan,
    stop: &Stop,
    mut observer: impl FnMut(Event<'_>),
) -> Result<Finished, RunError> {
    let plan = &plan.clone().load()?;
    let measured = engine::measure(plan, stop, &mut observer);
    let Measured { result, error, workload } = measured.map_err(|it| reword(it, plan))?;
    let error = error.map(|error| reword(error, plan));
    let result = analysis::judge(result, &plan.requirements);
    Ok(Finished { result, error, workload })
}

/// The engine names settings by their flags, which only a command line has.
pub(crate) fn reword(mut error: RunError, plan: &Plan) -> RunError {
    if let RunError::Setup(text) | RunError::Unreachable(text) | RunError::Script(text) = &mut error
    {
        *text = plan.reword(text);
    }
    error
}

/// A run whose load has ended. Report its result, then [`conclude`](Self::conclude) it.
#[must_use]
pub struct Finished {
    /// What was measured, up to the error if a script failed.
    pub result: RunResult,
    error: Option<RunError>,
    workload: Box<dyn Workload>,
}

impl Finished {
    /// Each request of a [`Plan::for_dry_run`], and what came of it.
    pub fn played(&self) -> Vec<PlayedRequest> {
        self.workload.played()
    }

    /// Gives the error of a script that failed, or calls the script's `done`.
    pub fn conclude(mut self) -> Result<RunResult, RunError> {
        self.error.map_or_else(|| Ok(self.workload.done(&self.result)?), Err)?;
        Ok(self.result)
    }
}
