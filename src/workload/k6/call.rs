//! One call of `http.request`: its request, the redirects that it follows, and their metrics.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use url::Url;

use super::location::Location;
use super::options::Tags;
use super::origins::{NOWHERE, Origin, RequestError};
use super::samples::BuiltIn;
use super::stage::{Scope, Worker};
use crate::message::{Batch, BatchWriter, Keep, Reply, decompress};
use crate::metrics::{Cause, ErrorKind, Rejection};
use crate::net::Moment;
use crate::plan::redact_query;
use crate::proto::{Opened, Route};
use crate::workload::scenario::CookieJar;
use crate::workload::user::Action;

/// How often a user looks whether a name has been resolved.
const LOOKUP_POLL: Duration = Duration::from_millis(1);

/// As in k6, a host's cookies go to all its ports, so a jar is told of only one origin.
pub const ANY_PORT: usize = 0;

pub type Jar = RefCell<CookieJar>;
/// The statuses that are no failure. Without any, `http_req_failed` is not measured.
pub type Expected = Option<Rc<Vec<RangeInclusive<u16>>>>;

#[derive(Clone, Copy, PartialEq)]
pub enum BodyType {
    Text,
    Binary,
    None,
}

/// What the script asked for.
pub struct Request {
    pub method: Method,
    pub location: Location,
    /// They are valid, and in k6's spelling and order.
    pub headers: Tags,
    pub body: Option<Vec<u8>>,
    /// Each with its value, and whether it replaces the jar's.
    pub cookies: Vec<(String, String, bool)>,
    pub jar: Rc<Jar>,
    pub tags: Tags,
    pub scope: Scope,
    pub redirects: u64,
    pub timeout: Duration,
    pub body_type: BodyType,
    pub expected: Expected,
    /// When the iteration will be interrupted.
    pub limit: Moment,
}

/// In milliseconds. Writing a request is part of `waiting`.
#[derive(Default, Clone, Copy)]
pub struct Timings {
    pub blocked: f64,
    pub connecting: f64,
    pub handshaking: f64,
    pub waiting: f64,
    pub receiving: f64,
}

#[derive(Default)]
pub struct Response {
    pub status: u16,
    /// A line for each header.
    pub head: Vec<u8>,
    pub body: Option<Vec<u8>>,
    pub error: Option<RequestError>,
}

pub struct Call {
    pub request: Request,
    /// It is there once the call has ended.
    pub response: Option<Response>,
    pub timings: Timings,
    /// The first request, as it was sent.
    pub first: Option<Rc<Batch>>,
    /// Its URL, if it was redirected.
    pub first_url: Option<String>,
    pub origin: Option<Result<Arc<Origin>, RequestError>>,
    has_slot: bool,
    deadline: Moment,
    /// When the request was ready to go, and once it has a connection, when it got that.
    sent: Moment,
}

pub fn millis(from: Moment, to: Moment) -> f64 {
    to.nanos_since(from) as f64 / 1e6
}

impl Call {
    pub fn new(request: Request) -> Self {
        let (response, timings, first, first_url, origin, has_slot) = Default::default();
        let (deadline, sent) = (Moment::NEVER, Moment::NEVER);
        Self { request, response, timings, first, first_url, origin, has_slot, deadline, sent }
    }

    /// What the task that makes the call does next.
    pub fn next(&mut self, worker: &Worker, continues: bool) -> Action {
        if self.origin.is_none() {
            self.origin = worker.origin(self.request.location.origin());
        }
        if self.origin.is_none() {
            return Action::Await(Moment::now() + LOOKUP_POLL);
        }
        if !std::mem::replace(&mut self.has_slot, true) {
            self.sent = worker.stage.take_slot().unwrap_or(Moment::from_nanos(0));
        }
        match worker.stage.options.rps > 0 && Moment::now() < self.sent.min(self.request.limit) {
            true => Action::Await(self.sent.min(self.request.limit)),
            false => Action::Send { continues: continues || self.first.is_some() },
        }
    }

