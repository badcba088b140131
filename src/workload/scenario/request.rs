//! One user's current request, kept so that a redirect can send it again, and its cookies.

use cookie_store::{CookieStore, RawCookie};
use http::Method;
use url::{Position, Url};

use super::Shared;
use super::values::Values;
use crate::plan::{Body, Step};
use crate::results::Rejection;
use crate::workload::encoder::{finish, write_header};
use crate::workload::{Batch, Keep, Part, Reply};

#[derive(Default)]
pub struct Request {
    pub method: Method,
    /// With the base, and the query.
    pub path: Vec<u8>,
    /// The values of the step's headers.
    headers: Vec<Vec<u8>>,
    filled_body: Vec<u8>,
    has_body: bool,
    /// Most APIs set no cookie, and then no URL is ever parsed.
    cookies: Option<Box<CookieStore>>,
    last_length: usize,
}

impl Request {
    pub fn fill(
        &mut self,
        shared: &Shared,
        step: &Step,
        values: &mut Values,
        mut masked_path: Option<&mut Vec<u8>>,
    ) {
        self.method = step.method.clone();
        self.path.clear();
        values.fill(shared, &step.path, &mut self.path, masked_path.as_deref_mut());
        for path in masked_path.into_iter().chain([&mut self.path]) {
            anchor(shared, step, path);
        }

        self.headers.resize_with(self.headers.len().max(step.headers.len()), Vec::new);
        for (value, (_, template)) in self.headers.iter_mut().zip(&step.headers) {
            value.clear();
            values.fill(shared, template, value, None);
        }
        self.has_body = step.body.is_some();
        if let Some(Body::Template(template)) = &step.body {
            self.filled_body.clear();
            values.fill(shared, template, &mut self.filled_body, None);
        }
    }

    pub fn batch(&mut self, shared: &Shared, step: &Step, index: usize) -> Batch {
        let mut wire = Vec::with_capacity(self.last_length);
        shared.encoder.begin(&mut wire, &self.method, [&self.path, b""]);

        let own = step
            .headers
            .iter()
            .zip(&self.headers)
            .map(|((name, _), value)| (name.as_str(), value.as_slice()));
        let is_own = |name: &str| own.clone().any(|(own, _)| own.eq_ignore_ascii_case(name));
        // A step's kind of body says more than a -H for all steps.
        let content_type = step.content_type.filter(|_| self.has_body && !is_own("content-type"));
        let common = (shared.encoder.headers.iter())
            .filter(|header| {
                !(is_own(header.name()) || content_type.is_some() && header.is("content-type"))
            })
            .map(|header| (header.name(), header.value().as_bytes()));
        let (mut cookies, mut closes) = (self.cookie_header(shared), false);
        for (name, value) in common
            .chain(own.clone())
            .chain(content_type.map(|kind| ("Content-Type", kind.as_bytes())))
        {
            closes |=
                name.eq_ignore_ascii_case("connection") && value.eq_ignore_ascii_case(b"close");
            if name.eq_ignore_ascii_case("cookie") {
                cookies.extend_from_slice(if cookies.is_empty() { b"" } else { b"; " });
                cookies.extend_from_slice(value);
            } else {
                write_header(&mut wire, name, value);
            }
        }
        if !cookies.is_empty() {
            write_header(&mut wire, "Cookie", &cookies);
        }
        let body = step.body.as_ref().filter(|_| self.has_body).map(|body| match body {
            Body::Template(_) => self.filled_body.as_slice(),
            Body::File(bytes) => bytes,
        });
        finish(&mut wire, &self.method, body);

        self.last_length = wire.len();
        Batch {
            parts: vec![Part {
                end: wire.len(),
                is_head: self.method == Method::HEAD,
                closes: closes || shared.encoder.closes,
            }],
            wire: wire.into(),
            keep: if step.reads_body() || shared.transcript.is_some() {
                Keep::All
            } else {
                Keep::Head
            },
            lasting: false,
            step: Some(index),
        }
    }

    fn url(&self, shared: &Shared) -> Url {
        let path = String::from_utf8_lossy(&self.path);
        let mut url = shared.site.clone();
        url.set_path(path.split('?').next().unwrap_or_default());
        url
    }

    /// Longer paths first (RFC 6265, 5.4).
    fn cookie_header(&self, shared: &Shared) -> Vec<u8> {
        let Some(jar) = &self.cookies else { return Vec::new() };
        let mut cookies = jar.matches(&self.url(shared));
        cookies.sort_by_key(|cookie| (std::cmp::Reverse(cookie.path.len()), cookie.name()));
        let mut header = Vec::new();
        for cookie in cookies {
            let separator = if header.is_empty() { "" } else { "; " };
            [separator, cookie.name(), "=", cookie.value()]
                .iter()
                .for_each(|part| header.extend_from_slice(part.as_bytes()));
        }
        header
    }

    /// As in a browser, a cookie that is malformed or for another site is ignored.
    pub fn store_cookies(&mut self, shared: &Shared, reply: &Reply) {
        for line in reply.header_values("set-cookie").filter_map(|line| str::from_utf8(line).ok()) {
            if let Ok(cookie) = RawCookie::parse(line)
                && !line.contains(['\r', '\n'])
            {
                let url = self.url(shared);
                let _ = self.cookies.get_or_insert_default().insert_raw(&cookie, &url);
            }
        }
    }

    /// Becomes the request that a redirect asks for, as in a browser.
    pub fn redirect(&mut self, shared: &Shared, reply: &Reply) -> Result<(), Rejection> {
        let location = reply
            .header_values("location")
            .next()
            .and_then(|location| str::from_utf8(location).ok());
        let to = location.and_then(|location| self.url(shared).join(location).ok());
        let to = to.filter(|to| to.origin() == shared.site.origin()).ok_or(Rejection::Redirect)?;
        self.path = to[Position::BeforePath..Position::AfterQuery].into();
        if matches!((reply.status, &self.method), (301 | 302, &Method::POST) | (303, _))
            && self.method != Method::HEAD
        {
            (self.method, self.has_body) = (Method::GET, false);
        }
        Ok(())
    }
}

/// A step's own path continues the URL's. A link starts at the server's root.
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
    if !is_link && !shared.base.is_empty() {
        path.splice(..0, shared.base.bytes());
    }
}
