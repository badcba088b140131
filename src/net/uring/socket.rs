//! A task's handle to its slot in the ring.

use std::io::{self, IoSlice};
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use super::Driver;
use super::slot::{Op, Receiving};
use super::table::Table;
use crate::net::kernel::Then;
use crate::net::socket::{Intake, Link, Received, send};

/// Sends up to this size are batched. A larger one goes straight from its owner's memory.
const LARGEST_BATCHED: usize = 2048;
/// A request's clock is running while it is queued, so a batch may not grow long.
const LONGEST_BATCH: usize = 32;

pub struct Socket {
    driver: Rc<Driver>,
    index: usize,
}

impl Socket {
    pub(super) fn new(driver: Rc<Driver>, index: usize) -> Self {
        Self { driver, index }
    }

    #[inline]
    pub fn poll_receive(
        &mut self,
        cx: &mut Context<'_>,
        unwanted: u64,
        consume: &mut impl FnMut(&[u8]),
    ) -> Poll<io::Result<Received>> {
        let Table { ring, slots, expects_bulk, .. } = &mut *self.driver.table.borrow_mut();
        let slot = &mut slots[self.index];
        if let Some(rare) = slot.rare.as_mut().filter(|rare| !rare.spilled.is_empty()) {
            consume(&std::mem::take(&mut rare.spilled));
            return Poll::Ready(Ok(Received::Data));
        }
        if slot.first.is_some() {
            slot.drain_buffers(ring, consume);
            return Poll::Ready(Ok(Received::Data));
        }
        if slot.discarded > 0 {
            return Poll::Ready(Ok(Received::Discarded(std::mem::take(&mut slot.discarded))));
        }
        if let Some(ended) = slot.ended {
            return Poll::Ready(
                ended.map(|()| Received::End).map_err(io::Error::from_raw_os_error),
            );
        }

        let intake = slot.last_intake.next(slot.link, unwanted);
        if matches!(intake, Intake::Discard(_)) {
            (slot.stepwise, *expects_bulk) = (true, true);
            if slot.receiving == Receiving::Continuously {
                slot.stop_receiving(ring, self.index);
            }
        }
        if slot.receiving == Receiving::No {
            slot.last_intake = intake;
            slot.low_water.fit(&slot.socket, intake, unwanted);
            slot.start_receiving(ring, self.index);
        }
        slot.wait(cx)
    }

    #[inline]
    pub fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let length = parts.iter().map(|part| part.len()).sum();
        if length > LARGEST_BATCHED {
            return self.poll_writing(cx, |socket| send(socket, parts));
        }
        let mut table = self.driver.table.borrow_mut();
        ready!(self.poll_clear_to_send(cx, &mut table))?;
        let Table { ring, slots, senders, .. } = &mut *table;
        let slot = &mut slots[self.index];
        let range = ring.send(slot.fd(), Op::Send.token(self.index), parts);
        slot.queued = Some(range.start as u32..range.end as u32);
        slot.sent += length as u64;
        senders.push(self.index);
        if senders.len() >= LONGEST_BATCH || !ring.has_room(LARGEST_BATCHED) {
            table.turn(Then::Return);
        }
        Poll::Ready(Ok(length))
    }

    pub fn poll_writing(
        &mut self,
        cx: &mut Context<'_>,
        mut call: impl FnMut(&socket2::Socket) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        let mut table = self.driver.table.borrow_mut();
        ready!(self.poll_clear_to_send(cx, &mut table))?;
        let Table { ring, slots, .. } = &mut *table;
        let slot = &mut slots[self.index];
        match call(&slot.socket) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                slot.await_writable(ring, self.index);
                slot.wait(cx)
            }
            outcome => Poll::Ready(outcome.inspect(|length| slot.sent += *length as u64)),
        }
    }

    /// Bytes keep their order because a send starts only when the last is known to have gone out.
    #[inline]
    fn poll_clear_to_send(&self, cx: &Context<'_>, table: &mut Table) -> Poll<io::Result<()>> {
        let slot = &mut table.slots[self.index];
        if let Some(error) = slot.rare.as_ref().and_then(|rare| rare.send_error.as_ref()) {
            return Poll::Ready(Err(error.kind().into()));
        }
        if slot.queued.is_some() {
            table.blocked.push(self.index);
        } else if !slot.awaiting_writable {
            return Poll::Ready(Ok(()));
        }
        slot.wait(cx)
    }

    #[inline]
    pub fn sent(&self) -> u64 {
        self.driver.table.borrow().slots[self.index].sent
    }

    pub fn inspect<T>(&self, look: impl FnOnce(&Rc<socket2::Socket>, Link) -> T) -> T {
        let slot = &self.driver.table.borrow().slots[self.index];
        look(&slot.socket, slot.link)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.driver.table.borrow_mut().orphan(self.index);
    }
}
