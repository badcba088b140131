//! Whether one run of a search passed, and what was the limit if it did not.

use super::has;
use crate::plan::{Arrivals, Figure, Requirement};
use crate::results::{Limit, RunResult, Step, WarningCode};

/// How a server answers while nothing queues.
#[derive(Debug, Clone, Copy)]
pub struct Unloaded {
    pub mean_s: f64,
    pub p99_s: f64,
    /// The squared coefficient of variation of its response times, plus that of the arrivals.
    pub variation: f64,
}

impl Unloaded {
    /// All that one request can tell. The variation is that of exponential times.
    pub fn guess(mean_s: f64) -> Self {
        Self { mean_s, p99_s: mean_s, variation: 1.0 }
    }

    /// From a run that was well within the server's capacity.
    pub fn of(run: &RunResult) -> Option<Self> {
        /// Anything more comes from a stray pause, which says little about capacity.
        const MOST_VARIATION: f64 = 20.0;
        let (times, is_poisson) = (run.service_ms, run.plan.arrivals == Some(Arrivals::Poisson));
        let (mean, stdev, p99) = (times.mean?, times.stdev.unwrap_or(0.0), times.p99?);
        let variation = (stdev / mean).powi(2).min(MOST_VARIATION) + f64::from(is_poisson);
        Some(Self { mean_s: mean / 1000.0, p99_s: p99 / 1000.0, variation })
    }

    /// The standard error of the work that a run's requests bring, as a share of that work.
    pub fn noise(self, run: &RunResult) -> f64 {
        (self.variation / due(run).max(1.0)).sqrt()
    }
}

fn due(run: &RunResult) -> f64 {
    (run.requests.started + run.requests.unsent) as f64
}

/// Any error fails a step, unless a requirement says how many are allowed. So does a queue that
/// grows by more than `tolerance` of the rate: then the rate that was served is given too.
pub fn judge(
    rate: f64,
    requirements: &[Requirement],
    run: &RunResult,
    unloaded: Unloaded,
    tolerance: f64,
) -> (Step, Option<f64>) {
    let errors_are_limited = (requirements.iter())
        .any(|requirement| matches!(requirement.figure, Figure::Errors | Figure::ErrorShare));
    let growth = latency_growth(rate, run, unloaded).filter(|growth| *growth > tolerance);
    let fell_behind = growth.is_some() || left_over(rate, run) > tolerance * due(run);
    let own_rules = [
        (run.requests.ok == 0, "no ok request"),
        (run.requests.errors() > 0 && !errors_are_limited, "errors"),
        (has(&run.warnings, WarningCode::RateMissed) || fell_behind, "rate missed"),
    ];
    let unmet = (run.requirements.iter())
        .filter(|check| !check.passed && check.voided_by.is_none())
        .filter(|check| errors_are_limited || !check.implied);
    let mut failures: Vec<String> = (unmet.map(|check| check.requirement.clone()))
        .chain(own_rules.iter().filter(|(applies, _)| *applies).map(|(_, name)| name.to_string()))
        .collect();
    if failures.is_empty() {
        failures.extend(run.requirements.iter().find_map(|check| check.voided_by.clone()));
    }
    (Step { rate, passed: failures.is_empty(), failures }, growth.map(|it| rate / (1.0 + it)))
}

/// Seconds of latency gained per second of the schedule, which is rate / capacity - 1 in an overload.
///
/// Counts cannot show that in a step of a hundred requests, and times can. This is the median slope
/// between seconds half a step apart, so one pause does not move it.
fn latency_growth(rate: f64, run: &RunResult, unloaded: Unloaded) -> Option<f64> {
    // At first only the quick requests have ended.
    let filled_s = unloaded.p99_s.clamp(run.elapsed_s / 5.0, run.elapsed_s / 2.0);
    let (mut ended, mut points) = (0.0, Vec::new());
    for interval in &run.intervals {
        let count = (interval.completed + interval.failed) as f64;
        if let Some(mean) = interval.latency_ms.mean.filter(|_| interval.start_s >= filled_s) {
            points.push(((ended + count / 2.0) / rate, mean / 1000.0));
        }
        ended += count;
    }
    let pairs = points.iter().zip(&points[points.len().div_ceil(2)..]);
    let mut slopes: Vec<f64> = pairs.map(|(a, b)| (b.1 - a.1) / (b.0 - a.0)).collect();
    slopes.sort_by(f64::total_cmp);
    slopes.get(slopes.len().saturating_sub(1) / 2).copied()
}

/// Requests waiting at the end, beyond the rate x mean latency of a steady server (Little's law) and
/// beyond chance. This finds a queue whose oldest requests are never served.
fn left_over(rate: f64, run: &RunResult) -> f64 {
    let in_flight = rate * run.latency_ms.mean.unwrap_or(0.0) / 1000.0;
    let by_chance = 3.0 * in_flight.sqrt() + 2.0;
    (run.requests.unfinished + run.requests.unsent) as f64 - in_flight - by_chance
}

/// Whether requests waited for a connection, and would have even at an unloaded server. There, a
/// request keeps its connection for `busy_s`, think time included.
pub fn lacks_connections(run: &RunResult, busy_s: f64) -> bool {
    const ALL_BUSY: f64 = 0.9;
    const WAITED: f64 = 1.01;

    let slots = (run.plan.connections * run.in_flight_per_connection()) as f64;
    run.latency_ms.mean > run.service_ms.mean.map(|mean| WAITED * mean)
        && run.plan.rate.is_some_and(|rate| rate * busy_s >= ALL_BUSY * slots)
}

/// What made `failed` fail.
pub fn limit_of(failed: &RunResult, busy_s: f64, queue_grew: bool) -> Limit {
    // A generator that cannot keep up sends late. If it sent on time, the queue was the server's.
    const ON_TIME: f64 = 0.9;
    let sent_on_time = failed.service_ms.mean >= failed.latency_ms.mean.map(|mean| ON_TIME * mean);
    let warned = |code| has(&failed.warnings, code);
    if warned(WarningCode::ClientLimit) {
        Limit::Generator
    } else if failed.requests.errors() > 0 || queue_grew && sent_on_time {
        Limit::Server
    } else if warned(WarningCode::GeneratorBound) || warned(WarningCode::GeneratorPaused) {
        Limit::Generator
    } else if lacks_connections(failed, busy_s) {
        Limit::Connections
    } else {
        Limit::Server
    }
}
