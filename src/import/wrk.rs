//! The text of wrk and wrk2.

use super::Reading;
use super::text::{Report, label, masked_url};
use crate::results::{PartialRequests, PartialRun, Summary, Tool};

/// `None` for a command that is only mentioned.
pub fn read(report: &Report) -> Option<Reading> {
    let rate = report.flag("-R", "--rate");
    let is_wrk2 = rate.is_some() || report.has(label!("thread calibration|hdrhistogram"));
    let mut run = PartialRun::new(if is_wrk2 { Tool::Wrk2 } else { Tool::Wrk });
    let counts = report.first::<2>(label!(r"(\d+) threads and (\d+) connections"));
    run.url = report.first(label!(r"test @ ?(https?://\S+)")).and_then(|[url]| masked_url(url));
    run.plan.rate = rate;
    run.plan.threads = counts.and_then(|[threads, _]| threads.parse().ok());
    run.plan.connections = (counts.and_then(|[_, connections]| connections.parse().ok()))
        .or(report.flag("-c", "--connections").map(|count| count as u64));
    if report.has(label!(r"thread stats|requests in \d|requests/sec:")) {
        Some(figures(report, run))
    } else if counts.is_some() || report.has(label!("unable to connect to")) {
        report.died(run)
    } else {
        None
    }
}

fn figures(report: &Report, mut run: PartialRun) -> Reading {
    let completed: u64 = report.required(label!(r"([\d,.]+) requests in"), "requests in")?;
    let per_sec: f64 = report.required(label!(r"requests/sec:\s*([\d,.]+)"), "Requests/sec")?;
    let not_ok = report.number(label!(r"non-2xx or 3xx responses:\s*([\d,.]+)"), "Non-2xx")?;
    let errors = report.first::<4>(label!(
        r"socket errors:\s*connect (\d+), ?read (\d+), ?write (\d+), ?timeout (\d+)"
    ));
    if errors.is_none() && report.has(label!("socket errors")) {
        return Err("Socket errors");
    }
    let failed = errors.iter().flatten().filter_map(|count| count.parse::<u64>().ok());
    run.requests = PartialRequests {
        completed: Some(completed),
        ok: Some(completed.saturating_sub(not_ok.unwrap_or(0))),
        failed: Some(failed.fold(0, u64::saturating_add)),
        ..PartialRequests::default()
    };
    run.requests_per_sec = Some(per_sec);
    // The printed time has three digits: "1.00m" is anything from 59.7 to 60.3 seconds.
    run.elapsed_s = match per_sec > 0.0 {
        true => Some(completed as f64 / per_sec),
        false => (report.first(label!(r"requests in ([\d.]+[a-z]+)")))
            .and_then(|[time]| Some(millis(time)? / 1000.0)),
    };
    run.latency_ms = latency(report);
    Ok(run)
}

/// wrk prints `0.00us` for a figure that it does not have.
fn millis(cell: &str) -> Option<f64> {
    let (number, unit) = cell.split_at(cell.find(char::is_alphabetic)?);
    let number: f64 = number.parse().ok().filter(|number| *number > 0.0)?;
    match unit.to_lowercase().as_str() {
        "us" => Some(number / 1000.0),
        "ms" => Some(number),
        "s" => Some(number * 1000.0),
        "m" => Some(number * 60_000.0),
        "h" => Some(number * 3_600_000.0),
        _ => None,
    }
}

fn latency(report: &Report) -> Summary {
    let [mean, stdev, max] = (report.first(label!(r"latency\s(\S+)\s(\S+)\s(\S+)\s\S+%")))
        .map_or([None; 3], |cells| cells.map(millis));
    // wrk2's corrected block comes before its uncorrected one, so the first of a rank is taken.
    let rows: Vec<[&str; 2]> = report.all(label!(r"\b([\d.]+)% ([\d.]+[a-z]+)\b")).collect();
    let at = |rank: f64| millis(rows.iter().find(|[label, _]| label.parse() == Ok(rank))?[1]);
    Summary {
        mean,
        stdev,
        max,
        p50: at(50.0),
        p75: at(75.0),
        p90: at(90.0),
        p99: at(99.0),
        p99_9: at(99.9),
        p99_99: at(99.99),
        ..Summary::default()
    }
}
