//! One connection as a state machine: requests and received bytes go in, frames and reply events
//! come out. It never sees a socket or a clock.
//!
//! The caller writes what [`Connection::take_output`] gives, and asks for more only when all of it
//! is written. It passes on what it reads with [`Connection::receive`] or [`Connection::skip`], and
//! the socket's end with [`Connection::close`]. Requests start once the server's SETTINGS have
//! given [`Connection::free_streams`]. When [`Connection::is_finished`], the caller says
//! [`Connection::goodbye`], writes once more and drops the socket.

use std::collections::VecDeque;

use bytes::Bytes;

use super::frame::*;
use super::hpack::{Decoder, Encoder, Head};
use super::output::Output;
use super::streams::{Listener, Phase, Stream, Streams};
use crate::message::Keep;
use crate::message::{Batch, MAX_HEAD_BYTES};
use crate::metrics::Cause;
use crate::net::Moment;
use crate::proto::Fault;

/// The windows are large, so that flow control never makes the server look slow.
pub const STREAM_WINDOW: u32 = 16 << 20;
pub const CONNECTION_WINDOW: u32 = 1 << 30;
const DEFAULT_WINDOW: u32 = 65_535;
/// Up to this size, copying a body costs less than a slice of its own in a write.
const LARGEST_COPIED_BODY: usize = 2048;
/// How much of the uploads one write takes, so that other frames soon have their turn.
const UPLOAD_PER_WRITE: usize = 512 << 10;
/// How many PINGs and SETTINGS a server may send while it reads none of the answers.
pub(super) const MOST_UNREAD_ACKS: usize = 10_000;

pub struct Connection<L> {
    reader: Reader,
    state: State<L>,
}

/// All that a frame can change. It is apart from the reader, which lends the frames.
struct State<L> {
    streams: Streams<L>,
    output: Output,
    encoder: Encoder,
    decoder: Decoder,
    /// The header block of the last request.
    block: Vec<u8>,
    /// The last request, if it is fixed and `block` can be sent again.
    repeatable: Option<Sendable>,
    /// The first frame of a reply's header block that CONTINUATION frames go on with, and its bytes.
    continued: Option<(Header, Vec<u8>)>,
    /// Streams with a body to send, in the order of their next turn.
    uploads: VecDeque<u32>,
    /// Streams whose reply has ended, and whose last frame is in the output that is being written.
    finishing: Vec<u32>,
    send_window: i64,
    /// Bytes received since the connection's last WINDOW_UPDATE.
    received: u32,
    unread_acks: usize,
    /// Streams from this id on have not been given to the caller to write.
    first_unwritten: u32,
    /// Streams from this id on were given to it after the last bytes came.
    first_unanswered: u32,
    server: Settings,
    /// Why it takes no more requests.
    refusal: Option<Cause>,
    /// The server has sent a GOAWAY with an error code.
    server_gave_up: bool,
    /// The rule that the server broke. Nothing is read after that.
    violation: Option<ErrorCode>,
}

/// The server's settings.
struct Settings {
    have_come: bool,
    stream_limit: usize,
    initial_window: i64,
    largest_frame: usize,
}

/// What a request needs besides its header block.
struct Sendable {
    body: Bytes,
    is_head: bool,
}

