//! What a sweep is to run, and in which order.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use super::factors::{Case, Slot, Target};
use super::run_rules::{check_plan, default_warmup, has_only_once_steps};
use super::{StudyError, invalid};
use crate::analysis::RegressionLimit;
use crate::plan::units::{parse_duration, parse_size};
use crate::plan::{Plan, PlanError, Rate, Settings};
use crate::results::{DEFAULT_CASE, Goal, Level, Outline, OutlineEntry, StudyResult};

pub(super) const MAX_RUNS: usize = 100_000;
pub(super) const NOTHING_TO_GATE: &str =
    "has nothing to check: give two targets, the baseline first";

/// Targets x cases x load levels x repeats.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Study {
    /// The heading of its report.
    pub title: Option<String>,
    /// What a reader of its report should know, such as the machines.
    pub notes: Option<String>,
    /// What every run starts from. Its URL, label and warm-up are replaced.
    pub base: Plan,
    /// The first is the baseline.
    pub targets: Vec<Target>,
    /// At least one.
    pub cases: Vec<Case>,
    /// Load levels. If there are none, the base's.
    pub connections: Vec<usize>,
    /// Load levels. Each is run at each count of connections.
    pub rates: Vec<Rate>,
    /// Runs per point.
    pub repeats: usize,
    /// Whether `repeats` is only a default. If no length is given either, or there is a gate, the
    /// sweep then makes as many rounds as it needs.
    pub chooses_repeats: bool,
    /// Adds rounds to each row until its interval reaches no further than this share to each side.
    pub precision: Option<f64>,
    /// The most that the whole sweep may take.
    pub budget: Option<Duration>,
    /// Before each run. The default is a fifth of the run, and at most two seconds.
    pub warmup: Option<Duration>,
    /// How much worse than the baseline each other target may be.
    pub max_regression: Vec<RegressionLimit>,
    /// Where `start` and `reset` commands run.
    pub folder: PathBuf,
}

/// The connections and rates in `settings`, or else those that are given.
fn own_levels(
    settings: &Settings,
    connections: &[usize],
    rates: &[Rate],
) -> (Vec<usize>, Vec<Rate>) {
    let own = (settings.values("connections", parse_size), settings.values("rate", str::parse));
    (
        if own.0.is_empty() { connections.into() } else { own.0 },
        if own.1.is_empty() { rates.into() } else { own.1 },
    )
}

impl Study {
    /// A study of these targets with three repeats, and otherwise the command line's defaults.
    pub fn new(targets: Vec<Target>) -> Result<Self, StudyError> {
        let Some(first) = targets.first() else {
            return invalid("a study needs a target");
        };
        Ok(Self {
            title: None,
            notes: None,
            base: Plan::new(&first.url.unmasked())?.load()?,
            targets,
            cases: vec![Case::new(DEFAULT_CASE)],
            connections: Vec::new(),
            rates: Vec::new(),
            repeats: 3,
            chooses_repeats: false,
            precision: None,
            budget: None,
            warmup: None,
            max_regression: Vec::new(),
            folder: ".".into(),
        })
    }

    /// Lays settings over the base's. Several connections or rates are load levels.
    pub(crate) fn set(&mut self, settings: &Settings) -> Result<(), PlanError> {
        (self.connections, self.rates) = own_levels(settings, &self.connections, &self.rates);
        self.warmup = settings.values("warmup", parse_duration).pop().or(self.warmup);
        settings.apply(&mut self.base)
    }

    /// The same for a command line, whose flags also go over the settings of targets and cases.
    pub(crate) fn set_flags(&mut self, flags: &Settings) -> Result<(), PlanError> {
        self.targets.iter_mut().for_each(|target| target.settings.yield_to(flags));
        self.cases.iter_mut().for_each(|case| case.settings.yield_to(flags));
        self.set(flags)
    }

    /// Checks the study and the plan of each of its runs. A sweep does this before it starts.
    pub fn validate(&self) -> Result<(), StudyError> {
        self.check_design()?;
        self.round(0).iter().try_for_each(|slot| self.check_run(slot))
    }

