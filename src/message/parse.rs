//! Finds the requests in HTTP/1.1 bytes, as a script returns them. Bytes that the server would wait
//! for more of, or that are not HTTP, are refused here, so that they cannot hang a connection.

use std::mem::MaybeUninit;

use bytes::Bytes;
use httparse::{ParserConfig, Status};

use super::batch::Batch;
use super::fields::decimal;
use super::request::{FieldPlace, Layout};
use crate::plan::Header;

const MOST_FIELDS: usize = 120;
const UNFINISHED: &str = "its head does not end in an empty line";
const BAD_CHUNKS: &str = "its chunked body is malformed or unfinished";
const BAD_SEQUEL: &str =
    "what follows a request is not another whole one; check its Content-Length";

/// The batch is sent over HTTP/1.1 byte for byte as `text` has it.
pub fn parse_requests(text: Bytes) -> Result<Batch, &'static str> {
    let (mut fields, mut layouts, mut start) = (Vec::new(), Vec::with_capacity(1), 0);
    while start < text.len() || layouts.is_empty() {
        let layout = request_at(&text, start, &mut fields)
            .map_err(|problem| if layouts.is_empty() { problem } else { BAD_SEQUEL })?;
        start = layout.end;
        layouts.push(layout);
    }
    Ok(Batch { text, fields, layouts, ..Batch::default() })
}

fn request_at(
    text: &[u8],
    start: usize,
    fields: &mut Vec<FieldPlace>,
) -> Result<Layout, &'static str> {
    let mut headers = [const { MaybeUninit::uninit() }; MOST_FIELDS];
    let mut request = httparse::Request::new(&mut []);
    let parsed = ParserConfig::default()
        .allow_multiple_spaces_in_request_line_delimiters(true)
        .parse_request_with_uninit_headers(&mut request, &text[start..], &mut headers);
    let head = match parsed {
        Ok(Status::Complete(length)) => length,
        Ok(Status::Partial) => return Err(UNFINISHED),
        Err(httparse::Error::TooManyHeaders) => return Err("it has over 120 headers"),
        Err(httparse::Error::HeaderName | httparse::Error::HeaderValue) => {
            return Err("a header is malformed");
        }
        Err(_) => {
            return Err(
                "its first line is not 'METHOD path HTTP/1.1'; write a space in a path as %20",
            );
        }
    };
    // httparse's parts borrow from the text, unless they are empty.
    let place = |part: &[u8]| {
        let start = part.first().and_then(|first| text.element_offset(first)).unwrap_or(0);
        start..start + part.len()
    };
    let mut layout = Layout {
        method: place(request.method.unwrap_or_default().as_bytes()),
        target: place(request.path.unwrap_or_default().as_bytes()),
        fields: fields.len()..fields.len() + request.headers.len(),
        is_head: request.method == Some("HEAD"),
        ..Layout::default()
    };
    let (mut length, mut is_chunked) = (None, false);
    for httparse::Header { name, value } in request.headers.iter() {
        if name.eq_ignore_ascii_case("content-length") {
            length = Some(*value);
        }
        is_chunked |= name.eq_ignore_ascii_case("transfer-encoding");
        layout.closes |= Header::asks_to_close(name.as_bytes(), value);
        fields.push((place(name.as_bytes()), place(value)));
    }
    let rest = &text[start + head..];
    let length = match length {
        // Transfer-Encoding overrides a length (RFC 9112, 6.3).
        _ if is_chunked => {
            let (body, length) = unchunk(rest).ok_or(BAD_CHUNKS)?;
            layout.unchunked = Some(body.into());
            length
        }
        None => 0,
        Some(digits) => (decimal(digits).filter(|length| *length <= rest.len() as u64))
            .ok_or("its body is shorter than its Content-Length")? as usize,
    };
    layout.body = start + head..start + head + length;
    // A script may end its request with line breaks that are no part of the body.
    let breaks = rest[length..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n'));
    layout.end = layout.body.end + breaks.count();
    Ok(layout)
}

/// The body within chunk framing, and the length of the framed form with its trailers.
fn unchunk(framed: &[u8]) -> Option<(Vec<u8>, usize)> {
    let (mut body, mut at) = (Vec::new(), 0);
    loop {
        let Status::Complete((line, size)) = httparse::parse_chunk_size(&framed[at..]).ok()? else {
            return None;
        };
        at += line;
        if size == 0 {
            // This searches from the size line's own end, so that it also holds without trailers.
            return Some((body, at + 2 + memchr::memmem::find(&framed[at - 2..], b"\r\n\r\n")?));
        }
        let (chunk, rest) = framed[at..].split_at_checked(size.try_into().ok()?)?;
        body.extend_from_slice(chunk);
        at = framed.len() - rest.strip_prefix(b"\r\n")?.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends(text: &str) -> Result<Vec<usize>, &'static str> {
        let batch = parse_requests(Bytes::copy_from_slice(text.as_bytes()))?;
        Ok(batch.layouts.iter().map(|layout| layout.end).collect())
    }

    #[test]
    fn each_request_ends_after_its_body() {
        let requests = [
            "GET / HTTP/1.1\r\nHost:h\r\n\r\n",
            "POST http://h/a HTTP/1.1\r\ncontent-length: 18\r\n\r\nGET / HTTP/1.1\r\n\r\n\r\n",
            "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n",
            "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nA: b\r\n\r\n",
        ];
        let expected = (1..=requests.len()).map(|count| requests[..count].concat().len()).collect();
        assert_eq!(ends(&requests.concat()), Ok(expected));
    }

    #[test]
    fn what_would_leave_the_server_waiting_is_refused() {
        for text in [
            "",
            "hello",
            "GET / HTTP/1.1\r\nHost: h\r\n",
            "GET /a b HTTP/1.1\r\n\r\n",
            "POST / HTTP/1.1\r\nContent-Length: 5\r\n\r\nab",
            "POST / HTTP/1.1\r\n\r\nbody",
            "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nffffffffffffffff\r\nab",
        ] {
            assert!(ends(text).is_err(), "{text:?}");
        }
    }
}
