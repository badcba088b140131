//! A request in the parts that every version of HTTP has, read from its HTTP/1.1 bytes.

use std::mem::MaybeUninit;

use bytes::Bytes;
use httparse::{Header, ParserConfig, Status};

use super::MAX_HEAD_FIELDS;
use crate::workload::Batch;

pub struct Request<'a> {
    pub method: &'a str,
    pub scheme: &'a str,
    /// The value of `Host`.
    pub authority: Option<&'a [u8]>,
    /// The request's target as it was written: a path and query, or a whole URL for a proxy.
    pub target: &'a str,
    /// All of them, `Host` included.
    pub headers: &'a [Header<'a>],
    /// Without chunk framing.
    pub body: Bytes,
    /// The whole run sends this same request.
    pub fixed: bool,
}

impl Request<'_> {
    /// Lends the batch's only request to `visit`. It gives `None` if the bytes are no request.
    #[inline(never)]
    pub fn of_batch<T>(
        batch: &Batch,
        scheme: &str,
        visit: impl FnOnce(Request<'_>) -> Option<T>,
    ) -> Option<T> {
        let mut fields = [const { MaybeUninit::uninit() }; MAX_HEAD_FIELDS];
        let mut head = httparse::Request::new(&mut []);
        let parsed = ParserConfig::default()
            .allow_multiple_spaces_in_request_line_delimiters(true)
            .parse_request_with_uninit_headers(&mut head, &batch.wire, &mut fields);
        let Status::Complete(length) = parsed.ok()? else { return None };
        let value_of = |name| {
            let mut fields = head.headers.iter();
            fields.find(|field| field.name.eq_ignore_ascii_case(name)).map(|field| field.value)
        };
        let rest = &batch.wire[length..];
        let body = match (value_of("transfer-encoding"), value_of("content-length")) {
            (Some(_), _) => without_chunk_framing(rest)?.into(),
            // A script may end its request with line breaks that are no part of the body.
            (None, Some(digits)) => {
                batch.wire.slice_ref(rest.get(..str::from_utf8(digits).ok()?.parse().ok()?)?)
            }
            (None, None) => Bytes::new(),
        };
        visit(Request {
            method: head.method?,
            scheme,
            authority: value_of("host"),
            target: head.path?,
            headers: head.headers,
            body,
            fixed: batch.lasting,
        })
    }

    /// The path and query.
    pub fn path(&self) -> &str {
        match self.target.split_once("://") {
            Some((_, rest)) if !self.target.starts_with('/') => {
                rest.find('/').map_or("/", |start| &rest[start..])
            }
            _ => self.target,
        }
    }

    /// The headers without `Host` and those about an HTTP/1.1 connection (RFC 9113, 8.2.2).
    pub fn http2_headers(&self) -> impl Iterator<Item = (&str, &[u8])> {
        const LEFT_OUT: [&str; 6] = [
            "host",
            "connection",
            "transfer-encoding",
            "upgrade",
            "keep-alive",
            "proxy-connection",
        ];
        self.headers.iter().map(|field| (field.name, field.value)).filter(|(name, value)| {
            let is_left_out = LEFT_OUT.iter().any(|other| name.eq_ignore_ascii_case(other));
            !is_left_out && (!name.eq_ignore_ascii_case("te") || *value == b"trailers")
        })
    }
}

fn without_chunk_framing(mut framed: &[u8]) -> Option<Vec<u8>> {
    let mut body = Vec::with_capacity(framed.len());
    loop {
        let Status::Complete((line, size)) = httparse::parse_chunk_size(framed).ok()? else {
            return None;
        };
        if size == 0 {
            return Some(body);
        }
        let (chunk, rest) = framed[line..].split_at_checked(size.try_into().ok()?)?;
        body.extend_from_slice(chunk);
        framed = rest.get("\r\n".len()..)?;
    }
}
