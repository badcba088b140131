//! A reply's head, and what it says about the body and the connection (RFC 9112, 6.3).

use std::mem::MaybeUninit;

use httparse::{Header, ParserConfig, Response, Status};

use crate::proto::MAX_HEAD_FIELDS;
use crate::results::Cause;
use crate::workload::Reply;

/// Enough for nearly every reply, and cheap to have on the stack.
const USUAL_FIELDS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    /// A 1xx reply: another head follows.
    Interim,
    Length(u64),
    Chunked,
    UntilClose,
}

#[derive(Debug, Clone, Copy)]
pub struct Head {
    pub length: usize,
    pub framing: Framing,
    pub reusable: bool,
}

/// Parses the head that `bytes` starts with into `reply`, or gives `None` if it is not all there.
#[inline]
pub fn parse(bytes: &[u8], bodiless: bool, reply: &mut Reply) -> Result<Option<Head>, Cause> {
    match parse_with(bytes, &mut [const { MaybeUninit::uninit() }; USUAL_FIELDS], bodiless, reply) {
        Err(Cause::HeadTooLarge) => parse_many_fields(bytes, bodiless, reply),
        Err(Cause::Malformed) => parse_mended(bytes, bodiless, reply),
        outcome => outcome,
    }
}

/// Browsers and curl take `http/1.1`, and control bytes within a line. httparse does not.
#[cold]
fn parse_mended(bytes: &[u8], bodiless: bool, reply: &mut Reply) -> Result<Option<Head>, Cause> {
    // Whether a last CR ends its line is not known yet.
    let mut mended = bytes.strip_suffix(b"\r").unwrap_or(bytes).to_vec();
    let length = mended.len();
    mended[..length.min("HTTP".len())].make_ascii_uppercase();
    for (at, byte) in mended.iter_mut().enumerate() {
        let ends_line = matches!(bytes[at..], [b'\n', ..] | [b'\r', b'\n', ..]);
        if byte.is_ascii_control() && !ends_line {
            *byte = b' ';
        }
    }
    parse_many_fields(&mended, bodiless, reply)
}

#[cold]
fn parse_many_fields(
    bytes: &[u8],
    bodiless: bool,
    reply: &mut Reply,
) -> Result<Option<Head>, Cause> {
    parse_with(bytes, &mut Box::new_uninit_slice(MAX_HEAD_FIELDS), bodiless, reply)
}

#[inline(always)]
fn parse_with<'a>(
    bytes: &'a [u8],
    fields: &mut [MaybeUninit<Header<'a>>],
    bodiless: bool,
    reply: &mut Reply,
) -> Result<Option<Head>, Cause> {
    let mut response = Response::new(&mut []);
    let parsed = ParserConfig::default()
        .allow_multiple_spaces_in_response_status_delimiters(true)
        .allow_spaces_after_header_name_in_responses(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .ignore_invalid_headers_in_responses(true)
        .parse_response_with_uninit_headers(&mut response, bytes, fields);
    let length = match parsed {
        Ok(Status::Complete(length)) => length,
        Ok(Status::Partial) => return Ok(None),
        Err(httparse::Error::TooManyHeaders) => return Err(Cause::HeadTooLarge),
        Err(_) => return Err(Cause::Malformed),
    };
    let status = response.code.filter(|code| *code >= 100).ok_or(Cause::Malformed)?;
    let said = Said::by(response.headers);
    let framing = match status {
        100 | 102..200 => Framing::Interim,
        101 | 204 | 304 => Framing::Length(0),
        _ if bodiless => Framing::Length(0),
        _ => said.framing()?,
    };
    let persistent = !said.close && (response.version == Some(1) || said.keep_alive);
    reply.begin(status, response.headers.iter().map(|field| (field.name.as_bytes(), field.value)));
    Ok(Some(Head {
        length,
        framing,
        reusable: persistent && status != 101 && framing != Framing::UntilClose,
    }))
}

/// What the header fields say about framing.
#[derive(Default)]
struct Said {
    length: Option<u64>,
    bad_length: bool,
    /// With a `Transfer-Encoding`, whether its last coding is chunked.
    chunked: Option<bool>,
    close: bool,
    keep_alive: bool,
}

impl Said {
    #[inline]
    fn by(fields: &[Header<'_>]) -> Self {
        let mut said = Self::default();
        for Header { name, value } in fields {
            let items = || value.split(|byte| *byte == b',').map(<[u8]>::trim_ascii);
            if name.eq_ignore_ascii_case("content-length") {
                if let (None, length @ Some(_)) = (said.length, decimal(value)) {
                    said.length = length;
                    continue;
                }
                // Repeats are allowed if they agree.
                for length in items().map(decimal) {
                    said.bad_length |=
                        length.is_none() || said.length.is_some_and(|seen| Some(seen) != length);
                    said.length = length;
                }
            } else if name.eq_ignore_ascii_case("connection") {
                if *value == b"keep-alive" {
                    said.keep_alive = true;
                    continue;
                }
                for option in items() {
                    said.close |= option.eq_ignore_ascii_case(b"close");
                    said.keep_alive |= option.eq_ignore_ascii_case(b"keep-alive");
                }
            } else if name.eq_ignore_ascii_case("transfer-encoding") {
                said.chunked = items()
                    .rfind(|item| !item.is_empty())
                    .map(|last| last.eq_ignore_ascii_case(b"chunked"));
            }
        }
        said
    }

    fn framing(&self) -> Result<Framing, Cause> {
        match (self.chunked, self.length) {
            (Some(true), _) => Ok(Framing::Chunked),
            (None, _) if self.bad_length => Err(Cause::Malformed),
            (None, Some(length)) => Ok(Framing::Length(length)),
            _ => Ok(Framing::UntilClose),
        }
    }
}

/// Digits only: `str::parse` would take a sign.
fn decimal(digits: &[u8]) -> Option<u64> {
    digits.first()?;
    digits.iter().try_fold(0u64, |sum, digit| {
        sum.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into())
    })
}
