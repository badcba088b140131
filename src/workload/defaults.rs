//! What the plan gives every request: its headers, and for a proxy, the start of its target.

use http::Method;

use crate::message::BatchWriter;
use crate::plan::{Header, Plan, multipart};

pub struct RequestDefaults {
    /// What comes before the path. It is empty unless the request is for a proxy.
    pub prefix: String,
    /// They are in the order sent, one for each name, without `Content-Length`.
    pub headers: Vec<Header>,
}

impl RequestDefaults {
    pub fn new(plan: &Plan) -> Self {
        let Plan { target, request, route, .. } = plan;
        let proxy = route.proxy.as_ref().filter(|_| plan.proxy_forwards());
        let header =
            |name, value: &str| Header::new(name, value).expect("each is made of valid values");
        let defaults = [
            Some(header("Host", target.authority())),
            target.basic_auth().map(|value| header("Authorization", &value)),
            proxy
                .and_then(|proxy| proxy.basic_auth())
                .map(|value| header("Proxy-Authorization", &value)),
            request.compressed.then(|| header("Accept-Encoding", "gzip, br, zstd")),
        ];
        // As in curl, a type that -H gives gets the boundary too.
        let form_type =
            (!plan.source.form.is_empty()).then(|| match request.header("content-type") {
                Some(own) => {
                    header("Content-Type", &format!("{own}; boundary={}", *multipart::BOUNDARY))
                }
                None => header("Content-Type", &multipart::CONTENT_TYPE),
            });
        let given = request.headers.iter().filter(|header| !header.is("content-length")).cloned();
        let close = request.no_keepalive.then(|| header("Connection", "close"));

        let mut headers: Vec<Header> = Vec::new();
        for header in defaults.into_iter().flatten().chain(given).chain(form_type).chain(close) {
            match headers.iter_mut().find(|earlier| earlier.is(header.name())) {
                Some(earlier) => *earlier = header,
                None => headers.push(header),
            }
        }
        let prefix = proxy.map(|_| format!("http://{}", target.authority())).unwrap_or_default();
        Self { prefix, headers }
    }

    /// Writes a whole request. Its `own` headers replace those of the plan that have the same name.
    pub fn write(
        &self,
        out: &mut BatchWriter,
        method: &Method,
        [base, path]: [&[u8]; 2],
        own: &[Header],
        body: Option<&[u8]>,
    ) {
        out.begin(method, &[self.prefix.as_bytes(), base, path]);
        let common =
            self.headers.iter().filter(|header| !own.iter().any(|it| it.is(header.name())));
        for header in common.chain(own) {
            out.header(header.name().as_bytes(), header.value().as_bytes());
        }
        out.end(body);
    }
}
