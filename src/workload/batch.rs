//! Requests as the HTTP/1.1 bytes that go on the wire. Other clients convert from this form.

use bytes::Bytes;

use super::Keep;
use crate::plan::{Header, Plan};

/// One or more requests that are written together.
#[derive(Debug, Clone, Default)]
pub struct Batch {
    pub wire: Bytes,
    pub parts: Vec<Part>,
    /// What of each reply the user wants to see.
    pub keep: Keep,
    /// The whole run sends these same bytes, so what is derived from them may be kept.
    pub lasting: bool,
}

/// One request of a [`Batch`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Part {
    /// Where it ends in the batch's bytes.
    pub end: usize,
    /// It is a HEAD request, whose reply has no body whatever its headers say.
    pub is_head: bool,
    /// It asks the server to close the connection.
    pub closes: bool,
}

impl Batch {
    /// Where request `index` begins in `wire`. One past the last gives the end.
    #[inline]
    pub fn offset(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |previous| self.parts[previous].end)
    }
}

/// The headers of the plan's request in the order sent, one per name, without `Content-Length`.
pub(super) fn plan_headers(plan: &Plan) -> Vec<Header> {
    let Plan { target, request, route, .. } = plan;
    let proxy_auth =
        route.proxy.as_ref().filter(|_| plan.proxy_forwards()).and_then(|proxy| proxy.basic_auth());
    let header =
        |name, value: &str| Header::new(name, value).expect("a host and base64 are valid values");
    let defaults = [
        Some(header("Host", target.authority())),
        target.basic_auth().map(|value| header("Authorization", &value)),
        proxy_auth.map(|value| header("Proxy-Authorization", &value)),
    ];
    let given = request.headers.iter().filter(|header| !header.is("content-length")).cloned();
    let close = request.no_keepalive.then(|| header("Connection", "close"));

    let mut headers: Vec<Header> = Vec::new();
    for header in defaults.into_iter().flatten().chain(given).chain(close) {
        match headers.iter_mut().find(|earlier| earlier.is(header.name())) {
            Some(earlier) => *earlier = header,
            None => headers.push(header),
        }
    }
    headers
}
