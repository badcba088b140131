//! The moments and the request numbers that all workers agree on.

use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::phases::{Moments, NOTICE};
use crate::metrics::TICK;
use crate::net::Moment;

/// The number of the next request. It has a cache line of its own, since with `-n` or `-R` every
/// request changes it.
#[derive(Debug, Default)]
#[repr(align(128))]
pub struct RequestCounter(pub AtomicU64);

#[derive(Debug)]
pub struct Timeline {
    /// A worker takes this lock once a tick, and never for a request.
    state: Mutex<State>,
    length: Duration,
    pub warmup_requests: RequestCounter,
    pub requests: RequestCounter,
}

#[derive(Debug)]
struct State {
    moments: Moments,
    /// The workers that have yet to drain after the warm-up.
    draining: usize,
}

impl Timeline {
    /// `length` is how long to measure.
    pub fn new(workers: usize, length: Option<Duration>) -> Self {
        Self {
            state: Mutex::new(State { moments: Moments::UNKNOWN, draining: workers }),
            length: length.unwrap_or(Duration::MAX),
            warmup_requests: RequestCounter::default(),
            requests: RequestCounter::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn moments(&self) -> Moments {
        self.state().moments
    }

    pub fn begin(&self, load: Moment, warmup: Duration) {
        let moments = &mut self.state().moments;
        (moments.load, moments.warmup_end) = (load, load + warmup);
        if warmup.is_zero() {
            self.measure_from(load, moments);
        }
    }

    pub fn note_drain_progress(&self, now: Moment) {
        self.state().moments.last_drained = Some(now);
    }

    /// Measuring begins once every worker has called this.
    pub fn note_drained(&self) {
        let state = &mut *self.state();
        state.draining -= 1;
        if state.draining == 0 && state.moments.measuring == Moment::NEVER {
            self.measure_from(Moment::now() + NOTICE, &mut state.moments);
        }
    }

    fn measure_from(&self, moment: Moment, moments: &mut Moments) {
        moments.measuring = moment;
        moments.deadline = moments.deadline.min(moment + self.length);
    }

    /// Ends the run at the next tick that no worker can have passed, so that all end together.
    pub fn cut_short(&self) {
        const MARGIN: Duration = Duration::from_millis(5);
        let moments = &mut self.state().moments;
        let soon = Moment::now() + MARGIN;
        let ticks = soon.nanos_since(moments.measuring).div_ceil(TICK.as_nanos() as u64);
        let end = if ticks == 0 { soon } else { moments.measuring + TICK * ticks as u32 };
        moments.deadline = moments.deadline.min(end);
    }
}
