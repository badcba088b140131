//! Finds the highest rate that meets the requirements: sizes each step, runs it and judges it.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::bracket::{Bracket, STRIDE, Trial};
use super::run_rules::{check_plan, default_warmup};
use super::servers::check_watched;
use super::settling::{SettlingRunner, is_like_probe};
use super::{Runner, StudyError, invalid};
use crate::analysis::has;
use crate::analysis::step::{self, Unloaded};
use crate::plan::{self, Figure, Plan, Rate};
use crate::results::{Kind, Limit, RunResult, SCHEMA_VERSION, SearchResult, Step, WarningCode};
use crate::run::{RunError, Stop};
use crate::watch::Tree;

/// Only a server whose verdicts keep changing needs as many.
const MAX_STEPS: usize = 40;
const HIGHEST_START: f64 = 100.0;
/// The response time that is assumed of requests that the probe says nothing about.
const UNPROBED_S: f64 = 0.25;
/// A step lasts longer only for slow responses or long think times.
const STEP_S: RangeInclusive<f64> = 5.0..=60.0;
/// The standard error that a full step aims for.
const NOISE: f64 = 0.01;

/// What to search.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Search {
    /// Each step's plan, with the requirements. Without a duration, a step's length follows the
    /// server's response times.
    pub base: Plan,
    /// The first rate to try. The default follows the server's response time.
    pub start: Option<f64>,
    /// The rates that may be tried.
    pub range: RangeInclusive<f64>,
    /// For every step. The default follows the rate, the response time and the think time.
    pub connections: Option<usize>,
    /// Before each step. The default is a fifth of it, and at most two seconds.
    pub warmup: Option<Duration>,
    /// Watched during each step.
    pub watch: Vec<Tree>,
}

impl Search {
    /// A search of every rate from 1 a second upwards.
    pub fn new(base: Plan) -> Self {
        Self { base, start: None, range: 1.0..=1e9, connections: None, warmup: None, watch: vec![] }
    }

    /// Starts at a steady rate, or keeps between the ends of a ramp.
    pub fn set_rates(&mut self, rate: Rate) {
        let (low, high) = (rate.start().min(rate.end()), rate.start().max(rate.end()));
        self.start = (low > 0.0).then_some(low);
        let floor = if rate.is_ramp() { self.start } else { None };
        let floor = floor.unwrap_or(high.min(1.0));
        self.range = floor..=if rate.is_ramp() { high } else { *self.range.end() };
    }

    /// Its result before the first step.
    pub(super) fn blank_result(&self) -> SearchResult {
        SearchResult {
            schema_version: SCHEMA_VERSION,
            kind: Kind::Search,
            url: self.base.target.to_string(),
            requirements: self.base.requirements.iter().map(ToString::to_string).collect(),
            ..SearchResult::default()
        }
    }

    pub(super) fn validate(&self) -> Result<(), StudyError> {
        let invalid = |message| invalid(self.base.reword(message));
        let requirements = &self.base.requirements;
        if requirements.is_empty() {
            return invalid(
                "search needs something to meet: add --require, such as --require 'p99<50ms'",
            );
        }
        if requirements.iter().any(|requirement| requirement.figure == Figure::Rps) {
            return invalid(
                "--require rps: the rate is what search finds; to bound it, use -R LOW..HIGH",
            );
        }
        if self.base.requests.is_some() {
            return invalid("-n would make faster steps shorter: give their length with -d");
        }
        let (rate, connections) = (Some(Rate::steady(1.0)?), self.connections.unwrap_or(1));
        let warmup = self.warmup.unwrap_or_default();
        check_plan(&Plan { rate, connections, warmup, ..self.base.clone() })
    }
}

/// Gets the server ready for a step, and gives what to watch in it.
type Prepare<'a> = &'a mut dyn FnMut(&Plan, &mut SettlingRunner) -> Result<Vec<Tree>, StudyError>;

/// A search under way.
struct SearchState<'a, 'b> {
    search: &'a Search,
    runner: &'a mut SettlingRunner<'b>,
    /// The response time to assume until a step has passed.
    guess_s: f64,
    trials: Vec<Trial>,
    result: SearchResult,
}

impl SearchState<'_, '_> {
    /// One worker would keep up with this rate, so the first step leaves no backlog. Other requests
    /// than the probe's start higher, where every user gets through a scenario in one step.
    fn first_rate(&self) -> f64 {
        let lowest = if is_like_probe(&self.search.base) { 0.0 } else { HIGHEST_START / STRIDE };
        let mut rate = HIGHEST_START;
        while rate * self.guess_s > 1.0 && rate > lowest {
            rate /= STRIDE;
        }
        let Search { start, range, .. } = self.search;
        start.unwrap_or(((rate * 10.0).floor() / 10.0).max(*range.start()).min(*range.end()))
    }

    fn run_of(&self, trial: &Trial) -> &RunResult {
        &self.result.runs[trial.index]
    }

