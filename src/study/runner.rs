//! The one way in which a study sends load.

use std::time::{Duration, Instant};

use crate::engine::{Event, RunError, Stop, make_room_for};
use crate::{Plan, RunResult};

/// Something that runs plans.
pub trait Runner {
    /// Runs a plan until its end or `stop`, with its warnings and requirements judged.
    fn run(
        &mut self,
        plan: &Plan,
        stop: &Stop,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<RunResult, RunError>;

    /// Runs a plan of one request, which asks whether a server is up and at rest.
    fn probe(&mut self, plan: &Plan, stop: &Stop) -> Result<RunResult, RunError> {
        self.run(plan, stop, &mut |_| {})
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

/// Runs plans in this process.
#[derive(Debug, Clone, Copy, Default)]
pub struct Local;

impl Runner for Local {
    fn run(
        &mut self,
        plan: &Plan,
        stop: &Stop,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<RunResult, RunError> {
        crate::run_with(plan, stop, observer)?.conclude()
    }

    fn check(&self, plan: &Plan) -> Result<(), RunError> {
        make_room_for(plan)
    }
}
