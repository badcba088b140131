//! The moments and the request numbers that all workers agree on. This is all that they share.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::net::Moment;

/// How often a worker samples its rate and looks whether the run was cut short.
pub const TICK: Duration = Duration::from_millis(100);
pub const INTERVAL: Duration = Duration::from_secs(1);
pub const TICKS_PER_INTERVAL: u64 = (INTERVAL.as_millis() / TICK.as_millis()) as u64;
/// How long requests in flight at the deadline are waited for.
pub const GRACE: Duration = Duration::from_secs(1);

/// When the load begins, and when measuring does.
#[derive(Debug, Clone, Copy)]
pub struct Start {
    pub load: Moment,
    pub measuring: Moment,
}

/// On a cache line of its own: with `-n` or `-R`, every request changes one.
#[derive(Debug, Default)]
#[repr(align(128))]
pub struct Tickets(pub AtomicU64);

#[derive(Debug)]
pub struct Timeline {
    start: OnceLock<Start>,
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
            called_off: AtomicBool::new(false),
            warmup_tickets: Tickets::default(),
            tickets: Tickets::default(),
        }
    }

    pub fn begin(&self, start: Start, length: Option<Duration>) {
        self.end.store(
            length.map_or(Moment::NEVER, |length| start.measuring + length).as_nanos(),
            Relaxed,
        );
        self.start.get_or_init(|| start);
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
        let Some(start) = self.start() else { return self.called_off.store(true, Relaxed) };
        let soon = Moment::now() + MARGIN;
        let ticks = soon.nanos_since(start.measuring).div_ceil(TICK.as_nanos() as u64);
        let end = if ticks == 0 { soon } else { start.measuring + TICK * ticks as u32 };
        self.end.fetch_min(end.as_nanos(), Relaxed);
    }

    /// The run was cut short before it began.
    pub fn is_called_off(&self) -> bool {
        self.called_off.load(Relaxed)
    }
}
