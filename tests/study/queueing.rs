//! A simulated engine and server, with a clock of their own.
//!
//! The engine counts by the rules of docs/numbers.md. The server serves every request that was
//! sent, in order, even after its run has ended.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use throng::metrics::{Cause, Snapshot, Stalls, Tally, Tick, Timing};
use throng::plan::Arrivals;
use throng::results::{Interval, WarningCode};
use throng::study::Runner;
use throng::{Event, Finished, Plan, RunError, RunResult, Stop};

use crate::simulator::warned;

const SECOND: u64 = 1_000_000_000;
const TICK: u64 = SECOND / 10;

/// How the time for one request varies around its mean.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Times {
    Fixed,
    /// From half the mean to one and a half.
    Uniform,
    Exponential,
    /// One request in twenty takes a hundred times as long as the others.
    RarelySlow,
}

/// A pool of workers behind one queue.
#[derive(Debug, Clone, Copy)]
pub struct Pool {
    pub workers: usize,
    pub mean_s: f64,
    pub times: Times,
    /// The users' pause after each reply.
    pub think_s: f64,
    /// The probe's GET is answered at once, as a static page beside a slow API is.
    pub probe_skips_queue: bool,
    /// Work takes this many times as long once a request has queued for longer than the mean.
    pub thrashing: f64,
    /// A request that would queue for longer gets a 503.
    pub sheds_after_s: f64,
    /// In the run of this number, from 0, the server stands still for half a second.
    pub pauses_in_run: Option<usize>,
    /// The generator has room for this many.
    pub most_connections: usize,
    /// Every run warns that the generator waited for a core, though it sends on time.
    pub shares_a_core: bool,
}

impl Pool {
    pub fn new(workers: usize, mean_s: f64) -> Self {
        Self {
            workers,
            mean_s,
            times: Times::Fixed,
            think_s: 0.0,
            probe_skips_queue: false,
            thrashing: 1.0,
            sheds_after_s: 1e6,
            pauses_in_run: None,
            most_connections: usize::MAX,
            shares_a_core: false,
        }
    }

    pub fn capacity(&self) -> f64 {
        self.workers as f64 / self.mean_s
    }
}

/// When each of some workers or connections is next free.
struct FreeAt(BinaryHeap<Reverse<u64>>);

impl FreeAt {
    fn new(times: impl Iterator<Item = u64>) -> Self {
        Self(times.map(Reverse).collect())
    }

    fn first(&self) -> u64 {
        self.0.peek().unwrap().0
    }

    fn occupy_first(&mut self, until: u64) {
        self.0.peek_mut().unwrap().0 = until;
    }
}

pub struct Simulation {
    pool: Pool,
    random: fastrand::Rng,
    now: u64,
    workers: FreeAt,
    pause: std::ops::Range<u64>,
    /// For each run, the seconds of work that the server had left when it began.
    pub backlogs_s: Vec<f64>,
}

struct Exchange {
    due: u64,
    /// `None` if no connection was free in time.
    sent: Option<u64>,
    answered: u64,
    status: u16,
}

fn nanos(seconds: f64) -> u64 {
    (seconds * 1e9) as u64
}

impl Simulation {
    pub fn new(pool: Pool, seed: u64) -> Self {
        let (random, workers) = (fastrand::Rng::with_seed(seed), FreeAt::new([0].into_iter()));
        let mut simulation =
            Self { pool, random, now: 0, workers, pause: 0..0, backlogs_s: vec![] };
        simulation.regroup(1);
        simulation
    }

    pub fn elapsed_s(&self) -> f64 {
        self.now as f64 / 1e9
    }

    /// Lets one simulated worker stand for `group` real ones.
    fn regroup(&mut self, group: usize) {
        let count = self.pool.workers / group;
        if count != self.workers.0.len() {
            let old = std::mem::take(&mut self.workers.0).into_sorted_vec();
            self.workers = FreeAt::new((0..count).map(|index| old[index * old.len() / count].0));
        }
    }

    fn exponential(&mut self) -> f64 {
        -(1.0 - self.random.f64()).ln()
    }

