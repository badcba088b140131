//! A reply's body without its `Content-Encoding`, as checks read it.

use std::borrow::Cow;
use std::io::Read;

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use ruzstd::decoding::StreamingDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};

use super::reply::{MAX_KEPT_BODY, Reply};
use crate::metrics::Rejection;

pub fn body(reply: &Reply) -> Result<Cow<'_, [u8]>, Rejection> {
    let lists = reply.header_values("content-encoding");
    let codings: Vec<_> = lists.flat_map(|list| list.split(|byte| *byte == b',')).collect();
    let mut body = Cow::Borrowed(reply.body());
    // The header lists the codings in the order in which they were applied.
    for coding in codings.into_iter().rev().filter(|_| !reply.body().is_empty()) {
        body = match coding.trim_ascii().to_ascii_lowercase().as_slice() {
            b"gzip" | b"x-gzip" => read(MultiGzDecoder::new(&*body))?,
            // Some servers leave out zlib's wrapper, and browsers accept that.
            b"deflate" => {
                read(ZlibDecoder::new(&*body)).or_else(|_| read(DeflateDecoder::new(&*body)))?
            }
            b"br" => read(brotli_decompressor::Decompressor::new(&*body, 4096))?,
            b"zstd" => zstd_frames(&body)?,
            b"compress" | b"dcb" | b"dcz" => return Err(Rejection::Compressed),
            // Browsers ignore `identity` and mistakes such as `utf-8`.
            _ => continue,
        }
        .into();
    }
    Ok(body)
}

fn read(decoder: impl Read) -> Result<Vec<u8>, Rejection> {
    append(decoder, Vec::new())
}

fn append(decoder: impl Read, mut plain: Vec<u8>) -> Result<Vec<u8>, Rejection> {
    let room = MAX_KEPT_BODY - plain.len();
    match decoder.take(room as u64 + 1).read_to_end(&mut plain) {
        Ok(added) if added <= room => Ok(plain),
        _ => Err(Rejection::Undecodable),
    }
}

/// A body may hold several frames, some of which are to be skipped (RFC 8878, 3).
fn zstd_frames(mut rest: &[u8]) -> Result<Vec<u8>, Rejection> {
    let mut plain = Vec::new();
    while !rest.is_empty() {
        match StreamingDecoder::new_with_max_window_size(&mut rest, MAX_KEPT_BODY as u64) {
            Ok(frame) => plain = append(frame, plain)?,
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => rest = rest.get(length as usize..).ok_or(Rejection::Undecodable)?,
            Err(_) => return Err(Rejection::Undecodable),
        }
    }
    Ok(plain)
}