    /// Its origin, if that has been found.
    pub fn server(&self) -> Option<&Origin> {
        self.origin.as_ref()?.as_deref().ok()
    }

    pub fn protocol(&self, worker: &Worker) -> &'static str {
        let chose_http2 = self.server().and_then(|it| it.tls.get()).is_some_and(|tls| tls.http2);
        if chose_http2 || worker.stage.plan.client.has_streams() { "HTTP/2.0" } else { "HTTP/1.1" }
    }

    pub fn route(&self) -> Route {
        self.server().and_then(|origin| origin.route.clone()).unwrap_or_else(Route::nowhere)
    }

    pub fn give_up_at(&self) -> Moment {
        self.deadline.min(self.request.limit)
    }

    pub fn batch(&mut self, worker: &Worker) -> Rc<Batch> {
        let (Request { method, location, headers, body, .. }, stage) =
            (&self.request, &worker.stage);
        let origin = self.server();
        let index = origin.map_or(NOWHERE, |origin| origin.index);
        let own = headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        // Those of -H are for the plan's server alone.
        let given = (stage.plan.request.headers.iter())
            .filter(|it| index == 0 && !it.is("content-length"))
            .map(|it| (it.name(), it.value()));
        let find = |wanted: &str| {
            let mut all = own.clone().chain(given.clone());
            all.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
        };
        let size = own.clone().map(|(name, value)| name.len() + value.len()).sum::<usize>();
        let size = size + location.text.len() + body.as_ref().map_or(0, Vec::len) + 64;
        let mut out = BatchWriter::with_capacity(size, headers.len() + 3);
        let [slash, target] = location.target();
        let is_forwarded = origin.is_some_and(|it| it.is_forwarded);
        let [scheme, host] = if is_forwarded { ["http://", location.host()] } else { ["", ""] };
        out.begin(method, &[scheme.as_bytes(), host.as_bytes(), slash, target]);
        out.header(b"Host", find("host").unwrap_or(location.host()).as_bytes());
        let cookies = self.cookies(find("cookie"));
        let closes = stage.options.no_connection_reuse || stage.plan.request.no_keepalive;
        let proxy = stage.plan.route.proxy.as_ref().filter(|_| is_forwarded);
        let proxy_authorization = proxy.and_then(|proxy| proxy.basic_auth());
        let special = [
            ("User-Agent", find("user-agent").or(Some(&stage.options.user_agent))),
            (
                "Authorization",
                find("authorization").or(origin.and_then(|it| it.authorization.as_deref())),
            ),
            ("Connection", find("connection").or(closes.then_some("close"))),
            ("Cookie", Some(&*cookies)),
            ("Proxy-Authorization", find("proxy-authorization").or(proxy_authorization.as_deref())),
        ];
        let is_special = |name: &str| {
            name.eq_ignore_ascii_case("host")
                || special.iter().any(|it| it.0.eq_ignore_ascii_case(name))
        };
        let set = special
            .iter()
            .filter_map(|(name, value)| Some((*name, value.filter(|it| !it.is_empty())?)));
        let given = given
            .clone()
            .filter(|(name, _)| !headers.iter().any(|it| it.0.eq_ignore_ascii_case(name)));
        for (name, value) in set.chain(own.clone().chain(given).filter(|it| !is_special(it.0))) {
            out.header(name.as_bytes(), value.as_bytes());
        }
        out.end(body.as_deref());
        let mut batch = out.finish();
        let discards = self.request.body_type == BodyType::None;
        (batch.origin, batch.keep) = (index, if discards { Keep::Head } else { Keep::All });

        (self.sent, self.timings) = (Moment::now(), Timings::default());
        self.deadline = self.deadline.min(self.sent + self.request.timeout);
        let batch = Rc::new(batch);
        self.first.get_or_insert_with(|| batch.clone());
        batch
    }

    /// The value of `Cookie`: the script's header, the request's cookies, and then the jar's.
    fn cookies(&self, header: Option<&str>) -> String {
        let Request { cookies, jar, location, .. } = &self.request;
        let mut all = Vec::from_iter(header.map(String::from));
        all.extend(cookies.iter().map(|(name, value, _)| format!("{name}={value}")));
        if !jar.borrow().is_empty()
            && let Ok(url) = Url::parse(&location.text)
        {
            let stored = jar.borrow_mut().header(ANY_PORT, &url);
            let is_replaced =
                |pair: &str| cookies.iter().any(|it| it.2 && pair.split('=').next() == Some(&it.0));
            let stored = String::from_utf8_lossy(&stored);
            all.extend(
                stored
                    .split("; ")
                    .filter(|it| !it.is_empty() && !is_replaced(it))
                    .map(String::from),
            );
        }
        all.join("; ")
    }

    pub fn connected(&mut self, opened: Opened) {
        let now = Moment::now();
        let blocked = millis(std::mem::replace(&mut self.sent, now), now);
        let handshaking = opened.handshake.map_or(0.0, |(_, nanos)| nanos as f64 / 1e6);
        let connecting = (blocked - handshaking).max(0.0);
        self.timings = Timings { blocked, connecting, handshaking, ..Timings::default() };
        if let Some((origin, (negotiated, _))) = self.server().zip(opened.handshake) {
            origin.tls.get_or_init(|| negotiated);
        }
    }

    pub fn answered(&mut self, worker: &Worker, reply: &Reply) -> Result<(), Rejection> {
        let (now, status) = (Moment::now(), reply.status);
        self.timings.waiting = millis(self.sent, reply.began.min(now));
        self.timings.receiving = millis(reply.began.max(self.sent), now);
        let mut head = Vec::with_capacity(256);
        for (name, value) in reply.headers() {
            [name, b":", value, b"\n"].iter().for_each(|part| head.extend_from_slice(part));
            if name.eq_ignore_ascii_case(b"set-cookie")
                && let Ok(url) = Url::parse(&self.request.location.text)
            {
                self.request.jar.borrow_mut().store(
                    &String::from_utf8_lossy(value),
                    ANY_PORT,
                    &url,
                );
            }
        }
        let has_body = self.request.body_type != BodyType::None && !matches!(status, 204 | 304);
        let body = has_body.then(|| decompress::body(reply)).transpose();
        let error = match &body {
            Err(_) => Some((1701, "error decompressing response body".into())),
            Ok(_) => (status >= 400).then(|| (1000 + status, String::new())),
        };
        let is_expected = self.record(worker, status, error.as_ref());
        let body = body.map(|body| body.map(Vec::from));
        let verdict = match &body {
            Err(rejection) => Err(*rejection),
            Ok(_) if is_expected.unwrap_or(status < 400) => Ok(()),
            Ok(_) => Err(Rejection::Status),
        };
        if self.follow(reply).is_none() {
            self.response = Some(Response { status, head, body: body.unwrap_or_default(), error });
        }
        verdict
    }

    /// Makes the request into the one that a redirect asks for, if it is to be followed.
    fn follow(&mut self, reply: &Reply) -> Option<()> {
        let request = &mut self.request;
        let is_redirect = matches!(reply.status, 301..=303 | 307 | 308) && request.redirects > 0;
        let to = is_redirect.then(|| reply.header_values("location").next())??;
        let from = Url::parse(&request.location.text).ok()?;
        let to = from.join(&String::from_utf8_lossy(to)).ok()?;
        let location = Location::parse(to.as_str().into()).ok()?;
        let (old, new) = (from.host_str()?, to.host_str()?);
        // Credentials stay with their host and its subdomains.
        if new.strip_suffix(old).is_none_or(|start| !start.is_empty() && !start.ends_with('.')) {
            request
                .headers
                .retain(|(name, _)| !["Authorization", "Cookie", "Host"].contains(&&**name));
            request.cookies.clear();
        }
        if reply.status <= 303 {
            request.method =
                if request.method == Method::HEAD { Method::HEAD } else { Method::GET };
            request.body = None;
        }
        let first = self.first.as_ref()?.request(0);
        if !first.headers().any(|(name, _)| name.eq_ignore_ascii_case(b"referer")) {
            request.headers.retain(|(name, _)| name != "Referer");
            if (from.scheme(), to.scheme()) != ("https", "http") {
                request
                    .headers
                    .push(("Referer".into(), request.location.without_credentials().into()));
            }
        }
        self.first_url.get_or_insert(std::mem::replace(&mut request.location, location).text);
        request.redirects -= 1;
        (self.origin, self.has_slot) = (None, false);
        Some(())
    }

    pub fn failed(&mut self, worker: &Worker, cause: Cause) {
        let now = Moment::now();
        let error = match (self.origin.clone(), cause) {
            (Some(Err(error)), _) => error,
            (_, Cause::TimedOut) => (1050, "request timeout".into()),
            (_, Cause::Refused) => (1212, "dial: connection refused".into()),
            (_, Cause::Reset) => (1220, "read: connection reset by peer".into()),
            (_, Cause::TlsHandshake) => {
                (1300, "TLS handshake failed; check the certificate, or give --cacert".into())
            }
            _ if cause.kind() == ErrorKind::Connect => {
                (1210, format!("dial: {}", cause.describe()))
            }
            _ => (1000, cause.describe().into()),
        };
        if cause.kind() != ErrorKind::Connect {
            self.timings.waiting = millis(self.sent, now);
        }
        // As in k6, a request that the end of its iteration cuts short enters no metric.
        if now < self.request.limit {
            self.record(worker, 0, Some(&error));
            let Request { method, location, .. } = &self.request;
            warn_of_failure(worker, method.as_str(), location.origin(), &error.1);
        }
        self.response = Some(Response { error: Some(error), ..Response::default() });
    }

    /// Says whether the status is expected.
    fn record(&self, worker: &Worker, status: u16, error: Option<&RequestError>) -> Option<bool> {
        let Request { method, location, tags, scope, expected, .. } = &self.request;
        let is_expected = expected.as_ref().map(|all| all.iter().any(|it| it.contains(&status)));
        let own_name = scope.tags.iter().chain(tags).rfind(|(name, _)| name == "name");
        let own_name = own_name.map(|(_, value)| value);
        let has_tag = |name: &str, value: &str| match name {
            "expected_response" => is_expected.is_some_and(|it| value.parse() == Ok(it)),
            "status" => value.parse() == Ok(status),
            "method" => method.as_str() == value,
            "name" | "url" => own_name.map_or(location.text == value, |own| own == value),
            "error_code" => error.is_some_and(|(code, _)| value.parse() == Ok(*code)),
            "error" => error.is_some_and(|(_, text)| text == value),
            "proto" => status > 0 && value == self.protocol(worker),
            _ => scope.has(tags, name, value),
        };
        let Timings { blocked, connecting, handshaking, waiting, receiving } = self.timings;
        let mut samples = worker.samples();
        for (metric, value) in [
            (BuiltIn::Requests, 1.0),
            (BuiltIn::Duration, waiting + receiving),
            (BuiltIn::Blocked, blocked),
            (BuiltIn::Connecting, connecting),
            (BuiltIn::Handshaking, handshaking),
            (BuiltIn::Sending, 0.0),
            (BuiltIn::Waiting, waiting),
            (BuiltIn::Receiving, receiving),
        ] {
            samples.add(metric as usize, value, &has_tag);
        }
        if let Some(is_expected) = is_expected {
            samples.add(BuiltIn::Failed as usize, f64::from(!is_expected), &has_tag);
        }
        is_expected
    }
}

/// It names the server and no path, since a path may hold any secret.
pub fn warn_of_failure(worker: &Worker, method: &str, origin: &str, why: &str) {
    let script = &worker.stage.script;
    if script.takes_warnings() {
        let host = origin.rsplit(['@', '/']).next().filter(|host| !host.is_empty());
        let host = host.map_or("a URL that is not valid".into(), redact_query);
        script.warn(script.masked(&format!("a {method} to {host} failed: {why}")));
    }
}
