//! Holds a run against `--require`.

use super::has;
use super::warnings::tolerated_break_s;
use crate::metrics::Distribution;
use crate::plan::{Figure, Requirement};
use crate::results::{RequirementCheck, RunResult, WarningCode};

/// Without this requirement, quick error pages would meet any limit on latency.
const IMPLIED: &str = "errors<1%";

/// After these warnings, the figures are not those of the load that was asked for.
const VOIDING: [(WarningCode, &str); 7] = [
    (WarningCode::ClientLimit, "this machine could not send every request"),
    (WarningCode::Outage, "the server had an outage"),
    (WarningCode::TargetDied, "the server died"),
    (WarningCode::RateMissed, "the rate was missed"),
    (WarningCode::UnservedConnections, "some connections were not served"),
    (WarningCode::StreamLimit, "the server allowed fewer streams than were asked for"),
    (WarningCode::PartialResult, "shards are missing or ended early"),
];

/// Judges each requirement and those that they imply. One on a figure that does not exist fails,
/// and all fail unless the whole load was sent and the server was there throughout.
pub fn check(requirements: &[Requirement], run: &RunResult) -> Vec<RequirementCheck> {
    let voided_by =
        (VOIDING.iter().find(|(code, _)| has(&run.warnings, *code)).map(|(_, reason)| *reason))
            .or(was_absent(run).then_some("throng was stopped for much of the run"))
            .or((run.interrupted || run.aborted).then_some("the run ended early"));
    let check = |requirement: &Requirement, implied| {
        let measured = measure(requirement, run);
        let unit = match requirement.figure {
            Figure::Percentile(_) | Figure::Mean | Figure::Max => "ms",
            Figure::Errors => "requests",
            Figure::ErrorShare => "%",
            Figure::Rps => "ok/s",
        };
        let holds = measured.is_some_and(|value| requirement.holds_for(value));
        RequirementCheck {
            requirement: requirement.to_string(),
            measured,
            unit: unit.into(),
            passed: holds && voided_by.is_none(),
            implied,
            voided_by: voided_by.filter(|_| holds).map(String::from),
        }
    };
    let given = requirements.iter().map(|requirement| check(requirement, false));
    given.chain(implied(requirements, run).iter().map(|it| check(it, true))).collect()
}

/// Whether a worker sent nothing for as long as would make an outage of a server's silence.
fn was_absent(run: &RunResult) -> bool {
    run.generator.workers.iter().any(|worker| worker.longest_pause_s > tolerated_break_s(run))
}

/// Limits on errors for what has none. A step that a requirement names gets its own, since its
/// errors may be few in the whole run. Where one step may have more errors, each other gets one.
fn implied(requirements: &[Requirement], run: &RunResult) -> Vec<Requirement> {
    let is_on_errors = |it: &&Requirement| matches!(it.figure, Figure::Errors | Figure::ErrorShare);
    let limited: Vec<_> = requirements.iter().filter(is_on_errors).map(|it| &it.step).collect();
    if requirements.is_empty() || limited.contains(&&None) {
        return Vec::new();
    }
    let steps = run.steps.iter().filter(|(name, step)| {
        let name = Some(name.to_string());
        step.requests.error_share().is_some()
            && !limited.contains(&&name)
            && (!limited.is_empty() || requirements.iter().any(|it| it.step == name))
    });
    let texts = limited.is_empty().then(|| IMPLIED.to_owned()).into_iter();
    (texts.chain(steps.map(|(name, _)| format!("{name}.{IMPLIED}"))))
        .filter_map(|text| text.parse().ok())
        .collect()
}

fn measure(requirement: &Requirement, run: &RunResult) -> Option<f64> {
    let (requests, ok_per_sec, histogram) = match &requirement.step {
        None => (run.requests, run.ok_per_sec, run.histograms.of(requirement.timing)),
        Some(name) => {
            let step = run.steps.get(name)?;
            (step.requests, step.ok_per_sec, step.histogram(requirement.timing))
        }
    };
    let samples = || Distribution::decode(histogram).ok();
    match requirement.figure {
        Figure::Percentile(rank) => Some(samples()?.percentile(rank)? as f64 / 1e6),
        Figure::Mean => samples()?.summary().mean,
        Figure::Max => samples()?.summary().max,
        Figure::Errors => requests.error_share().map(|_| requests.errors() as f64),
        Figure::ErrorShare => requests.error_share().map(|share| share * 100.0),
        Figure::Rps => ok_per_sec,
    }
}
