//! From a request to the typed one that hyper and the h2 crate take.

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method, Uri, Version};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use crate::message::{Batch, Request};

/// `http::Uri` cannot hold these, so they are encoded as a browser does it.
const REFUSED_IN_PATH: &AsciiSet = &CONTROLS.add(b'<').add(b'>').add(b'`');
const REFUSED_IN_QUERY: &AsciiSet = &CONTROLS.add(b'<').add(b'>').add(b'"');

/// Converts requests, and keeps the one that the whole run sends.
#[derive(Default)]
pub struct Converter {
    fixed: Option<http::Request<Bytes>>,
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
        if !batch.fixed {
            return convert(batch.request(0), form);
        }
        if self.fixed.is_none() {
            self.fixed = convert(batch.request(0), form);
        }
        self.fixed.clone()
    }
}

pub fn convert(request: Request<'_>, form: Form) -> Option<http::Request<Bytes>> {
    let mut typed = http::Request::new(request.body());
    *typed.method_mut() = Method::from_bytes(request.method()).ok()?;
    let append = |(name, value)| {
        let (name, value) =
            (HeaderName::from_bytes(name).ok()?, HeaderValue::from_bytes(value).ok()?);
        typed.headers_mut().try_append(name, value).ok().map(drop)
    };
    match form {
        Form::Http1 => {
            request.headers().try_for_each(append)?;
            *typed.uri_mut() = encoded(request.target()).try_into().ok()?;
        }
        Form::Http2 { tls } => {
            request.end_to_end_headers().try_for_each(append)?;
            let uri = Uri::builder().scheme(if tls { "https" } else { "http" });
            let uri = uri.authority(request.authority()?).path_and_query(encoded(request.path()));
            *typed.uri_mut() = uri.build().ok()?;
            *typed.version_mut() = Version::HTTP_2;
        }
    }
    Some(typed)
}

fn encoded(target: &[u8]) -> String {
    let (path, query) = target.split_at(memchr::memchr(b'?', target).unwrap_or(target.len()));
    percent_encode(path, REFUSED_IN_PATH).chain(percent_encode(query, REFUSED_IN_QUERY)).collect()
}
