//! What a watched server used during a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::plan::Cores;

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
    /// A request's time not spent computing here, over its time computing here. It is taken only
    /// from a load at which requests did not queue.
    pub blocking_coefficient: Option<f64>,
    /// The highest sum of the processes' PSS, in which a shared page counts once.
    pub peak_memory_bytes: Option<u64>,
    /// At that peak, the mean PSS of the processes that have no children.
    pub memory_per_worker_bytes: Option<u64>,
    /// The most processes alive at once, without shells that only wait for their children.
    pub processes: u64,
    /// The different processes that were seen.
    pub processes_seen: u64,
    /// The most processes without children that were alive at once.
    #[serde(default)]
    pub workers: u64,
    /// The cores that those may use, such as `4-7`.
    #[schemars(with = "Option<String>")]
    pub cpus: Option<Cores>,
    /// Whether it was watched through ssh.
    #[serde(default)]
    pub is_remote: bool,
    /// How many cores its machine has.
    pub machine_cpus: Option<u64>,
    /// The cores' worth of CPU on its machine that went to neither throng nor a watched process.
    pub other_cpu_share: Option<f64>,
}
