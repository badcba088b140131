//! How one point stands to another, and the targets of a case to each other.

use super::point::{Pooled, is_held_back};
use super::statistics;
use crate::results::WarningCode::RateMissed;
use crate::results::{
    Bound, Estimate, Point, Ratio, Record, Speed, StudyResult, Summary, TargetSummary, Verdict,
};

/// Error shares that are further apart than this make one side worse, however quick it is.
pub const ERRORS_APART: f64 = 0.01;

/// What is known of a ratio whose top or bottom may be too low.
pub fn bound(top_is_low: bool, bottom_is_low: bool) -> Option<Bound> {
    match (top_is_low, bottom_is_low) {
        (false, false) => None,
        (true, false) => Some(Bound::AtLeast),
        (false, true) => Some(Bound::AtMost),
        (true, true) => Some(Bound::Unknown),
    }
}

/// The row's ok requests a second over the baseline's.
pub fn throughput(row: &Pooled, base: &Pooled) -> Ratio {
    let ratio = statistics::ratio(&row.each(Record::ok_per_sec), &base.each(Record::ok_per_sec));
    let bound = bound(is_held_back(&row.point), is_held_back(&base.point));
    Ratio { bound: ratio.value.and(bound), ..ratio }
}

/// A figure of the row's latency over the baseline's. Time that throng lost made it too high.
pub fn latency(row: &Pooled, base: &Pooled, figure: impl Fn(Summary) -> Option<f64>) -> Ratio {
    let time = |latency| figure(latency).filter(|ms| *ms > 0.0);
    let Some((a, b)) = time(row.point.latency_ms).zip(time(base.point.latency_ms)) else {
        return Ratio::default();
    };
    let [times, baseline] = [row, base].map(|side| side.each(|run| time(run.latency_ms())));
    let bound = bound(is_held_back(&base.point), is_held_back(&row.point));
    Ratio { bound, ..statistics::time_ratio(a / b, &times, &baseline) }
}

/// The row's share of errors less the baseline's.
pub fn errors(row: &Pooled, base: &Pooled) -> Estimate {
    let share = |run: &Record| {
        run.errors().filter(|(_, ended)| *ended > 0).map(|(errors, all)| errors as f64 / all as f64)
    };
    statistics::difference(&row.each(share), &base.each(share))
}

/// At a fixed rate every healthy server has the same throughput, so latency tells them apart.
/// A side that fell short, by errors or by missing the rate, gets the worse of the two ratios.
pub fn speed(row: &Pooled, base: &Pooled) -> (Speed, Ratio, Verdict) {
    let (by_rate, by_p50) = (throughput(row, base), latency(base, row, |latency| latency.p50));
    let is_by_latency = row.is_paced()
        && base.is_paced()
        && by_rate.value.zip(by_p50.value).is_some_and(|(by_rate, by_p50)| {
            let more_errors = errors(row, base).mean.unwrap_or_default();
            let falls_short = match more_errors.abs() > ERRORS_APART {
                true => more_errors > 0.0,
                false if row.has(RateMissed) || base.has(RateMissed) => by_rate < 1.0,
                false => return true,
            };
            falls_short == (by_p50 < by_rate)
        });
    let (figure, ratio) =
        if is_by_latency { (Speed::P50, by_p50) } else { (Speed::OkPerSec, by_rate) };
    let rates = row.each(Record::ok_per_sec);
    let alone_answers = base.point.ok_per_sec.high == Some(0.0)
        && rates.len() > 1
        && rates.iter().all(|rate| *rate > 0.0);
    let is_above = alone_answers || ratio.low.is_some_and(|low| low > 1.0);
    let is_below = ratio.high.is_some_and(|high| high < 1.0);
    let verdict = match bound(is_held_back(&row.point), is_held_back(&base.point)) {
        None | Some(Bound::AtLeast) if is_above => Verdict::Faster,
        None | Some(Bound::AtMost) if is_below => Verdict::Slower,
        _ => Verdict::Inconclusive,
    };
    (figure, ratio, verdict)
}

/// The targets of one case that have figures and the baseline's kind of answer.
pub struct Ranking<'a> {
    /// Best first, each with the point that stands for it: its peak, or its highest fixed rate.
    pub places: Vec<(&'a TargetSummary, &'a Point)>,
    /// Whether they all had one fixed rate, and are ranked by latency.
    pub is_paced: bool,
    /// The first, and those that it does not clearly beat.
    pub leaders: usize,
    /// Whether several lead although there are intervals, and throng was no limit.
    pub is_tie: bool,
}

impl<'a> Ranking<'a> {
    pub fn winner(&self) -> Option<&'a TargetSummary> {
        (self.leaders == 1 && self.places.len() > 1).then(|| self.places[0].0)
    }
}

/// `summaries` are those of one case.
pub fn rank<'a>(study: &'a StudyResult, summaries: &[&'a TargetSummary]) -> Ranking<'a> {
    let entry = |summary: &&'a TargetSummary| {
        let is_own = |target: &str, case: &str| target == summary.target && case == summary.case;
        let own = || study.points.iter().filter(|point| is_own(&point.target, &point.case));
        let top_rate = own().rfind(|point| point.level.rate.is_some() && point.runs > 0);
        let point = top_rate.or(own().find(|at| at.ok_per_sec.mean == summary.peak_ok_per_sec))?;
        let records = (study.runs.iter())
            .filter(|run| is_own(&run.target, &run.case) && run.record.level() == point.level)
            .map(|run| &run.record);
        let pooled = Pooled { point: point.clone(), records: records.collect() };
        own().all(|point| point.verdict != Verdict::Unlike).then_some((*summary, point, pooled))
    };
    let mut entries: Vec<_> = summaries.iter().filter_map(entry).collect();
    let rate = |point: &Point| (point.level.rate, point.level.rate_end);
    let is_paced =
        entries.iter().all(|(_, at, own)| own.is_paced() && rate(at) == rate(entries[0].1));
    let against = |row: &Pooled, base: &Pooled| match speed(row, base) {
        (Speed::P50, ..) if !is_paced => (throughput(row, base), Verdict::Inconclusive),
        (_, ratio, verdict) => (ratio, verdict),
    };
    // Where errors differ the ratios have no total order, so the best is found pair by pair.
    for first in 0..entries.len().min(2) {
        for other in first + 1..entries.len() {
            if against(&entries[other].2, &entries[first].2).0.value > Some(1.0) {
                entries.swap(first, other);
            }
        }
    }
    let close: Vec<Ratio> = (entries.iter().skip(1))
        .map(|(.., other)| against(&entries[0].2, other))
        .filter_map(|(ratio, verdict)| (verdict != Verdict::Faster).then_some(ratio))
        .collect();
    let holds_one =
        |ratio: &Ratio| ratio.bound.is_none() && ratio.low.is_some_and(|low| low <= 1.0);
    Ranking {
        places: entries.iter().map(|(summary, point, _)| (*summary, *point)).collect(),
        is_paced,
        leaders: close.len() + 1,
        is_tie: !close.is_empty() && close.iter().all(holds_one),
    }
}
