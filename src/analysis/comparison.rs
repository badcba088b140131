//! How one point stands to another.

use super::point::is_held_back;
use super::pooled::Pooled;
use super::samples::Figure;
use super::statistics;
use crate::results::WarningCode::{self, RateMissed, StalledRequests, UnservedConnections};
use crate::results::{Bound, Estimate, Ratio, Speed, Verdict};

/// Error shares that are further apart than this make one side worse, however quick it is.
pub const ERRORS_APART: f64 = 0.01;
/// With one of these, ok/s can fall although the rate is fixed.
pub const FALLING_BEHIND: [WarningCode; 3] = [RateMissed, StalledRequests, UnservedConnections];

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
    let figure = Figure::Throughput;
    let ratio = match row.pairs(base) {
        Some(pairs) => pairs.ratio(figure),
        None => statistics::ratio(&row.repeats(figure), &base.repeats(figure)),
    };
    let bound = bound(is_held_back(&row.point), is_held_back(&base.point));
    // Every run of a slow server loses the same requests at its end, so no number of rounds shows it.
    let low = statistics::widened(ratio.value, ratio.low, -1.0, base.point.cut_off_share);
    let high = statistics::widened(ratio.value, ratio.high, 1.0, row.point.cut_off_share);
    Ratio { value: ratio.value, low, high, bound: ratio.value.and(bound) }
}

/// A figure of the row's latency over the baseline's. Time that throng lost made it too high.
pub fn latency(row: &Pooled, base: &Pooled, figure: Figure) -> Ratio {
    let time = |side: &Pooled| figure.in_summary(side.point.latency_ms).filter(|ms| *ms > 0.0);
    let Some((ours, theirs)) = time(row).zip(time(base)) else {
        return Ratio::default();
    };
    let ratio = match row.pairs(base) {
        Some(pairs) => pairs.ratio(figure),
        None => statistics::time_ratio(ours / theirs, &row.repeats(figure), &base.repeats(figure)),
    };
    Ratio { bound: bound(is_held_back(&base.point), is_held_back(&row.point)), ..ratio }
}

/// The row's share of errors less the baseline's.
pub fn errors(row: &Pooled, base: &Pooled) -> Estimate {
    let figure = Figure::Errors;
    match row.pairs(base) {
        Some(pairs) => pairs.difference(figure),
        None => statistics::difference(&row.repeats(figure), &base.repeats(figure)),
    }
}

/// At a fixed rate every healthy server has the same throughput, so latency tells them apart.
/// A side that fell short, by errors, by missing the rate or by leaving requests unanswered, gets the
/// worse of the two ratios.
pub fn speed(row: &Pooled, base: &Pooled) -> (Speed, Ratio, Verdict) {
    let by_rate = throughput(row, base);
    let is_behind = |side: &Pooled| FALLING_BEHIND.iter().any(|code| side.has(*code));
    let is_unanswered = is_behind(row)
        && by_rate.high.is_some_and(|high| high < 1.0 - ERRORS_APART)
        || is_behind(base) && by_rate.low.is_some_and(|low| low * (1.0 - ERRORS_APART) > 1.0);
    let by_p50 = (row.is_paced() && base.is_paced()).then(|| latency(base, row, Figure::P50));
    let by_p50 = by_p50.filter(|by_p50| {
        by_rate.value.zip(by_p50.value).is_some_and(|(by_rate, by_p50)| {
            let more_errors = errors(row, base).mean.unwrap_or_default();
            let falls_short = match more_errors.abs() > ERRORS_APART {
                true => more_errors > 0.0,
                false if is_unanswered || row.has(RateMissed) || base.has(RateMissed) => {
                    by_rate < 1.0
                }
                false => return true,
            };
            falls_short == (by_p50 < by_rate)
        })
    });
    let (figure, ratio) = by_p50.map_or((Speed::OkPerSec, by_rate), |ratio| (Speed::P50, ratio));
    let rates = row.repeats(Figure::Throughput);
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
