//! One run among many: watched, and followed by a wait until its server is at rest again.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use http::Method;

use crate::analysis;
use crate::plan::{IoDriver, Plan, Workload};
use crate::results::{RunResult, Warning, WarningCode};
use crate::run::{Event, RunError, Runner, Stop, measure_watched};
use crate::watch::Tree;

/// A server that answers, but is still slow this long after its backlog, is slower for good.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(5);
/// A few slow replies can be chance.
const LEAST_SLOW_REPLIES: usize = 4;
const BETWEEN_PROBES: Duration = Duration::from_millis(25);
/// At rest, a probe takes no longer than the usual time times this, plus `SLACK_MS`.
const SLOWER: f64 = 1.5;
const SLACK_MS: f64 = 10.0;

/// What one request got.
#[derive(Debug, Clone, Copy)]
pub struct ProbeReply {
    pub latency_ms: f64,
    pub status: u16,
}

impl ProbeReply {
    /// A proxy says this while the server behind it is starting or overrun.
    pub fn is_unavailable(self) -> bool {
        matches!(self.status, 429 | 502..=504)
    }

    fn is_as_good_as(self, rest: Self, p90_ms: f64) -> bool {
        self.latency_ms <= SLOWER * rest.latency_ms.max(p90_ms) + SLACK_MS
            && (rest.is_unavailable() || !self.is_unavailable())
    }
}

/// A target's name and a URL. Targets may share a URL, and take turns at it or differ by a header.
type ServerKey = (Option<String>, String);

fn server_key(plan: &Plan) -> ServerKey {
    (plan.label.clone(), plan.target.unmasked())
}

/// Whether the plan sends what the probe does. Other requests may be far slower, and queue elsewhere.
pub fn is_like_probe(plan: &Plan) -> bool {
    plan.request.method() == Method::GET && matches!(plan.workload, Workload::Fixed)
}

/// How long the server kept throng waiting around a run.
#[derive(Debug, Clone, Copy, Default)]
pub struct Waits {
    /// The wait for the last replies of the warm-up.
    pub before: Duration,
    /// The wait for the first probe that it answered as usual.
    pub after: Duration,
}

/// A runner that lets no run begin while the server still works on the one before.
pub struct SettlingRunner<'a> {
    runner: &'a mut dyn Runner,
    pub stop: &'a Stop,
    /// How each server answers at rest. `None` if it does not.
    at_rest: HashMap<ServerKey, Option<ProbeReply>>,
    /// The lowest p90 of each one's runs. Where times vary, one probe is no measure of them.
    p90_ms: HashMap<ServerKey, f64>,
    /// This warning goes to the next run, which is the one that suffers.
    leftover: Option<Warning>,
    /// The waits around the last run.
    pub waits: Waits,
}

impl<'a> SettlingRunner<'a> {
    pub fn new(runner: &'a mut dyn Runner, stop: &'a Stop) -> Self {
        Self {
            runner,
            stop,
            at_rest: HashMap::new(),
            p90_ms: HashMap::new(),
            leftover: None,
            waits: Waits::default(),
        }
    }

    pub fn now(&self) -> Instant {
        self.runner.now()
    }

    pub fn check(&self, plan: &Plan) -> Result<(), RunError> {
        self.runner.check(plan)
    }

    /// Sends one GET to the plan's URL: it queues where the load did, and changes nothing.
    pub fn probe(
        &mut self,
        plan: &Plan,
        timeout: Duration,
    ) -> Result<Option<ProbeReply>, RunError> {
        Ok(self.timed_probe(plan, timeout)?.0)
    }

    fn timed_probe(
        &mut self,
        plan: &Plan,
        timeout: Duration,
    ) -> Result<(Option<ProbeReply>, Duration), RunError> {
        let probe = Plan {
            timeout: timeout.min(plan.timeout),

            io: Some(IoDriver::Portable),
            requirements: Vec::new(),
            ..plan.with_plain_get().one_request()
        };
        let result = self.runner.probe(&probe, self.stop)?;
        if self.stop.is_requested() {
            return Err(RunError::Interrupted);
        }
        let answer = result.status.keys().next().zip(result.latency_ms.max);
        let answer = answer.map(|(status, latency_ms)| ProbeReply { latency_ms, status: *status });
        Ok((answer, Duration::from_secs_f64(result.elapsed_s)))
    }

