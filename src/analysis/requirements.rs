//! Holds a run against `--require`.

use crate::plan::{Figure, Requirement};
use crate::results::{Distribution, RequirementCheck, RunResult};

/// A requirement on a figure that does not exist fails.
pub fn check(requirements: &[Requirement], run: &RunResult) -> Vec<RequirementCheck> {
    let check = |requirement: &Requirement| {
        let (measured, unit) = measure(requirement.figure, run);
        RequirementCheck {
            requirement: requirement.to_string(),
            measured,
            unit: unit.into(),
            passed: measured.is_some_and(|value| requirement.holds_for(value)),
        }
    };
    requirements.iter().map(check).collect()
}

fn measure(figure: Figure, run: &RunResult) -> (Option<f64>, &'static str) {
    match figure {
        Figure::Percentile(rank) => {
            let latency = Distribution::decode(&run.histograms.latency_ns).ok();
            (
                latency
                    .and_then(|latency| latency.percentile(rank))
                    .map(|nanos| nanos as f64 / 1e6),
                "ms",
            )
        }
        Figure::Mean => (run.latency_ms.mean, "ms"),
        Figure::Max => (run.latency_ms.max, "ms"),
        Figure::Errors => {
            (run.requests.error_share().map(|_| run.requests.errors() as f64), "requests")
        }
        Figure::ErrorShare => (run.requests.error_share().map(|share| share * 100.0), "%"),
        Figure::Rps => (run.ok_per_sec, "ok/s"),
    }
}
