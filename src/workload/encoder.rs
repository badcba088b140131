//! Writes requests to the plan's server, with the plan's headers.

use http::Method;

use super::Part;
use crate::plan::{Header, Plan};

pub struct RequestEncoder {
    /// What comes before the path: nothing, or the URL's start for a proxy.
    origin: String,
    /// In the order sent, one per name, without `Content-Length`.
    pub headers: Vec<Header>,
    /// Each request asks the server to close its connection.
    pub closes: bool,
}

impl RequestEncoder {
    pub fn new(plan: &Plan) -> Self {
        let Plan { target, request, route, .. } = plan;
        let proxy = route.proxy.as_ref().filter(|_| plan.proxy_forwards());
        let header = |name, value: &str| {
            Header::new(name, value).expect("a host and base64 are valid values")
        };
        let defaults = [
            Some(header("Host", target.authority())),
            target.basic_auth().map(|value| header("Authorization", &value)),
            proxy
                .and_then(|proxy| proxy.basic_auth())
                .map(|value| header("Proxy-Authorization", &value)),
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
        let origin = proxy.map(|_| format!("http://{}", target.authority())).unwrap_or_default();
        Self { origin, headers, closes: request.closes() }
    }

    /// The request line, whose path comes in parts.
    pub fn begin(&self, out: &mut Vec<u8>, method: &Method, path: [&[u8]; 2]) {
        let line = [
            method.as_str().as_bytes(),
            b" ",
            self.origin.as_bytes(),
            path[0],
            path[1],
            b" HTTP/1.1\r\n",
        ];
        line.into_iter().for_each(|part| out.extend_from_slice(part));
    }

    /// A whole request. Its `own` headers replace those of the plan that have the same name.
    pub fn write(
        &self,
        out: &mut Vec<u8>,
        method: &Method,
        path: [&[u8]; 2],
        own: &[Header],
        body: Option<&[u8]>,
    ) -> Part {
        self.begin(out, method, path);
        let common =
            self.headers.iter().filter(|header| !own.iter().any(|it| it.is(header.name())));
        for header in common.chain(own) {
            write_header(out, header.name(), header.value().as_bytes());
        }
        finish(out, method, body);
        let closes =
            own.iter().any(|header| asks_to_close(header.name(), header.value().as_bytes()));
        Part { end: out.len(), is_head: method == Method::HEAD, closes: closes || self.closes }
    }
}

/// Whether this header of a request asks the server to close the connection.
pub fn asks_to_close(name: &str, value: &[u8]) -> bool {
    name.eq_ignore_ascii_case("connection")
        && value
            .split(|byte| *byte == b',')
            .any(|it| it.trim_ascii().eq_ignore_ascii_case(b"close"))
}

pub fn write_header(out: &mut Vec<u8>, name: &str, value: &[u8]) {
    [name.as_bytes(), b": ", value, b"\r\n"]
        .into_iter()
        .for_each(|part| out.extend_from_slice(part));
}

/// The body's length, the end of the head, and the body.
pub fn finish(out: &mut Vec<u8>, method: &Method, body: Option<&[u8]>) {
    // Without a length, some servers answer these methods with 411.
    if body.is_some() || matches!(*method, Method::POST | Method::PUT | Method::PATCH) {
        write_header(
            out,
            "Content-Length",
            itoa::Buffer::new().format(body.map_or(0, <[u8]>::len)).as_bytes(),
        );
    }
    out.extend_from_slice(b"\r\n");
    out.extend_from_slice(body.unwrap_or_default());
}
