//! Says when a user may send: at once in a closed loop, or when the next request is due.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::phases::Phase;
use super::timekeeper::Timekeeper;
use super::timeline::Timeline;
use crate::net::{Moment, Reactor};
use crate::pace::Schedule;
use crate::plan::Plan;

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

/// Permission to start up to `count` requests.
#[derive(Debug, Clone, Copy)]
pub struct Permit {
    pub now: Moment,
    /// When they were due. In a closed loop nothing is.
    pub due: Option<Moment>,
    phase: Phase,
    count: u64,
}

/// One worker's scheduler. Request numbers come from the counters that the workers share.
pub struct Scheduler {
    timeline: Arc<Timeline>,
    /// The requests of `-n`.
    limit: Option<u64>,
    /// How many requests a user usually writes together.
    depth: u64,
    /// In a closed loop with `-n` and no warm-up, the first requests of each connection are set
    /// aside for it, so that the quickest worker cannot take them all. This is their total.
    set_aside: u64,
    pacer: Option<Pacer>,
}

struct Pacer {
    reactor: Reactor,
    /// Idle users queue on this lock, and its holder waits for the next due request.
    line: tokio::sync::Mutex<()>,
    /// Users who begin an iteration queue here first, and join the line one at a time. Otherwise all
    /// the spare users would take each step together, and the server would never see the mix.
    entrance: tokio::sync::Mutex<()>,
    /// A ramp from zero has no warm-up.
    warmup: RefCell<Option<Schedule>>,
    measured: RefCell<Schedule>,
    /// Requests that are due up to here belong to the last wake-up.
    horizon: Cell<Moment>,
    worker: u64,
    workers: u64,
}

impl Scheduler {
    pub fn new(
        plan: &Plan,
        timeline: Arc<Timeline>,
        reactor: Reactor,
        worker: usize,
        depth: u64,
    ) -> Self {
        let pacer = Schedule::measured(plan).map(|measured| Pacer {
            reactor,
            line: tokio::sync::Mutex::new(()),
            entrance: tokio::sync::Mutex::new(()),
            warmup: RefCell::new(Schedule::warmup(plan)),
            measured: RefCell::new(measured),
            horizon: Cell::new(Moment::from_nanos(0)),
            worker: worker as u64,
            workers: plan.workers() as u64,
        });
        let limit = plan.own_requests();
        let set_aside = (limit.filter(|_| pacer.is_none() && plan.warmup.is_zero()))
            .map_or(0, |limit| limit.min(plan.connections_to_open() as u64 * depth));
        timeline.requests.0.fetch_max(set_aside, Relaxed);
        Self { timeline, limit, depth, set_aside, pacer }
    }

    /// The requests that are set aside for connection `number`.
    pub fn reserved_for(&self, number: usize) -> u64 {
        self.set_aside.saturating_sub(number as u64 * self.depth).min(self.depth)
    }

    /// Whether a user that has `reserved` requests of its own left can end now.
    #[inline]
    pub fn is_exhausted(&self, reserved: u64) -> bool {
        self.pacer.is_none() && reserved == 0 && self.has_run_out()
    }

    /// Whether every request of `-n` has been given to a user.
    #[inline]
    pub fn has_run_out(&self) -> bool {
        self.limit.is_some_and(|limit| self.timeline.requests.0.load(Relaxed) >= limit)
    }

    /// Waits for a permit. There is none once `-n` has run out or the deadline has passed.
    #[inline]
    pub async fn next(
        &self,
        keeper: &Timekeeper,
        reserved: &mut u64,
        continues: bool,
    ) -> Option<Permit> {
        if let Some(pacer) = &self.pacer {
            return self.next_due(pacer, keeper, continues).await;
        }
        let (now, phase) = keeper.await_sending().await?;
        let count = match std::mem::take(reserved) {
            0 => self.take(phase, self.depth),
            reserved => reserved,
        };
        (count > 0).then_some(Permit { now, due: None, phase, count })
    }

