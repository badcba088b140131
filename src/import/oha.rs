//! oha's JSON. Its own rate counts errors, and its success rate counts status 500.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::Reading;
use crate::results::{PartialRequests, PartialRun, Summary, Tool};

const IN_FLIGHT_AT_THE_END: &str = "aborted due to deadline";

pub fn recognise(json: &Value) -> Option<(Tool, Reading)> {
    json["summary"].get("requestsPerSec").map(|_| (Tool::Oha, read(json)))
}

fn read(json: &Value) -> Reading {
    let summary = &json["summary"];
    let status = BTreeMap::<u16, u64>::deserialize(&json["statusCodeDistribution"])
        .map_err(|_| "statusCodeDistribution")?;
    let mut errors = BTreeMap::<String, u64>::deserialize(&json["errorDistribution"])
        .map_err(|_| "errorDistribution")?;
    let unfinished = errors.remove(IN_FLIGHT_AT_THE_END).unwrap_or(0);
    let add = |sum: u64, count: &u64| sum.saturating_add(*count);
    let (completed, failed) = (status.values().fold(0, add), errors.values().fold(0, add));
    let millis = |seconds: &Value| Some(seconds.as_f64().filter(|_| completed > 0)? * 1000.0);
    let at = |rank: &str| millis(&json["latencyPercentiles"][rank]);
    Ok(PartialRun {
        elapsed_s: Some(summary["total"].as_f64().ok_or("summary.total")?),
        requests_per_sec: summary["requestsPerSec"].as_f64(),
        requests: PartialRequests {
            started: Some([completed, failed, unfinished].iter().fold(0, add)),
            completed: Some(completed),
            ok: Some(status.range(..400).map(|(_, count)| count).fold(0, add)),
            failed: Some(failed),
            unfinished: Some(unfinished),
            unsent: None,
        },
        latency_ms: Summary {
            min: millis(&summary["fastest"]),
            mean: millis(&summary["average"]),
            stdev: None,
            p50: at("p50"),
            p75: at("p75"),
            p90: at("p90"),
            p95: at("p95"),
            p99: at("p99"),
            p99_9: at("p99.9"),
            p99_99: at("p99.99"),
            max: millis(&summary["slowest"]),
        },
        status: Some(status),
        ..PartialRun::new(Tool::Oha)
    })
}
