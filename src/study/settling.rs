//! One run among many: watched, and followed by a wait until its server is at rest again.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use http::Method;

use super::Runner;
use crate::engine::{RunError, Stop};
use crate::plan::{Arrivals, IoDriver, Plan, Workload};
use crate::results::{RunResult, Warning, WarningCode};
use crate::watch::{Tree, Watch};

/// A server that answers, but is still slow after this long, is taken to be slower for good.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(5);
const BETWEEN_PROBES: Duration = Duration::from_millis(25);
/// At rest, a probe takes no longer than the fastest so far times this, plus `SLACK_MS`.
const SLOWER: f64 = 1.5;
const SLACK_MS: f64 = 10.0;

/// What one request got.
#[derive(Debug, Clone, Copy)]
pub struct Answer {
    pub latency_ms: f64,
    pub status: u16,
}

impl Answer {
    /// A proxy says this while the server behind it is starting or overrun.
    pub fn is_unavailable(self) -> bool {
        matches!(self.status, 429 | 502..=504)
    }

    fn is_as_good_as(self, rest: Self) -> bool {
        self.latency_ms <= SLOWER * rest.latency_ms + SLACK_MS
            && (rest.is_unavailable() || !self.is_unavailable())
    }
}

/// A target's name and a URL. Targets may share a URL, and take turns at it or differ by a header.
type Place = (Option<String>, String);

fn place(plan: &Plan) -> Place {
    (plan.label.clone(), plan.target.unmasked())
}

pub struct SettlingRunner<'a> {
    runner: &'a mut dyn Runner,
    pub stop: &'a Stop,
    /// How each answers at rest. `None` if it does not.
    at_rest: HashMap<Place, Option<Answer>>,
    /// For the next run, which is the one that suffers.
    leftover: Option<Warning>,
}

impl<'a> SettlingRunner<'a> {
    pub fn new(runner: &'a mut dyn Runner, stop: &'a Stop) -> Self {
        Self { runner, stop, at_rest: HashMap::new(), leftover: None }
    }

    /// Sends one GET to the plan's URL: it queues where the load did, and changes nothing.
    pub fn probe(&mut self, plan: &Plan, timeout: Duration) -> Result<Option<Answer>, RunError> {
        let mut probe = Plan {
            workload: Workload::Fixed,
            connections: 1,
            requests: Some(1),
            duration: None,
            rate: None,
            arrivals: Arrivals::Even,
            warmup: Duration::ZERO,
            timeout: timeout.min(plan.timeout),
            pipeline: 1,
            streams: 1,
            io: Some(IoDriver::Portable),
            requirements: Vec::new(),
            ..plan.clone()
        };
        probe.request.body = None;
        probe.request.headers.retain(|header| !header.is("content-length"));
        probe.request.method = probe.request.method.filter(|method| method == Method::HEAD);
        let result = self.runner.probe(&probe, self.stop)?;
        if self.stop.is_requested() {
            return Err(RunError::Interrupted);
        }
        let answer = result.status.keys().next().zip(result.latency_ms.max);
        Ok(answer.map(|(status, latency_ms)| Answer { latency_ms, status: *status }))
    }

    /// How the plan's URL answers at rest. It is asked only the first time.
    pub fn at_rest(&mut self, plan: &Plan) -> Result<Option<Answer>, RunError> {
        let place = place(plan);
        if !self.at_rest.contains_key(&place) {
            let answer = self.probe(plan, SETTLE_TIMEOUT)?;
            self.at_rest.insert(place.clone(), answer);
        }
        Ok(self.at_rest[&place])
    }

    /// A run that was cut short is an error: it cannot stand beside whole ones.
    pub fn measure(&mut self, plan: &Plan, trees: &[Tree]) -> Result<RunResult, RunError> {
        let at_rest = self.at_rest(plan)?;
        let mut watch = Watch::new(trees);
        let mut run = self.runner.run(plan, self.stop, &mut |event| watch.observe(event))?;
        watch.finish(&mut run);
        if run.interrupted {
            return Err(RunError::Interrupted);
        }
        run.warnings.extend(self.leftover.take());
        if let Some(Err(RunError::Unreachable(why))) = at_rest.map(|rest| self.settle(plan, rest)) {
            let message = format!("the server died during the run, and now throng {why}");
            run.warnings.push(Warning::new(WarningCode::TargetDied, message));
        }
        Ok(run)
    }

    /// Waits straight after a run, since a backlog takes CPU from other targets too.
    fn settle(&mut self, plan: &Plan, rest: Answer) -> Result<(), RunError> {
        let began = Instant::now();
        let now_at_rest = loop {
            let asked_late = began.elapsed() >= SETTLE_TIMEOUT;
            match self.probe(plan, plan.timeout)? {
                Some(now) if now.is_as_good_as(rest) => {
                    let is_faster = now.latency_ms < rest.latency_ms && now.status == rest.status;
                    break Some(if is_faster { now } else { rest });
                }
                last if asked_late || last.is_none() && began.elapsed() >= SETTLE_TIMEOUT => {
                    let message = format!(
                        "it began while {} was still slow or failing, {:.0}s after the run before; \
                         lower the load, or give the target a reset command",
                        plan.target,
                        began.elapsed().as_secs_f64()
                    );
                    self.leftover = Some(Warning::new(WarningCode::Unsettled, message));
                    break last;
                }
                _ => std::thread::sleep(BETWEEN_PROBES),
            }
        };
        self.at_rest.insert(place(plan), now_at_rest);
        Ok(())
    }
}