    pub(super) fn check_design(&self) -> Result<(), StudyError> {
        let invalid = |message: &str| invalid(self.base.reword(message));
        let targets = self.targets.iter().map(|target| &target.name);
        for (kind, names) in [
            ("target", targets.collect::<Vec<_>>()),
            ("case", self.cases.iter().map(|case| &case.name).collect()),
        ] {
            let mut seen = HashSet::new();
            if let Some(name) = names.iter().find(|name| !seen.insert(**name)) {
                return invalid(&format!("two {kind}s are named {name}: give each its own name"));
            }
        }
        if !self.max_regression.is_empty() && self.targets.len() < 2 {
            return invalid(&format!("--max-regression {NOTHING_TO_GATE}"));
        }
        let own = self
            .targets
            .iter()
            .map(|it| &it.settings)
            .chain(self.cases.iter().map(|it| &it.settings));
        let own = own.map(|settings| own_levels(settings, &[], &[]));
        let lists = own.chain([(self.connections.clone(), self.rates.clone())]);
        let (counts, rates) =
            lists.fold((1, 1), |most, own| (own.0.len().max(most.0), own.1.len().max(most.1)));
        let runs = [self.targets.len(), self.cases.len(), counts, rates, self.repeats];
        if !(1..=MAX_RUNS).contains(&runs.into_iter().fold(1, usize::saturating_mul)) {
            return invalid(&format!(
                "a study has 1 to {MAX_RUNS} runs: change --repeats, or the lists of levels, cases and targets"
            ));
        }
        Ok(())
    }

    pub(super) fn check_run(&self, slot: &Slot<'_>) -> Result<(), StudyError> {
        if slot.rate.is_some_and(Rate::is_ramp) {
            let problem = "a sweep takes steady rates, not a ramp: list them, as in -R 100,500,1k";
            return invalid(self.base.reword(problem));
        }
        slot.target.check()?;
        check_plan(&self.plan(slot)?)
    }

    /// The warm-up that was given for one target in one case.
    pub(super) fn given_warmup(&self, target: &Target, case: &Case) -> Option<Duration> {
        let own = |settings: &Settings| settings.values("warmup", parse_duration).pop();
        own(&case.settings).or(own(&target.settings)).or(self.warmup)
    }

    pub(super) fn lists(&self, target: &Target, case: &Case) -> (Vec<usize>, Vec<Rate>) {
        let (connections, rates) = own_levels(&target.settings, &self.connections, &self.rates);
        own_levels(&case.settings, &connections, &rates)
    }

    /// The load levels of one target in one case: each rate at each count of connections.
    fn levels(&self, target: &Target, case: &Case) -> Vec<(usize, Option<Rate>)> {
        let (mut connections, rates) = self.lists(target, case);
        let mut rates = Vec::from_iter(rates.into_iter().map(Some));
        connections.extend(connections.is_empty().then_some(self.base.connections));
        rates.extend(rates.is_empty().then_some(self.base.rate));
        connections.iter().flat_map(|count| rates.iter().map(|rate| (*count, *rate))).collect()
    }

