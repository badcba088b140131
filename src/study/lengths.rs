//! How long to make the runs of a sweep that was given no length.
//!
//! Short runs compare best, since the machine changes least between two of them. Each rule here
//! names something that a run must outlast if it is to show what a long one would.

use std::time::Duration;

use super::Target;
use super::run_rules::has_only_once_steps;
use crate::analysis;
use crate::plan::{Plan, Workload};
use crate::results::{RunResult, WarningCode};

pub const SHORTEST: Duration = Duration::from_millis(250);
/// Longer runs are kept apart, and judged one by one.
pub const LONGEST_SHORT: Duration = Duration::from_secs(2);
/// A run lasts this many response times, so that its start and its end are a small part of it.
pub const RESPONSE_TIMES: f64 = 100.0;
/// A run is this many times as long as its warm-up.
pub const WARMUPS: u32 = 5;

/// Whether nothing in the plan says how long it lasts.
pub fn is_open(plan: &Plan) -> bool {
    (plan.duration, plan.requests, plan.time_limit()) == (None, None, Some(Plan::DEFAULT_DURATION))
}

/// Whether each run changes what the next one finds, or costs a restart.
pub fn rules_out_short_runs(target: &Target, all: &[Target], plan: &Plan) -> bool {
    let started_here =
        all.iter().filter(|it| it.start.is_some() && it.url.endpoint() == target.url.endpoint());
    // A script starts afresh in each run, and prints its own report after it.
    matches!(plan.workload, Workload::Script(_) | Workload::K6(_))
        || has_only_once_steps(plan)
        || target.reset.is_some()
        || started_here.count() > 1
}

/// The time in which every user of a pilot run had taken its `once` steps, with room to spare.
pub fn once_steps(plan: &Plan, pilot: &RunResult) -> Duration {
    let steps = plan.scenario().into_iter().flat_map(|scenario| &scenario.steps);
    let times = steps.filter(|step| step.once).map(|step| {
        let slowest_ms = pilot.steps.get(&step.name).and_then(|result| result.latency_ms.max);
        Duration::from_secs_f64(slowest_ms.unwrap_or(0.0) / 1000.0) + *step.think.end()
    });
    times.sum::<Duration>().mul_f64(1.5)
}

/// The least length that a pilot run calls for, or `None` if it was too troubled to tell.
/// `overhead` is what the pilot took besides its measured time, and `turns` how many rows alternate.
pub fn needed(
    plan: &Plan,
    pilot: &RunResult,
    overhead: Duration,
    turns: usize,
    precision: Option<f64>,
) -> Option<Duration> {
    /// A closed connection holds its port for a minute, and Linux has 28,000 for each server.
    const CONNECTIONS_PER_SEC: f64 = 400.0;
    let troubles = [WarningCode::RateMissed, WarningCode::StalledRequests, WarningCode::Outage];
    if troubles.iter().any(|code| analysis::has(&pilot.warnings, *code)) {
        return None;
    }
    let per_sec = pilot.requests_per_sec.filter(|_| pilot.requests.ok > 0)?;
    // At a fixed rate a queue builds slowly, and each run would start without it.
    let (response_ms, least_s) = match plan.rate {
        Some(_) => (pilot.latency_ms.p99?, (RESPONSE_TIMES / per_sec).max(1.0)),
        None => (pilot.latency_ms.mean?, SHORTEST.as_secs_f64()),
    };
    let (steps, entries) = match &plan.workload {
        Workload::Scenario(scenario) => {
            let in_order = scenario.data.iter().filter(|data| data.per_iteration && !data.random);
            let rows = in_order.map(|data| data.rows.count()).max().unwrap_or(0);
            (scenario.steps.len(), rows * scenario.steps.len())
        }
        Workload::Urls(list) => (1, list.count()),
        _ => (1, 0),
    };
    let seconds = [
        least_s,
        RESPONSE_TIMES.max(10.0 * steps as f64) * (response_ms + pilot.think_ms_per_request())
            / 1e3,
        pilot.latency_ms.max? / 1e3,
        // The requests in flight at a run's end widen its interval, by at most half of the precision.
        precision.zip(pilot.latency_ms.min).map_or(0.0, |(share, ms)| 2.0 / share * ms / 1e3),
        // Each run starts at the top of a list, and would keep only that part in a server's cache.
        entries as f64 / per_sec,
        plan.connections as f64 / CONNECTIONS_PER_SEC / turns as f64,
        2.0 * overhead.as_secs_f64(),
        (once_steps(plan, pilot) * WARMUPS).as_secs_f64(),
    ];
    Some(Duration::from_secs_f64(seconds.into_iter().fold(0.0, f64::max)))
}

/// The time that a closed loop's connections went on waiting after the deadline, on average and
/// beyond one usual response time. Most of a pause that begins in a short run falls there.
///
/// Each connection always has its requests in flight, so their latencies add up to its whole time.
pub fn overhang_s(run: &RunResult) -> f64 {
    let in_flight = (run.plan.connections * run.in_flight_per_connection()) as f64;
    let waited_s = (run.histograms.latency_ns.as_ref().filter(|_| run.plan.rate.is_none()))
        .map_or(0.0, |all| all.mean * all.count as f64 / 1e9 / in_flight);
    (waited_s - run.elapsed_s - run.latency_ms.p50.unwrap_or(0.0) / 1e3).max(0.0)
}
