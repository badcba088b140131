//! One worker's counts. The counting rules are applied here and nowhere else.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use super::collect::{IntervalShare, Report, WorkerTotals};
use super::connection::Connection;
use super::cpu::CpuReading;
use super::timeline::{INTERVAL, TICK, TICKS_PER_INTERVAL, Timeline};
use crate::net::Moment;
use crate::results::{Cause, ErrorKind, Rejection, Tally};

/// Requests that were started together.
#[derive(Debug, Clone, Copy)]
pub struct Flight {
    /// When they were due, or sent if that was earlier.
    pub due: Moment,
    pub sent: Moment,
    /// They started after the warm-up.
    pub measured: bool,
    /// The index of the scenario's step.
    pub step: Option<usize>,
}

/// A reply to one request of a flight.
#[derive(Debug, Clone, Copy)]
pub struct Answer {
    pub at: Moment,
    pub status: u16,
    /// It enters the latency.
    pub timed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    Warmup,
    Measuring,
    Over,
}

pub struct Recorder {
    worker: usize,
    reports: Sender<Report>,
    timeline: Arc<Timeline>,
    connections: Vec<Rc<Connection>>,
    paced: bool,

    phase: Phase,
    start: Moment,
    end: Moment,
    /// Ticks that have passed since `start`.
    ticks: u64,
    /// Nothing but counting is to be done before this.
    next_boundary: Moment,
    completed_this_tick: u64,
    /// Connections that are counted as served so far.
    served: u64,
    /// The rate of the last tick.
    pub recent_per_sec: f64,
    cpu_at_start: Option<CpuReading>,

    /// The current interval, or once the run is over, what came too late for any.
    tally: Tally,
    slowest_completed: Option<u64>,
    oldest_unfinished: Option<u64>,
    longest_held: Option<u64>,
    pub totals: WorkerTotals,
}

impl Recorder {
    pub fn new(
        worker: usize,
        reports: Sender<Report>,
        timeline: Arc<Timeline>,
        connections: Vec<Rc<Connection>>,
        paced: bool,
        totals: WorkerTotals,
    ) -> Self {
        let start = timeline.start().expect("the run has begun");
        Self {
            worker,
            reports,
            connections,
            paced,
            phase: Phase::Warmup,
            start: timeline.measuring(),
            end: timeline.end(),
            ticks: 0,
            next_boundary: start.load,
            completed_this_tick: 0,
            served: 0,
            recent_per_sec: 0.0,
            cpu_at_start: None,
            tally: Tally::default(),
            slowest_completed: None,
            oldest_unfinished: None,
            longest_held: None,
            totals,
            timeline,
        }
    }

    /// In the current interval.
    pub fn recent_mean_latency(&self) -> Option<Duration> {
        self.tally.latency.mean().map(|nanos| Duration::from_nanos(nanos as u64))
    }

    /// Looks at the timeline again, which has changed.
    pub fn refresh(&mut self, now: Moment) {
        self.cross_boundaries(now, None);
    }

    pub fn end(&self) -> Moment {
        self.end
    }

    #[inline]
    pub fn is_over(&self) -> bool {
        self.phase == Phase::Over
    }

    pub fn next_boundary(&self) -> Moment {
        self.next_boundary
    }

    /// Closes every tick and interval that ended by `now`, and says whether the run is still on.
    #[inline]
    pub fn advance(&mut self, now: Moment) -> bool {
        if now >= self.next_boundary {
            self.cross_boundaries(now, None);
        }
        self.phase != Phase::Over
    }

    #[inline]
    pub fn started(&mut self, flight: &Flight, connection: &Connection, count: u64) {
        if flight.measured {
            self.count(flight, |tally| tally.requests.started += count);
        }
        connection.note_asked(flight.sent, flight.measured);
    }

    pub fn resent(&mut self, flight: &Flight, count: u64) {
        if flight.measured {
            self.count(flight, |tally| tally.requests.resent += count);
        }
    }

    /// `judge` is not called for a reply that stays unfinished, so a script sees what the report counts.
    #[inline]
    pub fn answered(
        &mut self,
        flight: &Flight,
        connection: &Connection,
        answer: Answer,
        judge: impl FnOnce() -> Result<(), Rejection>,
    ) {
        if answer.at >= self.next_boundary {
            self.cross_boundaries(answer.at, Some(connection));
        }
        connection.note_answered();
        if !flight.measured {
            let _ = judge();
            return self.held(self.start, answer.at);
        }
        if self.phase == Phase::Over {
            self.unfinished(flight, answer.at, 1);
        } else {
            let verdict = judge();
            self.count(flight, |tally| tally.complete(answer.status, verdict));
            self.completed_this_tick += 1;
            self.slowest_completed =
                self.slowest_completed.max(Some(answer.at.nanos_since(flight.sent)));
            connection.note_served();
        }
        if answer.timed {
            self.sample(flight, answer.at, 1);
        }
    }

    pub fn failed(
        &mut self,
        flight: &Flight,
        connection: &Connection,
        at: Moment,
        cause: Cause,
        count: u64,
    ) {
        let is_on = self.advance(at);
        connection.note_failed(at, cause);
        if !flight.measured {
            return self.held(self.start, at);
        }
        let timed_out = cause.kind() == ErrorKind::Timeout;
        if is_on {
            self.count(flight, |tally| tally.fail(cause, count));
        } else {
            self.unfinished(flight, at, count);
            self.totals.stalls.unanswered += if timed_out { count } else { 0 };
        }
        // A failure after the deadline is no error, so its wait is all that can show a stall.
        if timed_out || (!is_on && at.since(flight.sent) >= TICK) {
            self.sample(flight, at, count);
        }
    }

