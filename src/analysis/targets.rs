//! One target over its load levels: the peak, the knee, the first errors and the cost.

use std::collections::BTreeMap;

use super::point::is_held_back;
use super::{group_by, has};
use crate::results::{Cost, Load, Point, TargetSummary, WarningCode};

const KNEE_SHARE: f64 = 0.9;
/// A server is saturated once its rate grows by less than this share of what the load does.
const KEEPING_UP: f64 = 0.8;
const SECONDS_A_DAY: f64 = 86_400.0;
const DAYS_A_MONTH: f64 = 30.0;

/// Whether one target's points in one case are several rates at each of several connection counts.
/// The steps of a search are not, though both vary. A sweep that was cut short lacks some points.
pub fn is_grid(points: &[Point], is_one_sweep: bool) -> bool {
    let counts = group_by(points, |point| point.level.connections).len();
    let rates = group_by(points, |point| point.level.rate.map(f64::to_bits)).len();
    counts > 1 && rates > 1 && (is_one_sweep || counts * rates == points.len())
}

/// `points` are one target's in one case, by rising load, and at least one. In a grid, they are
/// those at `connections`.
pub fn summarise(
    points: &[Point],
    connections: Option<u64>,
    prices: &BTreeMap<String, f64>,
) -> TargetSummary {
    let first = &points[0];
    let only_connections_vary = points.len() > 1
        && points.iter().all(|point| {
            (point.level.rate, point.level.rate_end) == (first.level.rate, first.level.rate_end)
        });
    let load = |point: &Point| {
        let rate = point.level.rate_end.or(point.level.rate).filter(|_| !only_connections_vary);
        rate.map(Load::Rate).or(point.level.connections.map(Load::Connections))
    };
    let rates = || points.iter().filter_map(|point| Some((point.ok_per_sec.mean?, point)));
    let peak = rates().rev().max_by(|a, b| a.0.total_cmp(&b.0));
    let working = peak.filter(|(peak, _)| *peak > 0.0);
    let knee =
        working.and_then(|(peak, _)| rates().position(|(rate, _)| rate >= KNEE_SHARE * peak));
    let before_knee = knee.and_then(|place| {
        let (before, at) = (rates().nth(place.checked_sub(1)?)?.1, rates().nth(place)?.1);
        let per_load = |point: &Point| {
            let load = match load(point)? {
                Load::Connections(count) => count as f64,
                Load::Rate(rate) => rate,
            };
            Some(point.ok_per_sec.mean? / load)
        };
        let fell_behind = per_load(at)? < KEEPING_UP * per_load(before)?
            || !only_connections_vary && has(&at.warnings, WarningCode::RateMissed);
        (fell_behind && !is_held_back(at)).then_some(before)
    });
    let per_day = peak.map(|(peak, _)| peak * SECONDS_A_DAY);
    let has_errors = |point: &&Point| {
        point.errors.is_some_and(|errors| errors > 0)
            || has(&point.warnings, WarningCode::TargetDied)
    };
    TargetSummary {
        target: first.target.clone(),
        case: first.case.clone(),
        connections,
        peak_ok_per_sec: peak.map(|(peak, _)| peak),
        peak_ok_per_day: per_day,
        peak_at: working.and_then(|(_, point)| load(point)),
        peak_is_bound: working.is_some_and(|(_, point)| is_held_back(point)),
        knee: knee.and_then(|place| load(rates().nth(place)?.1)),
        knee_above: before_knee.and_then(load),
        still_rising: before_knee.is_none()
            && knee.is_some_and(|place| place > 0 && place + 1 == points.len()),
        flat_from_the_start: knee == Some(0),
        first_errors: points.iter().find(has_errors).and_then(load),
        cost_per_million: (prices.get(&first.target).zip(working.and(per_day)))
            .map(|(price, per_day)| price / (per_day * DAYS_A_MONTH) * 1e6),
    }
}

pub fn costs(
    targets: &[&str],
    summaries: &[TargetSummary],
    prices: &BTreeMap<String, f64>,
) -> Vec<Cost> {
    let cases = group_by(summaries, |summary| &summary.case).len();
    let cost = |target: &&str| {
        let price = *prices.get(*target)?;
        let own = summaries.iter().filter(|summary| summary.target == *target);
        let peaks: Vec<f64> = (group_by(own, |summary| &summary.case).iter())
            .filter_map(|case| case.iter().filter_map(|it| it.peak_ok_per_sec).reduce(f64::max))
            .collect();
        let sum = (peaks.len() == cases).then(|| peaks.iter().sum::<f64>());
        Some(Cost {
            target: target.to_string(),
            price,
            summed_ok_per_sec: sum,
            price_per_rate: sum.filter(|sum| *sum > 0.0).map(|sum| price / sum),
        })
    };
    targets.iter().filter_map(cost).collect()
}
