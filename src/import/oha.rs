//! oha's JSON. Its own rate counts errors, and its success rate counts status 500.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::figures::{Reading, count, percentiles, sum};
use crate::metrics::Summary;
use crate::results::PartialRun;

pub fn read(json: &Value, mut run: PartialRun) -> Reading {
    let summary = &json["summary"];
    let status = BTreeMap::deserialize(&json["statusCodeDistribution"])
        .map_err(|_| "statusCodeDistribution")?;
    let mut errors = BTreeMap::<String, u64>::deserialize(&json["errorDistribution"])
        .map_err(|_| "errorDistribution")?;
    let unfinished = errors.remove("aborted due to deadline").unwrap_or(0);
    count(&mut run, status, sum(errors.into_values()), Some(unfinished));
    let has_replies = run.requests.completed > Some(0);
    let millis = |seconds: &Value| Some(seconds.as_f64().filter(|_| has_replies)? * 1000.0);
    run.elapsed_s = Some(summary["total"].as_f64().ok_or("summary.total")?);
    run.requests_per_sec = summary["requestsPerSec"].as_f64();
    run.latency_ms = Summary {
        min: millis(&summary["fastest"]),
        mean: millis(&summary["average"]),
        max: millis(&summary["slowest"]),
        ..percentiles(|rank| millis(&json["latencyPercentiles"][format!("p{rank}")]))
    };
    Ok(run)
}
