//! One ring and its sockets: routes each completion to its slot.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use slab::Slab;

use super::slot::{Op, Receiving, SocketState};
use crate::net::Moment;
use crate::net::kernel::{BUFFERS, Completion, Ring, Then};
use crate::net::kernel_socket::SocketKind;

/// The token of every alarm. No slot's index is this large.
const ALARM: u64 = u64::MAX;

pub struct Table {
    pub ring: Ring,
    pub slots: Slab<SocketState>,
    /// Slots with a queued send.
    pub senders: Vec<usize>,
    /// Slots whose owners wait for that send to go out.
    pub blocked: Vec<usize>,
    /// Large bodies have come, so new sockets start out ready to discard.
    pub expects_bulk: bool,
    /// Slots that may hold buffers.
    lent: Vec<usize>,
    /// Slots that found no buffer, oldest first.
    starved: VecDeque<usize>,
    /// The alarms that have not expired yet, the earliest last.
    alarms: Vec<Moment>,
    completions: Vec<Completion>,
}

impl Table {
    pub fn new(ring: Ring) -> Self {
        Self {
            ring,
            slots: Slab::new(),
            senders: Vec::new(),
            blocked: Vec::new(),
            expects_bulk: false,
            lent: Vec::new(),
            starved: VecDeque::new(),
            alarms: Vec::new(),
            completions: Vec::new(),
        }
    }

    pub fn insert(&mut self, socket: socket2::Socket, kind: SocketKind) -> usize {
        self.slots.insert(SocketState::new(socket, kind, kind.short_lived || self.expects_bulk))
    }

    pub fn orphan(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        slot.orphaned = true;
        slot.drain_buffers(&mut self.ring, &mut |_| {});
        slot.stop_receiving(&mut self.ring, index);
        if slot.awaiting_writable {
            self.ring.cancel(Op::Writable.token(index), Op::Cancel.token(index));
        }
        self.release_if_finished(index);
    }

    fn release_if_finished(&mut self, index: usize) {
        if self.slots[index].is_finished() {
            self.slots.remove(index);
        }
    }

    /// Copies out what no task took, so that idle sockets cannot use up the buffers.
    fn reclaim_buffers(&mut self) {
        for index in self.lent.drain(..) {
            let Some(slot) = self.slots.get_mut(index) else { continue };
            slot.lent = false;
            if slot.first.is_some() {
                let mut spilled = std::mem::take(&mut slot.cold().spilled);
                slot.drain_buffers(&mut self.ring, &mut |bytes| spilled.extend_from_slice(bytes));
                slot.cold().spilled = spilled;
                // The rest waits in the kernel, where the sender feels it.
                slot.stop_receiving(&mut self.ring, index);
            }
        }
    }

    /// Waits in the ring. It is called when no task can run.
    pub fn wait(&mut self, until: Moment, gather: Duration) {
        self.reclaim_buffers();
        // Only as many receives restart as can succeed. If all did, most would only fail again.
        for index in self.starved.drain(..self.starved.len().min(BUFFERS / 2)) {
            if let Some(slot) =
                self.slots.get_mut(index).filter(|slot| slot.receiving == Receiving::Starved)
            {
                slot.start_receiving(&mut self.ring, index);
            }
        }
        // A connect or a large body takes several steps, and a wait at each would add up.
        let gather = if self.ring.queued() == self.senders.len() { gather } else { Duration::ZERO };
        // One alarm serves many waits. A timeout on each would set a hardware timer each time.
        if until < self.alarms.last().copied().unwrap_or(Moment::NEVER) {
            self.alarms.push(until);
            self.ring.set_alarm(Duration::from_nanos(until.as_nanos()), ALARM);
        }
        let may_sleep = self.blocked.is_empty() && self.starved.is_empty();
        self.turn(if may_sleep { Then::Wait { gather } } else { Then::Collect });
    }

