//! Frames on their way out. Large bodies stay where they are, and go out by a vectored write.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, Bytes};

use super::frame::{CONTINUATION, DEFAULT_FRAME, END_HEADERS, END_STREAM, HEADERS, Header};

#[derive(Default)]
pub struct Output {
    bytes: Vec<u8>,
    /// How many of `bytes` have been written.
    written: usize,
    /// Each piece of a body, after the offset in `bytes` where it belongs.
    bodies: VecDeque<(usize, Bytes)>,
}

impl Output {
    #[inline]
    pub fn frame(&mut self, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
        self.raw(&Header { length: payload.len(), kind, flags, stream }.to_bytes());
        self.raw(payload);
    }

    /// Adds a frame without copying its payload, which must not be empty.
    pub fn frame_sharing(&mut self, kind: u8, flags: u8, stream: u32, payload: Bytes) {
        self.raw(&Header { length: payload.len(), kind, flags, stream }.to_bytes());
        self.bodies.push_back((self.bytes.len(), payload));
    }

    #[inline]
    pub fn header_block(&mut self, stream: u32, mut block: &[u8], ends_stream: bool) {
        let (mut kind, mut flags) = (HEADERS, if ends_stream { END_STREAM } else { 0 });
        while block.len() > DEFAULT_FRAME {
            self.frame(kind, flags, stream, &block[..DEFAULT_FRAME]);
            (kind, flags, block) = (CONTINUATION, 0, &block[DEFAULT_FRAME..]);
        }
        self.frame(kind, flags | END_HEADERS, stream, block);
    }

    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Lends the next bytes to `write`.
    #[inline]
    pub fn lend<T>(&self, write: impl FnOnce(&[IoSlice<'_>]) -> T) -> T {
        const MOST_BODIES: usize = 64;
        if self.bodies.is_empty() {
            return write(&[IoSlice::new(&self.bytes[self.written..])]);
        }
        let mut slices = [IoSlice::new(&[]); 2 * MOST_BODIES];
        let mut from = self.written;
        for (pair, (offset, body)) in slices.chunks_mut(2).zip(&self.bodies) {
            (pair[0], pair[1]) = (IoSlice::new(&self.bytes[from..*offset]), IoSlice::new(body));
            from = *offset;
        }
        write(&slices[..2 * self.bodies.len().min(MOST_BODIES)])
    }

    /// Drops the `length` bytes that a write took.
    #[inline]
    pub fn advance(&mut self, mut length: usize) {
        while let Some((offset, body)) = self.bodies.front_mut()
            && let Some(of_body) = length.checked_sub(*offset - self.written)
        {
            self.written = *offset;
            if of_body < body.len() {
                return body.advance(of_body);
            }
            length = of_body - body.len();
            self.bodies.pop_front();
        }
        self.written += length;
        if self.written == self.bytes.len() {
            self.bytes.clear();
            self.written = 0;
        }
    }
}
