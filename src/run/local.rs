//! The engine as a runner.

use super::control::{Event, RunError, Stop};
use super::runner::{Finished, Runner};
use super::script::ScriptRunner;
use crate::engine::{self, Measured};
use crate::plan::{Plan, Workload};
use crate::workload;

/// Runs plans in this process.
#[derive(Debug, Clone, Copy, Default)]
pub struct Local;

impl Runner for Local {
    fn measure(
        &mut self,
        plan: &Plan,
        stop: &Stop,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<Finished, RunError> {
        if let Workload::K6(path) = &plan.workload {
            let outcome = ScriptRunner::for_plan(path, plan)?.measure(plan, stop, observer);
            return outcome.map_err(|error| reword(error, plan));
        }
        let Measured { result, error, workload, samples } =
            engine::measure(plan, workload::prepare, stop, observer)
                .map_err(|error| reword(error, plan))?;
        let error = error.map(|error| reword(error, plan));
        Ok(Finished { result, samples, error, workload: Some(workload) })
    }

    fn check(&self, plan: &Plan) -> Result<(), RunError> {
        engine::make_room_for(plan).map_err(|error| reword(error, plan))
    }
}

/// The engine names settings by their flags, which only a command line has.
fn reword(mut error: RunError, plan: &Plan) -> RunError {
    if let RunError::Setup(text) | RunError::Unreachable(text) | RunError::Script(text) = &mut error
    {
        *text = plan.reword(text);
    }
    error
}
