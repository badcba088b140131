//! What analysis concluded about a run, as it is saved.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A reason to doubt a figure.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    /// What kind of doubt.
    pub code: WarningCode,
    /// What was seen, and what to do.
    pub message: String,
}

impl Warning {
    pub(crate) fn new(code: WarningCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

/// The kinds of warning.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WarningCode {
    /// throng itself was the limit.
    GeneratorBound,
    /// Some responses were not ok.
    ErrorResponses,
    /// Some requests ended in a connect, write or read error.
    FailedRequests,
    /// The requested rate was not reached.
    RateMissed,
    /// Some requests timed out or hung.
    StalledRequests,
    /// Some connections never got a response.
    UnservedConnections,
    /// The generator's machine ran out of ports, files or memory.
    ClientLimit,
    /// The server allows fewer HTTP/2 streams than were asked for.
    StreamLimit,
    /// A scenario used rows of a data file more than once.
    RowsReused,
    /// Other processes took CPU.
    NoisyMachine,
    /// Some targets kept connections alive and others did not.
    UnequalKeepalive,
    /// The load began after `--start-at`.
    LateStart,
    /// The shards of a run did not run at the same time.
    ShardsApart,
    /// Some shards of a run are missing or ended early.
    PartialResult,
    /// The target stopped taking connections, or a run of it gave no figures.
    TargetDied,
    /// The run began while a server was still slow from the run before.
    Unsettled,
    /// Different load generators made the runs.
    MixedTools,
    /// Runs that are pooled or compared differ in their URL or load.
    UnlikeRuns,
    /// For a long time, requests were waiting or failing and none was ok.
    Outage,
    /// throng itself was stopped or blocked for long enough to move a figure.
    GeneratorPaused,
    /// The ok replies of two targets are not the same kind of answer.
    RepliesDiffer,
    /// The memory of a watched process could not be read.
    UnreadableMemory,
}

/// The code as the JSON spells it.
impl std::fmt::Display for WarningCode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The verdict on one `--require`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequirementCheck {
    /// The requirement, such as `p99<50ms`.
    pub requirement: String,
    /// The measured value, or null if the figure does not exist.
    pub measured: Option<f64>,
    /// The unit of `measured`: `ms`, `%`, `requests` or `ok/s`.
    pub unit: String,
    /// Whether it held.
    pub passed: bool,
    /// Whether throng added it, because no requirement limited errors.
    #[serde(default)]
    pub implied: bool,
    /// Why it failed although its figure is within the limit, such as an outage.
    pub voided_by: Option<String>,
}
