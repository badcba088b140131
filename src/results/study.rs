//! The result of a sweep or a comparison.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Kind, Level, RequirementCheck, SCHEMA_VERSION, ServerUsage, StudyRun, Warning};
use crate::metrics::Summary;

/// Runs, and what follows from them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct StudyResult {
    /// The version of this format.
    pub schema_version: u32,
    /// Always `study`.
    pub kind: Kind,
    /// The runs that a sweep was to make. Null in a comparison, unless it is of one sweep alone.
    pub planned_runs: Option<usize>,
    /// Whether a sweep has not made them all.
    pub interrupted: bool,
    /// What a sweep aimed at, if it added rounds as they were needed.
    pub goal: Option<Goal>,
    /// The study file's title.
    pub title: Option<String>,
    /// The study file's notes.
    pub notes: Option<String>,
    /// By target, the first line that its `version` command printed.
    #[serde(default)]
    pub versions: BTreeMap<String, String>,
    /// By target, the cores that its server was pinned to.
    #[serde(default)]
    pub server_cpus: BTreeMap<String, String>,
    /// The targets that came from a `matrix`.
    #[serde(default)]
    pub matrix: BTreeMap<String, Variant>,
    /// Monthly prices by target.
    pub prices: BTreeMap<String, f64>,
    /// One for each case, load level and target, in that order.
    pub points: Vec<Point>,
    /// One for each case and target, and for each count of connections if the rate varies too.
    pub targets: Vec<TargetSummary>,
    /// One for each target that has a price.
    pub costs: Vec<Cost>,
    /// Reasons to doubt the study as a whole. Points have their own.
    pub warnings: Vec<Warning>,
    /// The verdict of `--max-regression`.
    pub regression: Option<RegressionCheck>,
    /// Every run, in the order that they were made. The first one's target is the baseline.
    pub runs: Vec<StudyRun>,
}

/// One value of each parameter of a `matrix`, in the file's order.
pub type Parameters = IndexMap<String, serde_json::Value>;

/// One combination of a `matrix`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Variant {
    /// The name of the target that has the matrix.
    pub of: String,
    /// Numbers, text or booleans.
    pub parameters: Parameters,
}

/// When a sweep stops adding rounds.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Goal {
    /// How far an interval may reach to each side, as a share. Null if only a gate has to decide.
    pub precision: Option<f64>,
    /// The most that the sweep may take.
    pub budget_s: f64,
}

impl StudyResult {
    /// How many runs were made, each short one included.
    pub fn runs_made(&self) -> usize {
        self.runs.iter().map(StudyRun::count).sum()
    }

    /// Whether it lacks runs of its sweep. The file of a killed sweep may hold them all.
    pub fn lacks_runs(&self) -> bool {
        self.planned_runs > Some(self.runs_made()) || self.goal.is_some() && self.interrupted
    }

    /// Runs from which nothing has been concluded yet.
    pub fn of(runs: Vec<StudyRun>) -> Self {
        Self { schema_version: SCHEMA_VERSION, kind: Kind::Study, runs, ..Self::default() }
    }

    /// Makes a target the baseline of what is concluded next. The error lists the targets.
    pub(crate) fn put_first(&mut self, target: &str) -> Result<(), String> {
        let names = self.runs.iter().map(|run| run.target.as_str());
        let first = baseline_among(names, target)?;
        self.runs[..=first].rotate_right(1);
        Ok(())
    }

    /// It passes if it is whole, some request was ok, every requirement held and nothing regressed.
    pub fn outcome(&self) -> Outcome {
        let holds = (self.points.iter()).any(|point| point.ok_per_sec.mean > Some(0.0))
            && self.points.iter().flat_map(|point| &point.requirements).all(|check| check.passed);
        let own = match (holds, self.interrupted) {
            (false, _) => Outcome::Fail,
            (true, true) => Outcome::Undecided,
            (true, false) => Outcome::Pass,
        };
        own.max(self.regression.as_ref().map_or(Outcome::Pass, RegressionCheck::outcome))
    }

