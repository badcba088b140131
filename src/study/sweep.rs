//! Makes a study's runs, one after another.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::servers::{Servers, failure};
use super::settling::SettlingRunner;
use super::{Runner, Slot, Study, StudyError, invalid};
use crate::analysis;
use crate::engine::{RunError, Stop};
use crate::results::{
    PartialRun, PlanSummary, Record, RunResult, StudyResult, StudyRun, Tool, Warning, WarningCode,
};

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
        runner.check(&study.plan(widest)?)?;
    }
    let mut result = StudyResult::of(earlier);
    // The requirements may have changed since those runs were made.
    for saved in &mut result.runs {
        if let Record::Whole(run) = &mut saved.record {
            run.requirements = analysis::check(&study.base.requirements, run);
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
    analysis::conclude(&mut result)?;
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
            let each = began.elapsed().checked_div(made).or(self.study.run_length());
            let left = each.map(|each| each * to_make);
            observer(SweepEvent::Starting { slot: *slot, done: result.runs.len(), left });
            let record = self.record(slot, observer)?;
            let (target, case) = (slot.target.name.clone(), slot.case.name.clone());
            result.runs.push(StudyRun { target, case, record });
            result.interrupted = to_make > 1;
            observer(SweepEvent::Added(result));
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
        Ok(slot.target.watch.iter().try_for_each(|tree| tree.check())?)
    }

    fn run(&mut self, slot: &Slot<'a>) -> Result<RunResult, StudyError> {
        let plan = self.study.plan(slot)?;
        self.servers.start(slot.target, &plan, &mut self.runner)?;
        self.servers.reset(slot.target, &plan, &mut self.runner)?;
        Ok(self.runner.measure(&plan, &self.servers.trees(slot.target))?)
    }

    fn record(
        &mut self,
        slot: &Slot<'a>,
        observer: &mut dyn FnMut(SweepEvent<'_>),
    ) -> Result<Record, StudyError> {
        let name = slot.target.name.as_str();
        let mut last_output = Vec::new();
        let record = match self.run(slot) {
            Ok(run) => Record::Whole(Box::new(run)),
            Err(StudyError::Run(RunError::Unreachable(why))) => {
                dead_run(slot, WarningCode::TargetDied, why)
            }
            Err(StudyError::Target { reason, output, .. }) if self.have_run.contains(name) => {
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
        Ok(record)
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
            let is_same = match (place.map(|place| slots.remove(place)), record.whole()) {
                (None, _) => false,
                (Some(_), None) => record.tool() == Tool::Throng,
                (Some(slot), Some(run)) => {
                    let plan = self.plan(&slot)?;
                    let seed = plan.seed.or(run.plan.seed);
                    run.url == plan.target.to_string()
                        && run.plan == PlanSummary { seed, ..PlanSummary::from(&plan) }
                }
            };
            if !is_same {
                return invalid(format!(
                    "--resume: a saved run of {target} was made with other settings; repeat the first command, or start afresh with another -o"
                ));
            }
        }
        Ok(slots)
    }
}
