//! From a request to the typed one that hyper and the h2 crate take.

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method, Uri, Version};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::request::Request;
use crate::plan::Client;
use crate::workload::Batch;

/// `http::Uri` cannot hold these, so they are encoded as a browser does it.
const REFUSED_IN_PATH: &AsciiSet = &CONTROLS.add(b'<').add(b'>').add(b'`');
const REFUSED_IN_QUERY: &AsciiSet = &CONTROLS.add(b'<').add(b'>').add(b'"');

/// Converts requests, and keeps the one that the whole run sends.
#[derive(Default)]
pub struct Converter {
    lasting: Option<http::Request<Bytes>>,
}

/// How a request is addressed.
#[derive(Debug, Clone, Copy)]
pub enum Form {
    Http1,
    Http2 { tls: bool },
}

impl Converter {
    /// The batch's only request. `None` if the `http` crate refuses it.
    pub fn convert(&mut self, batch: &Batch, form: Form) -> Option<http::Request<Bytes>> {
        if !batch.lasting {
            return convert(batch, form);
        }
        if self.lasting.is_none() {
            self.lasting = convert(batch, form);
        }
        self.lasting.clone()
    }
}

/// Says up front if the plan's client cannot send requests like `sample`.
pub fn check_convertible(sample: &Batch, client: Client) -> Result<(), &'static str> {
    let can_send = match client {
        Client::Tuned => true,
        Client::Hyper => convert(sample, Form::Http1).is_some(),
        Client::Http2 => Request::of_batch(sample, "http", |r| r.authority.map(drop)).is_some(),
        Client::HyperHttp2 => convert(sample, Form::Http2 { tls: false }).is_some(),
    };
    can_send.then_some(()).ok_or("--client hyper and --http2 need a valid URL and Host header")
}

fn convert(batch: &Batch, form: Form) -> Option<http::Request<Bytes>> {
    let scheme = if matches!(form, Form::Http2 { tls: true }) { "https" } else { "http" };
    Request::of_batch(batch, scheme, |request| {
        let mut typed = http::Request::new(request.body.clone());
        *typed.method_mut() = Method::from_bytes(request.method.as_bytes()).ok()?;
        let mut append = |(name, value): (&str, &[u8])| {
            let name = HeaderName::from_bytes(name.as_bytes()).ok()?;
            typed
                .headers_mut()
                .try_append(name, HeaderValue::from_bytes(value).ok()?)
                .ok()
                .map(drop)
        };
        match form {
            Form::Http1 => {
                request.headers.iter().try_for_each(|field| append((field.name, field.value)))?;
                *typed.uri_mut() = encoded(request.target).try_into().ok()?;
            }
            Form::Http2 { .. } => {
                request.http2_headers().try_for_each(append)?;
                let uri = Uri::builder().scheme(request.scheme).authority(request.authority?);
                *typed.uri_mut() = uri.path_and_query(encoded(request.path())).build().ok()?;
                *typed.version_mut() = Version::HTTP_2;
            }
        }
        Some(typed)
    })
}

fn encoded(target: &str) -> String {
    let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
    let path = utf8_percent_encode(path, REFUSED_IN_PATH);
    path.chain(utf8_percent_encode(query, REFUSED_IN_QUERY)).collect()
}