    /// Whether a requirement or `--max-regression` judges it.
    pub fn is_gated(&self) -> bool {
        self.regression.is_some() || self.points.iter().any(|point| !point.requirements.is_empty())
    }
}

/// The place of the target that `--baseline` names.
pub(crate) fn baseline_among<'a>(
    names: impl Iterator<Item = &'a str> + Clone,
    wanted: &str,
) -> Result<usize, String> {
    names.clone().position(|name| name == wanted).ok_or_else(|| {
        let names = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(names)).join(", ");
        format!("compare::baseline {wanted}: no target has that name; give one of {names}")
    })
}

/// The runs of one target, case and load level.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Point {
    /// The target's name.
    pub target: String,
    /// The case's name.
    pub case: String,
    /// The target's place in its `matrix`.
    #[serde(default)]
    pub parameters: Parameters,
    /// The load.
    #[serde(flatten)]
    pub level: Level,
    /// The runs that gave figures.
    pub runs: usize,
    /// Ok requests a second.
    pub ok_per_sec: Estimate,
    /// Of all samples together. For imported runs, which have none, the median run's.
    pub latency_ms: Summary,
    /// Requests that failed or were not ok.
    pub errors: Option<u64>,
    /// Those as a share, from 0 to 1, of the requests that ended.
    pub error_share: Option<f64>,
    /// The share by which `ok_per_sec` may be low, since it counts no request in flight at a run's end.
    pub cut_off_share: Option<f64>,
    /// Its speed over the baseline's, so that above 1 is faster.
    pub ratio: Ratio,
    /// The figure that `ratio` compares.
    #[serde(default)]
    pub ratio_of: Speed,
    /// Its p50 over the baseline's, so that above 1 is slower.
    #[serde(default)]
    pub p50_ratio: Ratio,
    /// Its p99 over the baseline's.
    #[serde(default)]
    pub p99_ratio: Ratio,
    /// What the ratio shows.
    pub verdict: Verdict,
    /// Each watched process tree: CPU as the mean of the runs, memory and processes as the most.
    pub server: Vec<ServerUsage>,
    /// The first warning of each kind that its runs raised.
    pub warnings: Vec<Warning>,
    /// Each requirement, held against all its runs together.
    pub requirements: Vec<RequirementCheck>,
    /// What `--max-regression` found here. A baseline's point has the rows that others lack.
    #[serde(default)]
    pub regression: Vec<LimitCheck>,
    /// A scenario's steps, each over all the runs.
    #[serde(default)]
    pub steps: IndexMap<String, StepFigures>,
}

/// One step of a scenario in a point.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepFigures {
    /// Its ok requests a second.
    pub ok_per_sec: Option<f64>,
    /// Of all its samples together.
    pub latency_ms: Summary,
    /// Its requests that failed or were not ok.
    pub errors: u64,
    /// Those as a share, from 0 to 1, of its requests that ended.
    pub error_share: Option<f64>,
}

impl Point {
    /// The worst of its outcomes under `--max-regression`.
    pub fn regression_outcome(&self) -> Option<Outcome> {
        self.regression.iter().map(|check| check.outcome).max()
    }
}

/// The figure that stands for a server's speed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Speed {
    /// Ok requests a second, over the baseline's.
    #[default]
    OkPerSec,
    /// At a fixed rate: the baseline's p50 over its own.
    P50,
}

/// A figure over all runs, and its 95% interval. One run gives no interval.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Estimate {
    /// The mean.
    pub mean: Option<f64>,
    /// The interval's lower end.
    pub low: Option<f64>,
    /// The interval's upper end.
    pub high: Option<f64>,
}

