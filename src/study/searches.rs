//! A search of each target of a study, with its servers started, reset and watched as in a sweep.

use super::search::take_steps;
use super::servers::Servers;
use super::settling::SettlingRunner;
use super::{Case, Runner, Search, Slot, Study, StudyError, Target};
use crate::analysis::compare_searches;
use crate::plan::Plan;
use crate::results::{
    Kind, SCHEMA_VERSION, SearchesResult, Step, TargetSearch, Warning, WarningCode,
};
use crate::run::{RunError, Stop};

impl Study {
    /// The search of one target in one case. A list of several load levels is for a sweep, and is
    /// left out.
    pub fn search(&self, target: &Target, case: &Case) -> Result<Search, StudyError> {
        let slot = Slot { target, case, connections: 1, rate: None, repeat: 0 };
        let mut search = Search::new(self.plan(&slot)?);
        let (connections, rates) = self.lists(target, case);
        if let [count] = connections[..] {
            search.connections = Some(count);
        }
        if let [rate] = rates[..] {
            search.set_rates(rate);
        }
        (search.warmup, search.watch) = (self.given_warmup(target, case), target.watch.clone());
        Ok(search)
    }

    pub(crate) fn check_search(&self, slot: &Slot<'_>) -> Result<(), StudyError> {
        slot.target.check()?;
        self.search(slot.target, slot.case)?.validate()
    }
}

/// Finds the highest rate of each target in each case, one after another. `observer` gets the
/// search that is under way, its steps so far and the rate of the next.
///
/// Once there is a step, a target that cannot be started or reset is a finding, and no error.
pub fn search_each(
    study: &Study,
    runner: &mut dyn Runner,
    stop: &Stop,
    observer: &mut dyn FnMut(&TargetSearch, &[Step], f64),
) -> Result<SearchesResult, StudyError> {
    study.check_design()?;
    study.round(0).iter().try_for_each(|slot| study.check_search(slot))?;
    let (mut searches, mut rows) = (Vec::new(), Vec::new());
    for case in &study.cases {
        for target in &study.targets {
            let search = study.search(target, case)?;
            rows.push(TargetSearch {
                target: target.name.clone(),
                case: case.name.clone(),
                parameters: target.variant.clone().unwrap_or_default().parameters,
                server_cpus: target.server_cpus.as_ref().map(ToString::to_string),
                search: search.blank_result(),
                ..TargetSearch::default()
            });
            searches.push((target, search));
        }
    }
    let (runner, mut servers) =
        (&mut SettlingRunner::new(runner, stop), Servers::new(&study.folder));
    for (target, search) in &searches[..study.targets.len()] {
        let version = servers.check(target, &search.base, runner)?;
        let own = rows.iter_mut().filter(|row| row.target == target.name);
        own.for_each(|row| row.version = version.clone());
    }
    let (mut interrupted, mut has_steps) = (false, false);
    for ((target, search), row) in searches.iter().zip(&mut rows) {
        if !interrupted {
            let outcome = servers.start(target, &search.base, runner).and_then(|()| {
                let prepare = &mut |plan: &Plan, runner: &mut SettlingRunner| {
                    servers.prepare(target, plan, runner)
                };
                let (result, error) = take_steps(search, runner, prepare, &mut |steps, rate| {
                    observer(row, steps, rate)
                })?;
                row.search = result;
                error.map_or(Ok(()), Err)
            });
            has_steps |= !row.search.steps.is_empty();
            match outcome {
                Ok(()) => {}
                Err(StudyError::Run(RunError::Interrupted)) => interrupted = true,
                Err(error) if has_steps => row.warnings.push(warning_of(&error)),
                Err(error) => return Err(error),
            }
        }
        row.search.interrupted |= interrupted;
        // A `reset` that hangs would do so before each step.
        interrupted = row.search.interrupted || servers.has_stuck_reset();
    }
    compare_searches(&mut rows)?;
    Ok(SearchesResult {
        schema_version: SCHEMA_VERSION,
        kind: Kind::Searches,
        title: study.title.clone(),
        notes: study.notes.clone(),
        interrupted,
        searches: rows,
    })
}

fn warning_of(error: &StudyError) -> Warning {
    let code = match error {
        StudyError::Run(RunError::Setup(_)) => WarningCode::ClientLimit,
        _ => WarningCode::TargetDied,
    };
    Warning::new(code, format!("a step could not be made: {error}"))
}
