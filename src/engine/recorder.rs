//! The counting rules: how each outcome of a request enters a [`Snapshot`].

use std::mem::{replace, take};
use std::net::SocketAddr;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use super::connection::Connection;
use super::cpu::CpuReading;
use super::gathering::Gathering;
use crate::metrics::{Cause, Distribution, ErrorKind, Rejection};
use crate::metrics::{Requests, Snapshot, TICK, Tally, Tick, Timing, Tls, WorkerLoad};
use crate::net::Moment;
use crate::pace::Schedule;
use crate::plan::{Plan, stage_ends};
use crate::proto::Opened;
use crate::workload::TakeMetrics;

/// Requests that were started together.
#[derive(Debug, Clone, Copy)]
pub struct InFlight {
    /// When they were due, or when they were sent if that was earlier.
    pub due: Moment,
    pub sent: Moment,
    /// The index of the scenario's step.
    pub step: Option<u32>,
    /// The index of the server's address, if connections are spread over several.
    pub address: Option<u16>,
}

/// A reply to one of the requests in flight.
#[derive(Debug, Clone, Copy)]
pub struct Answer {
    /// When its first byte came, and its last.
    pub began: Moment,
    pub at: Moment,
    pub status: u16,
    /// Whether it is ok. A reply after the deadline is not judged, and stays unfinished.
    pub verdict: Option<Result<(), Rejection>>,
    /// It enters the latency.
    pub timed: bool,
}

/// One worker's counts. The warm-up is counted like the rest, and thrown away when it ends.
pub struct Recorder {
    /// The current second, or after the deadline, what came too late for any.
    snapshot: Snapshot,
    /// The opening of the first connections, until measuring begins with it.
    opening: Option<Snapshot>,
    connections: Vec<Rc<Connection>>,
    paced: bool,
    /// The latencies of this second's replies that came in one piece. They are also the times to
    /// the first byte, and join both timings when the second ends, which saves a sample each.
    in_one_piece: Distribution,
    /// The addresses that connections are spread over.
    pub addresses: Vec<SocketAddr>,
    /// When each stage ends. A request belongs to the stage in which it was sent.
    stage_ends: Vec<Duration>,
    measuring: Moment,
    /// The users that have neither ended nor been ramped down.
    pub users: i64,
    pub take_metrics: Option<TakeMetrics>,
    second_began: Duration,
    /// The current second's counts at the last tick.
    at_last_tick: Requests,
    has_sampled_rate: bool,
    /// Only a closed loop has this. Under a rate, a wait would make requests late.
    pub gathering: Option<Gathering>,
    /// The connections that have been counted as served.
    served: u64,
    slowest_completed: u64,
    cpu_at_start: CpuReading,
    load: WorkerLoad,
    paused_until: Moment,
}

impl Recorder {
    pub fn new(connections: Vec<Rc<Connection>>, plan: &Plan, opening: Snapshot) -> Self {
        Self {
            snapshot: Snapshot::default(),
            opening: Some(opening),
            connections,
            paced: plan.is_paced(),
            in_one_piece: Distribution::default(),
            addresses: Vec::new(),
            stage_ends: stage_ends(&plan.stages).collect(),
            measuring: Moment::NEVER,
            users: 0,
            take_metrics: None,
            second_began: Duration::ZERO,
            at_last_tick: Requests::default(),
            has_sampled_rate: false,
            gathering: (!plan.is_paced()).then(Gathering::default),
            served: 0,
            slowest_completed: 0,
            cpu_at_start: CpuReading::default(),
            load: WorkerLoad::default(),
            paused_until: Moment::from_nanos(0),
        }
    }

    #[inline]
    pub fn started(&mut self, requests: &InFlight, connection: &Connection, count: u64) {
        self.count(requests, |tally| tally.requests.started += count);
        connection.note_asked(requests.sent);
    }

    pub fn resent(&mut self, requests: &InFlight, count: u64) {
        self.count(requests, |tally| tally.requests.resent += count);
    }

