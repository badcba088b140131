//! k6's three summaries: `--summary-export`, `handleSummary`'s data, and the machine-readable one.

use serde_json::Value;

use super::figures::{Reading, percentiles};
use crate::metrics::Summary;
use crate::results::PartialRun;

pub fn is_summary(json: &Value) -> bool {
    json.get("root_group").is_some()
        || json["results"]["metrics"].is_array()
        || !metric(json, "http_reqs").is_null()
}

/// A metric's values, or null.
fn metric<'a>(json: &'a Value, name: &str) -> &'a Value {
    let listed = json["results"]["metrics"].as_array().into_iter().flatten();
    let metric = listed.into_iter().find(|metric| metric["name"] == name);
    let metric = metric.unwrap_or(&json["metrics"][name]);
    metric.get("values").unwrap_or(metric)
}

pub fn read(json: &Value, mut run: PartialRun) -> Reading {
    let count = |value: &Value| value.as_f64().map(|count| count as u64);
    let (requests, failed) = (metric(json, "http_reqs"), metric(json, "http_req_failed"));
    let total = count(&requests["count"]).ok_or("http_reqs")?;
    // The metric's question is "did it fail?", so those that pass it are the failures.
    let not_ok = count(&failed["passes"]).or(count(&failed["matches"])).ok_or("http_req_failed")?;
    let by_rate = requests["rate"].as_f64().map(|rate| total as f64 / rate);
    let elapsed_s = by_rate.or(json["config"]["duration"].as_f64()).ok_or("config.duration")?;
    let at = |name: &str| metric(json, "http_req_duration")[name].as_f64();
    let percentile = |rank| at(&format!("p({rank})")).or(at(&format!("p{rank}")));

    run.plan.connections = count(&metric(json, "vus_max")["max"]).or(run.plan.connections);
    run.elapsed_s = Some(elapsed_s);
    run.requests_per_sec = (elapsed_s > 0.0).then(|| total as f64 / elapsed_s);
    run.requests.started = Some(total);
    run.requests.ok = Some(total.saturating_sub(not_ok));
    run.requests.unsent = count(&metric(json, "dropped_iterations")["count"]);
    run.latency_ms = Summary {
        min: at("min"),
        mean: at("avg"),
        p50: at("med").or(percentile(50.0)),
        max: at("max"),
        ..percentiles(percentile)
    };
    Ok(run)
}
