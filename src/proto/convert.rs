//! From a request's HTTP/1.1 bytes to the typed request that hyper and h2 take.

use bytes::Bytes;
use http::header::{CONNECTION, HOST, TE, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderName, HeaderValue, Method, Request, Uri, Version};

use super::MAX_HEAD_FIELDS;
use crate::plan::Client;
use crate::workload::Batch;

/// Converts requests, and keeps the one that the whole run sends.
#[derive(Default)]
pub struct Converter {
    lasting: Option<Request<Bytes>>,
}

/// How a request is addressed.
#[derive(Debug, Clone, Copy)]
pub enum Form {
    Http1,
    Http2 { tls: bool },
}

impl Converter {
    /// The batch's only request. `None` if the `http` crate refuses it.
    pub fn convert(&mut self, batch: &Batch, form: Form) -> Option<Request<Bytes>> {
        if !batch.lasting {
            return convert(&batch.wire, form);
        }
        if self.lasting.is_none() {
            self.lasting = convert(&batch.wire, form);
        }
        self.lasting.clone()
    }
}

/// Says up front if the plan's client cannot send requests like `sample`.
pub fn check_convertible(sample: &Batch, client: Client) -> Result<(), &'static str> {
    let form = match client {
        Client::Tuned => return Ok(()),
        Client::Hyper => Form::Http1,
        Client::Http2 => Form::Http2 { tls: false },
    };
    convert(&sample.wire, form).map(drop).ok_or(
        "--client hyper and --http2 need a valid URL and Host: write characters such as < > ` as %3C %3E %60",
    )
}

fn convert(wire: &Bytes, form: Form) -> Option<Request<Bytes>> {
    let mut fields = Box::<[httparse::Header]>::new_uninit_slice(MAX_HEAD_FIELDS);
    let mut head = httparse::Request::new(&mut []);
    let httparse::Status::Complete(length) =
        head.parse_with_uninit_headers(wire, &mut fields).ok()?
    else {
        return None;
    };
    // A copy of the head alone, shared by no other thread: each use of a value counts a reference.
    let own = Bytes::copy_from_slice(&wire[..length]);
    let owned = |part: &[u8]| {
        let start =
            part.as_ptr().addr().saturating_sub(wire.as_ptr().addr()).min(length - part.len());
        own.slice(start..start + part.len())
    };
    let mut request = Request::new(wire.slice(length..));
    *request.method_mut() = Method::from_bytes(head.method?.as_bytes()).ok()?;
    *request.uri_mut() = Uri::from_maybe_shared(owned(head.path?.as_bytes())).ok()?;
    for field in head.headers.iter() {
        let name = HeaderName::from_bytes(field.name.as_bytes()).ok()?;
        request
            .headers_mut()
            .append(name, HeaderValue::from_maybe_shared(owned(field.value)).ok()?);
    }
    if let Form::Http2 { tls } = form {
        address_for_http2(&mut request, tls)?;
    }
    Some(request)
}

/// `Host` becomes `:authority`, and headers about the HTTP/1.1 connection go (RFC 9113, 8.2.2).
fn address_for_http2(request: &mut Request<Bytes>, tls: bool) -> Option<()> {
    let headers = request.headers_mut();
    let host = headers.remove(HOST)?;
    for name in [
        CONNECTION.as_str(),
        TRANSFER_ENCODING.as_str(),
        UPGRADE.as_str(),
        "keep-alive",
        "proxy-connection",
    ] {
        headers.remove(name);
    }
    if headers.get(TE).is_some_and(|value| value != "trailers") {
        headers.remove(TE);
    }
    let uri = Uri::builder()
        .scheme(if tls { "https" } else { "http" })
        .authority(host.as_bytes())
        .path_and_query(request.uri().path_and_query()?.clone());
    *request.uri_mut() = uri.build().ok()?;
    *request.version_mut() = Version::HTTP_2;
    Some(())
}
