//! A connection's state, and what each of the server's frames does to it.

use std::collections::VecDeque;

use bytes::Bytes;

use super::frame::*;
use super::hpack::{Decoder, Encoder, Head};
use super::output::Output;
use super::streams::{Listener, Phase, Stream, Streams};
use crate::message::{Keep, MAX_HEAD_BYTES, is_error_status};
use crate::metrics::Cause;
use crate::net::Moment;
use crate::proto::Fault;

/// The windows are large, so that flow control never makes the server look slow.
pub const STREAM_WINDOW: u32 = 16 << 20;
pub const CONNECTION_WINDOW: u32 = 1 << 30;
/// How many PINGs and SETTINGS a server may send while it reads none of the answers.
pub const MOST_UNREAD_ACKS: usize = 10_000;

/// All that a frame can change. It is apart from the reader, which lends the frames.
pub struct State<L> {
    pub streams: Streams<L>,
    pub output: Output,
    pub encoder: Encoder,
    pub decoder: Decoder,
    /// The header block of the last request.
    pub block: Vec<u8>,
    /// The last request, if it is fixed and `block` can be sent again.
    pub repeatable: Option<Sendable>,
    /// The first frame of a reply's header block that CONTINUATION frames go on with, and its bytes.
    pub continued: Option<(Header, Vec<u8>)>,
    /// Streams with a body to send, in the order of their next turn.
    pub uploads: VecDeque<u32>,
    /// Streams whose reply has ended, and whose last frame is in the output that is being written.
    pub finishing: Vec<u32>,
    pub send_window: i64,
    /// Bytes received since the connection's last WINDOW_UPDATE.
    pub received: u32,
    pub unread_acks: usize,
    /// Streams from this id on have not been given to the caller to write.
    pub first_unwritten: u32,
    /// Streams from this id on were given to it after the last bytes came.
    pub first_unanswered: u32,
    pub server: Settings,
    /// Why it takes no more requests.
    pub refusal: Option<Cause>,
    /// The server has sent a GOAWAY with an error code.
    pub server_gave_up: bool,
    /// The rule that the server broke. Nothing is read after that.
    pub violation: Option<ErrorCode>,
}

/// The server's settings.
pub struct Settings {
    pub have_come: bool,
    pub stream_limit: usize,
    pub initial_window: i64,
    pub largest_frame: usize,
}

/// What a request needs besides its header block.
pub struct Sendable {
    pub body: Bytes,
    pub is_head: bool,
}

impl<L: Listener> State<L> {
    #[inline]
    pub fn frame(&mut self, frame: Frame<'_>, now: Moment) -> Result<(), ErrorCode> {
        let Frame { header, payload } = frame;
        // No stream is open before the server's SETTINGS, so this also checks that they come first.
        let was_opened = header.stream & 1 == 1 && header.stream < self.streams.next_id;
        match header.kind {
            _ if self.continued.is_some() => self.continuation(frame, now),
            DATA if was_opened => {
                self.data(frame, payload.len(), now);
                Ok(())
            }
            HEADERS if was_opened => {
                let priority = if header.has(PRIORITY) { 5 } else { 0 };
                let block = payload.get(priority..).ok_or(ErrorCode::FrameSize)?;
                if header.has(END_HEADERS) {
                    return self.header_block(header, block, now);
                }
                self.continued = Some((header, block.to_vec()));
                Ok(())
            }
            _ => self.control(frame, was_opened),
        }
    }

    #[cold]
    fn continuation(&mut self, frame: Frame<'_>, now: Moment) -> Result<(), ErrorCode> {
        let (first, block) = self.continued.as_mut().expect("the caller has checked");
        if frame.header.kind != CONTINUATION || frame.header.stream != first.stream {
            return Err(ErrorCode::Protocol);
        }
        if block.len() + frame.payload.len() > MAX_HEAD_BYTES {
            return Err(ErrorCode::EnhanceYourCalm);
        }
        block.extend_from_slice(frame.payload);
        match self.continued.take_if(|_| frame.header.has(END_HEADERS)) {
            Some((first, block)) => self.header_block(first, &block, now),
            None => Ok(()),
        }
    }

