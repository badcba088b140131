//! One run on many machines. An engine that is already there starts the shards; the plan and its
//! files travel to them through that engine, and their results travel back the same way.
//!
//! A [`Cluster`] is a [`Runner`], so a sweep or a search can use one.

mod bundle;
mod input;
mod kubernetes;
mod launcher;
mod order;
mod progress;
pub(crate) mod shard;
mod streams;
mod wire;

use std::path::PathBuf;
use std::time::Duration;

use crate::engine::{Event, RunError, Stop};
use crate::plan::{Plan, Shard};
use crate::results::{self, PlanSummary, RunResult};
use crate::study::Runner;
use launcher::Launcher;
use order::Order;
use progress::Progress;

/// The hidden command that an engine starts for each shard.
pub(crate) const SHARD_COMMAND: &str = "cluster-shard";

/// What starts the shards.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// Open MPI's `mpirun`.
    Mpi {
        /// The machines, used in turn. Without any, `mpirun` chooses.
        hosts: Vec<String>,
    },
    /// Slurm's `srun`.
    Slurm {
        /// The nodes, used in turn. Without any, Slurm chooses.
        hosts: Vec<String>,
    },
    /// An indexed Job, through `kubectl`.
    Kubernetes {
        /// An image that holds this version of throng.
        image: String,
        /// The default is that of `kubectl`'s context.
        namespace: Option<String>,
    },
}

/// Runs plans on several machines.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Cluster {
    /// What starts the shards.
    pub engine: Engine,
    /// How many shards a plan is split into.
    pub shards: u64,
    /// More arguments for `mpirun`, `srun` or `kubectl`.
    pub engine_args: Vec<String>,
    /// throng on the machines. The default is this program's path, or in an image `throng`.
    pub program: Option<String>,
    /// The time that shards get to connect, or on Kubernetes to be scheduled and connect.
    pub start_in: Option<Duration>,
    /// Files that a script reads, by paths within the current folder.
    pub files: Vec<PathBuf>,
    /// After each run, takes each line that the shards printed, or after a failure the last ones.
    pub on_output: fn(&str),
    /// How much longer than usual a shard may take to be scheduled.
    pub(crate) extra_wait: Duration,
}

impl Cluster {
    /// A cluster with the command line's defaults, which discards what shards print.
    pub fn new(engine: Engine, shards: u64) -> Self {
        Self {
            engine,
            shards,
            engine_args: Vec::new(),
            program: None,
            start_in: None,
            files: Vec::new(),
            on_output: |_| {},
            extra_wait: Duration::ZERO,
        }
    }

    /// Checks that the plan is valid, and has something for every shard to do.
    pub fn validate(&self, plan: &Plan) -> Result<(), RunError> {
        if plan.shard.is_some() || plan.start_at.is_some() {
            return Err(setup("a cluster sets --shard and --start-at itself: drop them"));
        }
        let shard =
            Shard::new(0, self.shards).map_err(|error| setup(format!("--shards: {error}")))?;
        Ok(Plan { shard: Some(shard), ..plan.clone() }.validate()?)
    }

    /// The command or the manifest that would run the plan. It holds nothing of the request.
    pub fn describe(&self, plan: &Plan) -> Result<String, RunError> {
        self.validate(plan)?;
        let order = Order::new(plan, &self.files)?;
        match Launcher::new(self, plan)? {
            Some(launcher) => launcher.command_line(),
            None => kubernetes::describe(self, plan, order),
        }
    }

    fn lead(&self, plan: &Plan) -> Duration {
        let per_shard = plan.connections as u64 / self.shards;
        let usual = if matches!(self.engine, Engine::Kubernetes { .. }) { 30 } else { 2 };
        self.start_in.unwrap_or(Duration::from_secs(usual) + Duration::from_micros(500 * per_shard))
    }

    /// Runs the plan on the shards, and merges their results.
    pub fn run_once(
        &self,
        plan: &Plan,
        stop: &Stop,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<RunResult, RunError> {
        self.validate(plan)?;
        let order = Order::new(plan, &self.files)?;
        let mut progress = Progress::new(plan, observer);
        let shards = match Launcher::new(self, plan)? {
            Some(launcher) => launcher.run(&order, self.lead(plan), stop, &mut progress),
            None => kubernetes::run(self, plan, order, stop, &mut progress),
        }?;
        progress.finish();

        let named: Vec<_> = (0..).map(|index| format!("shard {index}")).zip(shards).collect();
        let mut result = results::merge(&named, stop.is_requested()).map_err(setup)?;
        // The shards knew the files by other names.
        let PlanSummary { threads, seed, .. } = result.plan;
        result.plan = PlanSummary { threads, seed, ..plan.into() };
        result.label = plan.label.clone().unwrap_or(result.label);
        result.requirements = crate::analysis::check(&plan.requirements, &result);
        Ok(result)
    }
}

impl Runner for Cluster {
    fn run(
        &mut self,
        plan: &Plan,
        stop: &Stop,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<RunResult, RunError> {
        // A search chooses -c itself, and may choose too few for each shard to get one.
        let connections = plan.connections.max(self.shards as usize);
        let mut result = self.run_once(&Plan { connections, ..plan.clone() }, stop, observer)?;
        // --resume holds a saved run against its plan, in which -t is that of one shard.
        result.plan.threads = plan.workers() as u64;
        Ok(result)
    }

    /// From one shard, since this machine may have no route to the server.
    fn probe(&mut self, plan: &Plan, stop: &Stop) -> Result<RunResult, RunError> {
        // It starts at once, but its pod may be the one that waits for an image or a node.
        let (start_in, extra_wait) = (Some(Duration::ZERO), self.lead(plan));
        let one = Self { shards: 1, start_in, extra_wait, files: Vec::new(), ..self.clone() };
        // A length gives its Job a deadline, so that one which never starts is removed too.
        one.run_once(&Plan { duration: Some(2 * plan.timeout), ..plan.clone() }, stop, &mut |_| {})
    }
}

fn setup(error: impl ToString) -> RunError {
    RunError::Setup(error.to_string())
}

/// Why an engine's program did not start.
fn cannot_start(program: &str, package: &str, error: &std::io::Error) -> RunError {
    setup(format!(
        "cannot start {program}: {}; install {package}, and put it on PATH",
        error.kind()
    ))
}
