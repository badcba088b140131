//! A connection as HTTP sees it: plain or TLS, with its bytes counted.

use std::cell::{Cell, RefCell};
use std::io::{self, IoSlice};
use std::ops::Range;
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::dial::Dialer;
use super::driver::{Queues, Received, Socket};
use super::pages::Pages;
use super::reactor::AnySocket;
use super::tls::{Negotiated, Tls};
use super::tls_config::TlsClient;

/// Running totals of one connection and those that replace it.
#[derive(Debug, Default)]
pub struct Meter {
    /// The connection's number in the whole run, which picks its address.
    pub number: u32,
    pub read: Cell<u64>,
    pub written: Cell<u64>,
    /// The connection has ended, and the peer provably took none of what was written since its
    /// last bytes came: it closed a connection that, as far as it knew, was idle.
    pub closed_idle: Cell<bool>,
    /// A write failed. Reading goes on, because a reply may have come first.
    pub write_failed: Cell<bool>,
    /// The last write or flush is waiting for room.
    pub write_blocked: Cell<bool>,
    /// The reader waits for the rest of a body, and is not woken until much of it has come.
    awaits_body: Cell<bool>,
    queues: RefCell<Option<Weak<dyn Queues>>>,
}

impl Meter {
    pub fn new(number: u32) -> Self {
        Self { number, ..Self::default() }
    }

    /// `read`, and the part of a body that has come and still lies in the kernel.
    pub fn arrived(&self) -> u64 {
        let queues = self.queues.borrow();
        let open = queues.as_ref().filter(|_| self.awaits_body.get()).and_then(Weak::upgrade);
        self.read.get() + open.map_or(0, |open| open.unread())
    }
}

pub struct Stream {
    socket: AnySocket,
    tls: Option<Box<Tls>>,
    meter: Rc<Meter>,
    /// The socket's count of sent bytes when the first write that is still unanswered began.
    unanswered_from: Option<u64>,
    /// Received, and more than the reader had room for.
    surplus: Option<Box<BytesMut>>,
}

impl Stream {
    pub async fn dial(dialer: &Dialer, number: u32) -> io::Result<Self> {
        let socket = dialer.dial(number).await?;
        Ok(Self { socket, tls: None, meter: Rc::default(), unanswered_from: None, surplus: None })
    }

    pub async fn start_tls(&mut self, client: &TlsClient) -> io::Result<Negotiated> {
        let mut tls = Box::new(Tls::new(client)?);
        let negotiated =
            std::future::poll_fn(|cx| tls.poll_handshake(cx, &mut self.socket)).await?;
        self.tls = Some(tls);
        Ok(negotiated)
    }

    /// Counts from here on in `meter`: what came before was not the run's HTTP.
    pub fn count_in(&mut self, meter: Rc<Meter>) {
        for flag in [&meter.closed_idle, &meter.write_failed, &meter.write_blocked] {
            flag.set(false);
        }
        meter.queues.replace(Some(self.socket.queues()));
        self.meter = meter;
    }

