//! `vegeta report`, as text or JSON.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::figures::{Reading, count, millis, pattern, percentiles, sum};
use super::report::TextReport;
use crate::metrics::Summary;
use crate::results::PartialRun;

/// Gives `None` if the text only mentions the command, and holds no report.
pub fn read(report: &TextReport, run: PartialRun) -> Option<Reading> {
    report.has(pattern!(r"\[total, ?rate|\[code:count\]")).then(|| figures(report, run))
}

fn figures(report: &TextReport, mut run: PartialRun) -> Reading {
    let total: u64 = report.required(pattern!(r"\[total, ?rate[^\]]*\] (\S+),"), "Requests")?;
    let [whole, attack] = report.first(pattern!(r"wait\] (\S+), (\S+),")).ok_or("Duration")?;
    let [codes] =
        (report.first(pattern!(r"\[code:count\]((?:\s+\d+:\d+)+)"))).ok_or("Status Codes")?;
    let status = TextReport { text: codes, command: None }.statuses(pattern!(r"(\d+):(\d+)"));
    // The columns differ between versions.
    let [names, times] =
        (report.first(pattern!(r"latencies \[([^\]]+)\]((?:\s+\d\S*s,?)+)"))).unwrap_or_default();
    let at = |name: &str| {
        millis(names.split(',').zip(times.split(',')).find(|(it, _)| it.trim() == name)?.1)
    };
    run.latency_ms = latency(at, "");
    run.requests_per_sec =
        report.number(pattern!(r"\[total, ?rate[^\]]*\] \d+, ([\d.]+)"), "rate")?;
    run.elapsed_s = Some(millis(whole).ok_or("Duration")? / 1000.0);
    let status = status.filter(|status| sum(status.values().copied()) == total);
    Ok(with_counts(run, status.ok_or("Status Codes")?, millis(attack).unwrap_or(0.0)))
}

pub fn read_json(json: &Value, mut run: PartialRun) -> Reading {
    let status = BTreeMap::deserialize(&json["status_codes"]).map_err(|_| "status_codes")?;
    let millis = |nanos: &Value| Some(nanos.as_f64()? / 1e6);
    let attack_ms = millis(&json["duration"]).ok_or("duration")?;
    run.latency_ms = latency(|name| millis(&json["latencies"][name]), "th");
    run.requests_per_sec = json["rate"].as_f64();
    run.elapsed_s = Some((attack_ms + millis(&json["wait"]).ok_or("wait")?) / 1000.0);
    Ok(with_counts(run, status, attack_ms))
}

/// A percentile's name is its rank and `suffix`.
fn latency(at: impl Fn(&str) -> Option<f64>, suffix: &str) -> Summary {
    let ranks = percentiles(|rank| at(&format!("{rank}{suffix}")));
    Summary { min: at("min"), mean: at("mean"), max: at("max"), ..ranks }
}

/// vegeta gives status 0 to a request without a reply, and waits for every request.
fn with_counts(mut run: PartialRun, mut status: BTreeMap<u16, u64>, attack_ms: f64) -> PartialRun {
    // `-rate 0` is a closed loop, which needs `-max-workers`.
    if run.plan.rate.is_none() && run.plan.connections.is_none() {
        run.plan.rate = asked_rate(sum(status.values().copied()), attack_ms);
    }
    let failed = status.remove(&0).unwrap_or(0);
    count(&mut run, status, failed, Some(0));
    run
}

/// vegeta sends on time whatever the server does, so the rate that it was given is the roundest
/// number within 1% of the rate from its first request to its last.
fn asked_rate(total: u64, attack_ms: f64) -> Option<f64> {
    let sent = total.checked_sub(1)? as f64 * 1000.0 / attack_ms;
    let mut rounded =
        (0..3).filter_map(|decimals| format!("{sent:.decimals$e}").parse::<f64>().ok());
    rounded.find(|rate| (rate / sent - 1.0).abs() <= 0.01)
}
