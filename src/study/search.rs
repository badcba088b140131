//! Finds the highest rate that meets the requirements: up in strides, then by halving.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::design::default_warmup;
use super::settling::SettlingRunner;
use super::{Runner, StudyError, invalid};
use crate::analysis;
use crate::engine::{RunError, Stop};
use crate::plan::{Figure, Plan, Rate, Workload};
use crate::results::{Kind, Limit, SCHEMA_VERSION, SearchResult, Step};
use crate::watch::Tree;

/// The lowest failing rate is at most this many times the answer.
const PRECISION: f64 = 1.05;
const STRIDE: f64 = 4.0;
/// Only a server whose verdicts keep changing needs as many.
const MAX_STEPS: usize = 40;
const UNPROBED_MS: f64 = 250.0;
const SHORTEST_STEP_S: f64 = 5.0;
/// In a step of only a few response times, a growing queue looks like the requests in flight.
const RESPONSE_TIMES_PER_STEP: f64 = 20.0;

/// What to search.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Search {
    /// Each step's plan, with the requirements. Without a duration, a step takes five seconds, or
    /// twenty of the server's response times if that is longer.
    pub base: Plan,
    /// The first rate to try.
    pub start: f64,
    /// The rates that may be tried.
    pub range: RangeInclusive<f64>,
    /// For every step. The default follows the rate and the server's response time.
    pub connections: Option<usize>,
    /// Before each step. The default is a fifth of it, and at most two seconds.
    pub warmup: Option<Duration>,
    /// Watched during each step.
    pub watch: Vec<Tree>,
}

impl Search {
    /// A search from 100 requests a second, upwards or down to 1.
    pub fn new(base: Plan) -> Self {
        Self {
            base,
            start: 100.0,
            range: 1.0..=1e9,
            connections: None,
            warmup: None,
            watch: vec![],
        }
    }

    /// Starts at a steady rate, or keeps between the ends of a ramp.
    pub fn set_rates(&mut self, rate: Rate) {
        let (low, high) = (rate.start().min(rate.end()), rate.start().max(rate.end()));
        self.start = if low > 0.0 { low } else { high.min(self.start) };
        let floor = if rate.is_ramp() && low > 0.0 { low } else { self.start.min(1.0) };
        self.range = floor..=if rate.is_ramp() { high } else { *self.range.end() };
    }

    fn validate(&self) -> Result<(), StudyError> {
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
        self.plan(self.start, None)?.validate()?;
        Ok(self.watch.iter().try_for_each(Tree::check)?)
    }

    /// Little's law gives the connections that a rate keeps busy. With several times as many,
    /// the server runs out first.
    fn plan(&self, rate: f64, usual_ms: Option<f64>) -> Result<Plan, StudyError> {
        const HEADROOM: f64 = 4.0;
        let usual_s = usual_ms.unwrap_or(0.0) / 1000.0;
        let length_s = (RESPONSE_TIMES_PER_STEP * usual_s).round().max(SHORTEST_STEP_S);
        let busy = rate * usual_s;
        let enough = (HEADROOM * busy).ceil().clamp(16.0, 10_000.0) as usize;
        // A step that could not open its connections would end the search without a result.
        let files = rlimit::Resource::NOFILE.get_hard().unwrap_or(u64::MAX);
        let enough = enough.min((files / 4 * 3) as usize);
        let mut plan = Plan {
            rate: Some(Rate::steady(rate)?),
            connections: self.connections.unwrap_or(enough),
            duration: self.base.duration.or(Some(Duration::from_secs_f64(length_s))),
            ..self.base.clone()
        };
        plan.warmup = self.warmup.unwrap_or_else(|| default_warmup(&plan));
        Ok(plan)
    }

