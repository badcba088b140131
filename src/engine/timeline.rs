//! The moments and the request numbers that all workers agree on. This is all that they share.

use std::sync::OnceLock;
use std::sync::atomic::{
    AtomicBool, AtomicU64, AtomicUsize,
    Ordering::{Acquire, Relaxed, Release},
};
use std::time::Duration;

use crate::net::Moment;

/// How often a worker samples its rate and looks whether the run was cut short.
pub const TICK: Duration = Duration::from_millis(100);
pub const INTERVAL: Duration = Duration::from_secs(1);
pub const TICKS_PER_INTERVAL: u64 = (INTERVAL.as_millis() / TICK.as_millis()) as u64;
/// How long requests in flight at the deadline are waited for.
pub const GRACE: Duration = Duration::from_secs(1);

/// How often a worker that waits for the others looks whether they are ready.
pub const POLL: Duration = Duration::from_micros(250);
/// By this long after a moment was set, every waiting worker has seen it.
pub const NOTICE: Duration = Duration::from_millis(1);

/// When the load begins, and when the warm-up ends.
#[derive(Debug, Clone, Copy)]
pub struct Start {
    pub load: Moment,
    pub warmed: Moment,
    /// How long to measure.
    pub length: Option<Duration>,
}

/// On a cache line of its own: with `-n` or `-R`, every request changes one.
#[derive(Debug, Default)]
#[repr(align(128))]
pub struct Tickets(pub AtomicU64);

#[derive(Debug)]
pub struct Timeline {
    start: OnceLock<Start>,
    measuring: AtomicU64,
    /// Workers that measuring waits for, until the warm-up's last replies are in.
    draining: AtomicUsize,
    end: AtomicU64,
    called_off: AtomicBool,
    /// The number of the next request, in the warm-up and in the measured time.
    pub warmup_tickets: Tickets,
    pub tickets: Tickets,
}

impl Timeline {
    pub fn new() -> Self {
        Self {
            start: OnceLock::new(),
            end: AtomicU64::new(Moment::NEVER.as_nanos()),
            measuring: AtomicU64::new(Moment::NEVER.as_nanos()),
            draining: AtomicUsize::new(0),
            called_off: AtomicBool::new(false),
            warmup_tickets: Tickets::default(),
            tickets: Tickets::default(),
        }
    }

    /// Measuring begins with the warm-up's end, or once `draining` workers have drained after it.
    pub fn begin(&self, start: Start, draining: usize) {
        self.draining.store(draining, Relaxed);
        if draining == 0 {
            self.measure_from(start.warmed, start.length);
        }
        self.start.get_or_init(|| start);
    }

    pub fn note_drained(&self, start: Start) {
        if self.draining.fetch_sub(1, Relaxed) == 1 {
            self.measure_from(Moment::now() + NOTICE, start.length);
        }
    }

    fn measure_from(&self, moment: Moment, length: Option<Duration>) {
        self.end
            .fetch_min(length.map_or(Moment::NEVER, |length| moment + length).as_nanos(), Relaxed);
        self.measuring.store(moment.as_nanos(), Release);
    }

    /// [`Moment::NEVER`] until it is known.
    #[inline]
    pub fn measuring(&self) -> Moment {
        Moment::from_nanos(self.measuring.load(Acquire))
    }

    pub fn start(&self) -> Option<Start> {
        self.start.get().copied()
    }

    pub fn end(&self) -> Moment {
        Moment::from_nanos(self.end.load(Relaxed))
    }

    /// Ends the run at the next tick that no worker can have passed, so that all end together.
    pub fn cut_short(&self) {
        const MARGIN: Duration = Duration::from_millis(5);
        if self.start().is_none() {
            return self.called_off.store(true, Relaxed);
        }
        let measuring = self.measuring();
        let soon = Moment::now() + MARGIN;
        let ticks = soon.nanos_since(measuring).div_ceil(TICK.as_nanos() as u64);
        let end = if ticks == 0 { soon } else { measuring + TICK * ticks as u32 };
        self.end.fetch_min(end.as_nanos(), Relaxed);
    }

    /// The run was cut short before it began.
    pub fn is_called_off(&self) -> bool {
        self.called_off.load(Relaxed)
    }
}
