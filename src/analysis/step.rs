//! Whether one run of a search passed, and what was the limit if it did not.

use super::has;
use crate::plan::{Figure, Requirement};
use crate::results::{Limit, RunResult, Step, WarningCode};

/// Any error fails a step, unless a requirement says how many are allowed.
pub fn judge_step(rate: f64, requirements: &[Requirement], run: &RunResult) -> Step {
    let errors_are_limited = (requirements.iter())
        .any(|requirement| matches!(requirement.figure, Figure::Errors | Figure::ErrorShare));
    let own_rules = [
        (run.requests.ok == 0, "no ok request"),
        (run.requests.errors() > 0 && !errors_are_limited, "errors"),
        (has(&run.warnings, WarningCode::RateMissed) || fell_behind(rate, run), "rate missed"),
    ];
    let unmet = run.requirements.iter().filter(|check| !check.passed);
    let failures: Vec<String> = (unmet.map(|check| check.requirement.clone()))
        .chain(own_rules.iter().filter(|(applies, _)| *applies).map(|(_, name)| name.to_string()))
        .collect();
    Step { rate, passed: failures.is_empty(), failures }
}

/// With connections to spare every request is sent, and an overload shows only as a growing queue.
///
/// A steady server ends with rate x mean latency requests in flight (Little's law). One that is
/// short of the rate by a share e ends with e x due / 2 more, so this finds e above 2%.
fn fell_behind(rate: f64, run: &RunResult) -> bool {
    const TOLERATED: f64 = 0.01;
    let requests = run.requests;
    let due = (requests.started + requests.unsent) as f64;
    let in_flight = rate * run.latency_ms.mean.unwrap_or(0.0) / 1000.0;
    let by_chance = 3.0 * in_flight.sqrt() + 2.0;
    (requests.unfinished + requests.unsent) as f64 > in_flight + by_chance + TOLERATED * due
}

/// What made `failed` fail. `usual_ms` is the server's mean time for a request under light load.
pub fn limit_of(failed: &RunResult, usual_ms: Option<f64>) -> Limit {
    const NO_SLOWER: f64 = 1.1;
    const ALL_BUSY: f64 = 0.9;
    let warned = |code| has(&failed.warnings, code);
    let plan = &failed.plan;
    let lanes = (plan.connections * plan.pipeline * plan.streams) as f64;
    let lacks_connections = failed.service_ms.mean.zip(usual_ms).is_some_and(|(mean, usual)| {
        // Not the completed ones: those in flight at the end kept their connections busy too.
        let busy = failed.requests.started as f64 / failed.elapsed_s * mean / 1000.0;
        mean <= NO_SLOWER * usual && busy >= ALL_BUSY * lanes
    });
    if warned(WarningCode::ClientLimit) {
        Limit::Generator
    } else if failed.requests.errors() > 0 {
        Limit::Server
    } else if warned(WarningCode::GeneratorBound) {
        Limit::Generator
    } else if lacks_connections {
        Limit::Connections
    } else {
        Limit::Server
    }
}
