//! What made the load: throng itself, and its machine.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::metrics::{Snapshot, WorkerLoad};
use crate::plan::IoDriver;

/// throng itself, and what the run cost it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Generator {
    /// throng's version.
    pub version: String,
    /// The I/O driver that ran.
    pub io: Option<IoDriver>,
    /// The workers' CPU time, user and kernel, over the measured time.
    pub cpu_s: f64,
    /// That time per completed request.
    pub cpu_us_per_request: Option<f64>,
    /// Each worker thread.
    pub workers: Vec<WorkerLoad>,
}

impl Generator {
    pub(crate) fn new(io: Option<IoDriver>, snapshot: &Snapshot) -> Self {
        let (workers, completed) = (snapshot.workers.clone(), snapshot.tally.requests.completed);
        let cpu_s = workers.iter().map(|load| load.cpu_s).sum();
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            io,
            cpu_s,
            cpu_us_per_request: (completed > 0).then(|| cpu_s * 1e6 / completed as f64),
            workers,
        }
    }
}

/// The generator's machine.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Environment {
    /// The operating system.
    pub os: String,
    /// The kernel's release.
    pub kernel: String,
    /// The processor architecture.
    pub arch: String,
    /// The processor's model, where the system tells.
    pub cpu_model: Option<String>,
    /// The cores that throng was allowed to use.
    pub cpus: Option<u64>,
    /// The other threads that were running or ready to run just before throng connected.
    pub runnable_before: Option<u64>,
    /// The percentage of all cores' time that was idle from then to the run's end.
    pub idle_percent: Option<u64>,
}
