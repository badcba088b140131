//! One stream at a time on a connection that several tasks share.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use super::task::{ConnectionTask, Inbox, Link};
use crate::message::{Batch, Reply, Request};
use crate::metrics::Cause;
use crate::net::{Meter, Moment, Stream};
use crate::proto::{Client, ConnectError, Connector, Fault, Opened};

/// What the streams of one connection, and of those that replace it, share.
struct Shared {
    newest: RefCell<Option<Rc<Link>>>,
    connecting: tokio::sync::Mutex<()>,
    meter: Rc<Meter>,
    connector: Rc<Connector>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.newest.get_mut().iter().for_each(|link| link.retire());
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum RequestState {
    Idle,
    /// The server allows no more streams, so the request waits in line.
    Waiting,
    /// The request is on the stream with this id.
    Sent(u32),
}

pub struct Http2 {
    shared: Rc<Shared>,
    /// The connection of its last request, which may no longer be the newest.
    link: Option<Rc<Link>>,
    inbox: Rc<Inbox>,
    state: RequestState,
    /// The meter's count when the exchange began.
    read_before: u64,
}

impl Http2 {
    fn sharing(shared: Rc<Shared>) -> Self {
        Self { shared, link: None, inbox: Rc::default(), state: RequestState::Idle, read_before: 0 }
    }

    /// Begins HTTP/2 on a new connection.
    pub(in crate::proto) async fn adopt(&mut self, stream: Stream) -> Result<(), ConnectError> {
        let shared = &self.shared;
        let mut task = ConnectionTask::new(stream, shared.meter.clone());
        // The server's SETTINGS raise the limit from 0, and prove that it speaks HTTP/2.
        let limit = poll_fn(|cx| {
            let polled = task.poll(cx);
            match task.link.connection.borrow().stream_limit() {
                0 => Poll::Ready(Err(preface_error(ready!(polled).as_ref()))),
                limit => Poll::Ready(Ok(limit)),
            }
        })
        .await?;
        shared.connector.stream_limit.update(|fewest| fewest.min(limit));
        self.link = Some(task.link.clone());
        shared.newest.replace(self.link.clone());
        task.spawn();
        Ok(())
    }

    #[inline]
    fn link_is_open(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.connection.borrow().refusal().is_none())
    }

    #[inline]
    fn poll_exchange(
        &mut self,
        cx: &mut Context<'_>,
        batch: &Batch,
        answered: &mut impl FnMut(&Reply, Moment),
    ) -> Poll<Result<(), Fault>> {
        let mut outcome = self.inbox.outcome.take();
        if let Some(at) = self.inbox.ended.take() {
            let reply = self.inbox.reply.borrow();
            answered(&reply, at);
            // After an early reply the rest of the upload still goes out, unless it is unwanted.
            if outcome.is_none() && reply.turns_down_upload() {
                drop(reply);
                self.withdraw();
                outcome = Some(Ok(()));
            }
        }
        let Some(outcome) = outcome else {
            // `clone_from` does nothing if the waker is the same, as it is from one request on.
            self.inbox.waker.borrow_mut().clone_from(cx.waker());
            if !matches!(self.state, RequestState::Sent(_)) {
                self.try_to_send(batch)?;
            }
            return Poll::Pending;
        };
        self.state = RequestState::Idle;
        self.inbox.reply.borrow_mut().release();
        if batch.request(0).closes() && outcome.is_ok() {
            self.link.iter().for_each(|link| link.retire());
        }
        Poll::Ready(outcome)
    }

    #[inline]
    fn try_to_send(&mut self, batch: &Batch) -> Result<(), Fault> {
        let link = self.link.as_ref().expect("the caller has opened the connection");
        let (connection, waiting) =
            (&mut link.connection.borrow_mut(), &mut link.waiting.borrow_mut());
        let was_waiting =
            std::mem::replace(&mut self.state, RequestState::Idle) == RequestState::Waiting;
        let place = match was_waiting {
            true => waiting.iter().take_while(|other| !Rc::ptr_eq(other, &self.inbox)).count(),
            false => waiting.len(),
        };
        if let Some(cause) = connection.refusal() {
            return Err(Fault::NotTaken(cause));
        }
        if place >= connection.free_streams() {
            waiting.extend((!was_waiting).then(|| self.inbox.clone()));
            self.state = RequestState::Waiting;
            return Ok(());
        }
        waiting.remove(place);
        link.flush();
        let inbox = self.inbox.clone();
        self.state = RequestState::Sent(if batch.fixed && connection.can_repeat() {
            connection.repeat(batch.keep, inbox)
        } else {
            let scheme = if self.shared.connector.is_tls() { "https" } else { "http" };
            connection.send(batch, scheme, inbox).ok_or(Fault::Failed(Cause::Unsendable))?
        });
        Ok(())
    }

