//! The result of a search for the highest rate.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Kind, Parameters, Ratio, RunResult, Verdict, Warning};

/// The highest rate that met the requirements, and the runs that found it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SearchResult {
    /// The version of this format.
    pub schema_version: u32,
    /// Always `search`.
    pub kind: Kind,
    /// The URL, with its secrets masked.
    pub url: String,
    /// What a step had to meet.
    pub requirements: Vec<String>,
    /// Requests a second. Null if no rate passed.
    pub max_rate: Option<f64>,
    /// Whether the search came to its end, and `max_rate` passed a second time.
    pub confirmed: bool,
    /// The standard error of `max_rate` that comes from varying response times, as a share of it.
    #[serde(default)]
    pub noise: Option<f64>,
    /// The lowest rate that failed.
    pub failing_rate: Option<f64>,
    /// What kept `max_rate` from being higher. Null if the search did not get that far.
    pub limited_by: Option<Limit>,
    /// Whether a signal ended the search early.
    pub interrupted: bool,
    /// The verdict on each of `runs`.
    pub steps: Vec<Step>,
    /// Every run, in the order that they were made.
    pub runs: Vec<RunResult>,
}

impl SearchResult {
    /// The last run at `max_rate`.
    pub fn answer(&self) -> Option<&RunResult> {
        self.last_run_at(self.max_rate)
    }

    pub(crate) fn last_run_at(&self, rate: Option<f64>) -> Option<&RunResult> {
        self.runs.get(self.steps.iter().rposition(|step| Some(step.rate) == rate)?)
    }
}

/// The highest rates of several targets, side by side.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SearchesResult {
    /// The version of this format.
    pub schema_version: u32,
    /// Always `searches`.
    pub kind: Kind,
    /// The study file's title.
    pub title: Option<String>,
    /// The study file's notes.
    pub notes: Option<String>,
    /// Whether the searches ended early. Those that had not begun have no steps.
    pub interrupted: bool,
    /// One for each case and target, in that order. The first target is the baseline.
    pub searches: Vec<TargetSearch>,
}

/// The search of one target in one case.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TargetSearch {
    /// The target's name.
    pub target: String,
    /// The case's name.
    pub case: String,
    /// The target's place in its `matrix`.
    pub parameters: Parameters,
    /// The first line that the target's `version` command printed.
    pub version: Option<String>,
    /// The cores that its server was pinned to.
    pub server_cpus: Option<String>,
    /// Its `max_rate` over the baseline's. The ends follow from both failing rates and the noise.
    pub ratio: Ratio,
    /// What the ratio shows.
    pub verdict: Verdict,
    /// Reasons to doubt the ratio.
    pub warnings: Vec<Warning>,
    /// The search itself, as one of a single URL saves it.
    pub search: SearchResult,
}

/// One rate that was tried.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// Requests a second asked for.
    pub rate: f64,
    /// Whether it passed.
    pub passed: bool,
    /// What it did not meet: a requirement, `errors`, `rate missed`, `no ok request`, or the reason
    /// why its figures are void.
    pub failures: Vec<String>,
}

/// What ended a search.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// The server failed the next rate.
    Server,
    /// throng, or its machine, could not send the next rate.
    Generator,
    /// The next rate needs more connections, even from a server that is no slower than before.
    Connections,
    /// The top of the range passed.
    Range,
    /// The server stopped taking connections.
    ServerDied,
}