    /// A connection was taken up by something that is not timed.
    pub fn held(&mut self, from: Moment, until: Moment) {
        let nanos = until.min(self.end).nanos_since(from.max(self.start));
        self.longest_held = self.longest_held.max(Some(nanos).filter(|nanos| *nanos > 0));
    }

    /// Applies `change` to the run's tally and to the step's.
    #[inline]
    fn count(&mut self, flight: &Flight, change: impl Fn(&mut Tally)) {
        change(&mut self.tally);
        if let Some(step) = flight.step {
            change(self.totals.steps.entry(step).or_default());
        }
    }

    fn unfinished(&mut self, flight: &Flight, at: Moment, count: u64) {
        self.count(flight, |tally| tally.requests.unfinished += count);
        self.oldest_unfinished = self.oldest_unfinished.max(Some(at.nanos_since(flight.sent)));
    }

    #[inline]
    fn sample(&mut self, flight: &Flight, at: Moment, count: u64) {
        self.count(flight, |tally| tally.latency.record(at.nanos_since(flight.due), count));
        if self.paced {
            self.tally.service.record(at.nanos_since(flight.sent), count);
        }
    }

    /// `replied` is the connection whose reply has just ended at `now`.
    #[cold]
    fn cross_boundaries(&mut self, now: Moment, replied: Option<&Connection>) {
        (self.start, self.end) = (self.timeline.measuring(), self.timeline.end());
        if self.phase == Phase::Warmup && now >= self.start && self.start < self.end {
            self.phase = Phase::Measuring;
            self.cpu_at_start = Some(CpuReading::now());
        }
        if let Some(connection) = replied.filter(|_| now >= self.end) {
            connection.forget_late_reply();
        }
        while self.phase == Phase::Measuring && self.tick_end() <= now.min(self.end) {
            self.sample_rate(TICK);
            self.ticks += 1;
            if self.ticks.is_multiple_of(TICKS_PER_INTERVAL) {
                self.hand_over_interval(self.ticks / TICKS_PER_INTERVAL - 1, INTERVAL);
            }
        }
        match self.phase {
            _ if now >= self.end => self.close(self.end),
            Phase::Warmup => self.next_boundary = (now + TICK).min(self.start).min(self.end),
            _ => self.next_boundary = self.tick_end().min(self.end),
        }
    }

    fn tick_end(&self) -> Moment {
        self.start + TICK * (self.ticks + 1) as u32
    }

    fn sample_rate(&mut self, over: Duration) {
        let per_sec = std::mem::take(&mut self.completed_this_tick) as f64 / over.as_secs_f64();
        self.recent_per_sec = per_sec;
        self.totals.requests_per_sec.record(per_sec.round() as u64, 1);
    }

    fn hand_over_interval(&mut self, index: u64, length: Duration) {
        for connection in &self.connections {
            self.tally.bytes += connection.take_bytes();
        }
        self.count_newly_served();
        let (tally, totals) = (std::mem::take(&mut self.tally), self.totals.take_settled());
        let share = Box::new(IntervalShare { length, tally, totals });
        // The coordinator stops listening only to a worker that it has given up on.
        let _ = self.reports.send(Report::Interval {
            worker: self.worker,
            index: index as usize,
            share,
        });
    }

    fn count_newly_served(&mut self) {
        let served = self.connections.iter().filter(|it| it.was_served()).count() as u64;
        self.totals.connections.served += served - std::mem::replace(&mut self.served, served);
    }

    /// Ends the measured time at `at`: the deadline, or earlier if this worker has no more to send.
    fn close(&mut self, at: Moment) {
        if self.phase == Phase::Measuring {
            // Part of a tick would be a noisy sample, so it counts only where there is no other.
            if self.ticks == 0 && at > self.start {
                self.sample_rate(at.since(self.start));
            }
            let index = self.ticks / TICKS_PER_INTERVAL;
            let length = at.since(self.start + INTERVAL * index as u32);
            if !length.is_zero() {
                self.hand_over_interval(index, length);
            }
            self.totals.load =
                self.cpu_at_start.map(|then| CpuReading::now().since(then)).unwrap_or_default();
            let halfway = self.start + at.since(self.start) / 2;
            self.count_newly_served();
            self.totals.connections.starved =
                self.connections.iter().filter(|it| it.starved_since(halfway)).count() as u64;
            self.totals.elapsed = at.since(self.start);
        }
        (self.phase, self.next_boundary) = (Phase::Over, Moment::NEVER);
    }

    /// Hands over the rest, once no request is in flight. The last lane ended at `last_activity`.
    pub fn finish(&mut self, last_activity: Moment) -> WorkerTotals {
        if self.advance(last_activity) {
            self.close(last_activity);
        }
        let millis = |nanos: Option<u64>| nanos.map(|nanos| nanos as f64 / 1e6);
        self.totals.stalls.slowest_completed_ms = millis(self.slowest_completed);
        self.totals.stalls.oldest_unfinished_ms = millis(self.oldest_unfinished);
        self.totals.stalls.longest_held_ms = millis(self.longest_held);
        self.totals.late = std::mem::take(&mut self.tally);
        std::mem::take(&mut self.totals)
    }
}
