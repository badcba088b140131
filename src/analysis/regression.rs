//! Holds a comparison against `--max-regression`.

use std::fmt;
use std::str::FromStr;

use super::comparison::{self, ERRORS_APART, FALLING_BEHIND};
use super::point::is_held_back;
use super::pooled::Pooled;
use super::samples::Figure;
use super::{has, statistics};
use crate::metrics::Summary;
use crate::plan::units::parse_number;
use crate::results::WarningCode::{
    CarryOver, ClientLimit, GeneratorPaused, Outage, PartialResult, RateMissed, StalledRequests,
    StreamLimit, TargetDied, UnlikeRuns, UnservedConnections,
};
use crate::results::{
    Bound, Estimate, LimitCheck, Outcome, Point, Ratio, Record, RegressionCheck, Verdict,
};

/// The most runs a side that an undecided check advises.
const MOST_RUNS: usize = 100;
/// The same for short runs, as a multiple of the time that they took.
const MOST_BUDGETS: f64 = 30.0;

/// How much worse than the baseline a figure may be: `5%`, `p99=10%` or `errors=0.1%`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RegressionLimit {
    /// `None` for throughput, or p50 at a fixed rate.
    figure: Option<(&'static str, Figure)>,
    /// For errors, in percentage points.
    percent: f64,
}

const RPS: (&str, Figure) = ("rps", Figure::Throughput);
const ERRORS: (&str, Figure) = ("errors", Figure::Errors);

impl FromStr for RegressionLimit {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let typed = typed.to_lowercase();
        let (name, percent) = typed.split_once('=').unwrap_or(("", &typed));
        let latencies = (Summary::default().figures().into_iter())
            .filter_map(|(name, _)| Some((name, Figure::of_latency(name)?)));
        let figure = latencies.chain([RPS, ERRORS]).find(|(known, _)| *known == name.trim());
        if figure.is_none() && !name.trim().is_empty() {
            return Err("name a figure such as p50, p99, p99.9, mean, rps or errors");
        }
        // A bare number is refused: 0.5 could mean 0.5% or half.
        let percent = (percent.trim().strip_suffix('%'))
            .and_then(|number| parse_number(number.trim()).ok())
            .ok_or("give a percentage, such as 5%, p99=10% or errors=0.1%")?;
        if percent >= 100.0 && [None, Some(RPS), Some(ERRORS)].contains(&figure) {
            return Err("give a percentage below 100%, such as 5%");
        }
        Ok(Self { figure, percent })
    }
}

impl fmt::Display for RegressionLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.figure {
            None => write!(f, "{}%", self.percent),
            Some((name, _)) => write!(f, "{name}={}%", self.percent),
        }
    }
}

/// Errors are often quick, so they would pass any limit on latency. Every gate has one on them.
pub fn with_implied(limits: &[RegressionLimit]) -> Vec<RegressionLimit> {
    let is_implied = !limits.is_empty() && limits.iter().all(|it| it.figure != Some(ERRORS));
    let implied = RegressionLimit { figure: Some(ERRORS), percent: 100.0 * ERRORS_APART };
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

/// The finding for a point of the baseline that `target` lacks.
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
    let base = match comparable(row, base) {
        Ok(base) => base,
        Err(finding) => return vec![finding],
    };
    let mut checks: Vec<_> =
        limits.iter().map(|limit| limit.measure(row, base).check(limit, row, base)).collect();
    if checks.iter().all(|check| check.outcome != Outcome::Fail) {
        let unfinished = "is from an unfinished sweep; finish it with --resume";
        let doubt = is_unfinished.then_some(unfinished).or(doubt(row, base));
        checks.extend(doubt.map(|reason| finding(Outcome::Undecided, reason)));
    }
    checks
}

/// Whether more rounds could still decide the row. Its intervals are widened by `caution`.
pub fn awaits_rounds(
    row: &Pooled,
    base: &Pooled,
    limits: &[RegressionLimit],
    caution: f64,
) -> bool {
    if comparable(row, Some(base)).is_err() {
        return false;
    }
    let can_pass = doubt(row, base).is_none();
    let mut awaits = false;
    for limit in limits {
        let worsening = limit.measure(row, base);
        match (worsening.outcome(caution), worsening.outcome(0.0)) {
            (Outcome::Fail, _) => return false,
            (Outcome::Undecided, Outcome::Fail) => awaits = true,
            (Outcome::Undecided, Outcome::Pass) => awaits |= can_pass,
            _ => {}
        }
    }
    awaits
}