    /// The highest rate that left the server room has the most samples of it.
    fn unloaded(&self) -> Unloaded {
        const ROOMY: f64 = 0.7;
        let mut passed: Vec<&Trial> = self.trials.iter().filter(|trial| trial.passed).collect();
        passed.sort_by(|a, b| b.rate.total_cmp(&a.rate));
        let roomy = passed.iter().find(|trial| trial.rate <= ROOMY * passed[0].rate);
        let run = roomy.or(passed.last()).map(|trial| self.run_of(trial));
        run.and_then(Unloaded::of).unwrap_or(Unloaded::guess(self.guess_s))
    }

    fn scenario_steps(&self) -> impl Iterator<Item = &plan::Step> {
        self.search.base.scenario().into_iter().flat_map(|scenario| &scenario.steps)
    }

    /// The think time to allow for after each request. Users may all reach a step of a sequence
    /// together, so the longest of those counts. Steps that are drawn by weight even out.
    fn think_s(&self) -> f64 {
        let (mut longest, mut weighted, mut weights) = (0f64, 0.0, f64::MIN_POSITIVE);
        for step in self.scenario_steps() {
            let mean = (*step.think.start() + *step.think.end()).as_secs_f64() / 2.0;
            match step.weight {
                Some(weight) => (weighted, weights) = (weighted + weight * mean, weights + weight),
                None => longest = longest.max(mean),
            }
        }
        longest.max(weighted / weights)
    }

    fn busy_s(&self) -> f64 {
        self.unloaded().mean_s + self.think_s()
    }

    /// Little's law gives the connections that a rate keeps busy. With several times as many, the
    /// server runs out first. Many thousands need less to spare, and ports are scarce by then.
    fn connections(&self, rate: f64) -> usize {
        const HEADROOM: f64 = 4.0;
        const LEAST_HEADROOM: f64 = 1.25;
        let highest = Bracket::of(self.trials.iter().copied()).passing;
        // Some servers slow down under load and still keep up. A short step cannot show that.
        let loaded = highest.filter(|trial| !trial.is_short);
        let loaded_ms = loaded.and_then(|trial| self.run_of(&trial).service_ms.mean);
        let Unloaded { mean_s, p99_s, .. } = self.unloaded();
        let waiting = rate * mean_s.max(p99_s / HEADROOM).max(loaded_ms.unwrap_or(0.0) / 1000.0);
        let enough = (HEADROOM * waiting).clamp(16.0, 10_000.0).max(LEAST_HEADROOM * waiting)
            + LEAST_HEADROOM * rate * self.think_s();
        let mut plan =
            Plan { connections: enough.ceil().min(1e6) as usize, ..self.search.base.clone() };
        // A step that could not open its connections would end the search without a result.
        while plan.connections > 1 && self.runner.check(&plan).is_err() {
            plan.connections = plan.connections * 9 / 10;
        }
        self.search.connections.unwrap_or(plan.connections)
    }

    /// The requests that take each user through a scenario, and that draw each step with a
    /// requirement of its own a few times. Without a figure, that requirement would fail.
    fn scenario_requests(&self, connections: usize) -> f64 {
        const DRAWS: f64 = 10.0;
        let is_named =
            |name| self.search.base.requirements.iter().any(|it| it.step.as_ref() == Some(name));
        let weights: f64 = self.scenario_steps().filter_map(|step| step.weight).sum();
        let named = self.scenario_steps().filter(|step| is_named(&step.name));
        let rarest = named.filter_map(|step| step.weight).fold(f64::INFINITY, f64::min);
        self.steps_in_turn() * connections as f64 + DRAWS * weights / rarest
    }

    fn steps_in_turn(&self) -> f64 {
        self.scenario_steps().filter(|step| step.weight.is_none()).count() as f64
    }

    /// A step must outlast the slow responses several times, and cover a scenario. A full one also
    /// holds enough requests for their varying cost to even out.
    fn length(&self, rate: f64, connections: usize, is_short: bool) -> Duration {
        /// A quick server with more has outliers, for which a longer step does little.
        const MOST_VARIATION: f64 = 4.0;
        let Unloaded { mean_s, p99_s, variation } = self.unloaded();
        let (responses, requests) = if is_short {
            (8.0, 0.0)
        } else {
            (20.0, variation.min(MOST_VARIATION) / NOISE.powi(2))
        };
        let wanted_s = (self.scenario_requests(connections).max(requests) / rate).max(4.0 * p99_s);
        let least_s = (responses * mean_s).max(self.steps_in_turn().max(1.0) * self.think_s());
        Duration::from_secs_f64(wanted_s.clamp(*STEP_S.start(), *STEP_S.end()).max(least_s).round())
    }

