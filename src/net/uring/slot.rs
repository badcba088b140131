//! The state of one socket in the ring.

use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, RawFd};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use crate::net::kernel::{Buffer, Ring};
use crate::net::kernel_socket::{LowWater, ReceiveMode, SocketKind};

/// The operations that a slot can have in the kernel, at most one of each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Op {
    Receive,
    Send,
    Writable,
    Cancel,
}

impl Op {
    pub fn token(self, index: usize) -> u64 {
        (index as u64) << 2 | self as u64
    }

    pub fn from_token(token: u64) -> (Self, usize) {
        (
            [Self::Receive, Self::Send, Self::Writable, Self::Cancel][token as usize & 3],
            (token >> 2) as usize,
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Receiving {
    No,
    /// A multishot receive: the cheapest way to take small replies.
    Continuously,
    Once,
    /// A cancel is on its way.
    Stopping,
    /// It found no buffer, and waits in line for one.
    Starved,
}

/// A slot keeps its index and its file open until the kernel has finished all its operations. So a
/// late completion cannot reach a later connection, and a queued one cannot hit a reused file number.
pub struct SocketState {
    pub socket: Rc<socket2::Socket>,
    pub kind: SocketKind,
    waker: Option<Waker>,
    /// Its owner has dropped it.
    pub orphaned: bool,

    pub receiving: Receiving,
    /// Receive one operation at a time, which a discard needs.
    pub stepwise: bool,
    pub last_mode: ReceiveMode,
    pub low_water: LowWater,
    /// The kernel said that more is there to read.
    pub unread: bool,
    /// What arrived, in this order: `cold.spilled`, `first`, `cold.later`.
    pub first: Option<Buffer>,
    pub discarded: usize,
    /// It is in the table's list of slots that may hold buffers.
    pub lent: bool,
    /// The end of the stream, or the error number that ended it.
    pub ended: Option<Result<(), i32>>,

    /// Where its queued send lies in the ring's outbox.
    pub queued: Option<Range<u32>>,
    pub awaiting_writable: bool,
    pub sent: u64,

    pub cold: Option<Box<ColdState>>,
}

/// What most connections never need.
#[derive(Default)]
pub struct ColdState {
    /// Bytes that the owner was not there to take.
    pub spilled: Vec<u8>,
    pub later: Vec<Buffer>,
    /// The rest of a send that fell short.
    pub unsent: Vec<u8>,
    pub send_error: Option<io::Error>,
}

impl SocketState {
    pub fn new(socket: socket2::Socket, kind: SocketKind, stepwise: bool) -> Self {
        Self {
            socket: Rc::new(socket),
            kind,
            waker: None,
            orphaned: false,
            receiving: Receiving::No,
            stepwise,
            last_mode: ReceiveMode::Copy(0),
            low_water: LowWater::default(),
            unread: false,
            first: None,
            discarded: 0,
            lent: false,
            ended: None,
            queued: None,
            awaiting_writable: false,
            sent: 0,
            cold: None,
        }
    }

    pub fn fd(&self) -> RawFd {
        self.socket.as_raw_fd()
    }

    pub fn cold(&mut self) -> &mut ColdState {
        self.cold.get_or_insert_default()
    }

    /// One waker serves both directions: one task drives a socket at a time.
    #[inline]
    pub fn wait<T>(&mut self, cx: &Context<'_>) -> Poll<T> {
        if !self.waker.as_ref().is_some_and(|waker| waker.will_wake(cx.waker())) {
            self.waker = Some(cx.waker().clone());
        }
        Poll::Pending
    }

    pub fn wake(&self) {
        if let Some(waker) = self.waker.as_ref().filter(|_| !self.orphaned) {
            waker.wake_by_ref();
        }
    }

    pub fn is_finished(&self) -> bool {
        self.orphaned
            && matches!(self.receiving, Receiving::No | Receiving::Starved)
            && self.queued.is_none()
            && !self.awaiting_writable
    }

    /// Passes on the buffers that it holds, and gives them back to the kernel.
    #[inline]
    pub fn drain_buffers(&mut self, ring: &mut Ring, consume: &mut impl FnMut(&[u8])) {
        let mut pass = |buffer: Buffer| {
            consume(ring.bytes(&buffer));
            ring.recycle(buffer);
        };
        self.first.take().into_iter().for_each(&mut pass);
        if let Some(cold) = &mut self.cold {
            cold.later.drain(..).for_each(pass);
        }
    }

    #[inline]
    pub fn start_receiving(&mut self, ring: &mut Ring, index: usize) {
        let (fd, token) = (self.fd(), Op::Receive.token(index));
        self.receiving = if self.stepwise { Receiving::Once } else { Receiving::Continuously };
        match self.last_mode {
            ReceiveMode::Discard(most) => ring.discard(fd, token, most, self.unread),
            ReceiveMode::Copy(most) if self.stepwise => ring.receive(fd, token, most, self.unread),
            ReceiveMode::Copy(_) => ring.receive_many(fd, token),
        }
    }

    pub fn stop_receiving(&mut self, ring: &mut Ring, index: usize) {
        if matches!(self.receiving, Receiving::Continuously | Receiving::Once) {
            ring.cancel(Op::Receive.token(index), Op::Cancel.token(index));
            self.receiving = Receiving::Stopping;
        }
    }

    pub fn await_writable(&mut self, ring: &mut Ring, index: usize) {
        ring.await_writable(self.fd(), Op::Writable.token(index));
        self.awaiting_writable = true;
    }
}
