//! One connection as a state machine: requests and received bytes go in, frames and reply events
//! come out. It never sees a socket or a clock.
//!
//! The caller writes what [`Connection::take_output`] gives, and asks for more only when all of it
//! is written. It passes on what it reads with [`Connection::receive`] or [`Connection::skip`], and
//! the socket's end with [`Connection::close`]. Requests start once the server's SETTINGS have
//! given [`Connection::free_streams`]. When [`Connection::is_finished`], the caller says
//! [`Connection::send_goaway`], writes once more and drops the socket.

use std::collections::VecDeque;

use super::frame::*;
use super::hpack::{Decoder, Encoder};
use super::output::Output;
use super::state::{CONNECTION_WINDOW, STREAM_WINDOW, Sendable, Settings, State};
use super::streams::{Listener, Phase, Stream, Streams};
use crate::message::Keep;
use crate::message::{Batch, MAX_HEAD_BYTES};
use crate::metrics::Cause;
use crate::net::Moment;

const DEFAULT_WINDOW: u32 = 65_535;
/// Up to this size, copying a body costs less than a slice of its own in a write.
const LARGEST_COPIED_BODY: usize = 2048;
/// How much of the uploads one write takes, so that other frames soon have their turn.
const UPLOAD_PER_WRITE: usize = 512 << 10;

pub struct Connection<L> {
    reader: Reader,
    state: State<L>,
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
            body_bytes: 0,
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

    pub fn send_goaway(&mut self) {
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
}