    /// Leaves out failures that were throng's own, and that another step can do without.
    fn bracket(&self) -> Bracket {
        let is_void = |trial: &Trial| {
            let run = self.run_of(trial);
            let was_paused = has(&run.warnings, WarningCode::GeneratorPaused);
            was_paused && trial.earlier.is_none()
                || step::lacks_connections(run, self.busy_s())
                    && self.connections(trial.rate) as u64 > run.plan.connections
        };
        Bracket::of(self.trials.iter().copied().filter(|trial| trial.passed || !is_void(trial)))
    }

    fn next_rate(&self) -> Option<f64> {
        self.bracket().next_rate(self.first_rate(), &self.search.range, self.result.steps.len())
    }

    fn try_rate(&mut self, rate: f64, prepare: Prepare) -> Result<(), StudyError> {
        let (search, is_short) = (self.search, self.bracket().is_far_from_limit(rate));
        let connections = self.connections(rate);
        let duration = search.base.duration.or(Some(self.length(rate, connections, is_short)));
        let mut plan =
            Plan { rate: Some(Rate::steady(rate)?), connections, duration, ..search.base.clone() };
        plan.warmup = search.warmup.unwrap_or_else(|| default_warmup(&plan));
        let trees = prepare(&plan, self.runner)?;
        let run = self.runner.measure(&plan, &trees)?;

        let unloaded = self.unloaded();
        let tolerance = tolerance(unloaded.noise(&run), is_short);
        let (step, served) = step::judge(rate, &plan.requirements, &run, unloaded, tolerance);
        let earlier = self.trials.iter().position(|trial| trial.rate == rate);
        let earlier = earlier.map(|place| self.trials.remove(place).passed);
        let (index, passed) = (self.result.steps.len(), step.passed);
        self.trials.push(Trial { index, rate, passed, is_short, earlier, served });
        self.result.steps.push(step);
        self.result.runs.push(run);
        Ok(())
    }

    fn conclude(self, died: bool) -> SearchResult {
        let (Bracket { passing, failing }, is_over) = (self.bracket(), self.next_rate().is_none());
        let limited_by = match failing {
            _ if died => Some(Limit::ServerDied),
            Some(high) => {
                Some(step::limit_of(self.run_of(&high), self.busy_s(), high.served.is_some()))
            }
            None => is_over.then_some(Limit::Range),
        };
        SearchResult {
            max_rate: passing.map(|low| low.rate),
            failing_rate: failing.map(|high| high.rate),
            confirmed: is_over && passing.is_some(),
            noise: passing.map(|low| self.unloaded().noise(self.run_of(&low))),
            limited_by,
            ..self.result
        }
    }
}

/// The share of its rate by which a step's queue may grow. A short step fails only beyond doubt.
/// With the share of a full one, noise moves the answer up as often as down.
fn tolerance(noise: f64, is_short: bool) -> f64 {
    if is_short { (0.1 + 3.0 * noise).min(0.5) } else { 0.01 + 1.5 * noise }
}

/// Finds the highest rate that meets the requirements, to within 5%, and confirms it with a
/// last run. `observer` gets the steps so far and the rate of the next.
pub fn search(
    search: &Search,
    runner: &mut dyn Runner,
    stop: &Stop,
    observer: &mut dyn FnMut(&[Step], f64),
) -> Result<SearchResult, StudyError> {
    let search = &Search { base: search.base.clone().load()?, ..search.clone() };
    search.validate()?;
    check_watched(&search.watch, &search.base)?;
    let runner = &mut SettlingRunner::new(runner, stop);
    match take_steps(search, runner, &mut |_, _| Ok(search.watch.clone()), observer)? {
        (_, Some(error)) => Err(error),
        (result, None) => Ok(result),
    }
}

/// The steps of a valid search. With them comes the error that ended them, if one did.
pub(super) fn take_steps(
    search: &Search,
    runner: &mut SettlingRunner,
    prepare: Prepare,
    observer: &mut dyn FnMut(&[Step], f64),
) -> Result<(SearchResult, Option<StudyError>), StudyError> {
    let result = search.blank_result();
    let probe_s = runner.at_rest(&search.base)?.map_or(0.0, |answer| answer.latency_ms / 1000.0);
    let guess_s = if is_like_probe(&search.base) { probe_s } else { probe_s.max(UNPROBED_S) };
    let mut state = SearchState { search, runner, guess_s, trials: Vec::new(), result };
    let (mut died, mut error) = (false, None);
    while !died
        && error.is_none()
        && !state.result.interrupted
        && state.result.steps.len() < MAX_STEPS
    {
        let Some(rate) = state.next_rate() else { break };
        observer(&state.result.steps, rate);
        match state.try_rate(rate, prepare) {
            Err(StudyError::Run(RunError::Interrupted)) => state.result.interrupted = true,
            Err(StudyError::Run(RunError::Unreachable(_))) => died = true,
            outcome => error = outcome.err(),
        }
    }
    Ok((state.conclude(died), error))
}
