//! A task's handle to its slot in the ring.

use std::cell::RefCell;
use std::io::{self, IoSlice};
use std::ops::Range;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, ready};

use super::slot::{Op, Receiving};
use super::table::Table;
use crate::net::driver::{self, Queues, Received};
use crate::net::kernel::Then;
use crate::net::kernel_socket::{KernelSocket, ReceiveMode, send};
use crate::net::pages::Pages;

/// Sends up to this size are batched. A larger one goes straight from its owner's memory.
const LARGEST_BATCHED: usize = 2048;
/// A request's clock is running while it is queued, so a batch may not grow long.
const LONGEST_BATCH: usize = 32;

pub struct Socket {
    pub(super) table: Rc<RefCell<Table>>,
    pub(super) index: usize,
}

impl Socket {
    pub(super) fn new(table: Rc<RefCell<Table>>, index: usize) -> Self {
        Self { table, index }
    }

    /// Bytes keep their order because a send starts only when the last is known to have gone out.
    #[inline]
    fn poll_clear_to_send(&self, cx: &Context<'_>, table: &mut Table) -> Poll<io::Result<()>> {
        let slot = &mut table.slots[self.index];
        if let Some(error) = slot.cold.as_ref().and_then(|cold| cold.send_error.as_ref()) {
            return Poll::Ready(Err(error.kind().into()));
        }
        if slot.queued.is_some() {
            table.blocked.push(self.index);
        } else if !slot.awaiting_writable {
            return Poll::Ready(Ok(()));
        }
        slot.wait(cx)
    }
}

impl driver::Socket for Socket {
    #[inline]
    fn poll_receive(
        &mut self,
        cx: &mut Context<'_>,
        unwanted: u64,
        consume: &mut impl FnMut(&[u8]),
    ) -> Poll<io::Result<Received>> {
        let Table { ring, slots, expects_bulk, .. } = &mut *self.table.borrow_mut();
        let slot = &mut slots[self.index];
        if let Some(cold) = slot.cold.as_mut().filter(|cold| !cold.spilled.is_empty()) {
            consume(&std::mem::take(&mut cold.spilled));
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

        let mode = slot.last_mode.next(slot.kind, unwanted);
        if matches!(mode, ReceiveMode::Discard(_)) {
            (slot.stepwise, *expects_bulk) = (true, true);
            if slot.receiving == Receiving::Continuously {
                slot.stop_receiving(ring, self.index);
            }
        }
        if slot.receiving == Receiving::No {
            slot.last_mode = mode;
            slot.low_water.fit(&slot.socket, mode, unwanted);
            slot.start_receiving(ring, self.index);
        }
        slot.wait(cx)
    }

    #[inline]
    fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let length = parts.iter().map(|part| part.len()).sum();
        if length > LARGEST_BATCHED {
            return self.poll_writing(cx, |socket| send(socket, parts));
        }
        let mut table = self.table.borrow_mut();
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

    fn poll_send_pages(
        &mut self,
        cx: &mut Context<'_>,
        pages: &Pages,
        range: Range<usize>,
    ) -> Poll<io::Result<usize>> {
        self.poll_writing(cx, |socket| pages.send(socket, range.clone()))
    }

    #[inline]
    fn sent(&self) -> u64 {
        self.table.borrow().slots[self.index].sent
    }

    fn queues(&self) -> Weak<dyn Queues> {
        Rc::<socket2::Socket>::downgrade(&self.table.borrow().slots[self.index].socket)
    }
}

impl KernelSocket for Socket {
    fn poll_writing(
        &mut self,
        cx: &mut Context<'_>,
        mut call: impl FnMut(&socket2::Socket) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        let mut table = self.table.borrow_mut();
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

    fn is_connected(&self) -> bool {
        self.table.borrow().slots[self.index].socket.peer_addr().is_ok()
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.table.borrow_mut().orphan(self.index);
    }
}
