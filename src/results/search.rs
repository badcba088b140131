//! The result of a search for the highest rate.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Kind, RunResult};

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