impl<L: Listener> Connection<L> {
    pub fn new() -> Self {
        let settings = [
            (ENABLE_PUSH, 0),
            (INITIAL_WINDOW_SIZE, STREAM_WINDOW),
            (MAX_FRAME_SIZE, LARGEST_FRAME),
            (MAX_HEADER_LIST_SIZE, MAX_HEAD_BYTES as u32),
        ]
        .map(|(id, value)| [&id.to_be_bytes()[..], &value.to_be_bytes()].concat());
        let mut output = Output::default();
        output.raw(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
        output.frame(SETTINGS, 0, 0, &settings.concat());
        output.frame(WINDOW_UPDATE, 0, 0, &(CONNECTION_WINDOW - DEFAULT_WINDOW).to_be_bytes());
        let state = State {
            streams: Streams::new(),
            output,
            encoder: Encoder::default(),
            decoder: Decoder::default(),
            block: Vec::new(),
            repeatable: None,
            continued: None,
            uploads: VecDeque::new(),
            finishing: Vec::new(),
            send_window: DEFAULT_WINDOW.into(),
            received: 0,
            unread_acks: 0,
            first_unwritten: 1,
            first_unanswered: 1,
            server: Settings {
                have_come: false,
                stream_limit: 0,
                initial_window: DEFAULT_WINDOW.into(),
                largest_frame: DEFAULT_FRAME,
            },
            refusal: None,
            server_gave_up: false,
            violation: None,
        };
        Self { reader: Reader::default(), state }
    }

    /// How many streams the server allows at once. It is 0 until its SETTINGS have come.
    pub fn stream_limit(&self) -> usize {
        self.state.server.stream_limit
    }

    #[inline]
    pub fn free_streams(&self) -> usize {
        self.state.server.stream_limit.saturating_sub(self.state.streams.count())
    }

    /// Why it takes no more requests, if it does not.
    #[inline]
    pub fn refusal(&self) -> Option<Cause> {
        self.state.refusal
    }

    /// Takes no more requests. Those under way go on.
    pub fn retire(&mut self) {
        self.state.refusal.get_or_insert(Cause::Closed);
    }

    #[inline]
    pub fn is_finished(&self) -> bool {
        self.state.refusal.is_some() && self.state.streams.count() == 0
    }

    /// Starts a request and gives its stream's id, or `None` if it has no authority.
    pub fn send(&mut self, batch: &Batch, scheme: &str, listener: L) -> Option<u32> {
        let (State { encoder, block, .. }, request) = (&mut self.state, batch.request(0));
        let pseudo: [(&[u8], _); 4] = [
            (b":method", request.method()),
            (b":authority", request.authority()?),
            (b":scheme", scheme.as_bytes()),
            (b":path", request.path()),
        ];
        // CONNECT has neither a scheme nor a path (RFC 9113, 8.5).
        let pseudo = pseudo.into_iter().take(if request.method() == b"CONNECT" { 2 } else { 4 });
        block.clear();
        let is_repeatable =
            encoder.encode(pseudo.chain(request.end_to_end_headers()), batch.fixed, block);
        self.state.repeatable = Some(Sendable { body: request.body(), is_head: request.is_head() });
        let id = self.repeat(batch.keep, listener);
        self.state.repeatable.take_if(|_| !(is_repeatable && batch.fixed));
        Some(id)
    }

    /// Whether the last request was fixed, and [`repeat`](Self::repeat) can send it again.
    #[inline]
    pub fn can_repeat(&self) -> bool {
        self.state.repeatable.is_some()
    }

    #[inline]
    pub fn repeat(&mut self, keep: Keep, listener: L) -> u32 {
        let State { streams, output, block, repeatable, uploads, send_window, server, .. } =
            &mut self.state;
        let Sendable { body, is_head } = repeatable.as_ref().expect("the caller has checked");
        let id = streams.next_id;
        output.header_block(id, block, body.is_empty());
        let (mut upload, mut credit) = (None, 0);
        if !body.is_empty() {
            let length = body.len() as i64;
            let fits = length <= server.initial_window.min(*send_window);
            if fits && body.len() <= LARGEST_COPIED_BODY && uploads.is_empty() {
                output.frame(DATA, END_STREAM, id, body);
                (*send_window, credit) = (*send_window - length, -length);
            } else {
                upload = Some(body.clone());
                uploads.push_back(id);
            }
        }
        let (phase, body_left) = (Phase::Head, is_head.then_some(0));
        streams.insert(Stream {
            id,
            listener,
            phase,
            keep,
            body_left,
            received: 0,
            upload,
            credit,
        });
        if streams.next_id > MAX_31_BITS {
            self.retire();
        }
        id
    }

    /// Resets a stream. Its listener hears no more.
    pub fn cancel(&mut self, id: u32) {
        self.state.reset(id, ErrorCode::Cancel);
    }

    /// Swaps all that is to be written into `written`, which is empty.
    #[inline]
    pub fn take_output(&mut self, written: &mut Output) {
        let state = &mut self.state;
        if !(state.uploads.is_empty() && state.finishing.is_empty()) {
            state.send_uploads();
        }
        std::mem::swap(&mut state.output, written);
        (state.unread_acks, state.first_unwritten) = (0, state.streams.next_id);
    }

    /// Takes bytes that arrived at `now`.
    #[inline]
    pub fn receive(&mut self, bytes: &[u8], now: Moment) {
        let Self { reader, state } = self;
        state.first_unanswered = state.first_unwritten;
        if state.violation.is_none()
            && let Err(code) = reader.read(bytes, |frame| state.frame(frame, now))
        {
            // A header block that is too long leaves no way to keep the table right.
            let is_too_long = code == ErrorCode::EnhanceYourCalm && state.continued.is_some();
            state.violation = Some(code);
            state.end(if is_too_long { Cause::HeadTooLarge } else { Cause::Malformed }, false);
        }
    }

    /// How many of the next bytes are a body that nobody reads.
    #[inline]
    pub fn skippable(&mut self) -> usize {
        let (id, length) = self.reader.body_to_come();
        let is_kept = |stream: &mut Stream<L>| stream.keep == Keep::All;
        if length == 0 || self.state.streams.get(id).is_some_and(is_kept) { 0 } else { length }
    }

    /// Passes over `length` bytes, no more than [`skippable`](Self::skippable).
    pub fn skip(&mut self, length: usize, now: Moment) {
        self.state.first_unanswered = self.state.first_unwritten;
        let header = self.reader.advance(length);
        self.state.data(Frame { header, payload: &[] }, length, now);
    }

    /// Ends every stream, because the socket has ended. If it `was_idle`, the server provably
    /// took nothing that was written after its last bytes.
    pub fn close(&mut self, cause: Cause, was_idle: bool) {
        self.state.end(if self.state.server_gave_up { Cause::GoAway } else { cause }, was_idle);
    }

    pub fn goodbye(&mut self) {
        let code = self.state.violation.unwrap_or(ErrorCode::NoError);
        // The last stream that the server opened is 0, in the high half.
        self.state.output.frame(GOAWAY, 0, 0, &(code as u64).to_be_bytes());
    }

    #[cfg(test)]
    pub fn skip_ids_to(&mut self, id: u32) {
        self.state.streams.next_id = id;
    }
}

impl<L: Listener> State<L> {
    #[inline]
    fn frame(&mut self, frame: Frame<'_>, now: Moment) -> Result<(), ErrorCode> {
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
    fn data(&mut self, Frame { header, payload }: Frame<'_>, length: usize, now: Moment) {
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
                stream.listener.end(now, is_uploading);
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
    fn reset(&mut self, id: u32, code: ErrorCode) -> Option<Stream<L>> {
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

    /// Gives the uploads a frame each in turn, as far as the windows allow.
    fn send_uploads(&mut self) {
        for stream in self.finishing.drain(..).filter_map(|id| self.streams.remove(id)) {
            stream.listener.upload_ended();
        }
        // Streams that were reset would otherwise pile up here while the window is shut.
        if self.uploads.len() > self.streams.count() {
            self.uploads.retain(|id| self.streams.get(*id).is_some());
        }
        let mut room = self.send_window.min(UPLOAD_PER_WRITE as i64);
        let mut blocked = 0;
        while room > 0
            && blocked < self.uploads.len()
            && let Some(id) = self.uploads.pop_front()
        {
            let Some(stream) = self.streams.get(id) else { continue };
            let body = stream.upload.as_mut().expect("only streams with a body are queued");
            let window = (self.server.initial_window + stream.credit).clamp(0, room);
            let length = body.len().min(self.server.largest_frame).min(window as usize);
            let is_last = length == body.len();
            blocked = if length == 0 { blocked + 1 } else { 0 };
            if length > 0 {
                let flags = if is_last { END_STREAM } else { 0 };
                self.output.frame_sharing(DATA, flags, id, body.split_to(length));
            }
            for window in [&mut room, &mut self.send_window, &mut stream.credit] {
                *window -= length as i64;
            }
            if is_last {
                stream.upload = None;
                self.finishing.extend((stream.phase == Phase::Upload).then_some(id));
            } else {
                self.uploads.push_back(id);
            }
        }
    }

    fn end(&mut self, cause: Cause, was_idle: bool) {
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
            stream.listener.head(status, &head.fields, now);
        }
        (Phase::Head, Some(status)) if status != 101 && !ends => {}
        (Phase::Body, None) if ends => stream.listener.trailers(&head.fields),
        _ => return Err(Cause::Malformed),
    }
    Ok(())
}
