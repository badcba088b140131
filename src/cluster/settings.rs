//! Where and how shards are started.

use std::path::PathBuf;
use std::time::Duration;

use crate::plan::{Plan, Shard};
use crate::run::RunError;

/// What starts the shards.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Launcher {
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
    pub launcher: Launcher,
    /// How many shards a plan is split into.
    pub shards: u64,
    /// More arguments for `mpirun`, `srun` or `kubectl`.
    pub launcher_args: Vec<String>,
    /// throng on the machines. The default is this program's path, or in an image `throng`.
    pub program: Option<String>,
    /// The time that shards get to connect, or on Kubernetes to be scheduled and connect.
    pub start_in: Option<Duration>,
    /// Files that a script reads, by paths within the current folder.
    pub files: Vec<PathBuf>,
    /// This is called after a run with each line that the shards printed, or after a failure with the last ones.
    pub on_output: fn(&str),
    /// How much longer than usual a shard may take to be scheduled.
    pub(crate) extra_wait: Duration,
}

impl Cluster {
    /// Returns a cluster with the command line's defaults, which discards what shards print.
    pub fn new(launcher: Launcher, shards: u64) -> Self {
        Self {
            launcher,
            shards,
            launcher_args: Vec::new(),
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
            return Err(plan
                .error("a cluster sets --shard and --start-at itself: drop them")
                .into());
        }
        let shard = Shard::new(0, self.shards)
            .map_err(|error| RunError::setup(format!("Cluster::shards: {error}")))?;
        Ok(Plan { shard: Some(shard), ..plan.clone() }.validate()?)
    }

    pub(super) fn start_delay(&self, plan: &Plan) -> Duration {
        let per_shard = plan.connections as u64 / self.shards;
        let usual = if matches!(self.launcher, Launcher::Kubernetes { .. }) { 30 } else { 2 };
        self.start_in.unwrap_or(Duration::from_secs(usual) + Duration::from_micros(500 * per_shard))
    }

    pub(super) fn threads_per_shard(&self, plan: &Plan) -> usize {
        plan.threads.min(plan.connections.div_ceil(self.shards as usize))
    }
}