    /// Every run, in order. Each repeat is a whole round, so a disturbance reaches one repeat of
    /// a point, not all.
    pub fn schedule(&self) -> Vec<Slot<'_>> {
        (0..self.repeats).flat_map(|repeat| self.round(repeat)).collect()
    }

    /// Each case by rising load. Targets take turns at a level, and each round another goes first.
    pub(super) fn round(&self, repeat: usize) -> Vec<Slot<'_>> {
        let count = self.targets.len();
        let of_case = |case| {
            let turns = (0..count).map(|turn| &self.targets[(turn + repeat) % count]);
            let mut slots = Vec::from_iter(turns.flat_map(|target| {
                let slot =
                    move |(connections, rate)| Slot { target, case, connections, rate, repeat };
                self.levels(target, case).into_iter().map(slot)
            }));
            slots.sort_by(|a, b| a.level().partial_cmp(&b.level()).expect("rates are numbers"));
            slots.dedup_by(|a, b| (&a.target.name, a.level()) == (&b.target.name, b.level()));
            slots
        };
        self.cases.iter().flat_map(of_case).collect()
    }

    /// The plan of one run, with its files read.
    pub fn plan(&self, slot: &Slot<'_>) -> Result<Plan, PlanError> {
        let Slot { target, case, .. } = slot;
        let mut plan = self.base.clone();
        target.settings.apply(&mut plan)?;
        case.settings.apply(&mut plan)?;
        plan.target = case.url(&target.url)?;
        plan.label = Some(target.name.clone());
        (plan.connections, plan.rate) = (slot.connections, slot.rate);
        let mut plan = plan.load()?;
        let given = self.given_warmup(target, case).filter(|_| !has_only_once_steps(&plan));
        plan.warmup = given.unwrap_or_else(|| default_warmup(&plan));
        Ok(plan)
    }

    /// The first run of each target in each case.
    fn first_runs(&self) -> Vec<Slot<'_>> {
        let (mut slots, mut seen) = (self.round(0), HashSet::new());
        slots.retain(|slot| seen.insert((&slot.target.name, &slot.case.name)));
        slots
    }

    /// A plan for each target and case.
    pub(crate) fn first_plans(&self) -> impl Iterator<Item = Plan> {
        self.first_runs().into_iter().filter_map(|slot| self.plan(&slot).ok())
    }

    /// The files that its runs read, which a result must not replace.
    pub(crate) fn input_files(&self) -> Vec<PathBuf> {
        self.first_plans().flat_map(|plan| plan.input_files()).collect()
    }

    /// The mean time of a run with its warm-up, unless only a count ends one of them.
    pub fn run_length(&self) -> Option<Duration> {
        let lengths = self.round(0).into_iter().map(|slot| self.plan(&slot).ok()?.length());
        let lengths: Vec<Duration> = lengths.collect::<Option<_>>()?;
        lengths.iter().sum::<Duration>().checked_div(lengths.len() as u32)
    }

    /// The plan in brief, when `runs` are still to make.
    pub(crate) fn outline(&self, runs: usize, goal: Option<Goal>) -> Result<Outline, PlanError> {
        let mut levels: Vec<Level> = self.round(0).iter().map(Slot::level).collect();
        levels.sort_by(|a, b| a.partial_cmp(b).expect("rates are numbers"));
        levels.dedup();
        let entry = |slot: &Slot| {
            self.plan(slot).map(|plan| OutlineEntry {
                target: slot.target.name.clone(),
                case: slot.case.name.clone(),
                url: plan.target.to_string(),
                start: slot.target.start.is_some(),
                reset: slot.target.reset.is_some(),
                plan: (&plan).into(),
            })
        };
        Ok(Outline {
            runs,
            length_s: (goal.map(|goal| goal.budget_s))
                .or_else(|| Some((self.run_length()? * runs as u32).as_secs_f64())),
            goal,
            chooses_length: goal.is_some()
                && self.chooses_repeats
                && self.base.duration.is_none()
                && self.base.requests.is_none(),
            repeats: self.repeats,
            targets: self.first_runs().iter().map(entry).collect::<Result<_, _>>()?,
            levels,
        })
    }

    /// Puts what the study says of itself and its targets into its result.
    pub(super) fn describe(&self, result: &mut StudyResult) {
        (result.title, result.notes) = (self.title.clone(), self.notes.clone());
        result.prices = self.by_target(|target| target.price);
        result.server_cpus = self.by_target(|it| Some(it.server_cpus.as_ref()?.to_string()));
        result.matrix = self.by_target(|target| target.variant.clone());
    }

    fn by_target<T>(&self, value: impl Fn(&Target) -> Option<T>) -> BTreeMap<String, T> {
        self.targets.iter().filter_map(|it| Some((it.name.clone(), value(it)?))).collect()
    }
}
