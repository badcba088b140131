//! Whether a row needs more rounds.

use super::point::{has_died, pool};
use super::pooled::Pooled;
use super::regression::{self, RegressionLimit};
use super::statistics::{caution, verdict_caution};
use super::{comparison, likeness};
use crate::results::{FileError, Point, Ratio, StudyRun, WarningCode};

/// Fewer rounds give an interval that says next to nothing.
pub const LEAST_ROUNDS: usize = 3;
/// Short runs add up to this much before they are trusted, or a pause every few seconds is missed.
const LEAST_MEASURED_S: f64 = 10.0;

/// How far an interval reaches to its wider side, as a share.
fn reach(value: Option<f64>, low: Option<f64>, high: Option<f64>) -> Option<f64> {
    let value = value.filter(|value| *value > 0.0)?;
    Some((high? / value).max(value / low?) - 1.0)
}

/// The precision of the point's ratio, or of its throughput if the study has one target.
pub fn precision_of(point: &Point, is_alone: bool) -> Option<f64> {
    let (rate, Ratio { value, low, high, .. }) = (point.ok_per_sec, point.ratio);
    if is_alone { reach(rate.mean, rate.low, rate.high) } else { reach(value, low, high) }
}

/// What the runs so far say about the rows of one case and level.
pub struct InterimAnalysis {
    /// For each row, whether to run it again.
    pub open: Vec<bool>,
    /// Whether one target's work reaches into another's short runs.
    pub has_carry_over: bool,
}

/// `rows` are the runs of each row, with the baseline first. None is empty.
pub fn look(
    rows: &[Vec<&StudyRun>],
    precision: Option<f64>,
    limits: &[RegressionLimit],
) -> Result<InterimAnalysis, FileError> {
    let rows = rows.iter().map(|runs| pool(runs, &[], true)).collect::<Result<Vec<_>, _>>()?;
    let has_carry_over = rows.iter().any(|row| row.has(WarningCode::CarryOver));
    Ok(InterimAnalysis { open: open_rows(&rows, precision, limits), has_carry_over })
}

fn open_rows(rows: &[Pooled], precision: Option<f64>, limits: &[RegressionLimit]) -> Vec<bool> {
    let limits = regression::with_implied(limits);
    let is_lost = |row: &Pooled| row.records().filter(|run| has_died(run)).count() >= LEAST_ROUNDS;
    let is_young = |row: &Pooled| {
        let measured_s: f64 = row.samples.iter().map(|sample| sample.elapsed_s).sum();
        row.runs_made() < LEAST_ROUNDS || row.has_short_runs() && measured_s < LEAST_MEASURED_S
    };
    let is_vague = |reach: Option<f64>, rounds| {
        reach.zip(precision).is_some_and(|(reach, wanted)| reach * caution(rounds) > wanted)
    };
    let base = Some(&rows[0])
        .filter(|base| rows.len() > 1 && !is_lost(base) && base.point.ok_per_sec.mean > Some(0.0));
    let needs_rounds = |row: &Pooled| match base {
        None => is_vague(precision_of(&row.point, true), row.point.runs),
        Some(base) if std::ptr::eq(row, base) || likeness::statuses(row, base).is_some() => false,
        Some(base) => {
            let rounds = row.pairs(base).map_or(row.point.runs, |pairs| pairs.count());
            let (_, Ratio { value, low, high, .. }, _) = comparison::speed(row, base);
            rounds < LEAST_ROUNDS
                || is_vague(reach(value, low, high), rounds)
                || regression::awaits_rounds(row, base, &limits, verdict_caution(rounds))
        }
    };
    let mut open: Vec<bool> =
        rows.iter().map(|row| !is_lost(row) && (is_young(row) || needs_rounds(row))).collect();
    // A ratio needs the baseline's run of the same round.
    open[0] = !is_lost(&rows[0]) && open.contains(&true);
    open
}
