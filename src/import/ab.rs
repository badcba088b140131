//! The text of ab, ApacheBench.

use super::figures::{Reading, masked_url, pattern, percentiles};
use super::report::TextReport;
use crate::metrics::Summary;
use crate::results::{PartialRequests, PartialRun};

/// Gives `None` if the text only mentions the command, and holds no report.
pub fn read(report: &TextReport, run: PartialRun) -> Option<Reading> {
    if report.has(pattern!("concurrency level:|complete requests:|requests per second:")) {
        Some(figures(report, run))
    } else if report.has(pattern!(r"be patient|apr_\w+|total of \d+ requests completed")) {
        report.died(run)
    } else {
        None
    }
}

fn figures(report: &TextReport, mut run: PartialRun) -> Reading {
    let total: u64 =
        report.required(pattern!(r"complete requests:\s*(\S+)"), "Complete requests")?;
    let failed: u64 = report.required(pattern!(r"failed requests:\s*(\S+)"), "Failed requests")?;
    let per_sec: f64 =
        report.required(pattern!(r"requests per second:\s*([\d,.]+)"), "Requests per second")?;
    let not_2xx: u64 =
        report.number(pattern!(r"non-2xx responses:\s*(\S+)"), "Non-2xx")?.unwrap_or(0);
    let other_length =
        report.number(pattern!(r"length: (\d+), ?exceptions"), "Length")?.unwrap_or(0);
    let reused: Option<u64> =
        report.number(pattern!(r"keep-alive requests:\s*(\S+)"), "Keep-Alive")?;
    let connections =
        report.number(pattern!(r"concurrency level:\s*(\S+)"), "Concurrency Level")?;

    // ab fails a reply whose length is not the first one's: a page that varies, an error page, or
    // none at all. It may also count one broken request more than once.
    let whole = if only_vary(report, total, other_length) == Some(true) { total } else { not_2xx };
    let completed = total.saturating_sub(failed.saturating_sub(whole.min(other_length)));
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
    run.url = url(report).or(run.url);
    run.latency_ms = latency(report);
    Ok(run)
}

/// Whether the replies of another length average over half the first one's, and so are no losses.
fn only_vary(report: &TextReport, total: u64, other_length: u64) -> Option<bool> {
    let bytes = |pattern| report.number::<f64>(pattern, "bytes").ok()?;
    let first = bytes(pattern!(r"document length:\s*(\d+)"))?;
    let all = bytes(pattern!(r"html transferred:\s*(\d+)"))?;
    let of_others = all - first * total.saturating_sub(other_length) as f64;
    Some(of_others > first / 2.0 * other_length as f64)
}

fn url(report: &TextReport) -> Option<String> {
    let [host, port] = report.first(pattern!(r"server hostname: ?(\S+)\s+server port: ?(\d+)"))?;
    let [path] = report.first(pattern!(r"document path: ?(\S+)"))?;
    let scheme = if report.has(pattern!("ssl/tls protocol:")) { "https" } else { "http" };
    masked_url(&format!("{scheme}://{host}:{port}{path}"))
}

/// ab prints these in whole milliseconds. "Time per request" is derived from the rate, and is no
/// latency.
fn latency(report: &TextReport) -> Summary {
    let number = |cell: &str| cell.parse::<f64>().ok();
    let full = report.first(pattern!(r"\btotal: (\d+) (\d+) ([\d.]+) (\d+) (\d+)"));
    let short = report.first(pattern!(r"\btotal: (\d+) (\d+) (\d+)\s"));
    let [min, mean, stdev, median, max] = (full
        .or(short.map(|[min, mean, max]| [min, mean, "", "", max])))
    .map_or([None; 5], |cells| cells.map(number));
    let rows: Vec<[&str; 2]> = report.all(pattern!(r"\b(\d+)% (\d+)\b")).collect();
    let at = |rank| number(rows.iter().find(|[label, _]| label.parse() == Ok(rank))?[1]);
    Summary { min, mean, stdev, max, p50: at(50.0).or(median), ..percentiles(at) }
}
