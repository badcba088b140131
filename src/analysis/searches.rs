//! Holds each target's highest rate against the baseline's.

use super::comparison::bound;
use super::group_by;
use super::study::conclude;
use crate::results::{
    FileError, Limit, Ratio, Record, SearchResult, StudyResult, StudyRun, TargetSearch, Verdict,
    WarningCode,
};

/// Each case begins with the baseline's search.
pub fn compare_searches(searches: &mut [TargetSearch]) -> Result<(), FileError> {
    for mut case in group_by(searches, |row| row.case.clone()) {
        let base = case.remove(0);
        (base.verdict, base.ratio.value) = (Verdict::Baseline, base.search.max_rate.map(|_| 1.0));
        for row in case {
            (row.ratio, row.verdict) = ratio(&row.search, &base.search);
            check_replies(row, base)?;
        }
    }
    Ok(())
}

/// Where the server's own limit lies. It has no upper end unless the server failed a rate.
fn limits(search: &SearchResult) -> (f64, f64) {
    let margin = 1.0 + 2.0 * search.noise.unwrap_or(0.0);
    let is_servers = matches!(search.limited_by, Some(Limit::Server | Limit::ServerDied));
    let failing = search.failing_rate.filter(|_| is_servers && !search.interrupted);
    (search.max_rate.unwrap_or(0.0) / margin, failing.map_or(f64::INFINITY, |rate| rate * margin))
}

fn ratio(ours: &SearchResult, base: &SearchResult) -> (Ratio, Verdict) {
    let ((low, high), (base_low, base_high)) = (limits(ours), limits(base));
    let verdict = match (low > base_high, high < base_low) {
        (true, _) => Verdict::Faster,
        (_, true) => Verdict::Slower,
        _ => Verdict::Inconclusive,
    };
    let known = |ratio: f64| Some(ratio).filter(|ratio| ratio.is_normal());
    let ratio = ours.max_rate.zip(base.max_rate).map(|(rate, base_rate)| Ratio {
        value: Some(rate / base_rate),
        low: known(low / base_high),
        high: known(high / base_low),
        bound: bound(high.is_infinite(), base_high.is_infinite()),
    });
    (ratio.unwrap_or_default(), verdict)
}

/// The two answers' runs make a study, which tells whether they got the same kind of reply.
fn check_replies(row: &mut TargetSearch, base: &TargetSearch) -> Result<(), FileError> {
    let answer = |of: &TargetSearch| {
        let record = Record::Whole(of.search.answer()?.clone().into());
        Some(StudyRun::new(&of.target, &of.case, record))
    };
    let Some(runs) = [answer(base), answer(row)].into_iter().collect() else { return Ok(()) };
    let mut study = StudyResult::of(runs);
    conclude(&mut study, &[])?;
    for point in study.points.into_iter().filter(|point| point.target == row.target) {
        if point.verdict == Verdict::Unlike {
            (row.ratio, row.verdict) = (Ratio::default(), Verdict::Unlike);
        }
        let differ = point.warnings.into_iter().filter(|it| it.code == WarningCode::RepliesDiffer);
        row.warnings.extend(differ);
    }
    Ok(())
}