    pub fn opened(&mut self, opened: Opened, nanos: u64) {
        count_opened(&mut self.snapshot, opened, nanos);
    }

    pub fn thought(&mut self, pause: Duration) {
        self.snapshot.tally.timings[Timing::Think].record(pause.as_nanos() as u64, 1);
    }

    #[inline]
    pub fn answered(&mut self, requests: &InFlight, connection: &Connection, answer: Answer) {
        connection.note_answered();
        if let Some(gathering) = &mut self.gathering {
            gathering.note(requests.sent, answer.began);
            let parts = [requests.step.map(|it| it as usize), requests.address.map(usize::from)];
            gathering.note_parts(parts, answer.began.nanos_since(requests.sent));
        }
        match answer.verdict {
            Some(verdict) => {
                self.count(requests, |tally| tally.complete(answer.status, verdict));
                self.slowest_completed =
                    self.slowest_completed.max(answer.at.nanos_since(requests.sent));
                connection.note_served();
            }
            None => self.unfinished(requests, answer.at, 1),
        }
        if answer.timed {
            self.sample(requests, answer.began..answer.at, 1, answer.verdict == Some(Ok(())));
            if answer.status != Tally::USUAL_STATUS {
                self.sample_unusual(requests, answer.status, answer.at, 1);
            }
        }
    }

    /// `reply` runs from the first byte, if one came, to the failure.
    pub fn failed(&mut self, requests: &InFlight, reply: Range<Moment>, cause: Cause, count: u64) {
        self.count(requests, |tally| tally.fail(cause, count));
        if cause.kind() == ErrorKind::Timeout {
            self.sample_unusual(requests, 0, reply.end, count);
            self.sample(requests, reply, count, false);
        }
    }

    /// A failure after the deadline is no error, so its wait is all that can show a stall.
    pub fn failed_late(
        &mut self,
        requests: &InFlight,
        reply: Range<Moment>,
        cause: Cause,
        count: u64,
    ) {
        let (at, timed_out) = (reply.end, cause.kind() == ErrorKind::Timeout);
        self.unfinished(requests, at, count);
        self.snapshot.stalls.unanswered += if timed_out { count } else { 0 };
        if timed_out || at.since(requests.sent) >= TICK {
            self.sample(requests, reply, count, false);
        }
    }

    /// A connection was taken up for this long by an upload that had its reply.
    pub fn held(&mut self, length: Duration) {
        keep_longer(&mut self.snapshot.stalls.longest_held_ms, length);
    }

    /// The worker attended to no request between these moments. Pauses may overlap.
    #[cold]
    pub fn paused(&mut self, from: Moment, to: Moment) {
        self.load.paused_s += to.since(from.max(self.paused_until)).as_secs_f64();
        self.load.longest_pause_s = self.load.longest_pause_s.max(to.since(from).as_secs_f64());
        self.paused_until = self.paused_until.max(to);
    }

    /// Applies `change` to the run's tally and to those of its parts.
    #[inline]
    fn count(&mut self, requests: &InFlight, change: impl Fn(&mut Tally)) {
        change(&mut self.snapshot.tally);
        self.count_in_parts(requests, change);
    }

    /// Applies `change` to the tallies of the step, the address and the stage.
    #[inline]
    fn count_in_parts(&mut self, requests: &InFlight, change: impl Fn(&mut Tally)) {
        let Snapshot { steps, addresses, stages, .. } = &mut self.snapshot;
        if let Some(step) = requests.step {
            change(steps.entry(step as usize).or_default());
        }
        if let Some(index) = requests.address {
            change(addresses.entry(self.addresses[usize::from(index)]).or_default());
        }
        if let [earlier @ .., _] = self.stage_ends.as_slice() {
            let sent = requests.sent.since(self.measuring);
            change(stages.entry(earlier.partition_point(|end| *end <= sent)).or_default());
        }
    }