/// The baseline, or else a finding that holds whatever the figures are.
fn comparable<'a, 'b>(
    row: &Pooled,
    base: Option<&'a Pooled<'b>>,
) -> Result<&'a Pooled<'b>, LimitCheck> {
    let undecided = |reason: &str| Err(finding(Outcome::Undecided, reason));
    if let crashes @ 1.. = row.records().filter(|run| crashed(run)).count() {
        let reason = format!("died or had an outage in {crashes} of {} runs", row.runs_made());
        return Err(finding(Outcome::Fail, reason));
    } else if row.has(Outage) && !row.has(ClientLimit) && !row.has(GeneratorPaused) {
        return Err(finding(Outcome::Fail, "had an outage that lasted for several runs"));
    }
    let Some(base) = base else {
        return undecided("has no like in the baseline; run the baseline there too");
    };
    let either = |code| row.has(code) || base.has(code);
    if row.point.verdict == Verdict::Unlike {
        undecided("gives another kind of answer than the baseline; see replies_differ")
    } else if either(UnlikeRuns) || either(PartialResult) {
        undecided("is not like for like with the baseline; run both whole and alike")
    } else if base.point.ok_per_sec.mean <= Some(0.0) {
        undecided("has a baseline without an ok request; run the baseline again")
    } else if row.point.ok_per_sec.mean == Some(0.0) && !row.has(ClientLimit) {
        // No noise explains that.
        Err(finding(Outcome::Fail, "had no ok request"))
    } else {
        Ok(base)
    }
}

/// What leaves a failure standing, and keeps the figures from showing a pass.
fn doubt(row: &Pooled, base: &Pooled) -> Option<&'static str> {
    let either = |code| row.has(code) || base.has(code);
    let doubts = [
        (base.records().any(crashed), "has a baseline that died; run that again"),
        (either(RateMissed), "or its baseline missed the rate; raise -c or lower -R"),
        (either(UnservedConnections), "or its baseline left connections unserved; lower -c"),
        (either(StreamLimit), "or its baseline allowed too few streams; lower --streams"),
        (
            row.has(StalledRequests) && !base.has(StalledRequests),
            "left requests unanswered, unlike its baseline; see stalled_requests",
        ),
        (either(Outage), "or its baseline had an outage; run both again"),
        (
            either(CarryOver),
            "or its baseline was slowed by another target; give longer runs with -d",
        ),
    ];
    doubts.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
}

impl RegressionLimit {
    fn measure(&self, row: &Pooled, base: &Pooled) -> Worsening {
        let of = |figure| Worsening::new(figure, self.percent / 100.0, row, base);
        match self.figure {
            Some(figure) => of(figure),
            None if row.is_paced() => {
                // The median does not show a server that leaves some of its requests unanswered.
                let falls_behind = FALLING_BEHIND.iter().any(|code| row.has(*code));
                let by_p50 = of(("p50", Figure::P50));
                (falls_behind.then(|| of(RPS)))
                    .filter(|by_rate| by_rate.outcome(1.0) > by_p50.outcome(1.0))
                    .unwrap_or(by_p50)
            }
            None => of(RPS),
        }
    }
}