    /// Keeps bytes for the next [`AsyncRead`] call.
    pub fn put_back(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.surplus.get_or_insert_default().extend_from_slice(bytes);
        }
    }

    /// Gives `consume` all that has arrived, or drops up to `unwanted` bytes unseen.
    /// `consume` must not use any stream.
    #[inline]
    pub fn poll_receive(
        &mut self,
        cx: &mut Context<'_>,
        unwanted: u64,
        mut consume: impl FnMut(&[u8]),
    ) -> Poll<io::Result<Received>> {
        let read = &self.meter.read;
        let mut counted = |bytes: &[u8]| {
            read.set(read.get() + bytes.len() as u64);
            consume(bytes);
        };
        self.meter.awaits_body.set(false);
        let polled = match &mut self.tls {
            None => self.socket.poll_receive(cx, unwanted, &mut counted),
            Some(tls) => tls.poll_receive(cx, &mut self.socket, &mut counted),
        };
        let Poll::Ready(received) = polled else {
            self.meter.awaits_body.set(unwanted > 0 && self.tls.is_none());
            return Poll::Pending;
        };
        match received {
            Ok(Received::Data) => self.unanswered_from = None,
            Ok(Received::Discarded(length)) => read.set(read.get() + length as u64),
            Ok(Received::End) => self.note_end(true),
            Err(_) => self.note_end(false),
        }
        Poll::Ready(received)
    }

    /// An orderly close acknowledges all that reached the peer. A reset proves nothing.
    #[cold]
    fn note_end(&mut self, orderly: bool) {
        let unanswered =
            self.unanswered_from.map_or(0, |from| self.socket.sent().saturating_sub(from));
        let unacknowledged = || self.socket.queues().upgrade()?.unacknowledged();
        let never_arrived = || unacknowledged().is_some_and(|count| count >= unanswered);
        self.meter.closed_idle.set(unanswered == 0 || (orderly && never_arrived()));
    }

    /// Sends from `range` of `bytes`, or of `pages` if they hold them.
    /// After a write has failed this stays pending, and the reading side ends the connection.
    #[inline]
    pub fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        bytes: &[u8],
        pages: Option<&Pages>,
        range: Range<usize>,
    ) -> Poll<usize> {
        match pages.filter(|pages| pages.hold(bytes) && self.tls.is_none()) {
            Some(pages) => self.metered(|stream| stream.socket.poll_send_pages(cx, pages, range)),
            None => self.poll_send_parts(cx, &[IoSlice::new(&bytes[range])]),
        }
    }

    #[inline]
    fn poll_send_parts(&mut self, cx: &mut Context<'_>, parts: &[IoSlice<'_>]) -> Poll<usize> {
        self.metered(|stream| match &mut stream.tls {
            None => stream.socket.poll_send(cx, parts),
            Some(tls) => tls.poll_send(cx, &mut stream.socket, parts),
        })
    }

    /// Sends what TLS still holds.
    #[inline]
    pub fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Some(tls) = &mut self.tls else { return Poll::Ready(()) };
        let flushed = tls.poll_flush(cx, &mut self.socket);
        self.note_write(flushed)
    }

    #[inline]
    fn metered(&mut self, send: impl FnOnce(&mut Self) -> Poll<io::Result<usize>>) -> Poll<usize> {
        if self.unanswered_from.is_none() {
            self.unanswered_from = Some(self.socket.sent());
        }
        let sent = send(self);
        let length = ready!(self.note_write(sent));
        self.meter.written.set(self.meter.written.get() + length as u64);
        Poll::Ready(length)
    }

    #[inline]
    fn note_write<T>(&self, outcome: Poll<io::Result<T>>) -> Poll<T> {
        self.meter.write_blocked.set(outcome.is_pending());
        ready!(outcome).map_or_else(
            |_| {
                self.meter.write_failed.set(true);
                Poll::Pending
            },
            Poll::Ready,
        )
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.meter.read.set(self.meter.arrived());
        self.meter.awaits_body.set(false);
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify(&mut self.socket);
        }
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if let Some(surplus) = this.surplus.as_mut().filter(|surplus| !surplus.is_empty()) {
            let length = surplus.len().min(into.remaining());
            into.put_slice(&surplus[..length]);
            surplus.advance(length);
            return Poll::Ready(Ok(()));
        }
        let mut surplus = this.surplus.take();
        let received = this.poll_receive(cx, 0, |bytes| {
            let (fits, rest) = bytes.split_at(bytes.len().min(into.remaining()));
            into.put_slice(fits);
            if !rest.is_empty() {
                surplus.get_or_insert_default().extend_from_slice(rest);
            }
        });
        this.surplus = surplus;
        received.map_ok(drop)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().poll_send_parts(cx, parts).map(Ok)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().poll_drain(cx).map(Ok)
    }

    /// Dropping the stream closes it.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
