//! The text of wrk, of wrk2, and of DeathStarBench's fork of wrk2.

use super::figures::{Reading, masked_url, millis, pattern, sum};
use super::report::TextReport;
use crate::metrics::Summary;
use crate::plan::units::parse_duration;
use crate::results::{PartialRequests, PartialRun, Tool, Warning, WarningCode};

/// The fork can load several URLs at once. This matches all that it prints before their total.
pub const SEVERAL_URLS: &str = r"(?:running \S+ test @ \S+\s+\d+ threads and \d+ connections\s+){2,}(?s:.*?)overall statistics";

/// Gives `None` if the text only mentions the command, and holds no report.
pub fn read(report: &TextReport, mut run: PartialRun) -> Option<Reading> {
    // In a run too short to calibrate, only wrk2 has no mean for Req/Sec.
    if run.plan.rate.is_some()
        || report.has(pattern!("thread calibration|hdrhistogram|req/sec -?nan|stdev 99%"))
    {
        run.tool = Tool::Wrk2;
    }
    // Each URL gets the threads, connections and rate in full.
    let urls: Vec<[&str; 1]> = report.all(pattern!(r"test @ ?(https?://\S+)")).collect();
    let total =
        |count: &str| Some(count.parse::<u64>().ok()?.saturating_mul(urls.len().max(1) as u64));
    let counts = report.first::<2>(pattern!(r"(\d+) threads and (\d+) connections"));
    run.url = urls.first().and_then(|[url]| masked_url(url)).or(run.url);
    run.plan.rate = run.plan.rate.map(|rate| rate * urls.len().max(1) as f64);
    run.plan.threads = counts.and_then(|[threads, _]| total(threads));
    run.plan.connections = counts.and_then(|[_, count]| total(count)).or(run.plan.connections);
    if report.has(pattern!(r"thread stats|requests in \d|requests/sec:\s*\d")) {
        Some(figures(report.after(pattern!(SEVERAL_URLS)).as_ref().unwrap_or(report), run))
    } else if counts.is_some() || report.has(pattern!("unable to connect to")) {
        report.died(run)
    } else {
        None
    }
}

fn figures(report: &TextReport, mut run: PartialRun) -> Reading {
    let completed: u64 = report.required(pattern!(r"([\d,.]+) requests in"), "requests in")?;
    let per_sec: f64 = report.required(pattern!(r"requests/sec:\s*([\d,.]+)"), "Requests/sec")?;
    let by_status = report.number(pattern!(r"non-2xx or 3xx responses:\s*([\d,.]+)"), "Non-2xx")?;
    // throng's own summary in wrk's layout has this line too.
    let by_check = report.number(pattern!(r"failed checks:\s*([\d,.]+)"), "Failed checks")?;
    let errors = report.first::<4>(pattern!(
        r"socket errors:\s*connect (\d+), ?read (\d+), ?write (\d+), ?timeout (\d+)"
    ));
    if errors.is_none() && report.has(pattern!("socket errors")) {
        return Err("Socket errors");
    }
    let [connect, read, write, timeouts] =
        errors.map_or([0; 4], |counts| counts.map(|count| count.parse().unwrap_or(u64::MAX)));
    run.requests_per_sec = Some(per_sec);
    // The printed time has three digits: "1.00m" is anything from 59.7 to 60.3 seconds.
    run.elapsed_s = match per_sec > 0.0 {
        true => Some(completed as f64 / per_sec),
        false => report.millis(pattern!(r"requests in ([\d.]+[a-z]+)")).map(|time| time / 1000.0),
    };
    run.latency_ms = latency(report);
    let timeouts = if timeouts_are_idleness(report, &run) { 0 } else { timeouts };
    // wrk gives up no request: its timeouts are late replies, which it also counts as requests.
    // throng's own summary counts them apart, and has them in its latency at 30 s.
    let is_wrk = run.tool == Tool::Wrk && run.latency_ms.max < Some(30_000.0);
    let completed = completed.saturating_sub(if is_wrk { timeouts } else { 0 });
    run.requests = PartialRequests {
        completed: Some(completed),
        ok: Some(completed.saturating_sub(sum(by_status.into_iter().chain(by_check)))),
        failed: Some(sum([connect, read, write, timeouts])),
        ..PartialRequests::default()
    };
    Ok(run)
}

/// Every two seconds wrk2 counts a timeout for each connection that has not begun a request within
/// the timeout, even if it is only waiting for its turn. They are no errors if the rate leaves
/// connections idle for that long, and the replies came in time.
fn timeouts_are_idleness(report: &TextReport, run: &PartialRun) -> bool {
    let flag = |names| report.command?.value(names);
    let timeout = flag("T timeout").and_then(|time| parse_duration(time).ok());
    let timeout_s = timeout.map_or(2.0, |timeout| timeout.as_secs_f64());
    let achieved = run.requests_per_sec.unwrap_or(0.0);
    let mean_gap_s = run.plan.connections.unwrap_or(0) as f64 / run.plan.rate.unwrap_or(achieved);
    // The fork's random gaps can be many times their mean. Otherwise the margin is for the achieved
    // rate, which the first request of each connection raises.
    let spread = if flag("D dist").is_some_and(|dist| dist != "fixed") { 10.0 } else { 2.0 };
    let slowest_ms = run.latency_ms.max.or(run.latency_ms.p99).unwrap_or(0.0);
    run.tool == Tool::Wrk2
        && achieved > run.plan.rate.unwrap_or(0.0) / 2.0
        && mean_gap_s * spread >= timeout_s
        && slowest_ms < timeout_s * 1000.0
}

fn latency(report: &TextReport) -> Summary {
    let [mean, stdev, third] = (report.first(pattern!(r"latency\s(\S+)\s(\S+)\s(\S+)\s\S+%")))
        .map_or([None; 3], |cells| cells.map(millis));
    // wrk2's corrected block comes before its uncorrected one.
    let ranks = report.percentiles(pattern!(r"\b([\d.]+)% ([\d.]+[a-z]+)\b"));
    match report.has(pattern!("stdev 99%")) {
        true => Summary { mean, stdev, p99: ranks.p99.or(third), ..ranks },
        false => Summary { mean, stdev, max: third, ..ranks },
    }
}

/// wrk2 does not print the rate that it was given, so its runs at several rates look like repeats.
pub fn mark_unknown_rates<'a>(runs: impl Iterator<Item = &'a mut PartialRun>) {
    let runs: Vec<_> =
        runs.filter(|run| run.tool == Tool::Wrk2 && run.plan.rate.is_none()).collect();
    let rates = || runs.iter().filter_map(|run| run.requests_per_sec);
    if rates().fold(0.0, f64::max) > 1.1 * rates().fold(f64::INFINITY, f64::min) {
        let message =
            "these wrk2 runs may have had different rates; put each command line above its report";
        for run in runs {
            run.warnings.push(Warning::new(WarningCode::UnlikeRuns, message));
        }
    }
}
