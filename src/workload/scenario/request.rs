//! One user's current request, kept so that a redirect can send it again.

use http::Method;
use url::{Position, Url};

use super::Shared;
use super::cookies::CookieJar;
use super::values::Values;
use crate::message::{Batch, BatchWriter, Fields, IDLE_BUFFER_BYTES, Keep, Reply};
use crate::metrics::Rejection;
use crate::plan::{Body, Escape, Step};

/// The headers that go when a redirect drops the body (Fetch, "request-body-header name").
const BODY_HEADERS: [&str; 4] =
    ["content-encoding", "content-language", "content-location", "content-type"];

#[derive(Default)]
pub struct Request {
    method: Method,
    origin: usize,
    /// With the base, and the query.
    path: Vec<u8>,
    /// They leave out `Cookie` and `Content-Length`.
    headers: Fields,
    /// The `Cookie` values of the step or the shared headers, which follow the jar's.
    own_cookies: Vec<u8>,
    filled_body: Vec<u8>,
    has_body: bool,
    /// A redirect has turned it into a plain GET.
    is_plain_get: bool,
    jar: CookieJar,
}

impl Request {
    pub fn fill(
        &mut self,
        shared: &Shared,
        step: &Step,
        values: &mut Values,
        mut masked_path: Option<&mut Vec<u8>>,
    ) {
        (self.method, self.origin) = (step.method.clone(), shared.origin_of(step));
        self.is_plain_get = false;
        values.fill(shared, &step.path, &mut self.path, masked_path.as_deref_mut());
        for path in masked_path.into_iter().chain([&mut self.path]) {
            anchor(shared, step, path);
        }
        self.fill_headers(shared, step, values);
        self.has_body = step.body.is_some();
        if let Some(Body::Template(template)) = &step.body {
            values.fill(shared, template, &mut self.filled_body, None);
        }
    }

    fn fill_headers(&mut self, shared: &Shared, step: &Step, values: &mut Values) {
        // After a redirect to another server, only what describes the body is left of the step's.
        let is_at_home = self.origin == shared.origin_of(step);
        let own = step.headers.iter().filter(|(name, _)| is_at_home || is_of_body(name.as_bytes()));
        let is_own = |name: &str| own.clone().any(|(own, _)| own.eq_ignore_ascii_case(name));
        // A step's kind of body says more than a -H for all steps.
        let content_type = step.content_type.filter(|_| !is_own("content-type"));
        let common = shared.origins[self.origin].headers.iter().filter(|(name, _)| {
            !(is_own(name) || content_type.is_some() && name.eq_ignore_ascii_case("content-type"))
        });
        for (name, template) in common.chain(own.clone()) {
            // A shared header with a token is left out until a step has extracted that token.
            let is_stale = || template.variables().any(|variable| step.unset.contains(&variable));
            if !values.are_set(template.variables()) || step.once && is_stale() {
                continue;
            }
            if name.eq_ignore_ascii_case("cookie") {
                separate_cookies(&mut self.own_cookies);
                values.fill(shared, template, &mut self.own_cookies, None);
                continue;
            }
            self.headers.push_with(name.as_bytes(), |out| values.fill(shared, template, out, None));
        }
        if let Some(kind) = content_type {
            self.headers.push(b"Content-Type", kind.as_bytes());
        }
    }

    /// Empties the request when its step ends. A user who waits holds no large buffer.
    pub fn clear(&mut self) {
        let Self { path, headers, own_cookies, filled_body, .. } = self;
        headers.clear();
        if headers.capacity() > IDLE_BUFFER_BYTES {
            *headers = Fields::default();
        }
        for buffer in [path, own_cookies, filled_body] {
            buffer.clear();
            if buffer.capacity() > IDLE_BUFFER_BYTES {
                *buffer = Vec::new();
            }
        }
    }

