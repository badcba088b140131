//! Makes a study's runs, one after another.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::servers::{Servers, failure};
use super::settling::SettlingRunner;
use super::{Runner, Slot, Study, StudyError, invalid};
use crate::analysis;
use crate::engine::{RunError, Stop};
use crate::plan::Plan;
use crate::results::{
    PartialRun, Record, RunResult, StudyResult, StudyRun, Tool, Warning, WarningCode,
};
use crate::run::reword;

/// What a sweep tells its observer.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum SweepEvent<'a> {
    /// A run is about to start.
    Starting {
        /// Which one.
        slot: Slot<'a>,
        /// How many have been made.
        done: usize,
        /// The time until the sweep's end, once it can be told.
        left: Option<Duration>,
    },
    /// A target has died, or could not be started again.
    Died {
        /// Its name.
        target: &'a str,
        /// The last lines that its commands printed. They may hold secrets, and are not saved.
        output: &'a [String],
    },
    /// A run has been added. The result holds only the runs so far: save it to resume from it.
    Added(&'a StudyResult),
}

/// Makes the runs of a study that `earlier` does not hold yet.
///
/// A target that dies gives marked points. After `stop`, the result has the runs that ended.
pub fn sweep(
    study: &Study,
    earlier: Vec<StudyRun>,
    runner: &mut dyn Runner,
    stop: &Stop,
    observer: &mut dyn FnMut(SweepEvent<'_>),
) -> Result<StudyResult, StudyError> {
    study.validate()?;
    let slots = study.remaining(&earlier)?;
    if let Some(widest) = slots.iter().max_by_key(|slot| slot.connections) {
        runner.check(&study.plan(widest)?).map_err(|error| reword(error, &study.base))?;
    }
    let mut result = StudyResult::of(earlier);
    // The requirements may have changed since those runs were made.
    let round = study.round(0);
    for StudyRun { target, case, record } in &mut result.runs {
        let slot = round.iter().find(|slot| slot.target.name == *target && slot.case.name == *case);
        if let (Some(slot), Record::Whole(run)) = (slot, record) {
            run.requirements = analysis::check(&study.plan(slot)?.requirements, run);
        }
    }
    result.planned_runs = Some(result.runs.len() + slots.len());
    result.prices = study.prices();
    result.interrupted = !slots.is_empty();
    let mut sweep = Sweep {
        study,
        runner: SettlingRunner::new(runner, stop),
        servers: Servers::new(&study.folder),
        have_run: HashSet::new(),
    };
    match sweep.run_all(&slots, &mut result, observer) {
        Ok(()) | Err(StudyError::Run(RunError::Interrupted)) => {}
        Err(error) => return Err(error),
    }
    drop(sweep);
    put_baseline_first(&mut result.runs, &study.targets[0].name);
    analysis::conclude(&mut result, &study.max_regression)?;
    Ok(result)
}

/// A result's baseline is its first run's target, and a resumed study may have put another first.
fn put_baseline_first(runs: &mut [StudyRun], baseline: &str) {
    if let Some(first) = runs.iter().position(|run| run.target == baseline) {
        runs[..=first].rotate_right(1);
    }
}

struct Sweep<'a> {
    study: &'a Study,
    runner: SettlingRunner<'a>,
    servers: Servers<'a>,
    /// A failure of one of these targets is a finding. Of any other, a mistake in the study.
    have_run: HashSet<&'a str>,
}

