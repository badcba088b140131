//! What a sweep is to run, and in which order.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use http::Method;

use super::{StudyError, invalid};
use crate::analysis::RegressionLimit;
use crate::plan::{self, Header, Plan, PlanError, Rate, Workload};
use crate::results::{DEFAULT_CASE, Level, Outline, OutlineEntry};
use crate::watch::Tree;

const MAX_RUNS: usize = 100_000;
pub(super) const NOTHING_TO_GATE: &str =
    "--max-regression has nothing to check: give two targets, the baseline first";

/// Targets x cases x load levels x repeats.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Study {
    /// What every run starts from. Its URL, label and warm-up are replaced.
    pub base: Plan,
    /// The first is the baseline.
    pub targets: Vec<Target>,
    /// At least one.
    pub cases: Vec<Case>,
    /// Load levels. If there are none, the base's.
    pub connections: Vec<usize>,
    /// Load levels. Only one of the two lists may have several.
    pub rates: Vec<Rate>,
    /// Runs per point.
    pub repeats: usize,
    /// Before each run. The default is a fifth of the run, and at most two seconds.
    pub warmup: Option<Duration>,
    /// How much worse than the baseline each other target may be.
    pub max_regression: Vec<RegressionLimit>,
    /// Where `start` and `reset` commands run.
    pub folder: PathBuf,
}

/// A server under study.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Target {
    /// Its name in tables.
    pub name: String,
    /// A case's path is added to it.
    pub url: plan::Target,
    /// Added to every request.
    pub headers: Vec<Header>,
    /// A shell command that starts the server. It is awaited, watched and stopped.
    pub start: Option<String>,
    /// How long `reset` may take, and the server to answer after it or after `start`.
    pub start_timeout: Duration,
    /// A shell command to run before each run.
    pub reset: Option<String>,
    /// Per month.
    pub price: Option<f64>,
    /// Watched during its runs.
    pub watch: Vec<Tree>,
}

impl Target {
    /// A server that is already up.
    pub fn new(name: impl Into<String>, url: plan::Target) -> Self {
        Self {
            name: name.into(),
            url,
            headers: Vec::new(),
            start: None,
            start_timeout: Duration::from_secs(60),
            reset: None,
            price: None,
            watch: Vec::new(),
        }
    }
}

/// One kind of request. What it leaves out comes from the study's base.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Case {
    /// Its name in tables.
    pub name: String,
    /// Added to the target's URL.
    pub path: Option<String>,
    /// The request's method.
    pub method: Option<Method>,
    /// Added to the base's and the target's.
    pub headers: Vec<Header>,
    /// The request's body.
    pub body: Option<Bytes>,
    /// Where requests come from.
    pub workload: Option<Workload>,
}

impl Case {
    /// The base's request, under a name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Lays its request over the plan's.
    pub(super) fn apply(&self, plan: &mut Plan) {
        if let Some(workload) = &self.workload {
            plan.workload = workload.clone();
        }
        plan.request.method = self.method.clone().or(plan.request.method.take());
        plan.request.body = self.body.clone().or(plan.request.body.take());
        plan.request.headers.extend(self.headers.iter().cloned());
    }

    /// The path goes after the URL's own, and both queries are kept.
    pub(super) fn url(&self, base: &plan::Target) -> Result<plan::Target, PlanError> {
        let Some(path) = &self.path else { return Ok(base.clone()) };
        let base_path = base.path();
        let (prefix, query) = base_path.split_once('?').unwrap_or((&base_path, ""));
        let mut joined =
            format!("{}/{}", prefix.trim_end_matches('/'), path.strip_prefix('/').unwrap_or(path));
        if !query.is_empty() {
            joined.extend([if path.contains('?') { "&" } else { "?" }, query]);
        }
        base.with_path(&joined)
    }
}

/// One run's place in a study.
#[derive(Debug, Clone, Copy)]
pub struct Slot<'a> {
    /// The server.
    pub target: &'a Target,
    /// The request.
    pub case: &'a Case,
    /// Connections in total.
    pub connections: usize,
    /// Requests a second, if the loop is not closed.
    pub rate: Option<Rate>,
    /// From 0.
    pub repeat: usize,
}

impl Slot<'_> {
    /// The load, as results hold it.
    pub fn level(&self) -> Level {
        let rate = self.rate.map(Rate::start);
        Level { connections: Some(self.connections as u64), rate, rate_end: None }
    }
}

/// The warm-up of a run in a sweep or a search that was given none.
pub(super) fn default_warmup(plan: &Plan) -> Duration {
    let fifth = plan.time_limit().map_or(Duration::from_secs(1), |limit| limit / 5);
    Duration::from_millis(fifth.as_millis().min(2000) as u64)
}

impl Study {
    /// A study of these targets with the command line's defaults.
    pub fn new(targets: Vec<Target>) -> Result<Self, StudyError> {
        let Some(first) = targets.first() else {
            return invalid("no target given: add NAME=URL, or --study FILE");
        };
        Ok(Self {
            base: Plan::new(&first.url.unmasked())?,
            targets,
            cases: vec![Case::new(DEFAULT_CASE)],
            connections: Vec::new(),
            rates: Vec::new(),
            repeats: 3,
            warmup: None,
            max_regression: Vec::new(),
            folder: ".".into(),
        })
    }

