//! HTTP/1.1 through hyper's client: slower than the tuned path, and a second opinion on it.

use std::error::Error;
use std::future::poll_fn;
use std::io;
use std::ops::Range;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{Builder, Connection, SendRequest};
use hyper_util::rt::TokioIo;

use crate::message::{Batch, MAX_HEAD_BYTES, MAX_HEAD_FIELDS, Reply, Request};
use crate::metrics::Cause;
use crate::net::{Meter, Moment, Stream};
use crate::proto::convert::{Converter, Form, convert};
use crate::proto::{
    Client, ConnectError, Connector, Fault, Opened, fault_at_end, now_or_never, read_cause,
};

pub struct Hyper {
    sender: Option<SendRequest<Full<Bytes>>>,
    connection: Driven,
    converter: Converter,
    reply: Reply,
    meter: Rc<Meter>,
    connector: Rc<Connector>,
}

/// hyper's connection, polled by the task that sends on it and gone once it has ended.
struct Driven(Option<Box<Connection<TokioIo<Stream>, Full<Bytes>>>>);

impl Driven {
    /// Says whether the connection is still there. Its errors reach the request.
    fn drive(&mut self, cx: &mut Context<'_>) -> bool {
        self.0.take_if(|connection| Pin::new(&mut **connection).poll(cx).is_ready());
        self.0.is_some()
    }
}

/// These settings make hyper as lenient as it can be.
pub(super) fn builder() -> Builder {
    let mut builder = Builder::new();
    builder
        .title_case_headers(true)
        .allow_spaces_after_header_name_in_responses(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .ignore_invalid_headers_in_responses(true)
        .max_headers(MAX_HEAD_FIELDS)
        .max_header_size(MAX_HEAD_BYTES);
    builder
}

impl Client for Hyper {
    fn new(connector: Rc<Connector>, meter: Rc<Meter>) -> Self {
        let (converter, reply) = Default::default();
        Self { sender: None, connection: Driven(None), converter, reply, meter, connector }
    }

    fn can_send(request: Request<'_>) -> bool {
        convert(request, Form::Http1).is_some()
    }

    async fn is_open(&mut self) -> bool {
        now_or_never(|cx| Poll::Ready(self.connection.drive(cx))).await == Some(true)
            && self.sender.as_ref().is_some_and(|sender| !sender.is_closed())
    }

    async fn connect(&mut self) -> Result<Option<Opened>, ConnectError> {
        self.abandon();
        let (stream, opened) = self.connector.open(&self.meter).await?;
        let (sender, connection) =
            builder().handshake(TokioIo::new(stream)).await.expect("it does no I/O");
        (self.sender, self.connection) = (Some(sender), Driven(Some(Box::new(connection))));
        Ok(Some(opened))
    }

    async fn exchange(
        &mut self,
        batch: &Batch,
        _: Range<usize>,
        mut answered: impl FnMut(&Reply, Moment),
    ) -> Result<(), Fault> {
        let Self { sender, connection, converter, reply, meter, .. } = self;
        let request =
            converter.convert(batch, Form::Http1).ok_or(Fault::Failed(Cause::Unsendable))?;
        let sender = sender.as_mut().expect("the caller has opened the connection");
        let read_before = meter.read.get();
        reply.expect(batch.keep);

        let outcome = {
            let response = sender.send_request(request.map(Full::new));
            let mut reading = pin!(async { read_reply(response.await, reply).await });
            // The head and the body each take a turn of the connection.
            poll_fn(|cx| {
                let mut turn = || (connection.drive(cx), reading.as_mut().poll(cx)).1;
                if let Poll::Ready(outcome) = turn() { Poll::Ready(outcome) } else { turn() }
            })
            .await
        };
        if let Err(cause) = outcome {
            let fault = fault_at_end(meter, meter.read.get() > read_before, cause);
            self.abandon();
            return Err(fault);
        }
        answered(reply, Moment::now());
        reply.release();
        // After an early reply, the rest of the upload still goes out.
        let is_uploading = || meter.write_blocked.get();
        if !reply.turns_down_upload() {
            let mut goes_on =
                |cx: &mut Context<'_>| is_uploading() && connection.drive(cx) && is_uploading();
            poll_fn(|cx| if goes_on(cx) { Poll::Pending } else { Poll::Ready(()) }).await;
        }
        if batch.request(0).closes()
            || reply.status == 101
            || meter.write_failed.get()
            || is_uploading()
        {
            self.abandon();
        }
        Ok(())
    }

    fn abandon(&mut self) {
        self.reply.release();
        (self.sender, self.connection) = (None, Driven(None));
    }

    fn reply_began(&self) -> Moment {
        self.reply.began
    }
}

pub(super) async fn read_reply(
    response: hyper::Result<http::Response<hyper::body::Incoming>>,
    reply: &mut Reply,
) -> Result<(), Cause> {
    let (head, mut body) = response.map_err(cause_of)?.into_parts();
    reply.began = Moment::now();
    reply.head(
        head.status.as_u16(),
        head.headers.iter().map(|(name, value)| (name.as_ref(), value.as_bytes())),
    );
    while let Some(frame) = body.frame().await {
        reply.data(frame.map_err(cause_of)?.data_ref().map_or(&[], |data| data))?;
    }
    Ok(())
}

fn cause_of(error: hyper::Error) -> Cause {
    match error.source().and_then(|source| source.downcast_ref::<io::Error>()) {
        Some(error) => read_cause(error),
        None if error.is_parse_too_large() => Cause::HeadTooLarge,
        None if error.is_parse() => Cause::Malformed,
        None => Cause::Closed,
    }
}
