//! Tells during a run that a requirement can no longer hold.
//!
//! It judges the best run that could still come of what has been measured: one in which every
//! remaining request is ok and takes no time.

use std::time::Duration;

use super::{has, requirements, warnings};
use crate::metrics::{Requests, Snapshot, Tally, Timing};
use crate::pace::Schedule;
use crate::plan::{Comparison, Figure, Plan, Requirement};
use crate::results::{RunResult, WarningCode};

/// A closed loop has no limit on its requests. The server is taken to get at most this many times
/// quicker than it has been, once it has had a tenth of the run and `TO_WARM_UP`.
const MOST_SPEED_UP: f64 = 10.0;
const TO_WARM_UP: Duration = Duration::from_secs(3);
/// This stands for any number of requests.
const UNLIMITED: u64 = 1 << 50;
/// This stands for the length of a run that only a count ends.
const NO_END: Duration = Duration::from_secs(3600);

/// Whether the plan's requirements fail, however the rest of the run goes.
pub fn is_lost(plan: &Plan, so_far: &Snapshot) -> bool {
    let steps = Vec::from_iter(so_far.step_names.iter().map(String::as_str));
    let (mut best, remaining) = (so_far.clone(), most_remaining(plan, so_far));
    // A longer run is allowed a longer break in the service.
    best.span = Some(Duration::ZERO..plan.time_limit().unwrap_or(NO_END));
    let as_is = RunResult::from_snapshot(plan.into(), &best, &steps);
    // While most of its requests still wait, a slow server or step cannot be told from a dead one.
    let is_known = |Tally { requests, .. }: &Tally| 2 * requests.ended() >= requests.started;
    let are_known = so_far.steps.values().chain([&so_far.tally]).all(is_known);
    if are_known && has(&warnings::warnings(&as_is), WarningCode::Outage) {
        return true;
    }
    let complete = |tally: &mut Tally| {
        tally.requests += Requests { completed: remaining, ok: remaining, ..Requests::default() };
        for timing in [Timing::Latency, Timing::Ttfb] {
            tally.timings[timing].record(0, remaining);
        }
    };
    if remaining > 0 {
        complete(&mut best.tally);
        (0..steps.len()).for_each(|step| complete(best.steps.entry(step).or_default()));
    }
    if plan.requests.is_some() {
        // The count may end the run at any moment.
        best.span.clone_from(&so_far.span);
    }
    let best = RunResult::from_snapshot(plan.into(), &best, &steps);
    requirements::check(&plan.requirements, &best).iter().any(|check| {
        let requirement = check.requirement.parse::<Requirement>().ok().zip(check.measured);
        requirement.is_some_and(|(requirement, best)| is_beyond(&requirement, best))
    })
}

/// Whether even the best value lies on the wrong side of the threshold.
fn is_beyond(requirement: &Requirement, best: f64) -> bool {
    use Comparison::*;
    let is_worse = match (requirement.figure, requirement.comparison) {
        (Figure::Rps, Above | AtLeast | Equal) => best <= requirement.threshold,
        (Figure::Rps, _) | (_, Above | AtLeast) => false,
        _ => best >= requirement.threshold,
    };
    is_worse && !requirement.holds_for(best)
}

/// The most requests that can still end, those in flight included.
fn most_remaining(plan: &Plan, so_far: &Snapshot) -> u64 {
    let (requests, elapsed) = (so_far.tally.requests, so_far.elapsed());
    let by_time = plan.time_limit().and_then(|limit| {
        if let Some(mut schedule) = Schedule::measured(plan) {
            return Some(schedule.due_before(limit));
        }
        let quickest = so_far.tally.timings[Timing::Latency].min();
        let quickest = quickest.filter(|_| elapsed >= TO_WARM_UP.max(limit / 10))?;
        let in_flight = (plan.own_connections() * plan.streams * plan.pipeline) as f64;
        // A script may have more requests in flight than the plan tells, which the rate shows.
        let per_sec = (in_flight * 1e9 / quickest as f64)
            .max(requests.started as f64 / elapsed.as_secs_f64());
        let more = MOST_SPEED_UP * per_sec * limit.saturating_sub(elapsed).as_secs_f64();
        Some(requests.started.saturating_add((more + in_flight) as u64))
    });
    let most = by_time.into_iter().chain(plan.own_requests()).fold(UNLIMITED, u64::min);
    most.saturating_sub(requests.ended())
}

#[cfg(test)]
mod tests;
