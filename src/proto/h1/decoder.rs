//! Finds where each HTTP/1.1 reply ends. It never sees a socket, and holds memory only while a
//! head is split across reads.

use super::chunks::Chunks;
use super::head::{self, Framing, Head};
use crate::message::{MAX_HEAD_BYTES, Reply};
use crate::metrics::Cause;

/// A reply has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ended {
    /// The connection can carry another request.
    pub reusable: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Between,
    /// In a head, or after an interim one.
    Head,
    Length(u64),
    Chunked(Chunks),
    UntilClose,
}

/// Bytes in, ends of replies out.
#[derive(Debug, Default)]
pub struct Decoder {
    state: State,
    reusable: bool,
    partial_head: Vec<u8>,
}

impl Decoder {
    /// Takes bytes from `input` up to the end of one reply. `bodiless` is for a HEAD request's.
    #[inline]
    pub fn feed(
        &mut self,
        input: &mut &[u8],
        bodiless: bool,
        reply: &mut Reply,
    ) -> Result<Option<Ended>, Cause> {
        loop {
            let has_ended = match &mut self.state {
                State::Between | State::Head => {
                    let Some(head) = self.take_head(input, bodiless, reply)? else {
                        return Ok(None);
                    };
                    self.reusable = head.reusable;
                    self.state = match head.framing {
                        Framing::Interim => State::Head,
                        Framing::Length(length) => State::Length(length),
                        Framing::Chunked => State::Chunked(Chunks::START),
                        Framing::UntilClose => State::UntilClose,
                    };
                    continue;
                }
                State::Length(left) => {
                    let (body, rest) = input.split_at((*left).min(input.len() as u64) as usize);
                    reply.data(body)?;
                    *input = rest;
                    *left -= body.len() as u64;
                    *left == 0
                }
                State::Chunked(chunks) => chunks.feed(input, reply)?,
                State::UntilClose => reply.data(std::mem::take(input)).map(|()| false)?,
            };
            return Ok(has_ended.then(|| self.end()));
        }
    }

    /// How many of the next bytes are body, which need not be seen to find the end.
    #[inline]
    pub fn skippable(&self) -> u64 {
        match self.state {
            State::Length(left) | State::Chunked(Chunks::Data(left)) => left,
            State::UntilClose => u64::MAX,
            _ => 0,
        }
    }

    /// Passes over `length` bytes, no more than [`skippable`](Self::skippable).
    pub fn skip(&mut self, length: u64) -> Option<Ended> {
        match &mut self.state {
            State::Length(left) if *left == length => return Some(self.end()),
            State::Length(left) => *left -= length,
            State::Chunked(chunks) => *chunks = chunks.after_data(length),
            _ => {}
        }
        None
    }

    /// The server has closed the connection, which ends a body that has no length.
    pub fn close(&mut self) -> Option<Ended> {
        (self.state == State::UntilClose).then(|| self.end())
    }

    /// Whether part of a reply has come.
    pub fn is_mid_reply(&self) -> bool {
        self.state != State::Between
    }

    fn end(&mut self) -> Ended {
        self.state = State::Between;
        Ended { reusable: self.reusable }
    }

    #[inline]
    fn take_head(
        &mut self,
        input: &mut &[u8],
        bodiless: bool,
        reply: &mut Reply,
    ) -> Result<Option<Head>, Cause> {
        let held = self.partial_head.len();
        if held == 0 {
            // Some servers end a body with a line break that its length leaves out.
            while let [b'\r' | b'\n', rest @ ..] = *input {
                *input = rest;
            }
            if input.is_empty() {
                return Ok(None);
            }
        }
        let allowed = &input[..input.len().min(MAX_HEAD_BYTES - held)];
        let head = match held {
            0 => head::parse(allowed, bodiless, reply)?,
            _ => self.continue_head(allowed, bodiless, reply)?,
        };
        match head {
            Some(Head { length, .. }) => *input = &input[length - held..],
            None if held + allowed.len() == MAX_HEAD_BYTES => return Err(Cause::HeadTooLarge),
            None if held == 0 => {
                self.partial_head = std::mem::take(input).to_vec();
                self.state = State::Head;
            }
            None => *input = &[],
        }
        Ok(head)
    }

    /// Parsing starts over each time, so a long head is parsed only when an empty line has come.
    #[cold]
    fn continue_head(
        &mut self,
        bytes: &[u8],
        bodiless: bool,
        reply: &mut Reply,
    ) -> Result<Option<Head>, Cause> {
        const STATUS_LINE: usize = 64;
        let held = self.partial_head.len();
        self.partial_head.extend_from_slice(bytes);
        let tail = &self.partial_head[held.saturating_sub(2)..];
        let may_be_whole =
            [&b"\n\r\n"[..], b"\n\n"].iter().any(|end| memchr::memmem::find(tail, end).is_some());
        if !may_be_whole && held > STATUS_LINE {
            return Ok(None);
        }
        let head = head::parse(&self.partial_head, bodiless, reply)?;
        if head.is_some() {
            self.partial_head = Vec::new();
        }
        Ok(head)
    }
}
