//! What every protocol's client does, and the rules that they share.

use std::ops::Range;
use std::rc::Rc;

use super::connect::{ConnectError, Connector, Opened};
use crate::message::{Batch, Reply, Request};
use crate::metrics::Cause;
use crate::net::{Meter, Moment};

/// Why an exchange ended before every request had its reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The server provably took none of the requests that are left: it had closed the connection
    /// before they arrived, or said that it would not answer them. If a new connection fares no
    /// better, this is the cause.
    NotTaken(Cause),
    Failed(Cause),
}

/// One connection, and those that replace it, or one stream's share of them.
pub trait Client: Sized + 'static {
    fn new(connector: Rc<Connector>, meter: Rc<Meter>) -> Self;

    /// Whether it can express requests like this one.
    fn can_send(_request: Request<'_>) -> bool {
        true
    }

    /// Clients that share this one's connection, so that `streams` requests can be in flight.
    fn siblings(&self, _streams: usize) -> Vec<Self> {
        Vec::new()
    }

    /// Whether a request can be sent. It never waits.
    async fn is_open(&mut self) -> bool;

    /// Gives `None` if a sibling has opened the connection meanwhile.
    async fn connect(&mut self) -> Result<Option<Opened>, ConnectError>;

    /// Sends these `requests` of `batch` on the open connection, and calls `answered` with each reply and
    /// the time of its last byte.
    async fn exchange(
        &mut self,
        batch: &Batch,
        requests: Range<usize>,
        answered: impl FnMut(&Reply, Moment),
    ) -> Result<(), Fault>;

    /// Cleans up after an exchange that was dropped half-way.
    fn abandon(&mut self);

    /// When the first byte came of the reply that such an exchange was waiting for.
    fn reply_began(&self) -> Moment;

    /// Sends no more on the open connection, which closes once it has no request in flight.
    fn close(&mut self) {
        self.abandon();
    }
}

/// What an HTTP/1.1 connection's end means for a request that has no whole reply.
pub fn fault_at_end(meter: &Meter, reply_began: bool, cause: Cause) -> Fault {
    match cause {
        Cause::Closed if reply_began => Fault::Failed(Cause::CutShort),
        _ if reply_began || cause == Cause::TlsAlert => Fault::Failed(cause),
        _ if meter.closed_idle.get() => Fault::NotTaken(cause),
        _ if meter.write_failed.get() || meter.write_blocked.get() => {
            Fault::Failed(Cause::WriteFailed)
        }
        _ => Fault::Failed(cause),
    }
}

pub fn read_cause(error: &std::io::Error) -> Cause {
    use std::io::ErrorKind::*;
    match error.kind() {
        _ if error.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()) => Cause::TlsAlert,
        ConnectionReset | ConnectionAborted => Cause::Reset,
        UnexpectedEof | BrokenPipe => Cause::Closed,
        InvalidInput | InvalidData => Cause::Malformed,
        _ => Cause::ReadFailed,
    }
}

/// Polls once, with the calling task's waker.
pub async fn now_or_never<T>(
    mut poll: impl FnMut(&mut std::task::Context<'_>) -> std::task::Poll<T>,
) -> Option<T> {
    std::future::poll_fn(|cx| {
        std::task::Poll::Ready(match poll(cx) {
            std::task::Poll::Ready(value) => Some(value),
            std::task::Poll::Pending => None,
        })
    })
    .await
}