/// One row's figure over another's, and its 95% interval.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ratio {
    /// The ratio.
    pub value: Option<f64>,
    /// The interval's lower end.
    pub low: Option<f64>,
    /// The interval's upper end.
    pub high: Option<f64>,
    /// How the servers' own ratio stands to it, when throng was the limit.
    pub bound: Option<Bound>,
}

/// What a ratio means when throng was the limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    /// throng held this target back.
    AtLeast,
    /// throng held the baseline back.
    AtMost,
    /// throng held both back.
    Unknown,
}

/// How a point stands to the baseline.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It is the baseline.
    Baseline,
    /// The ratio's interval is above 1.
    Faster,
    /// The ratio's interval is below 1.
    Slower,
    /// The interval holds 1, there is none, or throng's own limit could explain it.
    #[default]
    Inconclusive,
    /// Its ok replies and the baseline's are different kinds of answer, so there is no ratio.
    Unlike,
}

/// A load level as one number: whichever of the two the study varied.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Load {
    /// Connections in total.
    Connections(u64),
    /// Requests a second.
    Rate(f64),
}

/// One target in one case, over all load levels.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TargetSummary {
    /// The target's name.
    pub target: String,
    /// The case's name.
    pub case: String,
    /// If connections and rates both vary, each count has a summary of its rates. Otherwise null.
    pub connections: Option<u64>,
    /// The highest mean of its points.
    pub peak_ok_per_sec: Option<f64>,
    /// That rate for 24 hours.
    pub peak_ok_per_day: Option<f64>,
    /// The level of the peak.
    pub peak_at: Option<Load>,
    /// Whether throng was the limit there, so that the server's peak may be higher.
    pub peak_is_bound: bool,
    /// The lowest level that reaches 90% of the peak.
    pub knee: Option<Load>,
    /// The level before the knee, if the server was already saturated at the knee. The true one
    /// then lies between the two.
    #[serde(default)]
    pub knee_above: Option<Load>,
    /// Whether the rate kept up with the load to the highest level, so that the true knee may lie beyond.
    pub still_rising: bool,
    /// Whether the knee is the lowest level, so that the true one may lie below.
    pub flat_from_the_start: bool,
    /// The lowest level with a request that failed or was not ok, or with a run that died.
    pub first_errors: Option<Load>,
    /// The price of a million requests, at the peak for 30 days.
    pub cost_per_million: Option<f64>,
}

/// What a target gives for its price, over all cases.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    /// The target's name.
    pub target: String,
    /// Per month.
    pub price: f64,
    /// The sum of its cases' peaks. Null if a case has none.
    pub summed_ok_per_sec: Option<f64>,
    /// The price over that sum.
    pub price_per_rate: Option<f64>,
}

/// The verdict of `--max-regression`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RegressionCheck {
    /// The first limit, as a share.
    pub limit: f64,
    /// Every limit that was applied, such as `p99=10%`.
    #[serde(default)]
    pub limits: Vec<String>,
    /// Indexes into `points`: those that failed.
    pub regressed: Vec<usize>,
    /// Indexes into `points`: those that are undecided.
    pub doubtful: Vec<usize>,
}

impl RegressionCheck {
    /// The worst outcome of any point.
    pub fn outcome(&self) -> Outcome {
        match (&self.regressed[..], &self.doubtful[..]) {
            ([], []) => Outcome::Pass,
            ([], _) => Outcome::Undecided,
            _ => Outcome::Fail,
        }
    }
}

/// One point, held against one limit of `--max-regression`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LimitCheck {
    /// Such as `p99=10%`. Null if the finding holds for every limit, as when a run died.
    pub limit: Option<String>,
    /// What the runs show.
    pub outcome: Outcome,
    /// What was seen and, if it is undecided, what would decide it.
    pub reason: String,
}

/// What a gate says, from best to worst.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The runs show that it holds.
    Pass,
    /// The runs show neither.
    Undecided,
    /// The runs show that it does not hold.
    Fail,
}
