//! The text of ab, ApacheBench.

use super::Reading;
use super::text::{Report, label, masked_url};
use crate::results::{PartialRequests, PartialRun, Summary, Tool};

/// `None` for a command that is only mentioned.
pub fn read(report: &Report) -> Option<Reading> {
    let mut run = PartialRun::new(Tool::Ab);
    run.plan.connections = report.flag("-c", "--concurrency").map(|count| count as u64);
    if report.has(label!("concurrency level:|complete requests:")) {
        Some(figures(report, run))
    } else if report.has(label!(r"be patient|apr_\w+|total of \d+ requests completed")) {
        report.died(run)
    } else {
        None
    }
}

fn figures(report: &Report, mut run: PartialRun) -> Reading {
    let total: u64 = report.required(label!(r"complete requests:\s*(\S+)"), "Complete requests")?;
    let failed: u64 = report.required(label!(r"failed requests:\s*(\S+)"), "Failed requests")?;
    let per_sec: f64 =
        report.required(label!(r"requests per second:\s*([\d,.]+)"), "Requests per second")?;
    let not_2xx: u64 =
        report.number(label!(r"non-2xx responses:\s*(\S+)"), "Non-2xx")?.unwrap_or(0);
    let other_length = report.number(label!(r"length: (\d+), ?exceptions"), "Length")?.unwrap_or(0);
    let reused: Option<u64> =
        report.number(label!(r"keep-alive requests:\s*(\S+)"), "Keep-Alive")?;
    let connections = report.number(label!(r"concurrency level:\s*(\S+)"), "Concurrency Level")?;

    // ab fails a reply whose length is not the first one's, so an error page is often in both
    // counts. It may also count one broken request more than once.
    let completed = total.saturating_sub(failed.saturating_sub(not_2xx.min(other_length)));
    run.requests = PartialRequests {
        completed: Some(completed),
        ok: Some(completed.saturating_sub(not_2xx)),
        failed: Some(total - completed),
        ..PartialRequests::default()
    };
    run.plan.connections = connections.or(run.plan.connections);
    run.requests_per_sec = Some(per_sec);
    run.elapsed_s = Some(total as f64 / per_sec);
    run.kept_alive = Some(reused.is_some_and(|reused| reused > total / 2));
    run.url = url(report);
    run.latency_ms = latency(report);
    Ok(run)
}

fn url(report: &Report) -> Option<String> {
    let [host, port] = report.first(label!(r"server hostname: ?(\S+)\s+server port: ?(\d+)"))?;
    let [path] = report.first(label!(r"document path: ?(\S+)"))?;
    let scheme = if report.has(label!("ssl/tls protocol:")) { "https" } else { "http" };
    masked_url(&format!("{scheme}://{host}:{port}{path}"))
}

/// In whole milliseconds. "Time per request" is derived from the rate, and is no latency.
fn latency(report: &Report) -> Summary {
    let number = |cell: &str| cell.parse::<f64>().ok();
    let full = report.first(label!(r"\btotal: (\d+) (\d+) ([\d.]+) (\d+) (\d+)"));
    let short = report.first(label!(r"\btotal: (\d+) (\d+) (\d+)\s"));
    let [min, mean, stdev, median, max] = (full
        .or(short.map(|[min, mean, max]| [min, mean, "", "", max])))
    .map_or([None; 5], |cells| cells.map(number));
    let rows: Vec<[&str; 2]> = report.all(label!(r"\b(\d+)% (\d+)\b")).collect();
    let at = |rank: &str| number(rows.iter().find(|[label, _]| *label == rank)?[1]);
    Summary {
        min,
        mean,
        stdev,
        max,
        p50: at("50").or(median),
        p75: at("75"),
        p90: at("90"),
        p95: at("95"),
        p99: at("99"),
        ..Summary::default()
    }
}