    pub fn turn(&mut self, then: Then) {
        self.ring.enter(then);
        let mut completions = std::mem::take(&mut self.completions);
        self.ring.reap(&mut completions);
        let mut missed_cancels = Vec::new();
        for completion in completions.drain(..) {
            match Op::from_token(completion.token) {
                _ if completion.token == ALARM => drop(self.alarms.pop()),
                (Op::Receive, index) => self.received(index, completion),
                (Op::Send, index) => self.fell_short(index, completion.result),
                (Op::Writable, index) => self.became_writable(index),
                (Op::Cancel, index) => missed_cancels.push(index),
            }
        }
        self.completions = completions;
        missed_cancels.into_iter().for_each(|index| self.cancel_again(index));

        // Sends end inside the call that submits them, so one without a completion went out whole.
        while let Some(index) = self.senders.pop() {
            self.slots[index].queued = None;
            self.release_if_finished(index);
        }
        self.ring.clear_outbox();
        self.blocked
            .drain(..)
            .filter_map(|index| self.slots.get(index))
            .for_each(SocketState::wake);
    }

    /// A cancel misses an operation that has ended, but also one that is between two attempts.
    fn cancel_again(&mut self, index: usize) {
        if self.slots.get(index).is_some_and(|slot| slot.receiving == Receiving::Stopping) {
            self.ring.cancel(Op::Receive.token(index), Op::Cancel.token(index));
        }
    }

    #[inline]
    fn received(&mut self, index: usize, completion: Completion) {
        let Completion { result, more, unread, buffer, .. } = completion;
        let slot = &mut self.slots[index];
        if !more {
            slot.receiving = Receiving::No;
        }
        slot.unread = unread;
        match buffer {
            Some(buffer) if slot.orphaned || result <= 0 => self.ring.recycle(buffer),
            Some(buffer) => {
                match slot.first {
                    None => slot.first = Some(buffer),
                    Some(_) => slot.cold().later.push(buffer),
                }
                if !std::mem::replace(&mut slot.lent, true) {
                    self.lent.push(index);
                }
            }
            None => slot.discarded += result.max(0) as usize,
        }
        match -result {
            ..0 => {}
            0 => slot.ended = Some(Ok(())),
            libc::ENOBUFS if !slot.orphaned => {
                (slot.receiving, slot.unread) = (Receiving::Starved, true);
                return self.starved.push_back(index);
            }
            // The owner asks again when it wakes.
            libc::ENOBUFS | libc::ECANCELED => slot.unread = true,
            code => slot.ended = Some(Err(code)),
        }
        slot.wake();
        self.release_if_finished(index);
    }

    fn fell_short(&mut self, index: usize, result: i32) {
        let slot = &mut self.slots[index];
        let queued = slot.queued.clone().expect("a send completes in the turn that submits it");
        let rest = &self.ring.outbox()
            [queued.start as usize + result.max(0) as usize..queued.end as usize];
        if result < 0 && result != -libc::EAGAIN {
            slot.sent -= rest.len() as u64;
            slot.cold().send_error = Some(io::Error::from_raw_os_error(-result));
            slot.wake();
        } else if !slot.orphaned {
            slot.cold().unsent = rest.to_vec();
            slot.await_writable(&mut self.ring, index);
        }
    }

    fn became_writable(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        slot.awaiting_writable = false;
        if let Some(cold) =
            slot.cold.as_mut().filter(|cold| !cold.unsent.is_empty() && !slot.orphaned)
        {
            match slot.socket.send(&cold.unsent) {
                Ok(length) => drop(cold.unsent.drain(..length)),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) => {
                    slot.sent -= std::mem::take(&mut cold.unsent).len() as u64;
                    cold.send_error = Some(error);
                }
            }
            if !cold.unsent.is_empty() {
                return slot.await_writable(&mut self.ring, index);
            }
        }
        slot.wake();
        self.release_if_finished(index);
    }

    /// Waits until the kernel has let go of every dropped socket. A cancel takes one turn or two.
    pub fn finish(&mut self) {
        while self.slots.iter().any(|(_, slot)| slot.orphaned) {
            self.wait(Moment::now() + Duration::from_millis(10), Duration::ZERO);
        }
    }
}
