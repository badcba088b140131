//! Finds the requests in the bytes that a script returns. Bytes that the server would wait for
//! more of, or that are not HTTP, are refused here, so that they cannot hang a connection.

use std::mem::MaybeUninit;

use httparse::{Header, ParserConfig, Request, Status};

use crate::workload::Part;
use crate::workload::encoder::asks_to_close;

const MOST_FIELDS: usize = 120;
const UNFINISHED: &str = "its head does not end in an empty line";
const BAD_CHUNKS: &str = "its chunked body is malformed or unfinished";

pub fn split(bytes: &[u8], parts: &mut Vec<Part>) -> Result<(), &'static str> {
    parts.clear();
    let mut start = 0;
    while start < bytes.len() || parts.is_empty() {
        let mut part =
            first_request(&bytes[start..]).map_err(|problem| match parts.is_empty() {
                true => problem,
                false => {
                    "what follows a request is not another whole one; check its Content-Length"
                }
            })?;
        part.end += start;
        part.end +=
            bytes[part.end..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        start = part.end;
        parts.push(part);
    }
    Ok(())
}

fn first_request(bytes: &[u8]) -> Result<Part, &'static str> {
    let mut fields = [const { MaybeUninit::uninit() }; MOST_FIELDS];
    let mut request = Request::new(&mut []);
    let parsed = ParserConfig::default()
        .allow_multiple_spaces_in_request_line_delimiters(true)
        .parse_request_with_uninit_headers(&mut request, bytes, &mut fields);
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
    let (mut length, mut is_chunked, mut closes) = (None, false, false);
    for Header { name, value } in request.headers.iter() {
        if name.eq_ignore_ascii_case("content-length") {
            length = Some(*value);
        }
        is_chunked |= name.eq_ignore_ascii_case("transfer-encoding");
        closes |= asks_to_close(name, value);
    }
    let body = match length {
        // Transfer-Encoding overrides a length (RFC 9112, 6.3).
        _ if is_chunked => chunked_length(&bytes[head..]).ok_or(BAD_CHUNKS)?,
        None => 0,
        Some(digits) => (str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()))
            .filter(|length| *length <= bytes.len() - head)
            .ok_or("its body is shorter than its Content-Length")?,
    };
    Ok(Part { end: head + body, is_head: request.method == Some("HEAD"), closes })
}

fn chunked_length(body: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        let Status::Complete((line, size)) = httparse::parse_chunk_size(body.get(at..)?).ok()?
        else {
            return None;
        };
        at += line;
        if size == 0 {
            // From the size line's own end, so that this also holds without trailers.
            return Some(at + 2 + memchr::memmem::find(&body[at - 2..], b"\r\n\r\n")?);
        }
        at = at.checked_add(size.try_into().ok()?)?.checked_add(2)?;
        body.get(at - 2..at).filter(|end| end == b"\r\n")?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends(text: &str) -> Result<Vec<usize>, &'static str> {
        let mut parts = Vec::new();
        split(text.as_bytes(), &mut parts).map(|()| parts.iter().map(|part| part.end).collect())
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