impl<'a> Sweep<'a> {
    fn run_all(
        &mut self,
        slots: &[Slot<'a>],
        result: &mut StudyResult,
        observer: &mut dyn FnMut(SweepEvent<'_>),
    ) -> Result<(), StudyError> {
        for turns in analysis::group_by(slots, |slot| &slot.target.name) {
            self.check_target(turns[0])?;
        }
        let began = Instant::now();
        for (made, slot) in (0u32..).zip(slots) {
            if self.runner.stop.is_requested() {
                break;
            }
            let to_make = slots.len() as u32 - made;
            let each = began.elapsed().checked_div(made).or_else(|| self.study.run_length());
            let left = each.map(|each| each * to_make);
            observer(SweepEvent::Starting { slot: *slot, done: result.runs.len(), left });
            let (record, can_go_on) = self.record(slot, observer)?;
            let (target, case) = (slot.target.name.clone(), slot.case.name.clone());
            result.runs.push(StudyRun { target, case, record });
            result.interrupted = to_make > 1;
            observer(SweepEvent::Added(result));
            if !can_go_on {
                break;
            }
        }
        Ok(())
    }

    /// Finds a wrong URL, `start` or process name before any load is sent.
    fn check_target(&mut self, slot: &Slot<'a>) -> Result<(), StudyError> {
        let plan = self.study.plan(slot)?;
        self.servers.start(slot.target, &plan, &mut self.runner)?;
        match self.runner.at_rest(&plan) {
            Err(RunError::Unreachable(why)) => return Err(failure(slot.target, why, None)),
            other => other?,
        };
        let watched = slot.target.watch.iter().try_for_each(|tree| tree.check());
        watched.or_else(|error| invalid(plan.reword(&error.to_string())))
    }

    fn run(&mut self, slot: &Slot<'a>) -> Result<RunResult, StudyError> {
        let plan = self.study.plan(slot)?;
        self.servers.start(slot.target, &plan, &mut self.runner)?;
        self.servers.reset(slot.target, &plan, &mut self.runner)?;
        Ok(self.runner.measure(&plan, &self.servers.trees(slot.target))?)
    }

    /// Also tells whether the sweep can go on. A `reset` that hangs would do so before each run.
    fn record(
        &mut self,
        slot: &Slot<'a>,
        observer: &mut dyn FnMut(SweepEvent<'_>),
    ) -> Result<(Record, bool), StudyError> {
        let name = slot.target.name.as_str();
        let mut last_output = Vec::new();
        let outcome = self.run(slot);
        let is_stuck = self.servers.has_stuck_reset() && !self.have_run.is_empty();
        let record = match outcome {
            Ok(run) => Record::Whole(Box::new(run)),
            Err(StudyError::Run(RunError::Unreachable(why))) => {
                dead_run(slot, WarningCode::TargetDied, why)
            }
            Err(StudyError::Target { reason, output, .. })
                if is_stuck || self.have_run.contains(name) =>
            {
                last_output = output;
                dead_run(slot, WarningCode::TargetDied, reason)
            }
            Err(StudyError::Run(RunError::Setup(why))) if self.have_run.contains(name) => {
                dead_run(slot, WarningCode::ClientLimit, why)
            }
            Err(error) => return Err(error),
        };
        self.have_run.insert(name);
        if analysis::has(record.warnings(), WarningCode::TargetDied) {
            last_output.extend(self.servers.stop(slot.target));
            observer(SweepEvent::Died { target: name, output: &last_output });
        }
        Ok((record, !is_stuck))
    }
}

fn dead_run(slot: &Slot<'_>, code: WarningCode, why: String) -> Record {
    let mut run = PartialRun::new(Tool::Throng);
    (run.plan.connections, run.plan.rate) = (slot.level().connections, slot.level().rate);
    run.warnings.push(Warning::new(code, format!("a run could not be made: {why}")));
    run.failure = Some(why);
    Record::Partial(Box::new(run))
}

impl Study {
    /// The runs that are still to make. It fails if a run in `earlier` is not one of this study's.
    pub fn remaining(&self, earlier: &[StudyRun]) -> Result<Vec<Slot<'_>>, StudyError> {
        let mut slots = self.schedule();
        for StudyRun { target, case, record } in earlier {
            let place = slots.iter().position(|slot| {
                (&slot.target.name, &slot.case.name, slot.level()) == (target, case, record.level())
            });
            let how = match (place.map(|place| slots.remove(place)), record.whole()) {
                (Some(slot), Some(run)) => unlike_setting(run, &self.plan(&slot)?),
                (Some(_), None) if record.tool() == Tool::Throng => None,
                _ => Some("this sweep has no such run".into()),
            };
            if let Some(how) = how {
                return invalid(format!(
                    "--resume: a saved run of {target} was made with other settings ({how}); repeat the first command, or start afresh with another -o"
                ));
            }
        }
        Ok(slots)
    }
}

/// The first setting in which a saved run is not what `plan` would make.
fn unlike_setting(run: &RunResult, plan: &Plan) -> Option<String> {
    if !plan.target.is_saved_as(&run.url) {
        return Some(format!("url: {} against {}", run.url, plan.target));
    } else if plan.seed.is_some_and(|seed| run.plan.seed != Some(seed)) {
        return Some("another seed".into());
    }
    run.plan.differences(&plan.into()).first().map(ToString::to_string)
}