    /// Resets the request's stream, or takes it out of the line.
    fn withdraw(&mut self) {
        let Some(link) = &self.link else { return };
        match std::mem::replace(&mut self.state, RequestState::Idle) {
            RequestState::Idle => return,
            RequestState::Waiting => {
                link.waiting.borrow_mut().retain(|other| !Rc::ptr_eq(other, &self.inbox));
            }
            RequestState::Sent(id) => link.connection.borrow_mut().cancel(id),
        }
        link.flush();
        self.inbox.ended.set(None);
        self.inbox.outcome.set(None);
    }
}

impl Drop for Http2 {
    fn drop(&mut self) {
        self.withdraw();
    }
}

impl Client for Http2 {
    fn new(connector: Rc<Connector>, meter: Rc<Meter>) -> Self {
        let (newest, connecting) = Default::default();
        Self::sharing(Rc::new(Shared { newest, connecting, meter, connector }))
    }

    fn can_send(request: Request<'_>) -> bool {
        request.authority().is_some()
    }

    fn siblings(&self, streams: usize) -> Vec<Self> {
        (1..streams).map(|_| Self::sharing(self.shared.clone())).collect()
    }

    #[inline]
    async fn is_open(&mut self) -> bool {
        self.link_is_open() || {
            self.link = self.shared.newest.borrow().clone();
            self.link_is_open()
        }
    }

    async fn connect(&mut self) -> Result<Option<Opened>, ConnectError> {
        let shared = self.shared.clone();
        let _alone = shared.connecting.lock().await;
        if self.is_open().await {
            return Ok(None);
        }
        let (stream, opened) = open_for_http2(&shared.connector, &shared.meter).await?;
        self.adopt(stream).await?;
        Ok(Some(opened))
    }

    /// This is not `async`, which would hold each argument twice in every stream's task.
    #[inline]
    fn exchange(
        &mut self,
        batch: &Batch,
        _: Range<usize>,
        mut answered: impl FnMut(&Reply, Moment),
    ) -> impl Future<Output = Result<(), Fault>> {
        self.inbox.reply.borrow_mut().expect(batch.keep);
        self.read_before = self.shared.meter.read.get();
        poll_fn(move |cx| self.poll_exchange(cx, batch, &mut answered))
    }

    /// A connection that was silent all along is given up with the stream.
    fn abandon(&mut self) {
        let was_exchanging = self.state != RequestState::Idle;
        self.withdraw();
        self.inbox.reply.borrow_mut().release();
        if was_exchanging && self.shared.meter.read.get() == self.read_before {
            self.link.iter().for_each(|link| link.retire());
        }
    }

    fn reply_began(&self) -> Moment {
        self.inbox.reply.borrow().began
    }

    fn close(&mut self) {
        self.shared.newest.borrow().iter().for_each(|link| link.retire());
    }
}

/// Opens a connection on which TLS, if there is any, has settled on HTTP/2.
pub async fn open_for_http2(
    connector: &Connector,
    meter: &Rc<Meter>,
) -> Result<(Stream, Opened), ConnectError> {
    let (stream, opened) = connector.open(meter).await?;
    if opened.handshake.is_some_and(|(negotiated, _)| !negotiated.http2) {
        return Err(ConnectError::no_http2());
    }
    Ok((stream, opened))
}

/// Why a connection ended before the server's SETTINGS. With TLS 1.3, a server that wants a client
/// certificate says so only then.
pub fn preface_error(error: Option<&io::Error>) -> ConnectError {
    match error.filter(|error| error.kind() == io::ErrorKind::Other) {
        Some(error) => ConnectError {
            cause: Cause::TlsHandshake,
            detail: format!(
                "the TLS handshake failed ({error}); check whether the server wants --cert"
            ),
        },
        None => ConnectError::no_http2(),
    }
}
