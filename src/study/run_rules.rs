//! What sweeps and searches ask of each run's plan, and the warm-up that they give it.

use std::time::Duration;

use super::error::{StudyError, invalid};
use crate::plan::Plan;

/// The warm-up of a run in a sweep or a search that was given none.
pub fn default_warmup(plan: &Plan) -> Duration {
    if has_only_once_steps(plan) || required_once_step(plan).is_some() {
        return Duration::ZERO;
    }
    let fifth = plan.time_limit().map_or(Duration::from_secs(1), |limit| limit / 5);
    Duration::from_millis(fifth.as_millis().min(2000) as u64)
}

/// A warm-up would use up these steps, and leave nothing to measure.
pub fn has_only_once_steps(plan: &Plan) -> bool {
    plan.scenario().is_some_and(|scenario| scenario.steps.iter().all(|step| step.once))
}

/// A requirement on a step that users would take during the warm-up, and never again.
fn required_once_step(plan: &Plan) -> Option<&str> {
    let once = plan.scenario()?.steps.iter().filter(|step| step.once);
    let is_required =
        |name: &&str| plan.requirements.iter().any(|it| it.step.as_deref() == Some(name));
    once.map(|step| step.name.as_str()).find(is_required)
}

/// Checks the plan of a run in a sweep or a search.
pub fn check_plan(plan: &Plan) -> Result<(), StudyError> {
    if !plan.stages.is_empty() {
        return invalid(plan.reword("--stage is for one run: here the load is steady, so drop it"));
    }
    if plan.abort_on_fail {
        return invalid(
            plan.reword("--abort-on-fail is for one run: here runs are compared, so drop it"),
        );
    }
    match required_once_step(plan).filter(|_| !plan.warmup.is_zero()) {
        Some(step) => invalid(plan.reword(&format!(
            "--warmup would use up the once step {step}, and leave its requirement without a figure: drop one of them"
        ))),
        None => Ok(plan.validate()?),
    }
}
