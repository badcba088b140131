//! What a server's CPU time means for a run, or for the runs of a row.

use super::group_by;
use crate::results::{Point, RunResult, ServerUsage};

/// Each tree over all the runs that watched it, as if they were one. Totals are divided, so
/// the kernel's 10 ms steps cancel out over many short runs.
pub fn pool(runs: &[&RunResult]) -> Vec<ServerUsage> {
    let usages = runs.iter().flat_map(|run| run.server.iter().map(move |usage| (*run, usage)));
    group_by(usages, |(_, usage)| &usage.name).iter().map(|parts| pool_tree(parts, runs)).collect()
}

/// A run that lost the tree's figures is taken to be like the others, so a sum can be pooled again.
fn pool_tree(parts: &[(&RunResult, &ServerUsage)], runs: &[&RunResult]) -> ServerUsage {
    let sum = |figure: fn(&RunResult, &ServerUsage) -> Option<f64>| {
        parts.iter().filter_map(|(run, usage)| figure(run, usage)).reduce(|a, b| a + b)
    };
    let ratio = |a: Option<f64>, b: Option<f64>| Some(a? / b.filter(|b| *b > 0.0)?);
    let most = |figure: fn(&ServerUsage) -> u64| {
        parts.iter().map(|(_, usage)| figure(usage)).max().unwrap_or_default()
    };
    let (cpu_s, elapsed_s) = (sum(|_, it| Some(it.cpu_s)), sum(|run, _| Some(run.elapsed_s)));
    let ok = sum(|run, _| Some(run.requests.ok as f64));
    let service_s = sum(|run, _| Some(run.service_ms.mean? / 1000.0 * run.requests.ok as f64));
    let largest = parts.iter().map(|(_, usage)| *usage).max_by_key(|it| it.peak_memory_bytes);
    let whole = ratio(Some(runs.iter().map(|run| run.elapsed_s).sum()), elapsed_s).unwrap_or(1.0);
    let mut usage = ServerUsage {
        cpu_s: (cpu_s.unwrap_or(0.0) * whole * 1e6).round() / 1e6,
        cpu_share: ratio(cpu_s, elapsed_s),
        cpu_ms_per_request: ratio(cpu_s, ok).map(|seconds| seconds * 1000.0),
        other_cpu_share: ratio(sum(|run, it| Some(it.other_cpu_share? * run.elapsed_s)), elapsed_s),
        processes: most(|usage| usage.processes),
        processes_seen: most(|usage| usage.processes_seen),
        workers: most(|usage| usage.workers),
        ..largest.cloned().unwrap_or_default()
    };
    // By Little's law, that is the mean number of requests in flight.
    let is_unqueued = ratio(service_s, elapsed_s).is_some_and(|busy| has_no_queue(&usage, busy));
    usage.blocking_coefficient = blocking(service_s, cpu_s).filter(|_| is_unqueued);
    usage
}

fn blocking(whole: Option<f64>, computing: Option<f64>) -> Option<f64> {
    let computing = computing.filter(|time| *time > 0.0)?;
    Some((whole? - computing).max(0.0) / computing)
}

/// Whether one load alone shows that each request found a worker and a core free.
fn has_no_queue(usage: &ServerUsage, in_flight: f64) -> bool {
    /// A request that ends just after the measured time counts whole.
    const SLACK: f64 = 1.05;
    /// Past this share of its cores, a server's requests wait for one.
    const BUSY: f64 = 0.7;
    let cores = usage.cpus.as_ref().map_or(1, |cpus| cpus.count() as u64).min(usage.workers);
    in_flight <= SLACK
        || in_flight <= SLACK * usage.workers as f64
            && usage.cpu_share.is_some_and(|share| share <= BUSY * cores as f64)
}

/// Gives the rows above the knee the `Wait/CPU` of the lightest row below it, since their own
/// waiting is queueing. `points` are one target's in one case, by rising load.
pub fn take_below_knee(points: &mut [Point]) {
    /// A server that took this much more load, and answered hardly any slower, had no queue.
    const MORE_LOAD: f64 = 1.5;
    const HARDLY_SLOWER: f64 = 1.25;
    let figures = |point: &Point| point.ok_per_sec.mean.zip(point.latency_ms.mean);
    let mut known: Vec<(String, f64)> = Vec::new();
    for place in 0..points.len() {
        let unqueued_ms = figures(&points[place]).and_then(|(rate, mean_ms)| {
            (points[place..].iter().filter_map(figures))
                .any(|later| later.0 >= MORE_LOAD * rate && later.1 <= HARDLY_SLOWER * mean_ms)
                .then_some(mean_ms)
        });
        for usage in &mut points[place].server {
            let lighter = known.iter().find(|(name, _)| *name == usage.name).map(|it| it.1);
            usage.blocking_coefficient = (usage.blocking_coefficient)
                .or(blocking(unqueued_ms, usage.cpu_ms_per_request))
                .or(lighter);
            known.extend(usage.blocking_coefficient.map(|value| (usage.name.clone(), value)));
        }
    }
}
