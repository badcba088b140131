//! A run that is known only in part: another tool made it, or it died.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Kind, SCHEMA_VERSION, Warning};
use crate::metrics::Summary;

/// A load generator.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Tool {
    #[default]
    Throng,
    Wrk,
    Wrk2,
    Ab,
    Oha,
    K6,
    Hey,
    Vegeta,
    Shb,
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Its keys are those of a whole run. What was not recorded is null.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PartialRun {
    /// The version of this format.
    pub schema_version: u32,
    /// Always `run`.
    pub kind: Kind,
    /// What made the run. A whole run has no such key.
    pub tool: Tool,
    /// Why the run has no figures, if it has none.
    pub failure: Option<String>,
    /// The URL, with its secrets masked.
    pub url: Option<String>,
    /// What was asked for.
    pub plan: PartialPlan,
    /// The measured time.
    pub elapsed_s: Option<f64>,
    /// The rate that the tool printed, whatever it counts.
    pub requests_per_sec: Option<f64>,
    /// Ok requests a second.
    pub ok_per_sec: Option<f64>,
    /// Requests by outcome.
    pub requests: PartialRequests,
    /// Completed requests by status.
    pub status: Option<BTreeMap<u16, u64>>,
    /// Latency, by the tool's own rules.
    pub latency_ms: Summary,
    /// Whether most requests reused a connection.
    pub kept_alive: Option<bool>,
    /// Reasons to doubt the figures.
    pub warnings: Vec<Warning>,
}

impl PartialRun {
    /// A run of which nothing is known yet.
    pub fn new(tool: Tool) -> Self {
        Self { schema_version: SCHEMA_VERSION, tool, ..Self::default() }
    }
}

/// What is known of a run's plan.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PartialPlan {
    /// Connections, or k6's virtual users.
    pub connections: Option<u64>,
    /// Worker threads.
    pub threads: Option<u64>,
    /// Requests a second asked for.
    pub rate: Option<f64>,
    /// The tool's flags that shape its requests, such as `-s post.lua` or `-k -m PUT`. A value that
    /// may be a secret is a number, as in `<1>`. Null if the command line is not known.
    #[serde(default)]
    pub request_flags: Option<String>,
}

/// What is known of a run's requests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PartialRequests {
    /// Begun.
    pub started: Option<u64>,
    /// Got a whole response, of any status.
    pub completed: Option<u64>,
    /// Completed, and passed.
    pub ok: Option<u64>,
    /// Got no whole response.
    pub failed: Option<u64>,
    /// In flight at the deadline.
    pub unfinished: Option<u64>,
    /// Due under a rate, and never started.
    pub unsent: Option<u64>,
}

impl PartialRequests {
    /// The requests that completed or failed. k6 does not tell the two apart.
    pub fn ended(&self) -> Option<u64> {
        let sum = self.completed.zip(self.failed).map(|(a, b)| a.saturating_add(b));
        sum.or(self.started)
    }
}