    /// How the plan's URL answers at rest. It is asked only the first time.
    pub fn at_rest(&mut self, plan: &Plan) -> Result<Option<ProbeReply>, RunError> {
        let key = server_key(plan);
        if !self.at_rest.contains_key(&key) {
            let answer = self.probe(plan, SETTLE_TIMEOUT)?;
            self.at_rest.insert(key.clone(), answer);
        }
        Ok(self.at_rest[&key])
    }

    /// A run that was cut short is an error: it cannot stand beside whole ones.
    pub fn measure(&mut self, plan: &Plan, trees: &[Tree]) -> Result<RunResult, RunError> {
        let at_rest = self.at_rest(plan)?;
        let (mut warm, mut before) = (Instant::now(), Duration::ZERO);
        let finished =
            measure_watched(self.runner, plan, trees, self.stop, &mut |event| match event {
                Event::Starting => warm = Instant::now() + plan.warmup,
                Event::Measuring => before = warm.elapsed(),
                _ => {}
            })?;
        let mut run = finished.conclude()?;
        self.waits = Waits { before, after: Duration::ZERO };
        if run.interrupted {
            return Err(RunError::Interrupted);
        }
        run.warnings.extend(self.leftover.take());
        if let Some(Err(RunError::Unreachable(why))) =
            at_rest.map(|rest| self.settle(plan, &run, rest))
        {
            let message = format!("the server died during the run, and now throng {why}");
            run.warnings.push(Warning::new(WarningCode::TargetDied, message));
        }
        // A resumed sweep holds a saved run against its plan, in which -t is that of one shard.
        if run.merged.is_some() {
            run.plan.threads = plan.workers() as u64;
        }
        Ok(analysis::judge(run, &plan.requirements))
    }

    /// Waits straight after a run, since a backlog takes CPU from other targets too.
    fn settle(&mut self, plan: &Plan, run: &RunResult, rest: ProbeReply) -> Result<(), RunError> {
        let latest_ms = run.service_ms.p90.unwrap_or(0.0);
        let p90_ms = self.p90_ms.entry(server_key(plan)).or_insert(latest_ms);
        *p90_ms = latest_ms.min(*p90_ms);
        let (p90_ms, backlog) = (*p90_ms, backlog(plan, run));
        let (mut waited, mut slow_replies, mut has_answered) = (Duration::ZERO, 0, false);
        while !is_like_probe(plan) && waited < backlog && !self.stop.is_requested() {
            self.runner.wait(BETWEEN_PROBES);
            waited += BETWEEN_PROBES;
        }
        let now_at_rest = loop {
            let asked_late = waited >= backlog + SETTLE_TIMEOUT;
            let (answer, took) = self.timed_probe(plan, plan.timeout)?;
            waited += took + BETWEEN_PROBES;
            if !has_answered {
                has_answered = answer.is_some_and(|now| {
                    now.status < 500 && !now.is_unavailable() || now.status == rest.status
                });
                self.waits.after +=
                    took + if has_answered { Duration::ZERO } else { BETWEEN_PROBES };
            }
            slow_replies += usize::from(answer.is_some());
            match answer {
                Some(now) if now.is_as_good_as(rest, p90_ms) => {
                    let is_faster = now.latency_ms < rest.latency_ms && now.status == rest.status;
                    break Some(if is_faster { now } else { rest });
                }
                last if asked_late && slow_replies >= LEAST_SLOW_REPLIES
                    || last.is_none() && waited >= backlog + SETTLE_TIMEOUT =>
                {
                    let message = format!(
                        "it began while {} was still slow or failing, {:.0}s after the run before; \
                         lower the load, or give the target a reset command",
                        plan.target,
                        waited.as_secs_f64()
                    );
                    self.leftover = Some(Warning::new(WarningCode::Unsettled, message));
                    break last;
                }
                _ => self.runner.wait(BETWEEN_PROBES),
            }
        };
        self.at_rest.insert(server_key(plan), now_at_rest);
        Ok(())
    }
}

/// How long the server needs for the requests that a run left with it. Those may hang for good, so
/// this is at most two timeouts.
fn backlog(plan: &Plan, run: &RunResult) -> Duration {
    let left = run.stalls.unanswered + run.errors.timeout;
    let seconds = left as f64 * run.elapsed_s / run.requests.completed.max(1) as f64;
    Duration::from_secs_f64(seconds).min(2 * plan.timeout)
}