    fn unfinished(&mut self, requests: &InFlight, at: Moment, count: u64) {
        self.count(requests, |tally| tally.requests.unfinished += count);
        keep_longer(&mut self.snapshot.stalls.oldest_unfinished_ms, at.since(requests.sent));
    }

    #[inline]
    fn sample(&mut self, requests: &InFlight, reply: Range<Moment>, count: u64, is_ok: bool) {
        let latency = reply.end.nanos_since(requests.due);
        let ttfb = reply.start.nanos_since(requests.due).min(latency);
        let record = |tally: &mut Tally| {
            tally.timings[Timing::Latency].record(latency, count);
            tally.timings[Timing::Ttfb].record(ttfb, count);
        };
        match ttfb == latency {
            true => self.in_one_piece.record(latency, count),
            false => record(&mut self.snapshot.tally),
        }
        self.count_in_parts(requests, record);
        let service = reply.end.nanos_since(requests.sent);
        if self.paced {
            self.snapshot.tally.timings[Timing::Service].record(service, count);
        }
        if !is_ok {
            self.snapshot.not_ok_service.record(service, count);
        }
    }

    fn sample_unusual(&mut self, requests: &InFlight, status: u16, end: Moment, count: u64) {
        let Snapshot { steps, tally, .. } = &mut self.snapshot;
        let tally = requests.step.map_or(tally, |step| steps.entry(step as usize).or_default());
        let samples = tally.unusual_latencies.entry(status).or_default();
        samples.record(end.nanos_since(requests.due), count);
    }

    fn take_snapshot(&mut self) -> Snapshot {
        let samples = take(&mut self.in_one_piece);
        for timing in [Timing::Latency, Timing::Ttfb] {
            self.snapshot.tally.timings[timing].merge(&samples);
        }
        if let Some(take_metrics) = &mut self.take_metrics {
            self.snapshot.script = take_metrics(self.snapshot.bytes);
        }
        take(&mut self.snapshot)
    }

    pub fn begin_measuring(&mut self, at: Moment) {
        self.measuring = at;
        self.take_snapshot();
        self.snapshot = self.opening.take().expect("measuring begins once");
        self.connections.iter().for_each(|connection| connection.forget_warmup());
        (self.slowest_completed, self.load) = Default::default();
        self.cpu_at_start = CpuReading::now();
    }

    /// `is_waiting` says that requests were in flight at its end.
    pub fn end_tick(&mut self, number: u32, is_waiting: bool) {
        let now = self.snapshot.tally.requests;
        let before = replace(&mut self.at_last_tick, now);
        let tick = match is_waiting {
            _ if now.ok > before.ok => Tick::Ok,
            _ if now.errors() > before.errors() => Tick::Failing,
            true => Tick::Waiting,
            false => Tick::Idle,
        };
        self.snapshot.activity.record(number as usize, tick);
        self.sample_rate(now.completed - before.completed, TICK);
    }

    fn sample_rate(&mut self, completed: u64, over: Duration) {
        let per_sec = completed as f64 / over.as_secs_f64();
        self.has_sampled_rate = true;
        self.snapshot.thread_rates.record(per_sec.round() as u64, 1);
    }

    /// The second that ends `end` into the measured time, unless it has no length.
    pub fn take_second(&mut self, end: Duration) -> Option<Snapshot> {
        let span = Some(replace(&mut self.second_began, end)..end).filter(|it| !it.is_empty())?;
        for connection in &self.connections {
            self.snapshot.bytes += connection.take_bytes();
        }
        let served = self.connections.iter().filter(|it| it.was_served()).count() as u64;
        self.snapshot.connections.served = served - replace(&mut self.served, served);
        if self.snapshot.tally.requests.completed > 0 {
            self.snapshot.stalls.slowest_completed_ms = Some(self.slowest_completed as f64 / 1e6);
        }
        self.at_last_tick = Requests::default();
        self.snapshot.user_seconds = self.users as f64 * (span.end - span.start).as_secs_f64();
        Some(Snapshot { span: Some(span), ..self.take_snapshot() })
    }

