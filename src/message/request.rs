//! One request, in the parts that every version of HTTP has.

use std::ops::Range;

use bytes::Bytes;

/// Where the name and the value of a header lie in a batch's text.
pub(super) type FieldPlace = (Range<usize>, Range<usize>);

/// Where the parts of a request lie in a batch's text.
#[derive(Debug, Clone, Default)]
pub(super) struct Layout {
    pub method: Range<usize>,
    pub target: Range<usize>,
    /// These are indexes into the batch's fields.
    pub fields: Range<usize>,
    pub body: Range<usize>,
    /// A script that frames its own body in chunks leaves the body itself here.
    pub unchunked: Option<Bytes>,
    pub end: usize,
    pub is_head: bool,
    pub closes: bool,
}

/// A request of a [`Batch`](super::Batch).
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub(super) text: &'a Bytes,
    pub(super) fields: &'a [FieldPlace],
    pub(super) layout: &'a Layout,
}

impl<'a> Request<'a> {
    pub fn method(self) -> &'a [u8] {
        &self.text[self.layout.method.clone()]
    }

    /// A path and query, or a whole URL if the request is for a proxy.
    pub fn target(self) -> &'a [u8] {
        &self.text[self.layout.target.clone()]
    }

    /// The path and query.
    pub fn path(self) -> &'a [u8] {
        let target = self.target();
        let scheme_end = (!target.starts_with(b"/")).then(|| memchr::memmem::find(target, b"://"));
        let Some(rest) = scheme_end.flatten().map(|at| &target[at + 3..]) else { return target };
        memchr::memchr(b'/', rest).map_or(b"/", |start| &rest[start..])
    }

    /// The names and values of all headers, `Host` included.
    pub fn headers(self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        let places = self.fields[self.layout.fields.clone()].iter().cloned();
        places.map(move |(name, value)| (&self.text[name], &self.text[value]))
    }

    /// The value of `Host`.
    pub fn authority(self) -> Option<&'a [u8]> {
        self.headers().find(|(name, _)| name.eq_ignore_ascii_case(b"host")).map(|(_, value)| value)
    }

    /// The headers without `Host` and those about an HTTP/1.1 connection (RFC 9113, 8.2.2).
    pub fn end_to_end_headers(self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        const LEFT_OUT: [&str; 6] = [
            "host",
            "connection",
            "transfer-encoding",
            "upgrade",
            "keep-alive",
            "proxy-connection",
        ];
        self.headers().filter(|(name, value)| {
            let is_left_out =
                LEFT_OUT.iter().any(|other| name.eq_ignore_ascii_case(other.as_bytes()));
            !is_left_out && (!name.eq_ignore_ascii_case(b"te") || *value == b"trailers")
        })
    }

    /// The body, without chunk framing. It is not copied.
    pub fn body(self) -> Bytes {
        self.layout.unchunked.clone().unwrap_or_else(|| self.text.slice(self.layout.body.clone()))
    }

    /// Whether its reply has no body, whatever the reply's headers say.
    #[inline]
    pub fn is_head(self) -> bool {
        self.layout.is_head
    }

    /// Whether it asks the server to close the connection.
    #[inline]
    pub fn closes(self) -> bool {
        self.layout.closes
    }
}