    /// When the reply comes, and its status.
    fn serve(&mut self, sent: u64) -> (u64, u16) {
        let Pool { mean_s, times, thrashing, sheds_after_s, .. } = self.pool;
        let begun = sent.max(self.workers.first());
        let begun = if self.pause.contains(&begun) { self.pause.end } else { begun };
        if begun - sent > nanos(sheds_after_s) {
            return (sent + 100_000, 503);
        }
        let factor = match times {
            Times::Fixed => 1.0,
            Times::Uniform => 0.5 + self.random.f64(),
            Times::Exponential => self.exponential(),
            Times::RarelySlow => (if self.random.f64() < 0.05 { 100.0 } else { 1.0 }) / 5.95,
        };
        let slowdown = if begun - sent > nanos(mean_s) { thrashing } else { 1.0 };
        let answered = begun + nanos(mean_s * factor * slowdown);
        self.workers.occupy_first(answered);
        (answered, 200)
    }

    /// Follows the schedule from now, and leaves the clock at its end.
    fn send(
        &mut self,
        plan: &Plan,
        group: usize,
        users: &mut FreeAt,
        length: Duration,
    ) -> Vec<Exchange> {
        let (gap_s, timeout) = (group as f64 / plan.rate.unwrap().start(), plan.timeout.as_nanos());
        let (mut at_s, mut exchanges) = (0.0, Vec::new());
        let end = self.now + length.as_nanos() as u64;
        while at_s < length.as_secs_f64() - 1e-9 {
            let due = self.now + nanos(at_s);
            let sent = Some(due.max(users.first())).filter(|sent| *sent < end);
            let (answered, status) = sent.map_or((end, 0), |sent| self.serve(sent));
            if let Some(sent) = sent {
                users.occupy_first(answered.min(sent + timeout as u64) + nanos(self.pool.think_s));
            }
            exchanges.push(Exchange { due, sent, answered, status });
            at_s +=
                gap_s * if plan.arrivals == Arrivals::Poisson { self.exponential() } else { 1.0 };
        }
        self.now = end;
        exchanges
    }

    /// The warm-up's last replies are waited for while they keep coming.
    fn warm_up(&mut self, plan: &Plan, group: usize, users: &mut FreeAt) {
        let exchanges = self.send(plan, group, users, plan.warmup);
        let mut replies: Vec<u64> = exchanges.iter().map(|exchange| exchange.answered).collect();
        replies.sort();
        let longest_wait = SECOND.max(plan.warmup.as_nanos() as u64);
        for reply in replies {
            if reply > self.now + longest_wait {
                self.now += longest_wait;
                let latest = self.now + nanos(self.pool.think_s);
                *users = FreeAt::new(users.0.iter().map(|free| free.0.min(latest)));
                break;
            }
            self.now = self.now.max(reply);
        }
    }

