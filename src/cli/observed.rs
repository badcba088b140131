//! Lets the terminal follow the runs of a sweep or a search second by second.

use crate::results::Interval;
use crate::study::Runner;
use crate::{Event, Plan, RunError, RunResult, Stop};

/// A runner that also shows each interval to `on_interval`.
pub struct Observed<'a> {
    pub runner: &'a mut dyn Runner,
    pub on_interval: &'a mut dyn FnMut(&Interval),
}

impl Runner for Observed<'_> {
    fn run(
        &mut self,
        plan: &Plan,
        stop: &Stop,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<RunResult, RunError> {
        self.runner.run(plan, stop, &mut |event| {
            if let Event::Interval(interval) = event {
                (self.on_interval)(interval);
            }
            observer(event);
        })
    }

    fn probe(&mut self, plan: &Plan, stop: &Stop) -> Result<RunResult, RunError> {
        self.runner.probe(plan, stop)
    }

    fn check(&self, plan: &Plan) -> Result<(), RunError> {
        self.runner.check(plan)
    }
}