    /// Fits a permit to a batch of another size than usual, and gives how many of it may be sent.
    #[inline]
    pub fn settle(&self, permit: &Permit, batch: u64) -> u64 {
        if batch == permit.count {
            return batch;
        }
        if batch > permit.count {
            return permit.count + self.take(permit.phase, batch - permit.count);
        }
        if let Some((counter, _)) = self.counter(permit.phase) {
            counter.fetch_sub(permit.count - batch, Relaxed);
        }
        batch
    }

    /// The counter of a phase and its limit, if anything depends on it.
    #[inline]
    fn counter(&self, phase: Phase) -> Option<(&AtomicU64, u64)> {
        match (phase, self.limit) {
            (Phase::Measuring, Some(limit)) => Some((&self.timeline.requests.0, limit)),
            _ if self.pacer.is_none() => None,
            (Phase::Measuring, None) => Some((&self.timeline.requests.0, u64::MAX)),
            _ => Some((&self.timeline.warmup_requests.0, u64::MAX)),
        }
    }

    #[inline]
    fn take(&self, phase: Phase, wanted: u64) -> u64 {
        let Some((counter, limit)) = self.counter(phase) else { return wanted };
        let first = counter.update(Relaxed, Relaxed, |first| (first + wanted).min(limit));
        wanted.min(limit - first)
    }

    async fn next_due(
        &self,
        pacer: &Pacer,
        keeper: &Timekeeper,
        continues: bool,
    ) -> Option<Permit> {
        let _admitted = if continues { None } else { Some(pacer.entrance.lock().await) };
        let _first_in_line = pacer.line.lock().await;
        loop {
            let (now, phase) = keeper.await_sending().await?;
            let wake = match self.try_due(pacer, keeper, now, phase) {
                Ok(permit) => return permit,
                Err(wake) => wake,
            };
            pacer.reactor.sleep_until(wake).await;
        }
    }

    /// Gives what [`next`](Self::next) does, or else the moment at which to try again.
    fn try_due(
        &self,
        pacer: &Pacer,
        keeper: &Timekeeper,
        now: Moment,
        phase: Phase,
    ) -> Result<Option<Permit>, Moment> {
        let at = keeper.moments();
        let due_of = |number| match phase {
            Phase::Measuring => at.measuring + pacer.measured.borrow_mut().due(number),
            _ => pacer
                .warmup
                .borrow_mut()
                .as_mut()
                .map_or(Moment::NEVER, |it| at.load + it.due(number)),
        };
        let (counter, limit) = self.counter(phase).expect("a paced run counts");
        let number = counter.load(Relaxed);
        let due = due_of(number);
        if number >= limit {
            // The last request's share of the time is part of the run, or the rate would read high.
            return if now >= due { Ok(None) } else { Err(due) };
        }
        // What the warm-up leaves unsent stays unsent, so its backlog reaches no figure.
        let phase_end = if phase == Phase::Measuring { at.deadline } else { at.warmup_end };
        if due >= phase_end {
            return Err(phase_end);
        }
        let turns_to_wait =
            (pacer.worker + pacer.workers - number / self.depth % pacer.workers) % pacer.workers;
        let own_due = due_of(number + turns_to_wait * self.depth);
        let is_in_window = own_due <= pacer.horizon.get();
        let release = if is_in_window { now } else { (own_due - LEAD).min(due + STEP_IN) };
        let count = self.depth.min(limit - number);
        if now < release
            || counter.compare_exchange(number, number + count, Relaxed, Relaxed).is_err()
        {
            return Err(release.min(phase_end));
        }
        if !is_in_window {
            let rate = pacer.measured.borrow().rate_at(now.since(at.measuring));
            pacer.horizon.set(now + LEAD + window(rate / self.depth as f64));
        }
        Ok(Some(Permit { now, due: Some(due), phase, count }))
    }
}

fn window(permits_per_sec: f64) -> Duration {
    let (opens, widest) = WINDOW_RATES;
    let share = ((permits_per_sec - opens) / (widest - opens)).clamp(0.0, 1.0);
    WIDEST_WINDOW
        .mul_f64(share)
        .min(Duration::from_secs_f64(MOST_PER_WINDOW / permits_per_sec.max(opens)))
}