    /// Counts a run that has just reached its deadline, and waits up to a second for the rest.
    fn count(&mut self, plan: &Plan, exchanges: &[Exchange], each: u64) -> RunResult {
        let (length, end) = (plan.duration.unwrap(), self.now);
        let start = end - length.as_nanos() as u64;
        let mut seconds = vec![(Interval::default(), 0.0); length.as_secs_f64().ceil() as usize];
        let (mut tally, mut stalls) = (Tally::default(), Stalls::default());
        let mut ticks = vec![Tick::Idle; (end - start).div_ceil(TICK) as usize];
        let (tick_of, mut waited_to) =
            (|time: u64| ((time.min(end - 1) - start) / TICK) as usize, 0);
        for &Exchange { due, sent, answered, status } in exchanges {
            let Some(sent) = sent else {
                tally.requests.unsent += each;
                tally.timings[Timing::Latency].record(end - due, each);
                continue;
            };
            let ended = answered.min(sent + plan.timeout.as_nanos() as u64).min(end + SECOND);
            self.now = self.now.max(ended);
            for tick in &mut ticks[waited_to.max(tick_of(sent)).min(tick_of(ended))..tick_of(ended)]
            {
                *tick = Tick::Waiting.max(*tick);
            }
            waited_to = waited_to.max(tick_of(ended));
            tally.requests.started += each;
            tally.timings[Timing::Latency].record(ended - due, each);
            tally.timings[Timing::Service].record(ended - sent, each);
            if ended >= end {
                tally.requests.unfinished += each;
                stalls.unanswered += if ended < answered { each } else { 0 };
                continue;
            }
            let (second, total_ms) = &mut seconds[((ended - start) / SECOND) as usize];
            *total_ms += ((ended - due) * each) as f64 / 1e6;
            let tick = if ended == answered && status == 200 { Tick::Ok } else { Tick::Failing };
            ticks[tick_of(ended)] = tick.max(ticks[tick_of(ended)]);
            if ended < answered {
                tally.fail(Cause::TimedOut, each);
                second.failed += each;
            } else {
                tally.requests.completed += each;
                tally.requests.ok += if status == 200 { each } else { 0 };
                second.completed += each;
            }
        }
        let mut snapshot = Snapshot::default();
        (snapshot.span, snapshot.tally) = (Some(Duration::ZERO..length), tally);
        snapshot.stalls = stalls;
        (0..).zip(ticks).for_each(|(number, tick)| snapshot.activity.record(number, tick));
        let mut run = RunResult::from_snapshot(plan.into(), &snapshot, &[]);
        for (mut second, total_ms) in seconds {
            let ended = second.completed + second.failed;
            second.start_s = run.intervals.len() as f64;
            second.latency_ms.mean = (ended > 0).then(|| total_ms / ended as f64);
            run.intervals.push(second);
        }
        run
    }
}

impl Runner for Simulation {
    fn measure(
        &mut self,
        plan: &Plan,
        _: &Stop,
        _: &mut dyn FnMut(Event<'_>),
    ) -> Result<Finished, RunError> {
        self.check(plan)?;
        // Where nothing is random, requests can move in groups, which keeps high rates quick.
        let divides = |group: &usize| {
            self.pool.times == Times::Fixed
                && plan.arrivals == Arrivals::Even
                && self.pool.workers.is_multiple_of(*group)
                && plan.rate.unwrap().start() >= 50.0 * *group as f64
                && plan.connections >= 20 * group
        };
        let group = [1000, 100, 10].into_iter().find(divides).unwrap_or(1);
        self.regroup(group);
        self.backlogs_s.push(self.workers.first().saturating_sub(self.now) as f64 / 1e9);
        let mut users = FreeAt::new(std::iter::repeat_n(self.now, plan.connections / group));
        self.warm_up(plan, group, &mut users);
        if self.pool.pauses_in_run == Some(self.backlogs_s.len() - 1) {
            self.pause = self.now + 4 * SECOND..self.now + 9 * SECOND / 2;
        }
        let exchanges = self.send(plan, group, &mut users, plan.duration.unwrap());
        let run = self.count(plan, &exchanges, group as u64);
        Ok(if self.pool.shares_a_core { warned(run, WarningCode::GeneratorBound) } else { run }
            .into())
    }

    fn probe(&mut self, plan: &Plan, _: &Stop) -> Result<RunResult, RunError> {
        let (sent, mut run) = (self.now, RunResult::default());
        let (answered, status) =
            if self.pool.probe_skips_queue { (sent + 100_000, 200) } else { self.serve(sent) };
        self.now = answered.min(sent + plan.timeout.as_nanos() as u64);
        run.elapsed_s = (self.now - sent) as f64 / 1e9;
        run.latency_ms.max = Some(run.elapsed_s * 1000.0);
        run.status.extend((self.now == answered).then_some((status, 1)));
        Ok(run)
    }

    fn wait(&mut self, time: Duration) {
        self.now += time.as_nanos() as u64;
    }

    fn check(&self, plan: &Plan) -> Result<(), RunError> {
        let fits = plan.connections <= self.pool.most_connections;
        fits.then_some(()).ok_or(RunError::Setup("too many open files".into()))
    }
}