/// The share by which a row's figure is worse than the baseline's, against its limit.
struct Worsening {
    figure: (&'static str, Figure),
    limit: f64,
    by: Estimate,
    /// How the servers' own share stands to that.
    bound: Option<Bound>,
}

impl Worsening {
    fn new(figure: (&'static str, Figure), limit: f64, row: &Pooled, base: &Pooled) -> Self {
        let (by, bound) = match figure.1 {
            Figure::Throughput => {
                let Ratio { value, low, high, .. } = comparison::throughput(row, base);
                let [mean, low, high] = [value, high, low].map(|ratio| Some(1.0 - ratio?));
                let bound = comparison::bound(is_held_back(&base.point), is_held_back(&row.point));
                (Estimate { mean, low, high }, bound)
            }
            Figure::Errors if row.point.errors == Some(0) => {
                // However the baseline's errors vary, and whatever caused them, none are no rise.
                let rise = comparison::errors(row, base);
                (Estimate { high: rise.high.map(|high| high.min(0.0)), ..rise }, None)
            }
            Figure::Errors => {
                let [ours, theirs] = [row, base].map(|side| {
                    side.point.errors > Some(0)
                        && (side.has(ClientLimit) || side.has(GeneratorPaused))
                });
                (comparison::errors(row, base), comparison::bound(theirs, ours))
            }
            latency => {
                let Ratio { value, low, high, bound } = comparison::latency(row, base, latency);
                let [mean, low, high] = [value, low, high].map(|ratio| Some(ratio? - 1.0));
                (Estimate { mean, low, high }, bound)
            }
        };
        Self { figure, limit, by, bound }
    }

    /// The one rule of the gate, on an interval that is widened by a factor. With 0, it gives the
    /// outcome that endless rounds would, if the figure stayed as it is.
    fn outcome(&self, widening: f64) -> Outcome {
        let Estimate { mean: Some(mean), low: Some(low), high: Some(high) } = self.by else {
            return Outcome::Undecided;
        };
        // Widened on the log scale, a ratio's ends stay above zero.
        let widened = |end: f64| match self.figure.1 {
            Figure::Errors => mean + widening * (end - mean),
            _ if end == mean => mean,
            Figure::Throughput => 1.0 - (1.0 - mean) * ((1.0 - end) / (1.0 - mean)).powf(widening),
            _ => (1.0 + mean) * ((1.0 + end) / (1.0 + mean)).powf(widening) - 1.0,
        };
        match self.bound {
            None | Some(Bound::AtMost) if widened(high) <= self.limit => Outcome::Pass,
            None | Some(Bound::AtLeast) if widened(low) > self.limit => Outcome::Fail,
            _ => Outcome::Undecided,
        }
    }

    fn check(&self, limit: &RegressionLimit, row: &Pooled, base: &Pooled) -> LimitCheck {
        let outcome = self.outcome(1.0);
        let reason = match self.by.mean {
            None => "or its baseline lacks that figure; record it on both sides".into(),
            Some(by) if outcome == Outcome::Undecided => {
                format!("{}; {}", self.describe(by), self.advice(row, base))
            }
            Some(by) => self.describe(by),
        };
        LimitCheck { limit: Some(limit.to_string()), outcome, reason }
    }

    fn describe(&self, worse_by: f64) -> String {
        let (start, decimals, [better, worse]) = match self.figure {
            RPS => ("is".into(), 1, ["% faster", "% slower"]),
            ERRORS => ("has errors that are".into(), 2, [" points lower", " points higher"]),
            (name, _) => (format!("has a {name} that is"), 1, ["% shorter", "% longer"]),
        };
        let amount = |share: f64| {
            let direction = if share < 0.0 { better } else { worse };
            format!("{:.decimals$}{direction}", 100.0 * share.abs())
        };
        let interval = (self.by.low.zip(self.by.high))
            .map(|(low, high)| format!(", between {} and {}", amount(low), amount(high)));
        format!("{start} {}{}", amount(worse_by), interval.unwrap_or_default())
    }

    /// What would decide it.
    fn advice(&self, row: &Pooled, base: &Pooled) -> String {
        let Estimate { mean: Some(mean), low: Some(low), high: Some(high) } = self.by else {
            return "one run gives no interval, so give each side three or more".into();
        };
        let share = (self.limit - mean) / (if mean > self.limit { low } else { high } - mean);
        let runs = row.point.runs.min(base.point.runs);
        let cut_off = if mean > self.limit { row } else { base }.point.cut_off_share.unwrap_or(0.0);
        if self.bound.is_some() {
            "throng's own limit or pause could explain that, so give it cores of its own".into()
        } else if self.figure == RPS && cut_off >= (self.limit - mean).abs() {
            "the requests in flight at each run's end could explain that, so lengthen -d".into()
        } else if !row.is_paired_with(base) && row.has_short_runs() {
            "measure both in one sweep, where the machine's noise cancels".into()
        } else if row.has_short_runs() {
            match share.powi(-2).ceil() {
                times @ ..=MOST_BUDGETS => {
                    format!("about {times} times the --budget would decide it")
                }
                _ => "it is too close to the limit to decide, so change the limit".into(),
            }
        } else {
            match statistics::runs_to_narrow(runs, share, MOST_RUNS) {
                Some(runs) => format!("about {runs} runs a side would decide it"),
                None => format!(
                    "it would take over {MOST_RUNS} runs a side, so lengthen -d or change the limit"
                ),
            }
        }
    }
}
