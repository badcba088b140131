//! One run from plan to judged result: a runner measures, then analysis concludes.

use super::control::{Event, RunError, Stop};
use super::local::Local;
use super::runner::{Finished, Runner};
use crate::metrics::Snapshot;
use crate::watch::{Tree, Watch};
use crate::{Plan, RunResult, analysis};

/// Runs a plan to its end.
///
/// Failed requests, warnings and failed requirements are in the result. An error means that the
/// run could not be made, or that a script failed.
pub fn run(plan: &Plan) -> Result<RunResult, RunError> {
    run_with(plan, &Stop::default(), |_| {})?.conclude()
}

/// Runs a plan until its end or `stop`, and tells `observer` how it goes.
pub fn run_with(
    plan: &Plan,
    stop: &Stop,
    observer: impl FnMut(Event<'_>),
) -> Result<Finished, RunError> {
    run_on(&mut Local, plan, &[], stop, observer)
}

/// As [`run_with`], on any runner. The result has the CPU and memory of the `watched` processes.
pub fn run_on(
    runner: &mut dyn Runner,
    plan: &Plan,
    watched: &[Tree],
    stop: &Stop,
    mut observer: impl FnMut(Event<'_>),
) -> Result<Finished, RunError> {
    let mut finished = measure_watched(runner, plan, watched, stop, &mut observer)?;
    finished.result = analysis::judge(finished.result, &plan.requirements);
    Ok(finished)
}

/// All of [`run_on`] but the judging, for a study, which first sees how the server recovers.
pub(crate) fn measure_watched(
    runner: &mut dyn Runner,
    plan: &Plan,
    watched: &[Tree],
    stop: &Stop,
    observer: &mut dyn FnMut(Event<'_>),
) -> Result<Finished, RunError> {
    let plan = plan.clone().load()?;
    let mut watch = Watch::new(watched);
    let (own_stop, mut so_far) = (stop.inner(), Snapshot::default());
    let mut finished = runner.measure(&plan, &own_stop, &mut |event| {
        watch.observe(event);
        observer(event);
        if let (Event::Snapshot(second), true) = (event, plan.abort_on_fail) {
            so_far.merge(second);
            if analysis::abort::is_lost(&plan, &so_far) {
                own_stop.request();
            }
        }
    })?;
    let result = &mut finished.result;
    if result.interrupted && !stop.is_requested() && own_stop.is_requested() {
        (result.interrupted, result.aborted) = (false, true);
    }
    watch.finish(&mut finished.result);
    Ok(finished)
}
