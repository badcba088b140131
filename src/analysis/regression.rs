//! Holds a comparison against `--max-regression`.

use std::fmt;
use std::str::FromStr;

use super::comparison::{self, ERRORS_APART};
use super::point::Pooled;
use super::{has, statistics};
use crate::plan::units::parse_number;
use crate::results::WarningCode::{
    ClientLimit, GeneratorPaused, Outage, PartialResult, RateMissed, TargetDied, UnlikeRuns,
};
use crate::results::{
    Bound, Estimate, LimitCheck, Outcome, Point, Ratio, Record, RegressionCheck, Summary, Verdict,
};

/// The most runs a side that an undecided check advises.
const MOST_RUNS: usize = 100;

/// How much worse than the baseline a figure may be: `5%`, `p99=10%` or `errors=0.1%`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RegressionLimit {
    figure: Figure,
    percent: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Figure {
    /// Throughput, or p50 at a fixed rate.
    Speed,
    Throughput,
    /// One of [`Summary::figures`].
    Latency(&'static str),
    /// In percentage points.
    Errors,
}

impl FromStr for RegressionLimit {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let typed = typed.to_lowercase();
        let (name, percent) = typed.split_once('=').unwrap_or(("", &typed));
        let figure = match name.trim() {
            "" => Figure::Speed,
            "rps" => Figure::Throughput,
            "errors" => Figure::Errors,
            name => (Summary::default().figures().iter().find(|(known, _)| *known == name))
                .map(|(name, _)| Figure::Latency(name))
                .ok_or("name a figure such as p50, p99, p99.9, mean, rps or errors")?,
        };
        // A bare number is refused: 0.5 could mean 0.5% or half.
        let percent = (percent.trim().strip_suffix('%'))
            .and_then(|number| parse_number(number.trim()).ok())
            .ok_or("give a percentage, such as 5%, p99=10% or errors=0.1%")?;
        if percent >= 100.0 && !matches!(figure, Figure::Latency(_)) {
            return Err("give a percentage below 100%, such as 5%");
        }
        Ok(Self { figure, percent })
    }
}

impl fmt::Display for RegressionLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.figure {
            Figure::Speed => write!(f, "{}%", self.percent),
            Figure::Throughput => write!(f, "rps={}%", self.percent),
            Figure::Latency(name) => write!(f, "{name}={}%", self.percent),
            Figure::Errors => write!(f, "errors={}%", self.percent),
        }
    }
}

/// Errors are often quick, so they would pass any limit on latency. Every gate has one on them.
pub fn with_implied(limits: &[RegressionLimit]) -> Vec<RegressionLimit> {
    let is_implied = !limits.is_empty() && limits.iter().all(|it| it.figure != Figure::Errors);
    let implied = RegressionLimit { figure: Figure::Errors, percent: 100.0 * ERRORS_APART };
    limits.iter().copied().chain(is_implied.then_some(implied)).collect()
}

pub fn summarise(points: &[Point], limits: &[RegressionLimit]) -> Option<RegressionCheck> {
    let with = |outcome| {
        (0..points.len()).filter(|at| points[*at].regression_outcome() == Some(outcome)).collect()
    };
    Some(RegressionCheck {
        limit: limits.first()?.percent / 100.0,
        limits: limits.iter().map(ToString::to_string).collect(),
        regressed: with(Outcome::Fail),
        doubtful: with(Outcome::Undecided),
    })
}

fn finding(outcome: Outcome, reason: impl Into<String>) -> LimitCheck {
    LimitCheck { limit: None, outcome, reason: reason.into() }
}

/// For a point of the baseline that `target` lacks.
pub fn missing(target: &str) -> LimitCheck {
    finding(Outcome::Undecided, format!("has no like in {target}; run {target} there too"))
}

/// Whether the server died or was out, unless throng may have caused what looks like it.
fn crashed(run: &Record) -> bool {
    let has = |code| has(run.warnings(), code);
    let is_own_fault = has(ClientLimit) || has(GeneratorPaused);
    has(TargetDied) || !is_own_fault && (has(Outage) || run.ok_per_sec().is_none())
}

/// `is_unfinished` says that a sweep behind the comparison lacks some of its runs.
pub fn judge(
    row: &Pooled,
    base: Option<&Pooled>,
    limits: &[RegressionLimit],
    is_unfinished: bool,
) -> Vec<LimitCheck> {
    if limits.is_empty() {
        return Vec::new();
    }
    let undecided = |reason: &str| vec![finding(Outcome::Undecided, reason)];
    if let crashes @ 1.. = row.records.iter().filter(|run| crashed(run)).count() {
        let reason = format!("died or had an outage in {crashes} of {} runs", row.records.len());
        return vec![finding(Outcome::Fail, reason)];
    }
    let Some(base) = base else {
        return undecided("has no like in the baseline; run the baseline there too");
    };
    let either = |code| row.has(code) || base.has(code);
    if row.point.verdict == Verdict::Unlike {
        return undecided("gives another kind of answer than the baseline; see replies_differ");
    } else if either(UnlikeRuns) || either(PartialResult) {
        return undecided("is not like for like with the baseline; run both whole and alike");
    } else if base.point.ok_per_sec.mean <= Some(0.0) {
        return undecided("has a baseline without an ok request; run the baseline again");
    } else if row.point.ok_per_sec.mean == Some(0.0) && !row.has(ClientLimit) {
        // No noise explains that.
        return vec![finding(Outcome::Fail, "had no ok request")];
    }
    let mut checks: Vec<_> = limits.iter().map(|limit| limit.check(row, base)).collect();
    // These leave a failure standing, and keep the figures from showing a pass.
    let doubts = [
        (is_unfinished, "is from an unfinished sweep; finish it with --resume"),
        (base.records.iter().any(|run| crashed(run)), "has a baseline that died; run that again"),
        (either(RateMissed), "or its baseline missed the rate; raise -c or lower -R"),
        (either(Outage), "or its baseline had an outage; run both again"),
    ];
    if checks.iter().all(|check| check.outcome != Outcome::Fail) {
        let doubt = doubts.iter().find(|(applies, _)| *applies);
        checks.extend(doubt.map(|(_, reason)| finding(Outcome::Undecided, *reason)));
    }
    checks
}

