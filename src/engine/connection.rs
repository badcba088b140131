//! What is known about one of the `-c` connections, across its reconnects and streams.

use std::cell::Cell;
use std::rc::Rc;

use crate::metrics::{ByteCounts, Cause};
use crate::net::{Meter, Moment};

#[derive(Default)]
pub struct Connection {
    pub meter: Rc<Meter>,
    /// When it first asked since its last reply.
    unanswered_since: Cell<Option<Moment>>,
    /// When its last request failed, if it has not asked again since.
    gave_up: Cell<Option<Moment>>,
    /// The meter's totals when bytes were last taken from it.
    taken: Cell<ByteCounts>,
    /// The meter's count of read bytes at the last reply within the measured time.
    read_when_served: Cell<Option<u64>>,
    /// Its last failure was the generator's own.
    hit_client_limit: Cell<bool>,
    /// The requests that its newest socket has carried, if their number is limited.
    pub carried: Cell<u32>,
    /// How many of its users the stages have ramped down.
    pub resting: Cell<u16>,
}

impl Connection {
    /// `number` counts from 0 over the whole run.
    pub fn new(number: u32) -> Self {
        Self { meter: Meter::new(number).into(), ..Self::default() }
    }

    pub fn forget_warmup(&self) {
        self.unanswered_since.set(None);
        self.read_when_served.set(None);
        self.hit_client_limit.set(false);
        self.take_bytes();
    }

    #[inline]
    pub fn note_asked(&self, at: Moment) {
        self.unanswered_since.set(self.unanswered_since.get().or(Some(at)));
        self.gave_up.set(None);
    }

    #[inline]
    pub fn note_answered(&self) {
        self.unanswered_since.set(None);
    }

    pub fn note_failed(&self, at: Moment, cause: Cause) {
        self.gave_up.set(Some(at));
        self.hit_client_limit.set(cause.is_client_limit());
    }

    #[inline]
    pub fn note_served(&self) {
        self.read_when_served.set(Some(self.meter.read.get()));
    }

    pub fn was_served(&self) -> bool {
        self.read_when_served.get().is_some()
    }

    /// Whether it has been asking since `moment` or earlier, in vain.
    pub fn starved_since(&self, moment: Moment) -> bool {
        !self.was_served()
            && !self.hit_client_limit.get()
            && self.unanswered_since.get().is_some_and(|at| at <= moment)
            && self.gave_up.get().is_none_or(|at| at > moment)
    }

    /// Leaves out the bytes of a reply that has just ended after the deadline.
    pub fn forget_late_reply(&self) {
        let taken = self.taken.get();
        let counted_up_to = self.read_when_served.get().unwrap_or(0).max(taken.read);
        self.taken.set(ByteCounts {
            read: taken.read + self.meter.read.get().saturating_sub(counted_up_to),
            ..taken
        });
    }

    /// The bytes since the last call.
    pub fn take_bytes(&self) -> ByteCounts {
        let now = self.totals();
        let before = self.taken.replace(now);
        ByteCounts { read: now.read - before.read, written: now.written - before.written }
    }

    fn totals(&self) -> ByteCounts {
        // Bytes are out of sight from when the kernel drops them until their task runs.
        let read = self.meter.arrived().max(self.taken.get().read);
        ByteCounts { read, written: self.meter.written.get() }
    }
}
