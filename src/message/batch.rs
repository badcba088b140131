//! Requests that are sent together.
//!
//! Their parts lie in one buffer, in the order and with the separators of HTTP/1.1. So that
//! protocol sends the buffer as it is, and any other reads the parts by their places.

use std::ops::Range;

use bytes::Bytes;
use http::Method;

use super::reply::Keep;
use super::request::{FieldPlace, Layout, Request};
use crate::plan::Header;

/// One or more requests to one origin.
#[derive(Debug, Clone, Default)]
pub struct Batch {
    pub(super) text: Bytes,
    pub(super) fields: Vec<FieldPlace>,
    pub(super) layouts: Vec<Layout>,
    /// Where they go: 0 is the plan's server, and the workload's other origins follow.
    pub origin: usize,
    /// What the user wants to see of each reply.
    pub keep: Keep,
    /// The whole run sends these same requests, so a protocol may keep their encoding.
    pub fixed: bool,
    /// The index of the scenario's step.
    pub step: Option<usize>,
}

impl Batch {
    /// How many requests it has.
    #[inline]
    pub fn count(&self) -> usize {
        self.layouts.len()
    }

    #[inline]
    pub fn request(&self, index: usize) -> Request<'_> {
        Request { text: &self.text, fields: &self.fields, layout: &self.layouts[index] }
    }

    /// All the requests, encoded as HTTP/1.1.
    #[inline]
    pub fn http1(&self) -> &Bytes {
        &self.text
    }

    /// Where the requests with these indexes lie in [`http1`](Self::http1).
    #[inline]
    pub fn http1_range(&self, requests: Range<usize>) -> Range<usize> {
        let start = |index: usize| index.checked_sub(1).map_or(0, |last| self.layouts[last].end);
        start(requests.start)..start(requests.end)
    }

    /// A copy of one request, to be shown and never sent, with at most `most` bytes of its body.
    pub fn excerpt(&self, index: usize, most: usize) -> Self {
        let (request, mut writer) = (self.request(index), BatchWriter::default());
        let (method, body) = (Method::from_bytes(request.method()), request.body());
        writer.begin(&method.unwrap_or_default(), &[request.target()]);
        request.headers().for_each(|(name, value)| writer.header(name, value));
        writer.needs_length = false;
        writer.end(None);
        writer.layouts[0].unchunked = Some(Bytes::copy_from_slice(&body[..most.min(body.len())]));
        writer.finish()
    }

    /// Closes the connection after the first reply, even if no header asks the server to.
    pub fn close_after_first(&mut self) {
        self.layouts[0].closes = true;
    }
}

/// Writes a batch. Each request is a call of `begin`, any number of `header`, and one of `end`.
#[derive(Default)]
pub struct BatchWriter {
    text: Vec<u8>,
    fields: Vec<FieldPlace>,
    layouts: Vec<Layout>,
    current: Layout,
    needs_length: bool,
}

impl BatchWriter {
    /// Has room for one request with about this many bytes and headers.
    pub fn with_capacity(bytes: usize, headers: usize) -> Self {
        /// This is room for the method, the version, `Content-Length` and the line ends.
        const FRAMING: usize = 64;
        Self {
            text: Vec::with_capacity(bytes + 4 * headers + FRAMING),
            fields: Vec::with_capacity(headers + 1),
            layouts: Vec::with_capacity(1),
            ..Self::default()
        }
    }

    #[inline]
    fn put(&mut self, pieces: &[&[u8]], separator: &[u8]) -> Range<usize> {
        let start = self.text.len();
        pieces.iter().for_each(|piece| self.text.extend_from_slice(piece));
        let place = start..self.text.len();
        self.text.extend_from_slice(separator);
        place
    }

    /// The target comes in pieces, such as a base and a path.
    pub fn begin(&mut self, method: &Method, target: &[&[u8]]) {
        self.current.method = self.put(&[method.as_str().as_bytes()], b" ");
        self.current.target = self.put(target, b" HTTP/1.1\r\n");
        self.current.fields.start = self.fields.len();
        self.current.is_head = method == Method::HEAD;
        // Without a length, some servers answer these methods with 411.
        self.needs_length = matches!(*method, Method::POST | Method::PUT | Method::PATCH);
    }

    pub fn header(&mut self, name: &[u8], value: &[u8]) {
        self.current.closes |= Header::asks_to_close(name, value);
        let place = (self.put(&[name], b": "), self.put(&[value], b"\r\n"));
        self.fields.push(place);
    }

    /// Adds the body and its length.
    pub fn end(&mut self, body: Option<&[u8]>) {
        if body.is_some() || self.needs_length {
            let length = body.map_or(0, <[u8]>::len);
            self.header(b"Content-Length", itoa::Buffer::new().format(length).as_bytes());
        }
        self.text.extend_from_slice(b"\r\n");
        self.current.body = self.put(body.as_slice(), b"");
        (self.current.fields.end, self.current.end) = (self.fields.len(), self.text.len());
        self.layouts.push(std::mem::take(&mut self.current));
    }

    pub fn finish(self) -> Batch {
        let Self { text, fields, layouts, .. } = self;
        Batch { text: text.into(), fields, layouts, ..Batch::default() }
    }
}
