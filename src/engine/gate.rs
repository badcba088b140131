//! Says when a connection may send: at once in a closed loop, or when the next request is due.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::Notify;

use super::timeline::{Start, Timeline};
use crate::net::{Moment, Reactor};
use crate::pace::Schedule;
use crate::plan::{Plan, Rate};

/// Waking a sleeping thread takes tens of microseconds, which must not be billed to the server. So
/// a request may leave this long before it is due, and is then timed from its real send.
const LEAD: Duration = Duration::from_micros(100);
/// Workers take turns. One with a free connection steps in for a request that is this overdue.
const STEP_IN: Duration = Duration::from_micros(250);

/// At high rates a wake-up costs more than the request that it sends, so one wake-up sends all that
/// falls due within a window. It opens at the first rate, is widest from the second on, and never
/// holds more than the given count. Widening it gradually keeps steps out of a latency curve.
const WINDOW_RATES: (f64, f64) = (4_000.0, 20_000.0);
const WIDEST_WINDOW: Duration = Duration::from_millis(1);
const MOST_PER_WINDOW: f64 = 32.0;

/// Leave to start some requests.
#[derive(Debug, Clone, Copy)]
pub struct Turn {
    pub now: Moment,
    /// `None` in a closed loop.
    pub due: Option<Moment>,
    pub measured: bool,
    count: u64,
}

/// One worker's gate. Request numbers come from the run's shared counters.
pub struct Gate {
    timeline: Arc<Timeline>,
    start: Start,
    /// `-n`
    limit: Option<u64>,
    /// Requests per turn.
    depth: u64,
    pacer: Option<Pacer>,
    /// While this is false, a closed loop stands still after the warm-up.
    is_open: Cell<bool>,
    opened: Notify,
}

struct Pacer {
    reactor: Reactor,
    /// Free connections queue here, and the first in line watches the clock.
    line: tokio::sync::Mutex<()>,
    warmup: RefCell<Option<Schedule>>,
    measured: RefCell<Schedule>,
    /// Requests that are due up to here belong to the last wake-up.
    horizon: Cell<Moment>,
    worker: u64,
    workers: u64,
}

/// The schedule of the measured time, if the plan has a rate.
pub fn schedule(plan: &Plan) -> Option<Schedule> {
    plan.rate.map(|rate| {
        Schedule::new(rate, plan.time_limit(), plan.arrivals, plan.common_seed).dealt_to(
            plan.part(),
            plan.pipeline as u64,
            plan.requests,
        )
    })
}

/// In a closed loop with `-n` and no warm-up, each connection's first requests are set aside for it, so that the
/// quickest worker cannot take them all. This is the share of connection `number`.
pub fn set_aside(plan: &Plan, depth: u64, number: usize) -> u64 {
    let limit = plan.own_requests().filter(|_| sets_aside(plan)).unwrap_or(0);
    limit.saturating_sub(number as u64 * depth).min(depth)
}

/// Whether measuring waits for the warm-up's last replies. The server's work on those would fall in
/// the measured time and count for nothing, so throughput would read low by latency / duration.
/// A schedule cannot wait.
pub fn drains(plan: &Plan) -> bool {
    plan.rate.is_none() && !plan.warmup.is_zero()
}

fn sets_aside(plan: &Plan) -> bool {
    plan.rate.is_none() && plan.warmup.is_zero()
}

impl Gate {
    pub fn new(
        plan: &Plan,
        timeline: Arc<Timeline>,
        reactor: Reactor,
        worker: usize,
        depth: u64,
    ) -> Self {
        let pacer = plan.rate.zip(schedule(plan)).map(|(rate, measured)| {
            let warmup = Rate::steady(rate.start()).ok().map(|rate| {
                Schedule::new(rate, None, plan.arrivals, !plan.common_seed).dealt_to(
                    plan.part(),
                    plan.pipeline as u64,
                    None,
                )
            });
            Pacer {
                reactor,
                line: tokio::sync::Mutex::new(()),
                warmup: RefCell::new(warmup),
                measured: RefCell::new(measured),
                horizon: Cell::new(Moment::from_nanos(0)),
                worker: worker as u64,
                workers: plan.workers() as u64,
            }
        });
        let start = timeline.start().expect("the run has begun");
        if sets_aside(plan) {
            let set_aside =
                (plan.connections_to_open() as u64 * depth).min(plan.own_requests().unwrap_or(0));
            timeline.tickets.0.fetch_max(set_aside, Relaxed);
        }
        Self {
            is_open: Cell::new(!drains(plan)),
            opened: Notify::new(),
            timeline,
            start,
            limit: plan.own_requests(),
            depth,
            pacer,
        }
    }

    /// Measuring has begun.
    pub fn open(&self) {
        self.is_open.set(true);
        self.opened.notify_waiters();
    }

