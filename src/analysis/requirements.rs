//! Holds a run against `--require`.

use crate::plan::{Figure, Requirement};
use crate::results::{Distribution, RequirementCheck, RunResult};

/// A requirement on a figure that does not exist fails.
pub fn check(requirements: &[Requirement], run: &RunResult) -> Vec<RequirementCheck> {
    let check = |requirement: &Requirement| {
        let measured = measure(requirement, run);
        let unit = match requirement.figure {
            Figure::Percentile(_) | Figure::Mean | Figure::Max => "ms",
            Figure::Errors => "requests",
            Figure::ErrorShare => "%",
            Figure::Rps => "ok/s",
        };
        RequirementCheck {
            requirement: requirement.to_string(),
            measured,
            unit: unit.into(),
            passed: measured.is_some_and(|value| requirement.holds_for(value)),
        }
    };
    requirements.iter().map(check).collect()
}

fn measure(requirement: &Requirement, run: &RunResult) -> Option<f64> {
    let (requests, ok_per_sec, latency, histogram) = match &requirement.step {
        None => (run.requests, run.ok_per_sec, run.latency_ms, &run.histograms.latency_ns),
        Some(name) => {
            let step = run.steps.get(name)?;
            (step.requests, step.ok_per_sec, step.latency_ms, &step.latency_ns)
        }
    };
    match requirement.figure {
        Figure::Percentile(rank) => {
            Some(Distribution::decode(histogram).ok()?.percentile(rank)? as f64 / 1e6)
        }
        Figure::Mean => latency.mean,
        Figure::Max => latency.max,
        Figure::Errors => requests.error_share().map(|_| requests.errors() as f64),
        Figure::ErrorShare => requests.error_share().map(|share| share * 100.0),
        Figure::Rps => ok_per_sec,
    }
}
