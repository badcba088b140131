//! The phases of a run, as one state machine. It reads no clock and does no I/O.
//!
//! ```text
//! Ready --> WarmingUp --> Draining --> Drained --> Measuring --> Finishing --> Finished
//!   |                                                 ^
//!   +----------------- without a warm-up -------------+
//! ```
//!
//! Each worker has one. Its owner calls [`Phases::poll`] with the time until that gives `None`,
//! acts on each [`Change`], and calls it again at [`Phases::wake_at`]. A run that is cut short goes
//! to `Finishing` from any phase.

use std::time::Duration;

use crate::metrics::TICK;
use crate::net::Moment;

/// How long requests in flight at the deadline are waited for.
pub const GRACE: Duration = Duration::from_secs(1);
/// How often a worker that waits for the others looks whether they are ready.
const POLL: Duration = Duration::from_micros(250);
/// By this long after a moment was set, every waiting worker has seen it.
pub const NOTICE: Duration = Duration::from_millis(1);

/// The moments that all workers agree on. Each is [`Moment::NEVER`] until it is known.
#[derive(Debug, Clone, Copy)]
pub struct Moments {
    /// The load begins, with the warm-up if there is one.
    pub load: Moment,
    pub warmup_end: Moment,
    /// When a reply of the warm-up last came after that, on any worker.
    pub last_drained: Option<Moment>,
    pub measuring: Moment,
    pub deadline: Moment,
}

impl Moments {
    pub const UNKNOWN: Self = Self {
        load: Moment::NEVER,
        warmup_end: Moment::NEVER,
        last_drained: None,
        measuring: Moment::NEVER,
        deadline: Moment::NEVER,
    };
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// The first connections are open, and nothing is sent yet.
    Ready,
    WarmingUp,
    /// Nothing is sent until the warm-up's last replies are in. The server's work on those would
    /// otherwise fall in the measured time and count for nothing, so throughput would read low.
    Draining,
    /// This worker has no request in flight, and waits for the others.
    Drained,
    Measuring,
    /// The deadline has passed. Requests in flight are still timed.
    Finishing,
    Finished,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Entered(Phase),
    /// Fewer requests of the warm-up are in flight than before.
    DrainProgressed,
    /// No reply of the warm-up has come for too long. The rest are to be given up, so that their
    /// connections ask again and a server that starves them shows in the latency.
    DrainTimedOut,
    /// This tick of the measured time, counted from 0, is over.
    TickEnded(u32),
}

#[derive(Debug)]
pub struct Phases {
    phase: Phase,
    ticks: u32,
    /// While draining, the fewest requests in flight so far, and when that was reached.
    fewest: usize,
    progressed: Moment,
}

impl Phases {
    pub fn new() -> Self {
        Self { phase: Phase::Ready, ticks: 0, fewest: usize::MAX, progressed: Moment::NEVER }
    }

    /// The next change that is due by `now`. `in_flight` counts this worker's waiting users.
    pub fn poll(&mut self, now: Moment, at: &Moments, in_flight: usize) -> Option<Change> {
        use Phase::*;
        self.phase = match self.phase {
            Ready | Drained if now >= at.measuring && at.measuring < at.deadline => Measuring,
            Measuring if self.tick_end(at) <= now.min(at.deadline) => {
                self.ticks += 1;
                return Some(Change::TickEnded(self.ticks - 1));
            }
            Finishing if now >= at.deadline + GRACE => Finished,
            Finishing | Finished => return None,
            _ if now >= at.deadline => Finishing,
            Ready if now >= at.load => WarmingUp,
            WarmingUp if now >= at.warmup_end => Draining,
            Draining if in_flight == 0 => Drained,
            Draining if in_flight < self.fewest => {
                (self.fewest, self.progressed) = (in_flight, now);
                return Some(Change::DrainProgressed);
            }
            Draining if now >= self.drain_timeout(at) => {
                self.progressed = Moment::NEVER;
                return Some(Change::DrainTimedOut);
            }
            _ => return None,
        };
        Some(Change::Entered(self.phase))
    }

    /// Nothing changes before this. It is at most a tick away until the deadline, so that a run
    /// that is cut short is noticed.
    pub fn wake_at(&self, now: Moment, at: &Moments) -> Moment {
        let once_known = |moment| if moment == Moment::NEVER { now + POLL } else { moment };
        let next = match self.phase {
            Phase::Ready => once_known(at.load),
            Phase::WarmingUp => at.warmup_end,
            Phase::Draining => now + NOTICE,
            Phase::Drained => once_known(at.measuring),
            Phase::Measuring => self.tick_end(at),
            Phase::Finishing => return at.deadline + GRACE,
            Phase::Finished => return Moment::NEVER,
        };
        next.min(now + TICK).min(at.deadline)
    }

    /// Another worker's progress counts, since this one's requests may be behind its in a queue.
    fn drain_timeout(&self, at: &Moments) -> Moment {
        let progressed = at.last_drained.into_iter().fold(self.progressed, Moment::max);
        progressed + GRACE.max(at.warmup_end.since(at.load))
    }

    fn tick_end(&self, at: &Moments) -> Moment {
        at.measuring + TICK * (self.ticks + 1)
    }
}
