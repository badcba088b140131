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
/// quicker than its quickest reply, once it has had a tenth of the run and `TO_WARM_UP`.
const MOST_SPEED_UP: f64 = 10.0;
const TO_WARM_UP: Duration = Duration::from_secs(3);
/// This stands for any number of requests.
const UNLIMITED: u64 = 1 << 50;

/// Whether the plan's requirements fail, however the rest of the run goes.
pub fn is_lost(plan: &Plan, so_far: &Snapshot) -> bool {
    let steps = Vec::from_iter(so_far.step_names.iter().map(String::as_str));
    let (mut best, remaining) = (so_far.clone(), most_remaining(plan, so_far));
    best.span = Some(Duration::ZERO..plan.time_limit().unwrap_or(so_far.elapsed()));
    let as_is = RunResult::from_snapshot(plan.into(), &best, &steps);
    // Before its first reply, a slow server cannot be told from a dead one.
    let has_answered = so_far.tally.requests.completed + so_far.tally.requests.failed > 0;
    if has_answered && has(&warnings::warnings(&as_is), WarningCode::Outage) {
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
        let turns =
            limit.saturating_sub(elapsed).as_nanos() as f64 * MOST_SPEED_UP / quickest as f64;
        let in_flight = (plan.own_connections() * plan.streams * plan.pipeline) as f64;
        Some(requests.started.saturating_add((turns.ceil() * in_flight) as u64))
    });
    let most = by_time.into_iter().chain(plan.own_requests()).fold(UNLIMITED, u64::min);
    most.saturating_sub(requests.completed + requests.failed)
}