impl RegressionLimit {
    fn check(&self, row: &Pooled, base: &Pooled) -> LimitCheck {
        if self.figure != Figure::Speed || !row.is_paced() {
            return self.check_figure(self.figure, row, base);
        }
        // The median does not show a server that stops keeping up late in the run.
        let by_rate = row.has(RateMissed).then(|| self.check_figure(Figure::Throughput, row, base));
        let failed = by_rate.filter(|check| check.outcome == Outcome::Fail);
        failed.unwrap_or_else(|| self.check_figure(Figure::Latency("p50"), row, base))
    }

    fn check_figure(&self, figure: Figure, row: &Pooled, base: &Pooled) -> LimitCheck {
        let (worse, bound) = figure.worsening(row, base);
        let (outcome, reason) = match worse.mean {
            Some(by) => {
                let runs = row.point.runs.min(base.point.runs);
                let (outcome, advice) = decide(self.percent / 100.0, worse, bound, runs);
                (outcome, figure.describe(by, worse.low.zip(worse.high)) + &advice)
            }
            None => (
                Outcome::Undecided,
                "or its baseline lacks that figure; record it on both sides".into(),
            ),
        };
        LimitCheck { limit: Some(self.to_string()), outcome, reason }
    }
}

impl Figure {
    /// The share by which the row is worse, and how the servers' own share stands to that.
    fn worsening(self, row: &Pooled, base: &Pooled) -> (Estimate, Option<Bound>) {
        let rise = |Ratio { value, low, high, bound }| {
            let [mean, low, high] = [value, low, high].map(|ratio| Some(ratio? - 1.0));
            (Estimate { mean, low, high }, bound)
        };
        match self {
            Self::Speed | Self::Throughput => {
                let Ratio { value, low, high, .. } = comparison::throughput(row, base);
                let [mean, low, high] = [value, high, low].map(|ratio| Some(1.0 - ratio?));
                (Estimate { mean, low, high }, comparison::throughput(base, row).bound)
            }
            Self::Latency(name) => rise(comparison::latency(row, base, |latency| {
                latency.figures().iter().find(|(known, _)| *known == name)?.1
            })),
            Self::Errors => {
                let rise = comparison::errors(row, base);
                // However the baseline's errors vary, and whatever caused them, none are no rise.
                if row.point.errors == Some(0) {
                    return (Estimate { high: rise.high.map(|high| high.min(0.0)), ..rise }, None);
                }
                let [ours, theirs] = [row, base].map(|side| {
                    side.point.errors > Some(0)
                        && (side.has(ClientLimit) || side.has(GeneratorPaused))
                });
                (rise, comparison::bound(theirs, ours))
            }
        }
    }

    fn describe(self, worse_by: f64, interval: Option<(f64, f64)>) -> String {
        let (start, decimals, [better, worse]) = match self {
            Self::Speed | Self::Throughput => ("is".into(), 1, ["% faster", "% slower"]),
            Self::Latency(name) => (format!("has a {name} that is"), 1, ["% shorter", "% longer"]),
            Self::Errors => ("has errors that are".into(), 2, [" points lower", " points higher"]),
        };
        let amount = |share: f64| {
            format!(
                "{:.decimals$}{}",
                100.0 * share.abs(),
                if share < 0.0 { better } else { worse }
            )
        };
        let interval =
            interval.map(|(low, high)| format!(", between {} and {}", amount(low), amount(high)));
        format!("{start} {}{}", amount(worse_by), interval.unwrap_or_default())
    }
}

/// The outcome, and for an undecided one what would decide it.
fn decide(limit: f64, worse: Estimate, bound: Option<Bound>, runs: usize) -> (Outcome, String) {
    let undecided = |advice: &str| (Outcome::Undecided, format!("; {advice}"));
    let Estimate { mean: Some(mean), low: Some(low), high: Some(high) } = worse else {
        return undecided("one run gives no interval, so give each side three or more");
    };
    match bound {
        None | Some(Bound::AtMost) if high <= limit => (Outcome::Pass, String::new()),
        None | Some(Bound::AtLeast) if low > limit => (Outcome::Fail, String::new()),
        Some(_) => {
            undecided("throng's own limit or pause could explain that, so give it cores of its own")
        }
        None => {
            let end = if mean > limit { low } else { high };
            match statistics::runs_to_narrow(runs, (limit - mean) / (end - mean), MOST_RUNS) {
                Some(runs) => undecided(&format!("about {runs} runs a side would decide it")),
                None => undecided(&format!(
                    "it would take over {MOST_RUNS} runs a side, so lengthen -d or change the limit"
                )),
            }
        }
    }
}
