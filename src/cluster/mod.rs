//! One run on many machines. A launcher that is already there starts the shards; the plan and its
//! files travel to them through that launcher, and their results travel back the same way.
//!
//! A [`Cluster`] is a [`Runner`], so [`run_on`](crate::run_on), a sweep or a search can use one.

mod bundle;
mod collector;

mod input;
mod kubernetes;
mod lines;
mod order;
mod piped;
mod process;
mod relay;
mod settings;
pub(crate) mod shard;
mod wire;

use std::time::Duration;

use crate::plan::Plan;
use crate::results::{self, PlanSummary, RunResult};
use crate::run::{Event, Finished, RunError, Runner, Stop};
use order::Order;
use piped::PipedRun;
use relay::EventRelay;
pub use settings::{Cluster, Launcher};
pub(crate) use wire::{SHARD_COMMAND, result_in_log};

impl Cluster {
    /// Returns the command or the manifest that would run the plan. It holds nothing of the request.
    pub fn describe(&self, plan: &Plan) -> Result<String, RunError> {
        self.validate(plan)?;
        let order = Order::new(plan, &self.files)?;
        match PipedRun::new(self, plan)? {
            Some(run) => run.command_line(),
            None => kubernetes::describe(self, plan, order),
        }
    }
}

impl Runner for Cluster {
    fn measure(
        &mut self,
        plan: &Plan,
        stop: &Stop,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<Finished, RunError> {
        // A search chooses -c itself, and may choose too few for each shard to get one.
        let connections = plan.connections.max(self.shards as usize);
        let plan = &Plan { connections, ..plan.clone() };
        self.validate(plan)?;
        let order = Order::new(plan, &self.files)?;
        let mut relay = EventRelay::new(plan, observer);
        let shards = match PipedRun::new(self, plan)? {
            Some(run) => run.run(&order, self.start_delay(plan), stop, &mut relay),
            None => kubernetes::run(self, plan, order, stop, &mut relay),
        }?;
        relay.finish();

        let named: Vec<_> = (0..).map(|index| format!("shard {index}")).zip(shards).collect();
        let merged = results::merge(&named, stop.is_requested()).map_err(RunError::setup)?;
        // The shards knew the files by other names.
        let PlanSummary { threads, seed, .. } = merged.plan;
        let label = plan.label.clone().unwrap_or(merged.label);
        Ok(RunResult { label, plan: PlanSummary { threads, seed, ..plan.into() }, ..merged }.into())
    }

    /// Probes from one shard, since this machine may have no route to the server.
    fn probe(&mut self, plan: &Plan, stop: &Stop) -> Result<RunResult, RunError> {
        // It starts at once, but its pod may be the one that waits for an image or a node.
        let (start_in, extra_wait) = (Some(Duration::ZERO), self.start_delay(plan));
        let mut one = Self { shards: 1, start_in, extra_wait, files: Vec::new(), ..self.clone() };
        // A length gives its Job a deadline, so that one which never starts is removed too.
        let plan = Plan { duration: Some(2 * plan.timeout), ..plan.clone() };
        one.measure(&plan, stop, &mut |_| {})?.conclude()
    }
}
