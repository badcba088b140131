//! A run in its place in a study, and the figures that every kind of run can give.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::{PartialRun, PlanSummary, RunResult, Tool, Warning};
use crate::metrics::{EncodedHistogram, Summary};
use crate::plan::Target;

/// The name of the only case of a study that names none.
pub const DEFAULT_CASE: &str = "default";

/// How hard a run pushed. What an imported run did not record is null.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema,
)]
pub struct Level {
    /// Connections in total.
    pub connections: Option<u64>,
    /// Requests a second asked for. Null in a closed loop.
    pub rate: Option<f64>,
    /// Where the rate ends. Only a ramp has this key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate_end: Option<f64>,
}

impl Level {
    /// Equal levels have equal keys.
    pub(crate) fn key(self) -> [Option<u64>; 3] {
        [self.connections, self.rate.map(f64::to_bits), self.rate_end.map(f64::to_bits)]
    }
}

impl From<&PlanSummary> for Level {
    fn from(plan: &PlanSummary) -> Self {
        Self { connections: Some(plan.connections), rate: plan.rate, rate_end: plan.rate_end }
    }
}

/// One run of a study: the keys of a run, with its target and case beside them.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct StudyRun {
    /// The target's name.
    pub target: String,
    /// The case's name.
    pub case: String,
    /// How a sweep came to make it. Null for a run that was not made in rounds.
    pub turn: Option<Turn>,
    /// The run itself.
    #[serde(flatten)]
    pub record: Record,
}

/// A run's place in the rounds of a sweep.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Turn {
    /// From 0. Runs of one case, level and round are compared as a pair.
    pub round: usize,
    /// The time since the sweep's run before it, which counts against the budget.
    pub took_s: f64,
    /// Whether throng chose its length.
    pub chosen_length: bool,
    /// The short runs of which it is the sum, if it is one.
    pub short_runs: Vec<Sample>,
}

/// The figures of one run from which confidence intervals are worked out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Sample {
    /// From 0.
    pub round: usize,
    /// When measuring began, in RFC 3339.
    pub started_at: String,
    /// The measured time.
    pub elapsed_s: f64,
    /// The longest time in which no request was ok.
    pub longest_outage_s: f64,
    /// Ok requests.
    pub ok: u64,
    /// Requests that failed or were not ok.
    pub errors: u64,
    /// Every latency.
    pub latency_ns: Option<EncodedHistogram>,
}

impl Sample {
    pub(crate) fn of(run: &RunResult, round: usize) -> Self {
        Self {
            round,
            started_at: run.started_at.clone(),
            elapsed_s: run.elapsed_s,
            longest_outage_s: run.stalls.longest_outage_ms.unwrap_or(0.0) / 1000.0,
            ok: run.requests.ok,
            errors: run.requests.errors(),
            latency_ns: run.histograms.latency_ns.clone(),
        }
    }
}

impl StudyRun {
    /// A run that was not made in rounds.
    pub fn new(target: impl Into<String>, case: impl Into<String>, record: Record) -> Self {
        Self { target: target.into(), case: case.into(), turn: None, record }
    }

    /// The short runs of which it is the sum, if it is one.
    pub fn short_runs(&self) -> &[Sample] {
        self.turn.as_ref().map_or(&[], |turn| &turn.short_runs)
    }

    /// How many runs it stands for.
    pub fn count(&self) -> usize {
        self.short_runs().len().max(1)
    }

    /// Whether throng chose its length.
    pub fn has_chosen_length(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.chosen_length)
    }
}

/// What is known of a run.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Record {
    /// throng measured it.
    Whole(Box<RunResult>),
    /// Another tool made it, or it died.
    Partial(Box<PartialRun>),
}

/// This is written by hand, because serde's `flatten` cannot read the numbers that are the keys of
/// `status`.
impl<'de> Deserialize<'de> for StudyRun {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Place {
            target: String,
            case: String,
            turn: Option<Turn>,
            tool: Option<Tool>,
        }
        let value = serde_json::Value::deserialize(deserializer)?;
        let read = Place::deserialize(&value).and_then(|Place { target, case, turn, tool }| {
            let record = match tool {
                None => Record::Whole(Deserialize::deserialize(&value)?),
                Some(_) => Record::Partial(Deserialize::deserialize(&value)?),
            };
            Ok(Self { target, case, turn, record })
        });
        read.map_err(D::Error::custom)
    }
}

impl Record {
    /// The run, if throng measured it.
    pub fn whole(&self) -> Option<&RunResult> {
        match self {
            Self::Whole(run) => Some(run),
            Self::Partial(_) => None,
        }
    }

    /// What made the run.
    pub fn tool(&self) -> Tool {
        match self {
            Self::Whole(_) => Tool::Throng,
            Self::Partial(run) => run.tool,
        }
    }

    /// The URL, with its secrets masked.
    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Whole(run) => Some(&run.url),
            Self::Partial(run) => run.url.as_deref(),
        }
    }

    /// The URL's scheme, host and port.
    pub(crate) fn server(&self) -> Option<String> {
        let url: Target = self.url()?.parse().ok()?;
        Some(format!("{}://{}", url.scheme(), url.authority()))
    }

    /// The URL's path and query. It is masked again, since an older version may have masked less.
    pub(crate) fn path(&self) -> Option<String> {
        let masked = self.url()?.parse::<Target>().ok()?.to_string();
        Some(masked.parse::<Target>().ok()?.path())
    }

    /// Completed requests by status, where the tool tells.
    pub fn status(&self) -> Option<&BTreeMap<u16, u64>> {
        match self {
            Self::Whole(run) => Some(&run.status),
            Self::Partial(run) => run.status.as_ref(),
        }
    }

    /// How hard it pushed.
    pub fn level(&self) -> Level {
        match self {
            Self::Whole(run) => Level::from(&run.plan),
            Self::Partial(run) => {
                Level { connections: run.plan.connections, rate: run.plan.rate, rate_end: None }
            }
        }
    }

    /// Ok requests a second. A run that died has none.
    pub fn ok_per_sec(&self) -> Option<f64> {
        match self {
            Self::Whole(run) => run.ok_per_sec,
            Self::Partial(run) => run.ok_per_sec,
        }
    }

    /// The requests that failed or were not ok, and all that ended.
    pub fn errors(&self) -> Option<(u64, u64)> {
        let (ok, ended) = match self {
            Self::Whole(run) => (run.requests.ok, run.requests.ended()),
            Self::Partial(run) => run.requests.ok.zip(run.requests.ended())?,
        };
        Some((ended.saturating_sub(ok), ended))
    }

    /// Its latency.
    pub fn latency_ms(&self) -> Summary {
        match self {
            Self::Whole(run) => run.latency_ms,
            Self::Partial(run) => run.latency_ms,
        }
    }

    /// Whether most requests reused a connection, if there were enough of them to tell.
    pub fn kept_alive(&self) -> Option<bool> {
        match self {
            Self::Whole(run) => {
                let (connections, half) = (run.connections, run.requests.completed / 2);
                let reconnects = connections.opened.saturating_sub(connections.requested);
                let can_tell = half >= connections.requested && run.requests.failed < half;
                can_tell.then_some(reconnects < half)
            }
            Self::Partial(run) => run.kept_alive,
        }
    }

    /// Reasons to doubt its figures.
    pub fn warnings(&self) -> &[Warning] {
        match self {
            Self::Whole(run) => &run.warnings,
            Self::Partial(run) => &run.warnings,
        }
    }
}