    /// Checks the study and the plan of each of its runs. A sweep does this before it starts.
    pub fn validate(&self) -> Result<(), StudyError> {
        let targets = self.targets.iter().map(|target| &target.name);
        for (kind, names) in [
            ("target", targets.collect::<Vec<_>>()),
            ("case", self.cases.iter().map(|case| &case.name).collect()),
        ] {
            let mut seen = HashSet::new();
            if let Some(name) = names.iter().find(|name| !seen.insert(**name)) {
                return invalid(format!("two {kind}s are named {name}: give each its own name"));
            }
        }
        if !self.max_regression.is_empty() && self.targets.len() < 2 {
            return invalid(NOTHING_TO_GATE);
        }
        if self.connections.len() > 1 && self.rates.len() > 1 {
            return invalid("-c and -R both list several levels: give one of them a single value");
        }
        if self.rates.iter().any(|rate| rate.is_ramp()) {
            return invalid(
                "a sweep takes steady rates, not a ramp: list them, as in -R 100,500,1k",
            );
        }
        let levels = self.connections.len().max(self.rates.len()).max(1);
        let runs = [self.targets.len(), self.cases.len(), levels, self.repeats];
        if !(1..=MAX_RUNS).contains(&runs.into_iter().fold(1, usize::saturating_mul)) {
            return invalid(format!(
                "a study has 1 to {MAX_RUNS} runs: change --repeats, or the lists of levels, cases and targets"
            ));
        }
        self.first_round().try_for_each(|slot| Ok(self.plan(&slot)?.validate()?))
    }

    /// By rising load, each once.
    fn levels(&self) -> Vec<(usize, Option<Rate>)> {
        let mut connections = self.connections.clone();
        connections.extend(self.connections.is_empty().then_some(self.base.connections));
        connections.sort();
        let mut rates: Vec<_> = self.rates.iter().copied().map(Some).collect();
        rates.extend(self.rates.is_empty().then_some(self.base.rate));
        rates.sort_by(|a, b| a.map_or(0.0, Rate::start).total_cmp(&b.map_or(0.0, Rate::start)));
        let mut levels: Vec<_> = (connections.iter())
            .flat_map(|connections| rates.iter().map(|rate| (*connections, *rate)))
            .collect();
        levels.dedup();
        levels
    }

    /// Every run, in order. Each repeat is a whole round, so a disturbance reaches one repeat of
    /// a point, not all. Targets take turns within it, and each round another goes first.
    pub fn schedule(&self) -> Vec<Slot<'_>> {
        let (levels, count) = (self.levels(), self.targets.len());
        let mut slots = Vec::new();
        for repeat in 0..self.repeats {
            for case in &self.cases {
                for &(connections, rate) in &levels {
                    let turns = (0..count).map(|turn| &self.targets[(turn + repeat) % count]);
                    slots.extend(turns.map(|target| Slot {
                        target,
                        case,
                        connections,
                        rate,
                        repeat,
                    }));
                }
            }
        }
        slots
    }

    fn first_round(&self) -> impl Iterator<Item = Slot<'_>> {
        self.schedule().into_iter().take_while(|slot| slot.repeat == 0)
    }

    /// The plan of one run.
    pub fn plan(&self, slot: &Slot<'_>) -> Result<Plan, PlanError> {
        let Slot { target, case, .. } = slot;
        let mut plan = self.base.clone();
        plan.target = case.url(&target.url)?;
        plan.label = Some(target.name.clone());
        (plan.connections, plan.rate) = (slot.connections, slot.rate);
        plan.warmup = self.warmup.unwrap_or_else(|| default_warmup(&plan));
        plan.request.headers.extend(target.headers.iter().cloned());
        case.apply(&mut plan);
        // A warm-up would use up steps that are taken once, and leave nothing to measure.
        if plan.scenario().is_some_and(|scenario| scenario.steps.iter().all(|step| step.once)) {
            plan.warmup = Duration::ZERO;
        }
        Ok(plan)
    }

    /// The time of one run with its warm-up, unless only a count ends it.
    pub fn run_length(&self) -> Option<Duration> {
        Some(self.base.time_limit()? + self.warmup.unwrap_or_else(|| default_warmup(&self.base)))
    }

    /// The plan in brief, when `runs` are still to make.
    pub(crate) fn outline(&self, runs: usize) -> Result<Outline, PlanError> {
        let round: Vec<Slot> = self.first_round().collect();
        let mut levels: Vec<Level> = round
            .iter()
            .take_while(|slot| slot.case.name == round[0].case.name)
            .map(Slot::level)
            .collect();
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
        let at_first_level = round.iter().filter(|slot| slot.level() == levels[0]);
        Ok(Outline {
            runs,
            length_s: self.run_length().map(|each| (each * runs as u32).as_secs_f64()),
            repeats: self.repeats,
            targets: at_first_level.map(entry).collect::<Result<_, _>>()?,
            levels,
        })
    }

    pub(super) fn prices(&self) -> BTreeMap<String, f64> {
        self.targets
            .iter()
            .filter_map(|target| Some((target.name.clone(), target.price?)))
            .collect()
    }
}