    #[inline]
    fn header_block(&mut self, header: Header, block: &[u8], now: Moment) -> Result<(), ErrorCode> {
        let stream = self.streams.get(header.stream);
        let wants_all = stream.as_ref().is_some_and(|stream| stream.keep != Keep::Nothing);
        // The block of a stream that was reset still changes the table.
        let head = self.decoder.decode(block, wants_all).ok_or(ErrorCode::Compression)?;
        if let Some(stream) = stream {
            let outcome = take_head(stream, head, header.has(END_STREAM), now);
            self.settle(header, outcome, now);
        }
        Ok(())
    }

    /// `length` is that of the body in the frame, whose payload is empty if it was skipped.
    #[inline]
    pub fn data(&mut self, Frame { header, payload }: Frame<'_>, length: usize, now: Moment) {
        let mut refill = |received: &mut u32, window: u32, id: u32| {
            *received += header.length as u32;
            if *received >= window / 2 {
                self.output.frame(WINDOW_UPDATE, 0, id, &std::mem::take(received).to_be_bytes());
            }
        };
        refill(&mut self.received, CONNECTION_WINDOW, 0);
        let Some(stream) = self.streams.get(header.stream) else { return };
        if !header.has(END_STREAM) {
            refill(&mut stream.received, STREAM_WINDOW, header.stream);
        }
        let outcome = match stream.body_left.map(|left| left.checked_sub(length as u64)) {
            Some(None) => Err(Cause::Malformed),
            _ if stream.phase != Phase::Body => Err(Cause::Malformed),
            left => {
                stream.body_left = left.flatten();
                stream.body_bytes += length as u64;
                if stream.keep == Keep::All { stream.listener.data(payload) } else { Ok(()) }
            }
        };
        self.settle(header, outcome, now);
    }

    /// Ends the reply or fails it, if the frame that its stream has just taken calls for that.
    #[inline]
    fn settle(&mut self, header: Header, outcome: Result<(), Cause>, now: Moment) {
        let ends = header.has(END_STREAM);
        if outcome.is_ok() && !ends {
            return;
        }
        let stream = self.streams.get(header.stream).expect("it has just taken a frame");
        let is_uploading = stream.upload.is_some();
        let cause = match outcome {
            Err(cause) => cause,
            Ok(()) if stream.body_left.is_some_and(|left| left > 0) => Cause::Malformed,
            Ok(()) => {
                stream.phase = Phase::Upload;
                stream.listener.end(now, stream.body_bytes, is_uploading);
                if !is_uploading {
                    self.streams.remove(header.stream);
                }
                return;
            }
        };
        let code = if cause == Cause::Malformed { ErrorCode::Protocol } else { ErrorCode::Cancel };
        // A stream that both sides have ended is closed, and takes no RST_STREAM.
        let stream = match ends && !is_uploading {
            true => self.streams.remove(header.stream),
            false => self.reset(header.stream, code),
        };
        stream.into_iter().for_each(|stream| stream.abort(Fault::Failed(cause)));
    }

    #[cold]
    pub fn reset(&mut self, id: u32, code: ErrorCode) -> Option<Stream<L>> {
        let stream = self.streams.remove(id)?;
        self.output.frame(RST_STREAM, 0, id, &(code as u32).to_be_bytes());
        Some(stream)
    }

    /// Every broken rule here ends the connection, even one that need only end a stream (5.4.1).
    fn control(&mut self, frame: Frame<'_>, was_opened: bool) -> Result<(), ErrorCode> {
        let Frame { header, payload } = frame;
        let word = |bytes: &[u8]| {
            bytes.try_into().map(u32::from_be_bytes).map_err(|_| ErrorCode::FrameSize)
        };
        match (header.kind, header.stream) {
            (SETTINGS, 0) if !header.has(ACK) => {
                self.settings(payload)?;
                self.acknowledge(SETTINGS, &[])?;
            }
            _ if !self.server.have_come => return Err(ErrorCode::Protocol),
            (SETTINGS, 0) if !payload.is_empty() => return Err(ErrorCode::FrameSize),
            (PING, 0) if payload.len() != 8 => return Err(ErrorCode::FrameSize),
            (PING, 0) if !header.has(ACK) => self.acknowledge(PING, payload)?,
            (SETTINGS | PING, 0) => {}
            (GOAWAY, 0) => {
                let (last, code) = payload.get(..8).ok_or(ErrorCode::FrameSize)?.split_at(4);
                self.refusal = Some(Cause::GoAway);
                self.server_gave_up |= word(code)? != ErrorCode::NoError as u32;
                let excluded = self.streams.remove_from((word(last)? & MAX_31_BITS) + 1);
                excluded.for_each(|stream| stream.abort(Fault::NotTaken(Cause::GoAway)));
            }
            (WINDOW_UPDATE, id) if id == 0 || was_opened => {
                self.widen(id, (word(payload)? & MAX_31_BITS).into())?;
            }
            (RST_STREAM, id) if was_opened => {
                let fault = Fault::Failed(cause_of_reset(word(payload)?));
                self.streams.remove(id).into_iter().for_each(|stream| stream.abort(fault));
            }
            (
                DATA | HEADERS | RST_STREAM | SETTINGS | PUSH_PROMISE | PING | GOAWAY
                | WINDOW_UPDATE | CONTINUATION,
                _,
            ) => return Err(ErrorCode::Protocol),
            // PRIORITY and the frames of extensions are ignored.
            _ => {}
        }
        Ok(())
    }

