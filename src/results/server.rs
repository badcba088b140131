//! What a watched server used during a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One watched process tree, over the measured time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServerUsage {
    /// The name or process id that was watched.
    pub name: String,
    /// CPU time, user and kernel, of workers that came and went too.
    pub cpu_s: f64,
    /// That time over the measured time: 1 is one busy core.
    pub cpu_share: Option<f64>,
    /// That time per ok request.
    pub cpu_ms_per_request: Option<f64>,
    /// A request's time not spent computing here, over its time computing here.
    pub blocking_coefficient: Option<f64>,
    /// The highest sum of the processes' PSS, in which a shared page counts once.
    pub peak_memory_bytes: Option<u64>,
    /// At that peak, the mean PSS of the processes that have no children.
    pub memory_per_worker_bytes: Option<u64>,
    /// The most processes alive at once.
    pub processes: u64,
    /// The different processes that were seen.
    pub processes_seen: u64,
}
