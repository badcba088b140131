//! HTTP/2 on the h2 crate: slower than the tuned client, and a second opinion on it. hyper's
//! wrapper would add a channel and a task per request, and hides the server's stream limit.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::ops::Range;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use h2::client::{Builder, ResponseFuture, SendRequest};
use h2::{Reason, SendStream};
use http::Request;

use super::client::{open_for_http2, preface_error};
use super::frame::{LARGEST_FRAME, cause_of_reset};
use super::state::{CONNECTION_WINDOW, STREAM_WINDOW};
use crate::message::{Batch, MAX_HEAD_BYTES, Reply};
use crate::metrics::Cause;
use crate::net::{Meter, Moment};
use crate::proto::convert::{Converter, Form, convert};
use crate::proto::{Client, ConnectError, Connector, Fault, Opened, now_or_never, read_cause};

/// What the streams of one connection share.
struct Shared {
    /// The connection that new requests go to. One that is being wound down is not here.
    current: RefCell<Option<SendRequest<Bytes>>>,
    /// Counts the connections that `current` has held.
    generation: Cell<u64>,
    connecting: tokio::sync::Mutex<()>,
    converter: RefCell<Converter>,
    meter: Rc<Meter>,
    connector: Rc<Connector>,
}

/// One stream at a time on a shared connection.
pub struct HyperHttp2 {
    shared: Rc<Shared>,
    /// A handle of its own, and its generation. h2 lets each handle queue one stream.
    sender: Option<(SendRequest<Bytes>, u64)>,
    read_at_send: u64,
    reply: Reply,
}

impl HyperHttp2 {
    fn sharing(shared: Rc<Shared>) -> Self {
        Self { shared, sender: None, read_at_send: 0, reply: Reply::default() }
    }

    /// Sends no more on this connection. h2 closes it when its last stream has ended.
    fn retire(&mut self) {
        if self
            .sender
            .take()
            .is_some_and(|(_, generation)| generation == self.shared.generation.get())
        {
            self.shared.current.take();
        }
    }

    /// Whether the server sent a GOAWAY with an error code. Streams hear only of the close after it.
    async fn ended_by_goaway(&mut self) -> bool {
        let (sender, _) = self.sender.as_mut().expect("the caller has opened the connection");
        let error = now_or_never(|cx| sender.poll_ready(cx)).await.and_then(Result::err);
        error.is_some_and(|error| error.is_go_away() && error.reason() != Some(Reason::NO_ERROR))
    }

    async fn send(
        &mut self,
        request: Request<Bytes>,
        mut answered: impl FnMut(&Reply, Moment),
    ) -> Result<Result<(), Cause>, h2::Error> {
        let (sender, _) = self.sender.as_mut().expect("the caller has opened the connection");
        let (head, rest) = request.into_parts();
        poll_fn(|cx| sender.poll_ready(cx)).await?;
        let (response, stream) =
            sender.send_request(Request::from_parts(head, ()), rest.is_empty())?;
        let mut upload = Upload { stream, rest };
        let outcome = {
            let mut reading = pin!(read_reply(response, &mut self.reply));
            poll_fn(|cx| (upload.poll(cx), reading.as_mut().poll(cx)).1).await?
        };
        if outcome.is_ok() {
            answered(&self.reply, Moment::now());
            // After an early reply, the rest still goes out. Dropping the stream cancels it.
            if !self.reply.turns_down_upload() {
                poll_fn(|cx| upload.poll(cx)).await;
            }
        }
        Ok(outcome)
    }
}

/// A body that is handed to h2 only as fast as it can be sent.
struct Upload {
    stream: SendStream<Bytes>,
    rest: Bytes,
}

impl Upload {
    /// Ends early if the stream does. Reading tells why.
    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while !self.rest.is_empty() {
            self.stream.reserve_capacity(self.rest.len());
            let room = self.stream.capacity().min(self.rest.len());
            let goes_on = match room {
                0 => matches!(ready!(self.stream.poll_capacity(cx)), Some(Ok(_))),
                _ => self.stream.send_data(self.rest.split_to(room), self.rest.is_empty()).is_ok(),
            };
            if !goes_on {
                self.rest.clear();
            }
        }
        Poll::Ready(())
    }
}

pub(super) async fn read_reply(
    response: ResponseFuture,
    reply: &mut Reply,
) -> Result<Result<(), Cause>, h2::Error> {
    let (head, mut body) = response.await?.into_parts();
    reply.began = Moment::now();
    let fields = head.headers.iter().map(|(name, value)| (name.as_ref(), value.as_bytes()));
    reply.head(head.status.as_u16(), fields);
    while let Some(data) = body.data().await {
        let data = match data {
            // After a whole reply, a server stops an upload this way (RFC 9113, 8.1).
            Err(error)
                if error.is_reset()
                    && error.reason() == Some(Reason::NO_ERROR)
                    && body.is_end_stream() =>
            {
                break;
            }
            data => data?,
        };
        body.flow_control().release_capacity(data.len())?;
        if let Err(cause) = reply.data(&data) {
            return Ok(Err(cause));
        }
    }
    if let Ok(Some(trailers)) = body.trailers().await {
        reply.trailers(trailers.iter().map(|(name, value)| (name.as_ref(), value.as_ref())));
    }
    Ok(Ok(()))
}