    /// Whether `-n` has run out for a connection that has `reserved` requests of its own left.
    pub fn is_exhausted(&self, reserved: u64) -> bool {
        self.pacer.is_none() && reserved == 0 && self.has_run_out()
    }

    /// Whether every request of `-n` has been given to a connection.
    pub fn has_run_out(&self) -> bool {
        self.limit.is_some_and(|limit| self.timeline.tickets.0.load(Relaxed) >= limit)
    }

    /// Waits for a turn, or gives `None` when `-n` has run out. The deadline is the caller's to watch.
    #[inline]
    pub async fn next(&self, reserved: &mut u64) -> Option<Turn> {
        if let Some(pacer) = &self.pacer {
            return self.next_due(pacer).await;
        }
        let mut now = Moment::now();
        if now >= self.start.warmed && !self.is_open.get() {
            self.opened.notified().await;
            now = Moment::now();
        }
        let measured = now >= self.start.warmed;
        let count = match measured {
            true if *reserved > 0 => std::mem::take(reserved),
            _ => self.take(measured, self.depth),
        };
        (count > 0).then_some(Turn { now, due: None, measured, count })
    }

    /// Fits a turn to a batch of another size than usual, and gives how many of it may be sent.
    #[inline]
    pub fn settle(&self, turn: &Turn, batch: u64) -> u64 {
        if batch == turn.count {
            return batch;
        }
        if batch > turn.count {
            return turn.count + self.take(turn.measured, batch - turn.count);
        }
        if let Some((tickets, _)) = self.counter(turn.measured) {
            tickets.fetch_sub(turn.count - batch, Relaxed);
        }
        batch
    }

    /// The counter of a phase and its limit, if anything depends on it.
    #[inline]
    fn counter(&self, measured: bool) -> Option<(&AtomicU64, u64)> {
        match (measured, self.limit) {
            (true, Some(limit)) => Some((&self.timeline.tickets.0, limit)),
            _ if self.pacer.is_none() => None,
            (true, None) => Some((&self.timeline.tickets.0, u64::MAX)),
            (false, _) => Some((&self.timeline.warmup_tickets.0, u64::MAX)),
        }
    }

    #[inline]
    fn take(&self, measured: bool, wanted: u64) -> u64 {
        let Some((tickets, limit)) = self.counter(measured) else { return wanted };
        let first = tickets.update(Relaxed, Relaxed, |first| (first + wanted).min(limit));
        wanted.min(limit - first)
    }

    async fn next_due(&self, pacer: &Pacer) -> Option<Turn> {
        let _first_in_line = pacer.line.lock().await;
        loop {
            let now = Moment::now();
            let measured = now >= self.start.warmed;
            let (tickets, limit) = self.counter(measured).expect("a paced run counts");
            let number = tickets.load(Relaxed);
            let due = pacer.due(self.start, measured, number);
            // What the warm-up leaves unsent stays unsent, so its backlog reaches no figure.
            let phase_end = if measured { self.timeline.end() } else { self.start.warmed };
            let wake = if number >= limit {
                // The last request's share of the time is part of the run, or the rate would read high.
                if now >= due {
                    return None;
                }
                due
            } else if due >= phase_end {
                if measured { Moment::NEVER } else { phase_end }
            } else {
                let turns_to_wait = (pacer.worker + pacer.workers
                    - number / self.depth % pacer.workers)
                    % pacer.workers;
                let own_due = pacer.due(self.start, measured, number + turns_to_wait * self.depth);
                let is_in_window = own_due <= pacer.horizon.get();
                let release = if is_in_window { now } else { (own_due - LEAD).min(due + STEP_IN) };
                let count = self.depth.min(limit - number);
                if now >= release
                    && tickets.compare_exchange(number, number + count, Relaxed, Relaxed).is_ok()
                {
                    if !is_in_window {
                        let rate = pacer.measured.borrow().rate_at(now.since(self.start.warmed));
                        pacer.horizon.set(now + LEAD + window(rate / self.depth as f64));
                    }
                    return Some(Turn { now, due: Some(due), measured, count });
                }
                release.min(phase_end)
            };
            pacer.reactor.sleep_until(wake).await;
        }
    }
}

fn window(turns_per_sec: f64) -> Duration {
    let (opens, widest) = WINDOW_RATES;
    let share = ((turns_per_sec - opens) / (widest - opens)).clamp(0.0, 1.0);
    WIDEST_WINDOW
        .mul_f64(share)
        .min(Duration::from_secs_f64(MOST_PER_WINDOW / turns_per_sec.max(opens)))
}

impl Pacer {
    fn due(&self, start: Start, measured: bool, number: u64) -> Moment {
        if measured {
            return start.warmed + self.measured.borrow_mut().due(number);
        }
        self.warmup
            .borrow_mut()
            .as_mut()
            .map_or(Moment::NEVER, |warmup| start.load + warmup.due(number))
    }
}