    /// Ends the measured time, and gives its last second if that is not a whole one.
    pub fn end_measuring(&mut self, start: Moment, end: Moment) -> Option<Snapshot> {
        let elapsed = end.since(start);
        // Part of a tick would be a noisy sample, so it counts only where there is no other.
        if !self.has_sampled_rate && !elapsed.is_zero() {
            self.sample_rate(self.snapshot.tally.requests.completed, elapsed);
        }
        let last = self.take_second(elapsed);
        (self.load.cpu_s, self.load.cpu_wait_s) =
            CpuReading::now().seconds_since(self.cpu_at_start);
        let starved = self.connections.iter().filter(|it| it.starved_since(start + elapsed / 2));
        self.snapshot.connections.starved = starved.count() as u64;
        last
    }

    /// Gives the rest, once no request is in flight.
    pub fn finish(&mut self) -> Snapshot {
        let rest = self.opening.take().unwrap_or_else(|| self.take_snapshot());
        Snapshot { workers: vec![self.load], ..rest }
    }
}

fn keep_longer(longest_ms: &mut Option<f64>, time: Duration) {
    *longest_ms = Some(longest_ms.unwrap_or(0.0).max(time.as_nanos() as f64 / 1e6));
}

pub fn count_opened(snapshot: &mut Snapshot, opened: Opened, nanos: u64) {
    snapshot.connections.opened += 1;
    snapshot.tally.timings[Timing::Connect].record(nanos, 1);
    let Some((negotiated, nanos)) = opened.handshake else { return };
    snapshot.tally.timings[Timing::Handshake].record(nanos, 1);
    let tls = snapshot.tls.get_or_insert_with(|| Tls {
        version: negotiated.version(),
        cipher: negotiated.cipher(),
        group: negotiated.group(),
        ..Tls::default()
    });
    tls.handshakes += 1;
    tls.resumed += u64::from(negotiated.resumed);
}

/// Counts the requests of `numbers` as due and never sent, in the run and in their stages.
///
/// They enter the latency at their age at the deadline, or else a server that froze would be judged
/// by the few requests that reached it. None could have been quicker than the quickest reply.
pub fn count_unsent(
    plan: &Plan,
    total: &mut Snapshot,
    schedule: &mut Schedule,
    numbers: Range<u64>,
) {
    let (elapsed, mut first) = (total.elapsed(), numbers.start);
    let quickest = [Timing::Latency, Timing::Ttfb]
        .map(|timing| (timing, total.tally.timings[timing].min().unwrap_or(0)));
    for (index, stage_end) in stage_ends(&plan.stages).enumerate() {
        let end = schedule.due_before(stage_end).min(numbers.end).max(first);
        let tally = total.stages.entry(index).or_default();
        sample_unsent(tally, schedule, replace(&mut first, end)..end, elapsed, quickest);
    }
    sample_unsent(&mut total.tally, schedule, numbers, elapsed, quickest);
}

fn sample_unsent(
    tally: &mut Tally,
    schedule: &mut Schedule,
    numbers: Range<u64>,
    elapsed: Duration,
    quickest: [(Timing, u64); 2],
) {
    /// Requests whose ages differ by one part in this many share a sample, so that billions take
    /// little longer than thousands.
    const RESOLUTION: u64 = 2000;
    let mut end = numbers.end;
    while end > numbers.start {
        // The oldest has a sample of its own, because the maximum is exact.
        let count = ((numbers.end - end) / RESOLUTION).min(end - numbers.start - 1).max(1);
        end -= count;
        let age = elapsed.saturating_sub(schedule.due(end + count / 2));
        for (timing, quickest) in quickest {
            tally.timings[timing].record(quickest.max(age.as_nanos() as u64), count);
        }
        tally.requests.unsent += count;
    }
}
