//! A reply's head, and what it says about the body and the connection (RFC 9112, 6.3).

use std::cell::RefCell;
use std::mem::MaybeUninit;

use httparse::{Header, ParserConfig, Response, Status};

use crate::message::{Fields, decimal, is_error_status};
use crate::message::{MAX_HEAD_FIELDS, Reply};
use crate::metrics::Cause;

/// This many fields are enough for nearly every reply, and are cheap to have on the stack.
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
    status: u16,
    pub framing: Framing,
    pub reusable: bool,
}

/// The last head that a worker parsed, and all that came of it. A server sends the same one many
/// times over, until its date changes.
#[derive(Default)]
struct CachedHead {
    bytes: Vec<u8>,
    options: ParseOptions,
    head: Option<Head>,
    /// The fields that the reply is given.
    fields: Fields,
}

/// What a head's meaning depends on besides its bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct ParseOptions {
    bodiless: bool,
    all_fields: bool,
}

thread_local! {
    static LAST: RefCell<CachedHead> = RefCell::default();
}

/// Parses the head that `bytes` starts with into `reply`, or gives `None` if it is not all there.
#[inline]
pub fn parse(bytes: &[u8], bodiless: bool, reply: &mut Reply) -> Result<Option<Head>, Cause> {
    let options = ParseOptions { bodiless, all_fields: reply.keeps_head() };
    LAST.with_borrow_mut(|last| {
        if !(last.head.is_some() && last.options == options && bytes.starts_with(&last.bytes)) {
            last.head = None;
            let Some(head) = parse_anew(bytes, options, &mut last.fields)? else { return Ok(None) };
            last.bytes.clear();
            last.bytes.extend_from_slice(&bytes[..head.length]);
            (last.options, last.head) = (options, Some(head));
        }
        Ok(last.head.inspect(|head| reply.head(head.status, last.fields.iter())))
    })
}

fn parse_anew(
    bytes: &[u8],
    options: ParseOptions,
    kept: &mut Fields,
) -> Result<Option<Head>, Cause> {
    match parse_with(bytes, &mut [const { MaybeUninit::uninit() }; USUAL_FIELDS], options, kept) {
        Err(Cause::HeadTooLarge) => parse_many_fields(bytes, options, kept),
        Err(Cause::Malformed) => parse_mended(bytes, options, kept),
        outcome => outcome,
    }
}

/// Browsers and curl take `http/1.1`, and control bytes within a line. httparse does not.
#[cold]
fn parse_mended(
    bytes: &[u8],
    options: ParseOptions,
    kept: &mut Fields,
) -> Result<Option<Head>, Cause> {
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
    parse_many_fields(&mended, options, kept)
}

#[cold]
fn parse_many_fields(
    bytes: &[u8],
    options: ParseOptions,
    kept: &mut Fields,
) -> Result<Option<Head>, Cause> {
    parse_with(bytes, &mut Box::new_uninit_slice(MAX_HEAD_FIELDS), options, kept)
}

#[inline(always)]
fn parse_with<'a>(
    bytes: &'a [u8],
    fields: &mut [MaybeUninit<Header<'a>>],
    options: ParseOptions,
    kept: &mut Fields,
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
    let found = FramingFields::of(response.headers);
    let framing = match status {
        100 | 102..200 => Framing::Interim,
        101 | 204 | 304 => Framing::Length(0),
        _ if options.bodiless => Framing::Length(0),
        _ => found.framing()?,
    };
    let persistent = !found.close && (response.version == Some(1) || found.keep_alive);
    kept.clear();
    for Header { name, value } in response.headers.iter() {
        if options.all_fields || is_error_status(status) || name.eq_ignore_ascii_case("grpc-status")
        {
            kept.push(name.as_bytes(), value);
        }
    }
    Ok(Some(Head {
        length,
        status,
        framing,
        reusable: persistent && status != 101 && framing != Framing::UntilClose,
    }))
}

/// What the header fields say about framing.
#[derive(Default)]
struct FramingFields {
    length: Option<u64>,
    bad_length: bool,
    /// With a `Transfer-Encoding`, whether its last coding is chunked.
    chunked: Option<bool>,
    close: bool,
    keep_alive: bool,
}

impl FramingFields {
    #[inline]
    fn of(fields: &[Header<'_>]) -> Self {
        let mut found = Self::default();
        for Header { name, value } in fields {
            let items = || value.split(|byte| *byte == b',').map(<[u8]>::trim_ascii);
            if name.eq_ignore_ascii_case("content-length") {
                if let (None, length @ Some(_)) = (found.length, decimal(value)) {
                    found.length = length;
                    continue;
                }
                // Repeats are allowed if they agree.
                for length in items().map(decimal) {
                    found.bad_length |=
                        length.is_none() || found.length.is_some_and(|seen| Some(seen) != length);
                    found.length = length;
                }
            } else if name.eq_ignore_ascii_case("connection") {
                if *value == b"keep-alive" {
                    found.keep_alive = true;
                    continue;
                }
                for option in items() {
                    found.close |= option.eq_ignore_ascii_case(b"close");
                    found.keep_alive |= option.eq_ignore_ascii_case(b"keep-alive");
                }
            } else if name.eq_ignore_ascii_case("transfer-encoding") {
                found.chunked = items()
                    .rfind(|item| !item.is_empty())
                    .map(|last| last.eq_ignore_ascii_case(b"chunked"));
            }
        }
        found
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
