//! shb's text and JSON. What it calls ok is a reply of any status.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::figures::{Reading, count, masked_url, millis, pattern, percentiles};
use super::report::TextReport;
use crate::metrics::Summary;
use crate::results::PartialRun;

/// Gives `None` if the text only mentions the command, and holds no report.
pub fn read(report: &TextReport, run: PartialRun) -> Option<Reading> {
    report
        .has(pattern!(r"protocol: http/|\(\d+ ok|requests/sec:\s*\d"))
        .then(|| figures(report, run))
}

fn figures(report: &TextReport, mut run: PartialRun) -> Reading {
    let replies = report.required(pattern!(r"\((\S+) ok,"), "Requests")?;
    let failed = report.required(pattern!(r" ok, (\S+) errors"), "Requests")?;
    let per_sec: f64 = report.required(pattern!(r"requests/sec:\s*([\d,.]+)"), "Requests/sec")?;
    count(
        &mut run,
        report.statuses(pattern!(r"\[(\d{3})\] (\d+)")).unwrap_or_default(),
        failed,
        None,
    );
    if run.requests.completed != Some(replies) {
        return Err("Status codes");
    }
    run.requests_per_sec = Some(per_sec);
    // The printed time is in whole milliseconds, which is all of a default run's.
    run.elapsed_s = match per_sec >= 1000.0 {
        true => Some(replies as f64 / per_sec),
        false => report.millis(pattern!(r"connect\) in (\S+)")).map(|time| time / 1000.0),
    };
    run.url = report.first(pattern!(r"url: (\S+)")).and_then(|[url]| masked_url(url)).or(run.url);
    run.plan.threads = report.number(pattern!(r"threads: (\S+)"), "Threads")?;
    run.plan.connections = report.number(pattern!(r"connections: (\S+)"), "Connections")?;
    let [min, mean, max] = (report.first(pattern!(r"min (\S+) mean (\S+) max (\S+)")))
        .map_or([None; 3], |cells| cells.map(|cell| millis(&format!("{cell}ms"))));
    let ranks = report.percentiles(pattern!(r"([\d.]+)% in (\S+ ms)"));
    run.latency_ms = Summary { min, mean, max, ..ranks };
    Ok(with_protocol(run, report.first(pattern!(r"protocol: (\S+)")).map(|[name]| name)))
}

pub fn read_json(json: &Value, mut run: PartialRun) -> Reading {
    let status = BTreeMap::deserialize(&json["statusCodes"]).map_err(|_| "statusCodes")?;
    count(&mut run, status, json["requests"]["errors"].as_u64().ok_or("requests.errors")?, None);
    run.elapsed_s = Some(json["durationSeconds"].as_f64().ok_or("durationSeconds")?);
    run.requests_per_sec = json["requestsPerSec"].as_f64();
    run.url = json["url"].as_str().and_then(masked_url);
    run.plan.threads = json["threads"].as_u64();
    run.plan.connections = json["connections"].as_u64();
    let (latency, millis) = (&json["latencySeconds"], |time: &Value| Some(time.as_f64()? * 1000.0));
    let [min, mean, max] = ["min", "mean", "max"].map(|name| millis(&latency[name]));
    let ranks = percentiles(|rank| millis(&latency["percentiles"][format!("p{rank}")]));
    run.latency_ms = Summary { min, mean, max, ..ranks };
    Ok(with_protocol(run, json["protocol"].as_str()))
}

/// Without a command line, the protocol still keeps runs apart.
fn with_protocol(mut run: PartialRun, protocol: Option<&str>) -> PartialRun {
    let version = protocol.and_then(|name| name.strip_prefix("HTTP/")?.parse::<u8>().ok());
    run.plan.request_flags = run.plan.request_flags.or(version.map(|it| format!("--http{it}")));
    run
}