impl Client for HyperHttp2 {
    fn new(connector: Rc<Connector>, meter: Rc<Meter>) -> Self {
        let (current, generation, connecting, converter) = Default::default();
        Self::sharing(Rc::new(Shared {
            current,
            generation,
            connecting,
            converter,
            meter,
            connector,
        }))
    }

    fn can_send(request: crate::message::Request<'_>) -> bool {
        convert(request, Form::Http2 { tls: false }).is_some()
    }

    fn siblings(&self, streams: usize) -> Vec<Self> {
        (1..streams).map(|_| Self::sharing(self.shared.clone())).collect()
    }

    async fn is_open(&mut self) -> bool {
        let generation = self.shared.generation.get();
        let Some(current) =
            self.shared.current.borrow().as_ref().map(|current| match self.sender.take() {
                Some((sender, held)) if held == generation => sender,
                _ => current.clone(),
            })
        else {
            self.sender = None;
            return false;
        };
        let (sender, _) = self.sender.insert((current, generation));
        let has_ended = matches!(now_or_never(|cx| sender.poll_ready(cx)).await, Some(Err(_)));
        if has_ended {
            self.retire();
        }
        !has_ended
    }

    async fn connect(&mut self) -> Result<Option<Opened>, ConnectError> {
        let shared = self.shared.clone();
        let _alone = shared.connecting.lock().await;
        if self.is_open().await {
            return Ok(None);
        }
        let (stream, opened) = open_for_http2(&shared.connector, &shared.meter).await?;
        let (sender, mut connection) = Builder::new()
            .enable_push(false)
            .initial_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(LARGEST_FRAME)
            .max_header_list_size(MAX_HEAD_BYTES as u32)
            .initial_max_send_streams(0)
            .handshake(stream)
            .await
            .map_err(settings_error)?;
        // The server's SETTINGS raise the limit from 0, and prove that it speaks HTTP/2.
        poll_fn(|cx| match Pin::new(&mut connection).poll(cx) {
            _ if connection.max_concurrent_send_streams() > 0
                && sender.clone().poll_ready(cx).map(|r| r.is_ok()) == Poll::Ready(true) =>
            {
                Poll::Ready(Ok(()))
            }
            Poll::Ready(ended) => {
                Poll::Ready(Err(ended.map_or_else(settings_error, |()| ConnectError::no_http2())))
            }
            Poll::Pending => Poll::Pending,
        })
        .await?;
        let limit = &shared.connector.stream_limit;
        limit.set(limit.get().min(connection.max_concurrent_send_streams()));
        tokio::task::spawn_local(connection);

        shared.generation.set(shared.generation.get() + 1);
        shared.current.replace(Some(sender.clone()));
        self.sender = Some((sender, shared.generation.get()));
        Ok(Some(opened))
    }

    async fn exchange(
        &mut self,
        batch: &Batch,
        _: Range<usize>,
        answered: impl FnMut(&Reply, Moment),
    ) -> Result<(), Fault> {
        let form = Form::Http2 { tls: self.shared.connector.is_tls() };
        let request = self.shared.converter.borrow_mut().convert(batch, form);
        self.read_at_send = self.shared.meter.read.get();
        self.reply.expect(batch.keep);
        self.reply.status = 0;
        let outcome = self.send(request.ok_or(Fault::Failed(Cause::Unsendable))?, answered).await;
        self.reply.release();
        match outcome {
            Ok(outcome) => outcome.map_err(Fault::Failed)?,
            Err(error) => {
                let fault = match error.is_io() && self.ended_by_goaway().await {
                    true => Fault::Failed(Cause::GoAway),
                    false => fault_of(&error, self.reply.status != 0),
                };
                if !error.is_reset() {
                    self.retire();
                }
                return Err(fault);
            }
        }
        if batch.request(0).closes() {
            self.retire();
        }
        Ok(())
    }

    /// Dropping the exchange has reset its stream. A connection that was silent all along goes too.
    fn abandon(&mut self) {
        self.reply.release();
        if self.shared.meter.read.get() == self.read_at_send {
            self.retire();
        }
    }

    fn reply_began(&self) -> Moment {
        self.reply.began
    }

    fn close(&mut self) {
        self.sender = None;
        self.shared.current.take();
    }
}

fn settings_error(error: h2::Error) -> ConnectError {
    preface_error(error.get_io())
}

pub(super) fn fault_of(error: &h2::Error, reply_began: bool) -> Fault {
    Fault::Failed(match (error.get_io(), error.reason()) {
        (Some(error), _) => match read_cause(error) {
            Cause::Closed if reply_began => Cause::CutShort,
            cause => cause,
        },
        _ if error.is_library() => Cause::Malformed,
        // h2 gives this only to the streams past the last one that a GOAWAY accepts.
        _ if error.is_go_away() && !reply_began => return Fault::NotTaken(Cause::GoAway),
        _ if error.is_go_away() => Cause::GoAway,
        (_, Some(reason)) => cause_of_reset(reason.into()),
        // Refused by h2 before it was sent: the connection has used up its stream numbers.
        (_, None) => return Fault::NotTaken(Cause::WriteFailed),
    })
}
