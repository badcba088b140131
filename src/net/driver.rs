//! What an I/O driver provides: a thread's runtime with its clock and timers, and connections.

use std::io::{self, IoSlice};
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;
use std::path::PathBuf;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use super::clock::Moment;
use super::pages::Pages;
use super::timers::Timers;
use crate::plan::IoDriver;

/// One worker thread's I/O. `reactor.rs` lists the drivers.
pub trait Driver: Sized + 'static {
    /// The name by which a plan asks for it.
    const IO: Option<IoDriver>;
    /// What is made before the thread starts, so that a driver that cannot work fails early.
    type Seed: Send;
    type Socket: Socket;

    fn seed() -> io::Result<Self::Seed>;

    /// Runs `main` on this thread. Tasks that it spawned are dropped when it ends.
    fn block_on<T>(seed: Self::Seed, main: impl AsyncFnOnce(Rc<Self>) -> T) -> io::Result<T>;

    /// The driver fires these by its own clock.
    fn timers(&self) -> &Timers;

    async fn connect(self: &Rc<Self>, dial: Dial<'_>) -> io::Result<Self::Socket>;

    /// Lets the driver wait this long for more events before it wakes tasks, if it is able to.
    fn gather_for(&self, _gather: Duration) {}
}

/// Where a server listens.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    Ip(SocketAddr),
    Unix(PathBuf),
}

impl Address {
    pub fn ip(&self) -> Option<SocketAddr> {
        match self {
            Self::Ip(address) => Some(*address),
            Self::Unix(_) => None,
        }
    }
}

/// One attempt to connect.
#[derive(Debug, Clone, Copy)]
pub struct Dial<'a> {
    pub to: &'a Address,
    pub from: Option<IpAddr>,
    /// The connection will carry one request.
    pub short_lived: bool,
    /// At this moment the attempt fails with [`io::ErrorKind::TimedOut`].
    pub give_up: Moment,
}

/// What one receive did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Received {
    /// Bytes went to the consumer.
    Data,
    /// This many bytes were dropped unseen.
    Discarded(usize),
    /// The peer will send no more.
    End,
}

/// A connection. Dropping it closes it.
pub trait Socket {
    /// Gives `consume` all that has arrived, or drops up to `unwanted` bytes unseen.
    ///
    /// Unless `unwanted` is `u64::MAX`, the peer owes that many.
    /// The bytes are lent from the driver, so `consume` must not use any socket.
    fn poll_receive(
        &mut self,
        cx: &mut Context<'_>,
        unwanted: u64,
        consume: &mut impl FnMut(&[u8]),
    ) -> Poll<io::Result<Received>>;

    fn poll_send(&mut self, cx: &mut Context<'_>, parts: &[IoSlice<'_>])
    -> Poll<io::Result<usize>>;

    /// Sends `range` of `pages`, without copying it if the driver is able to.
    fn poll_send_pages(
        &mut self,
        cx: &mut Context<'_>,
        pages: &Pages,
        range: Range<usize>,
    ) -> Poll<io::Result<usize>> {
        self.poll_send(cx, &[IoSlice::new(&pages.bytes()[range])])
    }

    /// All the bytes that the driver has taken to send.
    fn sent(&self) -> u64;

    /// A view of the connection that may be used while the driver is busy. It does not keep the
    /// connection open.
    fn queues(&self) -> Weak<dyn Queues>;
}

/// The bytes that wait inside a connection.
pub trait Queues {
    /// Bytes that have arrived and have not been received yet.
    fn unread(&self) -> u64;

    /// Bytes that were sent and that the peer has not acknowledged, where that can be told.
    fn unacknowledged(&self) -> Option<u64>;
}