    pub fn batch(&mut self, shared: &Shared, step: &Step, index: usize) -> Batch {
        // Most APIs set no cookie, and then no URL is ever parsed.
        let mut cookies = if self.jar.is_empty() {
            Vec::new()
        } else {
            self.jar.header(self.origin, &self.url(shared))
        };
        if !self.own_cookies.is_empty() {
            separate_cookies(&mut cookies);
            cookies.extend_from_slice(&self.own_cookies);
        }
        let body = step.body.as_ref().filter(|_| self.has_body).map(|body| match body {
            Body::Template(_) => self.filled_body.as_slice(),
            Body::File(bytes) => bytes,
        });
        let (count, bytes) = self.headers.size();
        let bytes = bytes + self.path.len() + cookies.len() + body.map_or(0, <[u8]>::len);
        let mut writer = BatchWriter::with_capacity(bytes, count + 2);
        writer.begin(&self.method, &[shared.origins[self.origin].prefix.as_bytes(), &self.path]);
        self.headers.iter().for_each(|(name, value)| writer.header(name, value));
        if !cookies.is_empty() {
            writer.header(b"Cookie", &cookies);
        }
        writer.end(body);

        let mut batch = writer.finish();
        let reads_body = step.reads_body() || shared.transcript.is_some();
        (batch.keep, batch.step) = (if reads_body { Keep::All } else { Keep::Head }, Some(index));
        batch.origin = self.origin;
        batch
    }

    fn url(&self, shared: &Shared) -> Url {
        let text = String::from_utf8_lossy(&self.path);
        let mut parts = text.splitn(2, '?');
        let mut url = shared.origins[self.origin].site.clone();
        url.set_path(parts.next().unwrap_or_default());
        url.set_query(parts.next());
        url
    }

    pub fn store_cookies(&mut self, shared: &Shared, reply: &Reply) {
        for line in reply.header_values("set-cookie").filter_map(|line| str::from_utf8(line).ok()) {
            self.jar.store(line, self.origin, &self.url(shared));
        }
    }

    pub fn cookie(&self, shared: &Shared, name: &str) -> Option<Vec<u8>> {
        self.jar.value(name, self.origin, &self.url(shared))
    }

    /// Becomes the request that a redirect asks for (Fetch, "HTTP-redirect fetch").
    pub fn redirect(
        &mut self,
        shared: &Shared,
        step: &Step,
        values: &mut Values,
        reply: &Reply,
    ) -> Result<(), Rejection> {
        let mut locations = reply.header_values("location");
        let location = locations.next().filter(|first| locations.all(|other| other == *first));
        // Bytes that are not UTF-8 go back to the server as they came, percent-encoded.
        let mut text = Vec::new();
        for chunk in location.ok_or(Rejection::Redirect)?.utf8_chunks() {
            text.extend_from_slice(chunk.valid().as_bytes());
            Escape::Path.write(chunk.invalid(), &mut text);
        }
        let to = self.url(shared).join(&String::from_utf8_lossy(&text)).ok();
        let to = to.ok_or(Rejection::Redirect)?;
        let origin = shared.origins.iter().position(|origin| origin.site.origin() == to.origin());
        let origin = origin.ok_or(Rejection::Redirect)?;
        if origin != std::mem::replace(&mut self.origin, origin) {
            self.headers.clear();
            self.own_cookies.clear();
            self.fill_headers(shared, step, values);
        }
        self.path = to[Position::BeforePath..Position::AfterQuery].into();
        self.is_plain_get |= match reply.status {
            301 | 302 => self.method == Method::POST,
            303 => self.method != Method::HEAD && (self.method != Method::GET || self.has_body),
            _ => false,
        };
        if self.is_plain_get {
            (self.method, self.has_body) = (Method::GET, false);
            for (name, value) in std::mem::take(&mut self.headers).iter() {
                if !is_of_body(name) {
                    self.headers.push(name, value);
                }
            }
        }
        Ok(())
    }
}

/// As in the Fetch standard, a reply without `Location` is the last one, whatever its status.
pub fn is_redirect(reply: &Reply) -> bool {
    matches!(reply.status, 301..=303 | 307 | 308)
        && reply.header_values("location").next().is_some()
}

fn is_of_body(header: &[u8]) -> bool {
    BODY_HEADERS.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(header))
}

fn separate_cookies(header: &mut Vec<u8>) {
    if !header.is_empty() {
        header.extend_from_slice(b"; ");
    }
}

/// A step's own path continues the URL's. A link or a `url` starts at the server's root.
#[inline]
fn anchor(shared: &Shared, step: &Step, path: &mut Vec<u8>) {
    let is_link = step.path.is_link();
    if is_link
        && !path.starts_with(b"/")
        && let Ok(url) = Url::parse(&String::from_utf8_lossy(path))
    {
        *path = url[Position::BeforePath..Position::AfterQuery].into();
    }
    if !path.starts_with(b"/") {
        path.insert(0, b'/');
    }
    if !is_link && step.server.is_none() && !shared.base.is_empty() {
        path.splice(..0, shared.base.bytes());
    }
}