    fn settings(&mut self, payload: &[u8]) -> Result<(), ErrorCode> {
        let (settings, []) = payload.as_chunks() else { return Err(ErrorCode::FrameSize) };
        if !std::mem::replace(&mut self.server.have_come, true) {
            self.server.stream_limit = usize::MAX;
        }
        for &[high, low, a, b, c, d] in settings {
            let value = u32::from_be_bytes([a, b, c, d]);
            match (u16::from_be_bytes([high, low]), value) {
                (HEADER_TABLE_SIZE, _) => {
                    self.encoder.limit_table(value as usize);
                    self.repeatable = None;
                }
                (MAX_CONCURRENT_STREAMS, _) => self.server.stream_limit = value as usize,
                (INITIAL_WINDOW_SIZE, ..=MAX_31_BITS) => self.server.initial_window = value.into(),
                (INITIAL_WINDOW_SIZE, _) => return Err(ErrorCode::FlowControl),
                (MAX_FRAME_SIZE, 0x4000..=0xff_ffff) => self.server.largest_frame = value as usize,
                (MAX_FRAME_SIZE, _) | (ENABLE_PUSH, 2..) => return Err(ErrorCode::Protocol),
                _ => {}
            }
        }
        Ok(())
    }

    fn acknowledge(&mut self, kind: u8, payload: &[u8]) -> Result<(), ErrorCode> {
        self.unread_acks += 1;
        if self.unread_acks > MOST_UNREAD_ACKS {
            return Err(ErrorCode::EnhanceYourCalm);
        }
        self.output.frame(kind, ACK, 0, payload);
        Ok(())
    }

    fn widen(&mut self, id: u32, increment: i64) -> Result<(), ErrorCode> {
        let (window, base) = match self.streams.get(id) {
            _ if increment == 0 => return Err(ErrorCode::Protocol),
            _ if id == 0 => (&mut self.send_window, 0),
            Some(stream) => (&mut stream.credit, self.server.initial_window),
            None => return Ok(()),
        };
        *window += increment;
        if base + *window > MAX_31_BITS.into() { Err(ErrorCode::FlowControl) } else { Ok(()) }
    }

    pub fn end(&mut self, cause: Cause, was_idle: bool) {
        self.refusal.get_or_insert(cause);
        let first_not_taken = if was_idle { self.first_unanswered } else { self.first_unwritten };
        for stream in self.streams.remove_from(0) {
            let fault = if stream.id >= first_not_taken { Fault::NotTaken } else { Fault::Failed };
            stream.abort(fault(cause));
        }
        // What was not taken is sent again elsewhere, so it must not go out here.
        self.output = Output::default();
    }
}

/// Takes a header block as an interim head, the head or the trailers (RFC 9113, 8.1).
#[inline]
fn take_head<L: Listener>(
    stream: &mut Stream<L>,
    head: &Head,
    ends: bool,
    now: Moment,
) -> Result<(), Cause> {
    head.fault.map_or(Ok(()), Err)?;
    match (stream.phase, head.status) {
        (Phase::Head, Some(status @ 200..)) => {
            // The reply to HEAD has had its length of 0 from the start.
            let length = if matches!(status, 204 | 304) { Some(0) } else { head.content_length };
            (stream.phase, stream.body_left) = (Phase::Body, stream.body_left.or(length));
            if is_error_status(status) {
                stream.keep = Keep::All;
            }
            stream.listener.head(status, &head.fields, now);
        }
        (Phase::Head, Some(status)) if status != 101 && !ends => {}
        (Phase::Body, None) if ends => stream.listener.trailers(&head.fields),
        _ => return Err(Cause::Malformed),
    }
    Ok(())
}
