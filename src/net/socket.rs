//! A connected socket on either driver.

use std::io::{self, IoSlice};
use std::rc::{Rc, Weak};
use std::task::{Context, Poll};

use super::portable;
#[cfg(target_os = "linux")]
use super::uring;

/// Below this many unwanted bytes, copying them is cheaper than a call of their own.
const WORTH_DISCARDING: u64 = 16 * 1024;
/// What is read after a discard. A head comes next, and most likely another large body after it.
const HEAD_SIZED_READ: usize = 1024;

/// What a driver needs to know about a connection.
#[derive(Debug, Clone, Copy)]
pub struct Link {
    /// TCP, and not a Unix socket.
    pub tcp: bool,
    /// It will carry one request.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub short_lived: bool,
}

/// What one receive did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Received {
    /// Bytes went to the consumer.
    Data,
    /// This many bytes were dropped in the kernel.
    Discarded(usize),
    /// The peer will send no more.
    End,
}

/// How to receive next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intake {
    /// Copy up to this many bytes.
    Copy(usize),
    /// Drop up to this many with `MSG_TRUNC`, which only Linux's TCP does.
    Discard(usize),
}

impl Intake {
    /// The step after `self`, when the next `unwanted` bytes need not be seen.
    pub fn next(self, link: Link, unwanted: u64) -> Self {
        let discarding = matches!(self, Self::Discard(_));
        let worth_it = unwanted >= WORTH_DISCARDING || (discarding && unwanted > 0);
        if cfg!(target_os = "linux") && link.tcp && worth_it {
            Self::Discard(unwanted.min(i32::MAX as u64) as usize)
        } else if discarding {
            Self::Copy(HEAD_SIZED_READ)
        } else {
            Self::Copy(usize::MAX)
        }
    }
}

/// A socket's `SO_RCVLOWAT`. Waking for each segment of a large body costs more than dropping it.
pub struct LowWater(u32);

impl Default for LowWater {
    fn default() -> Self {
        Self(1)
    }
}

impl LowWater {
    /// Call it before waiting. The `unwanted` bytes are sure to come, so it delays nothing.
    #[inline]
    pub fn fit(&mut self, socket: &socket2::Socket, intake: Intake, unwanted: u64) {
        const MOST: u64 = 512 * 1024;
        let is_owed = matches!(intake, Intake::Discard(_)) && unwanted != u64::MAX;
        let bytes = if is_owed { unwanted.clamp(1, MOST) as u32 } else { 1 };
        if bytes != std::mem::replace(&mut self.0, bytes) {
            // Some sandboxes refuse the option, which only saves wake-ups.
            let _ = super::kernel::set_low_water(socket, bytes);
        }
    }
}

pub enum Socket {
    /// Boxed, or it would set the size of every connection on the ring too.
    Portable(Box<portable::Socket>),
    #[cfg(target_os = "linux")]
    Uring(uring::Socket),
}

macro_rules! on_driver {
    ($self:ident, $socket:ident => $call:expr) => {
        match $self {
            Self::Portable($socket) => $call,
            #[cfg(target_os = "linux")]
            Self::Uring($socket) => $call,
        }
    };
}

impl Socket {
    /// Gives `consume` all that has arrived, or drops up to `unwanted` bytes unseen.
    ///
    /// Unless `unwanted` is `u64::MAX`, the peer owes that many.
    /// The bytes are lent from the driver, so `consume` must not use any socket.
    #[inline]
    pub fn poll_receive(
        &mut self,
        cx: &mut Context<'_>,
        unwanted: u64,
        consume: &mut impl FnMut(&[u8]),
    ) -> Poll<io::Result<Received>> {
        on_driver!(self, socket => socket.poll_receive(cx, unwanted, consume))
    }

    #[inline]
    pub fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        on_driver!(self, socket => socket.poll_send(cx, parts))
    }

    /// Makes a system call that needs the socket to be writable, again until it does not block.
    /// What it returns counts as bytes sent.
    pub fn poll_writing(
        &mut self,
        cx: &mut Context<'_>,
        call: impl FnMut(&socket2::Socket) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        on_driver!(self, socket => socket.poll_writing(cx, call))
    }

    /// For a look at the socket from where the driver may be busy. It does not keep it open.
    pub fn handle(&self) -> Weak<socket2::Socket> {
        on_driver!(self, socket => socket.inspect(|socket, _| Rc::downgrade(socket)))
    }

    pub fn is_connected(&self) -> bool {
        on_driver!(self, socket => socket.inspect(|socket, _| socket.peer_addr().is_ok()))
    }

    /// All the bytes that the kernel has taken.
    #[inline]
    pub fn sent(&self) -> u64 {
        on_driver!(self, socket => socket.sent())
    }

    /// Of those, how many the peer has not acknowledged, where the kernel tells.
    pub fn unacknowledged(&self) -> Option<u64> {
        on_driver!(self, socket => socket.inspect(|socket, link| unacknowledged(socket, link)))
    }
}

#[cfg(target_os = "linux")]
fn unacknowledged(socket: &socket2::Socket, link: Link) -> Option<u64> {
    link.tcp.then(|| super::kernel::unacknowledged(socket).ok())?
}

#[cfg(not(target_os = "linux"))]
fn unacknowledged(_: &socket2::Socket, _: Link) -> Option<u64> {
    None
}

/// One `send`, or `sendmsg` for several parts.
pub fn send(socket: &socket2::Socket, parts: &[IoSlice<'_>]) -> io::Result<usize> {
    match parts {
        [only] => socket.send(only),
        _ => socket.send_vectored(parts),
    }
}
