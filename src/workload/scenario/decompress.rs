//! A reply's body without its `Content-Encoding`, as a step's checks read it.

use std::borrow::Cow;
use std::io::Read;

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

use crate::message::MAX_KEPT_BODY;
use crate::message::Reply;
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
            b"br" | b"zstd" | b"compress" => return Err(Rejection::Compressed),
            // Browsers ignore `identity` and mistakes such as `utf-8`.
            _ => continue,
        }
        .into();
    }
    Ok(body)
}

fn read(decoder: impl Read) -> Result<Vec<u8>, Rejection> {
    let mut plain = Vec::new();
    match decoder.take(MAX_KEPT_BODY as u64 + 1).read_to_end(&mut plain) {
        Ok(..=MAX_KEPT_BODY) => Ok(plain),
        _ => Err(Rejection::Undecodable),
    }
}
