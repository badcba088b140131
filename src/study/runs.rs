//! Makes one run of a sweep after another, and keeps their time.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::servers::Servers;
use super::settling::SettlingRunner;
use super::{Slot, Study, StudyError};
use crate::analysis;
use crate::plan::Plan;
use crate::results::{
    PartialRun, Record, RunResult, StudyResult, StudyRun, Tool, Turn, Warning, WarningCode,
};
use crate::run::RunError;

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
        /// The time until the sweep's end, once it can be told. With a budget, the most.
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

pub struct Runs<'a, 'b> {
    pub result: &'b mut StudyResult,
    pub runner: SettlingRunner<'a>,
    observer: &'b mut dyn FnMut(SweepEvent<'_>),
    servers: Servers<'a>,
    /// A failure of one of these targets is a finding. Of any other, a mistake in the study.
    have_run: HashSet<&'a str>,
    checked: HashSet<&'a str>,
    /// A `reset` that hangs would do so before each run, so the sweep cannot go on.
    is_stuck: bool,
    /// The time that the runs in `result` account for.
    accounted: Duration,
    /// When the last of those ended.
    since: Instant,
}

impl<'a, 'b> Runs<'a, 'b> {
    pub fn new(
        study: &'a Study,
        result: &'b mut StudyResult,
        runner: SettlingRunner<'a>,
        observer: &'b mut dyn FnMut(SweepEvent<'_>),
    ) -> Self {
        Self {
            accounted: time_of(&result.runs),
            since: runner.now(),
            servers: Servers::new(&study.folder),
            have_run: HashSet::new(),
            checked: HashSet::new(),
            is_stuck: false,
            result,
            runner,
            observer,
        }
    }

    /// The time that the sweep has taken, with what it took before it was resumed.
    pub fn spent(&self) -> Duration {
        self.accounted.saturating_add(self.runner.now() - self.since)
    }

    /// Finds a wrong URL, `start` or process name before any load is sent.
    pub fn check_target(&mut self, slot: &Slot<'a>, plan: &Plan) -> Result<(), StudyError> {
        if !self.checked.insert(&slot.target.name) {
            return Ok(());
        }
        let version = self.servers.check(slot.target, plan, &mut self.runner)?;
        self.result.versions.extend(version.map(|it| (slot.target.name.clone(), it)));
        Ok(())
    }

    /// A resumed sweep has not checked the targets whose runs it already had. Their servers are
    /// not up, so a command that needs one gives no version.
    pub fn add_missing_versions(&mut self, study: &Study) {
        for target in study.targets.iter().filter(|it| !self.checked.contains(it.name.as_str())) {
            let version = self.servers.version(target, self.runner.stop).ok().flatten();
            self.result.versions.extend(version.map(|it| (target.name.clone(), it)));
        }
    }

    fn run(&mut self, slot: &Slot<'a>, plan: &Plan) -> Result<RunResult, StudyError> {
        let trees = self.servers.prepare(slot.target, plan, &mut self.runner)?;
        Ok(self.runner.measure(plan, &trees)?)
    }

    /// Makes a run without adding it. `left` is the time until the sweep's end.
    pub fn make(
        &mut self,
        slot: &Slot<'a>,
        plan: &Plan,
        left: Option<Duration>,
    ) -> Result<Record, StudyError> {
        if self.is_stuck || self.runner.stop.is_requested() {
            return Err(RunError::Interrupted.into());
        }
        (self.observer)(SweepEvent::Starting { slot: *slot, done: self.result.runs_made(), left });
        let name = slot.target.name.as_str();
        let mut last_output = Vec::new();
        let outcome = self.run(slot, plan);
        self.is_stuck = self.servers.has_stuck_reset() && !self.have_run.is_empty();
        let record = match outcome {
            Ok(run) => Record::Whole(Box::new(run)),
            Err(StudyError::Run(RunError::Unreachable(why))) => {
                dead_run(slot, WarningCode::TargetDied, why)
            }
            Err(StudyError::Target { reason, output, .. })
                if self.is_stuck || self.have_run.contains(name) =>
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
            (self.observer)(SweepEvent::Died { target: name, output: &last_output });
        }
        Ok(record)
    }

    pub fn add(&mut self, slot: &Slot<'a>, record: Record, turn: Turn) {
        let (before, now) = (self.accounted, self.runner.now());
        (self.accounted, self.since) = (before.saturating_add(now - self.since), now);
        let turn = Some(Turn { took_s: (self.accounted - before).as_secs_f64(), ..turn });
        let run = StudyRun::new(&slot.target.name, &slot.case.name, record);
        self.result.runs.push(StudyRun { turn, ..run });
        (self.observer)(SweepEvent::Added(self.result));
    }

    /// Drops runs. The next one that is added accounts for their time.
    pub fn discard(&mut self, is_dropped: impl Fn(&StudyRun) -> bool) {
        let dropped = Vec::from_iter(self.result.runs.extract_if(.., |run| is_dropped(run)));
        let time = time_of(&dropped).min(self.accounted);
        if let Some(since) = self.since.checked_sub(time) {
            (self.accounted, self.since) = (self.accounted - time, since);
        }
    }
}

pub fn time_of<'a>(runs: impl IntoIterator<Item = &'a StudyRun>) -> Duration {
    let seconds = runs.into_iter().flat_map(|run| &run.turn).map(|turn| turn.took_s).sum();
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

fn dead_run(slot: &Slot<'_>, code: WarningCode, why: String) -> Record {
    let mut run = PartialRun::new(Tool::Throng);
    (run.plan.connections, run.plan.rate) = (slot.level().connections, slot.level().rate);
    run.warnings.push(Warning::new(code, format!("a run could not be made: {why}")));
    run.failure = Some(why);
    Record::Partial(Box::new(run))
}
