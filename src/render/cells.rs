//! A study's figures as its tables, charts and sentences word them.

use indexmap::IndexSet;
use serde_json::Value;

use super::units::{MISSING, grouped, millis, or_missing, significant};
use crate::results::{Bound, Estimate, Outcome, Point, Ratio, StudyResult};

/// A latency of 0 reads `<1ms`, because ab rounds to whole milliseconds.
pub fn latency(figure: Option<f64>) -> String {
    or_missing(figure, |value| if value == 0.0 { "<1ms".into() } else { millis(value) })
}

pub fn rate(Estimate { mean, low, high }: Estimate) -> String {
    match (mean, high) {
        (None, _) => "died".into(),
        // Past 100%, a ± would seem to reach below zero.
        (Some(mean), Some(high)) if high > 2.0 * mean => {
            format!("{} ({}-{})", grouped(mean), or_missing(low, grouped), grouped(high))
        }
        (Some(mean), Some(high)) if mean > 0.0 => {
            format!("{} ±{:.0}%", grouped(mean), ((high / mean - 1.0) * 100.0).ceil().max(1.0))
        }
        (Some(mean), _) => grouped(mean),
    }
}

pub fn ratio(ratio: Ratio) -> String {
    let times = |value: f64| match value {
        0.0 => "0".into(),
        ..0.01 => "<0.01".into(),
        ..1.0 => format!("{value:.2}"),
        ..1e6 => significant(value),
        _ => ">1e6".into(),
    };
    let Some(value) = ratio.value.map(times) else { return MISSING.into() };
    match (ratio.bound, ratio.low.zip(ratio.high)) {
        (Some(Bound::AtLeast), _) => format!("at least {}x", ratio.low.map_or(value, times)),
        (Some(Bound::AtMost), _) => format!("at most {}x", ratio.high.map_or(value, times)),
        (Some(Bound::Unknown), _) => format!("{value}x, both bound"),
        (None, Some((low, high))) if high > 0.0 => {
            format!("{value}x ({}-{})", times(low), times(high))
        }
        (None, _) => format!("{value}x"),
    }
}

pub fn outcome(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Pass => "pass",
        Outcome::Undecided => "undecided",
        Outcome::Fail => "FAIL",
    }
}

/// The parameters of every matrix, each once.
pub fn parameter_names(study: &StudyResult) -> IndexSet<&str> {
    study.points.iter().flat_map(|point| point.parameters.keys()).map(String::as_str).collect()
}

/// It is empty for a target that has no such parameter.
pub fn parameter(point: &Point, name: &str) -> String {
    match point.parameters.get(name) {
        Some(Value::String(text)) => text.clone(),
        other => other.map(Value::to_string).unwrap_or_default(),
    }
}