    /// `None` when the search is over.
    fn next_rate(&self, steps: &[Step]) -> Option<f64> {
        let (floor, ceiling) = (*self.range.start(), *self.range.end());
        let (passing, failing) = bracket(steps);
        let rate = match (passing, failing) {
            (None, None) => return Some(self.start),
            (None, Some(failing)) if failing <= floor => return None,
            (None, Some(failing)) => failing / STRIDE,
            (Some(passing), None) if passing < ceiling => passing * STRIDE,
            (Some(passing), Some(failing)) if failing > PRECISION * passing => {
                (passing * failing).sqrt()
            }
            (Some(passing), _) => return (!is_confirmed(steps, passing)).then_some(passing),
        };
        let three_digits: f64 = format!("{rate:.2e}").parse().unwrap_or(rate);
        Some(three_digits.max(floor).min(ceiling))
    }
}

/// The highest rate that passed below every failure, and the lowest that failed. So a rate that
/// fails its confirmation becomes the upper end.
fn bracket(steps: &[Step]) -> (Option<f64>, Option<f64>) {
    let rates =
        |passed| steps.iter().filter(move |step| step.passed == passed).map(|step| step.rate);
    let failing = rates(false).reduce(f64::min);
    (
        rates(true).filter(|rate| failing.is_none_or(|failing| *rate < failing)).reduce(f64::max),
        failing,
    )
}

fn is_confirmed(steps: &[Step], rate: f64) -> bool {
    steps.last().is_some_and(|last| last.rate == rate)
        && steps.iter().filter(|step| step.rate == rate).count() > 1
}

/// The server's mean time for a request, in the quickest step that passed.
fn usual_ms(result: &SearchResult) -> Option<f64> {
    let passed = result.steps.iter().zip(&result.runs).filter(|(step, _)| step.passed);
    passed.filter_map(|(_, run)| run.service_ms.mean).reduce(f64::min)
}

/// Finds the highest rate that meets the requirements, to within 5%, and confirms it with a
/// last run. `observer` gets the steps so far and the rate of the next.
pub fn search(
    search: &Search,
    runner: &mut dyn Runner,
    stop: &Stop,
    observer: &mut dyn FnMut(&[Step], f64),
) -> Result<SearchResult, StudyError> {
    search.validate()?;
    let Plan { target, requirements, .. } = &search.base;
    let mut runner = SettlingRunner::new(runner, stop);
    let mut result = SearchResult {
        schema_version: SCHEMA_VERSION,
        kind: Kind::Search,
        url: target.to_string(),
        requirements: requirements.iter().map(ToString::to_string).collect(),
        ..SearchResult::default()
    };
    let at_rest_ms = runner.at_rest(&search.base)?.map_or(0.0, |answer| answer.latency_ms);
    // The probe is a plain GET, which may be far quicker than a POST or a script's requests.
    let is_probed = search.base.request.method() == http::Method::GET
        && matches!(search.base.workload, Workload::Fixed);
    let first_guess_ms = Some(if is_probed { at_rest_ms } else { at_rest_ms.max(UNPROBED_MS) });
    let mut died = false;
    while let Some(rate) =
        search.next_rate(&result.steps).filter(|_| result.steps.len() < MAX_STEPS)
    {
        observer(&result.steps, rate);
        let plan = search.plan(rate, usual_ms(&result).or(first_guess_ms))?;
        match runner.measure(&plan, &search.watch) {
            Ok(run) => {
                result.steps.push(analysis::step::judge_step(rate, requirements, &run));
                result.runs.push(run);
            }
            Err(RunError::Interrupted) => result.interrupted = true,
            Err(RunError::Unreachable(_)) => died = true,
            Err(error) => return Err(error.into()),
        }
        if died || result.interrupted {
            break;
        }
    }
    (result.max_rate, result.failing_rate) = bracket(&result.steps);
    let is_over = search.next_rate(&result.steps).is_none();
    result.confirmed = is_over && result.max_rate.is_some();
    let failed = (result.steps.iter().zip(&result.runs))
        .find(|(step, _)| !step.passed && Some(step.rate) == result.failing_rate);
    result.limited_by = match failed {
        _ if died => Some(Limit::ServerDied),
        Some((_, run)) => Some(analysis::step::limit_of(run, usual_ms(&result))),
        None => is_over.then_some(Limit::Range),
    };
    Ok(result)
}
