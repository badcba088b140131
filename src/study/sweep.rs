//! A sweep from start to end: the repeats that it was given, then the rounds that it still needs.

use super::rounds::Rounds;
use super::runs::{Runs, SweepEvent};
use super::settling::SettlingRunner;
use super::{Runner, Slot, Study, StudyError, invalid};
use crate::analysis::{self, LEAST_ROUNDS, LENGTH};
use crate::plan::Plan;
use crate::results::{
    Point, Record, RunResult, StudyResult, StudyRun, Tool, Turn, Warning, WarningCode,
};
use crate::run::{RunError, Stop};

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
    let (goal, points, slots) = (study.goal()?, study.round(0), study.remaining(&earlier)?);
    let to_run = if goal.is_some() { &points } else { &slots };
    if let Some(widest) = to_run.iter().max_by_key(|slot| slot.connections) {
        runner.check(&study.plan(widest)?)?;
    }
    let mut result = StudyResult::of(earlier);
    // The requirements may have changed since those runs were made.
    for saved in &mut result.runs {
        let slot = points.iter().find(|slot| slot.is_of(saved));
        if let (Some(slot), Record::Whole(run)) = (slot, &mut saved.record) {
            run.requirements = analysis::check(&study.plan(slot)?.requirements, run);
        }
    }
    result.planned_runs = Some(result.runs_made() + slots.len());
    (result.goal, result.interrupted) = (goal, true);
    study.describe(&mut result);
    let mut runs = Runs::new(study, &mut result, SettlingRunner::new(runner, stop), observer);
    let outcome = make_repeats(study, &slots, &mut runs)
        .and_then(|()| goal.map_or(Ok(()), |goal| Rounds::add(study, &points, goal, &mut runs)));
    runs.add_missing_versions(study);
    drop(runs);
    match outcome {
        Ok(()) => result.interrupted = false,
        Err(StudyError::Run(RunError::Interrupted)) => {}
        Err(error) => return Err(error),
    }
    result.planned_runs = result.planned_runs.max(Some(result.runs_made()));
    // A resumed study may have put another target first. One without a run of it has no baseline.
    result.put_first(&study.targets[0].name).ok();
    analysis::conclude(&mut result, &study.max_regression)?;
    result.warnings.extend(too_few_runs(study, &result).or_else(|| imprecise(study, &result)));
    Ok(result)
}

fn make_repeats<'a>(
    study: &'a Study,
    slots: &[Slot<'a>],
    runs: &mut Runs<'a, '_>,
) -> Result<(), StudyError> {
    for turns in analysis::group_by(slots, |slot| &slot.target.name) {
        runs.check_target(turns[0], &study.plan(turns[0])?)?;
    }
    let began = runs.spent();
    for (made, slot) in (0u32..).zip(slots) {
        if study.budget.is_some_and(|budget| runs.spent() >= budget) {
            return Err(RunError::Interrupted.into());
        }
        let each = (runs.spent() - began).checked_div(made).or_else(|| study.run_length());
        let left = each.map(|each| each * (slots.len() as u32 - made));
        let record = runs.make(slot, &study.plan(slot)?, left)?;
        runs.add(slot, record, Turn { round: slot.repeat, ..Turn::default() });
    }
    Ok(())
}

fn too_few_runs(study: &Study, result: &StudyResult) -> Option<Warning> {
    let is_short = |point: &&Point| {
        point.runs < LEAST_ROUNDS && !analysis::has(&point.warnings, WarningCode::TargetDied)
    };
    let count = result.points.iter().filter(is_short).count();
    let message = format!(
        "the budget ended before {count} of the {} rows had {LEAST_ROUNDS} runs, so their intervals \
         are wide or missing; raise --budget, with --resume to keep these runs",
        result.points.len()
    );
    (study.budget.is_some() && study.chooses_repeats && !result.interrupted && count > 0)
        .then(|| Warning::new(WarningCode::Imprecise, study.base.reword(&message)))
}

fn imprecise(study: &Study, result: &StudyResult) -> Option<Warning> {
    let wanted = study.precision.filter(|_| !result.interrupted)?;
    let reached = |point| analysis::precision_of(point, study.targets.len() == 1);
    let short = Vec::from_iter(result.points.iter().filter_map(reached).filter(|it| *it > wanted));
    let message = format!(
        "the budget ended before {} of the intervals came within {:.1}%, and the widest reaches {:.1}%; \
         raise --budget, with --resume to keep these runs",
        short.len(),
        100.0 * wanted,
        100.0 * short.iter().copied().reduce(f64::max)?
    );
    Some(Warning::new(WarningCode::Imprecise, study.base.reword(&message)))
}

impl Study {
    /// The given repeats that are still to make. It fails if a run in `earlier` is not one of this
    /// study's.
    pub fn remaining(&self, earlier: &[StudyRun]) -> Result<Vec<Slot<'_>>, StudyError> {
        let (adds_rounds, points) = (self.goal()?.is_some(), self.round(0));
        let mut slots =
            if adds_rounds && self.chooses_repeats { Vec::new() } else { self.schedule() };
        for saved in earlier {
            let repeat = slots.iter().position(|slot| slot.is_of(saved)).map(|at| slots.remove(at));
            let added = || points.iter().find(|slot| adds_rounds && slot.is_of(saved)).copied();
            let how = match (repeat.or_else(added), saved.record.whole()) {
                (Some(slot), Some(run)) => {
                    let plan = self.plan(&slot)?;
                    let is_chosen = saved.has_chosen_length() && self.chooses_length(&plan);
                    unlike_setting(run, &plan, if is_chosen { &LENGTH } else { &[] })
                }
                (Some(_), None) if saved.record.tool() == Tool::Throng => None,
                _ => Some("this sweep has no such run".into()),
            };
            if let Some(how) = how {
                return invalid(format!(
                    "sweep::earlier: a saved run of {} was made with other settings ({how}); repeat the first command, or start afresh with another output file",
                    saved.target
                ));
            }
        }
        Ok(slots)
    }
}

/// The first setting in which a saved run is not what `plan` would make.
fn unlike_setting(run: &RunResult, plan: &Plan, ignored: &[&str]) -> Option<String> {
    if !plan.target.is_saved_as(&run.url) {
        return Some(format!("url: {} against {}", run.url, plan.target));
    } else if plan.seed.is_some_and(|seed| run.plan.seed != Some(seed)) {
        return Some("another seed".into());
    }
    let differences = run.plan.differences(&plan.into());
    differences.iter().find(|it| !ignored.contains(&it.key.as_str())).map(ToString::to_string)
}
