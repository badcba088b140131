//! The text of hey, and of oha, which has the same layout. Their own rate counts errors.

use super::figures::{Reading, count, pattern, sum};
use super::report::TextReport;
use crate::metrics::Summary;
use crate::results::{PartialRun, Tool};

/// hey keeps the status and the time of no more replies than this.
const MOST_KEPT: u64 = 1_000_000;

/// Gives `None` if the text only mentions the command, and holds no report.
pub fn read(report: &TextReport, run: PartialRun) -> Option<Reading> {
    report.has(pattern!(r"slowest:|requests/sec:\s*\d")).then(|| figures(report, run))
}

fn figures(report: &TextReport, mut run: PartialRun) -> Reading {
    const STATUSES: &str = "Status code distribution";
    let elapsed_s = report.millis(pattern!(r"total: (\S+ \w+)")).ok_or("Total")? / 1000.0;
    let per_sec: f64 = report.required(pattern!(r"requests/sec:\s*([\d,.]+)"), "Requests/sec")?;
    let status = report.statuses(pattern!(r"\[(\d{3})\] (\S+) responses")).ok_or(STATUSES)?;
    let errors = report.after(pattern!("error distribution:"));
    let listed = |row| {
        let rows = errors.iter().flat_map(|errors| errors.all(row));
        sum(rows.filter_map(|[count]| count.parse().ok()))
    };
    let unfinished = listed(pattern!(r"\[(\d+)\] aborted due to deadline"));
    let errors = listed(pattern!(r"\[(\d+)\] [a-z]"));
    let kept = sum(status.values().copied());
    count(&mut run, status, errors.saturating_sub(unfinished), Some(unfinished));
    run.elapsed_s = Some(elapsed_s);
    run.requests_per_sec = Some(per_sec);
    run.latency_ms = Summary {
        min: report.millis(pattern!(r"fastest: (\S+ \w+)")),
        mean: report.millis(pattern!(r"average: (\S+ \w+)")),
        max: report.millis(pattern!(r"slowest: (\S+ \w+)")),
        ..report.percentiles(pattern!(r"([\d.]+)%%? in (\S+ \w+)"))
    };

    // The time is rounded to 0.1 ms, so this count is close and not exact.
    let replies = per_sec * elapsed_s - errors as f64;
    if replies - kept as f64 <= per_sec * 1e-4 + 1.0 {
        return Ok(run);
    }
    if run.tool != Tool::Hey || kept != MOST_KEPT {
        return Err(STATUSES);
    }
    // The replies that hey kept stand for the rest. Its mean divides the time of all by those kept.
    let scale = replies / kept as f64;
    let scaled = |count: Option<u64>| count.map(|count| (count as f64 * scale).round() as u64);
    (run.requests.completed, run.requests.ok) = (scaled(Some(kept)), scaled(run.requests.ok));
    (run.requests.started, run.status) = (None, None);
    run.latency_ms.mean = run.latency_ms.mean.map(|mean| mean / scale);
    Ok(run)
}
