//! Writes a batch and reads its replies, both at once.

use std::future::poll_fn;
use std::ops::Range;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use super::decoder::{Decoder, Ended};
use crate::message::{Batch, Reply};
use crate::metrics::Cause;
use crate::net::{Meter, Moment, Received, Stream};
use crate::proto::{
    Client, ConnectError, Connector, Fault, Opened, fault_at_end, now_or_never, read_cause,
};

pub struct Tuned {
    stream: Option<Stream>,
    decoder: Decoder,
    reply: Reply,
    meter: Rc<Meter>,
    connector: Rc<Connector>,
}

impl Tuned {
    pub(in crate::proto) fn adopt(&mut self, stream: Stream) {
        (self.stream, self.decoder) = (Some(stream), Decoder::default());
    }
}

impl Client for Tuned {
    fn new(connector: Rc<Connector>, meter: Rc<Meter>) -> Self {
        Self {
            stream: None,
            decoder: Decoder::default(),
            reply: Reply::default(),
            meter,
            connector,
        }
    }

    async fn is_open(&mut self) -> bool {
        while let Some(stream) = &mut self.stream {
            // Anything but a stray line break, such as a 408, answers no request of ours.
            let mut harmless = true;
            let Some(received) =
                now_or_never(|cx| stream.poll_receive(cx, 0, |bytes| harmless &= is_blank(bytes)))
                    .await
            else {
                return true;
            };
            if !(harmless && matches!(received, Ok(Received::Data))) {
                self.stream = None;
            }
        }
        false
    }

    async fn connect(&mut self) -> Result<Option<Opened>, ConnectError> {
        let (stream, opened) = self.connector.open(&self.meter).await?;
        self.adopt(stream);
        Ok(Some(opened))
    }

    /// This is not `async`, which would hold each argument twice in every connection's task.
    fn exchange(
        &mut self,
        batch: &Batch,
        requests: Range<usize>,
        answered: impl FnMut(&Reply, Moment),
    ) -> impl Future<Output = Result<(), Fault>> {
        self.reply.expect(batch.keep);
        let unsent = batch.http1_range(requests.clone());
        let mut exchange = Exchange {
            read_before: self.meter.read.get(),
            batch,
            unsent,
            unanswered: requests,
            reusable: true,
            answered,
        };
        poll_fn(move |cx| {
            let outcome = ready!(exchange.poll(cx, self));
            self.reply.release();
            if outcome.is_err() || !exchange.reusable {
                self.stream = None;
            }
            Poll::Ready(outcome)
        })
    }

    fn abandon(&mut self) {
        self.reply.release();
        self.stream = None;
    }

    fn reply_began(&self) -> Moment {
        if self.stream.is_some() && self.decoder.is_mid_reply() {
            self.reply.began
        } else {
            Moment::NEVER
        }
    }
}

struct Exchange<'a, F> {
    batch: &'a Batch,
    /// The bytes of the batch that have yet to go out.
    unsent: Range<usize>,
    /// The indexes of the requests that have no reply yet.
    unanswered: Range<usize>,
    /// The meter's count when this exchange began.
    read_before: u64,
    reusable: bool,
    answered: F,
}

impl<F: FnMut(&Reply, Moment)> Exchange<'_, F> {
    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>, client: &mut Tuned) -> Poll<Result<(), Fault>> {
        let Tuned { stream, decoder, reply, meter, connector } = client;
        let stream = stream.as_mut().expect("the caller has opened the connection");
        let pages = connector.pages();
        while !self.unsent.is_empty()
            && let Poll::Ready(length) =
                stream.poll_send(cx, self.batch.http1(), pages, self.unsent.clone())
        {
            self.unsent.start += length;
        }
        let is_sent = self.unsent.is_empty() && stream.poll_drain(cx).is_ready();

        loop {
            if self.unanswered.is_empty() {
                // A reply may come before the upload has ended. The rest still goes out, untimed,
                // unless the server has turned it down.
                if is_sent || reply.turns_down_upload() {
                    self.reusable &= is_sent;
                    return Poll::Ready(Ok(()));
                }
            } else if !self.reusable {
                return Poll::Ready(Err(Fault::NotTaken(Cause::Closed)));
            }
            let unwanted = if reply.keeps_body() { 0 } else { decoder.skippable() };
            let mut malformed = None;
            let received = ready!(stream.poll_receive(cx, unwanted, |bytes| {
                malformed = malformed.or_else(|| self.decode(bytes, decoder, reply).err());
            }));
            let cause = match (malformed, received) {
                (Some(cause), _) => return Poll::Ready(Err(Fault::Failed(cause))),
                (_, Ok(Received::Data)) => continue,
                (_, Ok(Received::Discarded(length))) => {
                    reply.body_bytes += length as u64;
                    if let Some(ended) = decoder.skip(length as u64) {
                        self.answer(ended, reply, Moment::now());
                    }
                    continue;
                }
                (_, Ok(Received::End)) => match decoder.close() {
                    Some(ended) => {
                        self.answer(ended, reply, Moment::now());
                        continue;
                    }
                    None => Cause::Closed,
                },
                (_, Err(error)) => read_cause(&error),
            };
            self.reusable = false;
            return Poll::Ready(match self.unanswered.is_empty() {
                true => Ok(()),
                // Any byte shows that the batch may have arrived, so the connection was not idle.
                false if meter.read.get() > self.read_before && !decoder.is_mid_reply() => {
                    Err(Fault::Failed(cause))
                }
                false => Err(fault_at_end(meter, decoder.is_mid_reply(), cause)),
            });
        }
    }

    #[inline]
    fn decode(
        &mut self,
        mut bytes: &[u8],
        decoder: &mut Decoder,
        reply: &mut Reply,
    ) -> Result<(), Cause> {
        // Replies that one read brings arrived together.
        let arrived = Moment::now();
        while !bytes.is_empty() {
            if self.unanswered.is_empty() || !self.reusable {
                self.reusable &= is_blank(bytes);
                break;
            }
            if !decoder.is_mid_reply() {
                reply.began = arrived;
            }
            if let Some(ended) = decoder.feed(
                &mut bytes,
                self.batch.request(self.unanswered.start).is_head(),
                reply,
            )? {
                self.answer(ended, reply, arrived);
            }
        }
        Ok(())
    }

    #[inline]
    fn answer(&mut self, ended: Ended, reply: &Reply, at: Moment) {
        self.reusable = ended.reusable && !self.batch.request(self.unanswered.start).closes();
        self.unanswered.start += 1;
        (self.answered)(reply, at);
    }
}

fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| matches!(byte, b'\r' | b'\n'))
}
