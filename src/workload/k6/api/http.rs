//! The functions behind `k6/http` and the event loop.

use std::ops::RangeInclusive;
use std::rc::Rc;
use std::time::Duration;

use http::{HeaderName, Method, StatusCode};
use rquickjs::convert::List;
use rquickjs::function::Func;
use rquickjs::{ArrayBuffer, Coerced, Ctx, FromJs, IntoJs, Object, Result, Value};
use url::Url;

use super::convert::{Bytes, Text, pairs, throw};
use super::core::{outside_top_level, tags_if_needed};
use crate::net::Moment;
use crate::workload::k6::call::{ANY_PORT, warn_of_failure};
use crate::workload::k6::call::{BodyType, Call, Expected, Jar, Request, Timings};
use crate::workload::k6::location::Location;
use crate::workload::k6::options::parse_duration;
use crate::workload::k6::quickjs::{Handle, interrupt};
use crate::workload::k6::vu::Vu;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub fn install_events<'js>(host: &Object<'js>, vu: &Rc<Vu>) -> Result<()> {
    host.set("now", Func::from(|| Moment::now().as_nanos() as f64 / 1e6))?;
    define!(host, vu, "finished", move |ctx: Ctx<'js>, until_ms: f64| {
        let finished = vu.finished(Moment::from_nanos((until_ms * 1e6) as u64));
        let finished = finished.map_err(|_| interrupt(&ctx))?;
        finished.map(|(id, call)| outcome(&ctx, call).map(|it| List((id, it)))).transpose()
    });
    Ok(())
}

pub fn install_details<'js>(host: &Object<'js>, vu: &Rc<Vu>) -> Result<()> {
    let reason = |status: u16| StatusCode::from_u16(status).ok()?.canonical_reason();
    host.set("reason", Func::from(reason))?;
    define!(host, vu, "details", move |call: Value<'js>| {
        Handle::unwrap::<Details>(&call).map(|details| details.to_json(&vu))
    });
    Ok(())
}

pub fn install<'js>(host: &Object<'js>, vu: &Rc<Vu>) -> Result<()> {
    let options = &vu.stage().options;
    host.set("limits", vec![options.batch as f64, options.batch_per_host as f64])?;
    host.set("throws", options.throw)?;
    // It gives the call's id if it is made in the background, and text if it cannot be made.
    define!(host, vu, "send", move |ctx: Ctx<'js>,
                                    Text(method),
                                    Text(url),
                                    body: Option<Bytes>,
                                    content_type: Option<String>,
                                    params: Value<'js>,
                                    waits: bool| {
        outside_top_level(&ctx, &vu, "k6/http")?;
        let mut request = match new_request(&vu, &method, url, body) {
            Ok(request) => request,
            Err(why) => return why.into_js(&ctx),
        };
        if let Some(params) = params.as_object() {
            read_params(&ctx, &vu, params, &mut request)?;
        }
        let mut call = Call::new(request);
        // As in k6, this is a request that fails, and is counted.
        if let Err(why) = settle_headers(&mut call.request, content_type) {
            call.request.headers.clear();
            call.origin = Some(Err((1000, why.into())));
        }
        match waits {
            true => outcome(&ctx, vu.send(call).map_err(|_| interrupt(&ctx))?),
            false => vu.start(call).map_err(|_| interrupt(&ctx))?.into_js(&ctx),
        }
    });
    define!(host, vu, "warn", move |Text(method), Text(url), Text(why)| {
        let location = Location::parse(url).ok();
        warn_of_failure(&vu.worker, &method, location.as_ref().map_or("", Location::origin), &why);
    });
    define!(host, vu, "jar", move |ctx: Ctx<'js>, is_new: bool| {
        let jar = if is_new { Rc::default() } else { vu.jar.borrow().clone() };
        Handle::wrap(ctx, jar)
    });
    define!(host, vu, "expect", move |callback: Value<'js>| {
        expected(&callback).map(|statuses| *vu.expected.borrow_mut() = statuses)
    });
    let statuses = |ctx: Ctx<'js>, ranges: Vec<Vec<u16>>| {
        let range = |ends: &Vec<u16>| Some(*ends.first()?..=*ends.last()?);
        Handle::wrap(ctx, Rc::new(Vec::from_iter(ranges.iter().filter_map(range))))
    };
    // Stores a `Set-Cookie` line if there is one, and gives the `Cookie` header for the URL.
    let cookies = |ctx: Ctx<'js>, jar: Value<'js>, Text(url), line: Option<Text>| {
        let url = Url::parse(&url).map_err(|_| throw(&ctx, "a cookie needs a whole URL"))?;
        let jar = Handle::unwrap::<Jar>(&jar)?;
        line.into_iter().for_each(|Text(line)| jar.borrow_mut().store(&line, ANY_PORT, &url));
        let header = jar.borrow_mut().header(ANY_PORT, &url);
        Result::Ok(String::from_utf8_lossy(&header).into_owned())
    };
    host.set("statuses", Func::from(statuses))?;
    host.set("cookies", Func::from(cookies))
}

fn expected(callback: &Value) -> Result<Expected> {
    let statuses = || Handle::unwrap::<Vec<RangeInclusive<u16>>>(callback);
    (!callback.is_null()).then(statuses).transpose()
}

fn new_request(
    vu: &Vu,
    method: &str,
    url: String,
    body: Option<Bytes>,
) -> std::result::Result<Request, String> {
    let (plan, options) = (&vu.stage().plan, &vu.stage().options);
    Ok(Request {
        method: Method::from_bytes(method.as_bytes()).or(Err("invalid method"))?,
        location: Location::parse(url).map_err(|why| format!("invalid URL: {why}"))?,
        headers: Vec::new(),
        body: body.map(|body| body.0).filter(|body| !body.is_empty()),
        cookies: Vec::new(),
        jar: vu.jar.borrow().clone(),
        tags: Vec::new(),
        scope: vu.scope.borrow().clone(),
        redirects: options.max_redirects,
        timeout: if plan.has_target() { plan.timeout } else { DEFAULT_TIMEOUT },
        body_type: if options.discard_response_bodies { BodyType::None } else { BodyType::Text },
        expected: vu.expected.borrow().clone(),
        limit: vu.limit(),
    })
}

fn read_params<'js>(
    ctx: &Ctx<'js>,
    vu: &Vu,
    params: &Object<'js>,
    request: &mut Request,
) -> Result<()> {
    for property in params.props::<String, Value>() {
        let (name, value) = property?;
        let text = || Text::from_js(ctx, value.clone()).map(|text| text.0);
        let wrong = |fix: &str| throw(ctx, format!("the parameter {name}: {fix}"));
        match name.as_str() {
            "responseCallback" if !value.is_undefined() => request.expected = expected(&value)?,
            _ if value.type_of().is_void() => {}
            "headers" => request.headers.extend(pairs(&value)?),
            "tags" => request.tags = tags_if_needed(vu, &value)?,
            "timeout" => request.timeout = parse_duration(&text()?).map_err(|fix| wrong(&fix))?,
            "redirects" => request.redirects = Coerced::<i64>::from_js(ctx, value)?.0.max(0) as u64,
            "jar" => request.jar = Handle::unwrap(&Object::from_js(ctx, value)?.get("handle")?)?,
            "cookies" => {
                for cookie in value.as_object().into_iter().flat_map(Object::props) {
                    request.cookies.push(read_cookie(ctx, cookie?)?);
                }
            }
            "responseType" => {
                request.body_type = match text()?.as_str() {
                    "text" => BodyType::Text,
                    "binary" => BodyType::Binary,
                    "none" => BodyType::None,
                    _ => return Err(wrong("give text, binary or none")),
                }
            }
            "compression" => {
                for coding in text()?.split(',').map(str::trim).filter(|it| !it.is_empty()) {
                    compress(request, coding)
                        .ok_or_else(|| wrong("throng has gzip and deflate"))?;
                }
            }
            "auth" if ["digest", "ntlm"].contains(&&*text()?) => {
                return Err(wrong("throng has only basic"));
            }
            _ => {}
        }
    }
    Ok(())
}

fn read_cookie<'js>(
    ctx: &Ctx<'js>,
    (name, cookie): (String, Value<'js>),
) -> Result<(String, String, bool)> {
    let (Text(mut value), Coerced(replaces)) = match cookie.as_object() {
        Some(cookie) => (cookie.get("value")?, cookie.get("replace")?),
        None => (Text::from_js(ctx, cookie)?, Coerced(false)),
    };
    value.retain(|c| (' '..='~').contains(&c) && !"\";\\".contains(c));
    let value = if value.contains([' ', ',']) { format!("\"{value}\"") } else { value };
    Ok((name.replace(char::is_control, "-"), value, replaces))
}

fn compress(request: &mut Request, coding: &str) -> Option<()> {
    use flate2::{Compression, read};
    use std::io::Read;
    let Some(plain) = request.body.as_deref() else { return Some(()) };
    let mut packed = Vec::new();
    match coding {
        "gzip" => {
            read::GzEncoder::new(plain, Compression::default()).read_to_end(&mut packed).ok()?
        }
        "deflate" => {
            read::ZlibEncoder::new(plain, Compression::default()).read_to_end(&mut packed).ok()?
        }
        _ => return None,
    };
    request.body = Some(packed);
    match request.headers.iter_mut().find(|(name, _)| name == "Content-Encoding") {
        Some((_, codings)) => codings.extend([", ", coding]),
        None => request.headers.push(("Content-Encoding".into(), coding.into())),
    }
    Some(())
}

/// Checks the script's headers, and gives them k6's spelling and order.
fn settle_headers(
    request: &mut Request,
    content_type: Option<String>,
) -> std::result::Result<(), &'static str> {
    let headers = &mut request.headers;
    if let Some(value) = content_type {
        headers.insert(0, ("Content-Type".into(), value));
    }
    for (name, value) in headers.iter_mut() {
        HeaderName::from_bytes(name.as_bytes()).or(Err("invalid header field name"))?;
        if value.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t') {
            return Err("invalid header field value");
        }
        name.make_ascii_lowercase();
        for at in 0..name.len() {
            if at == 0 || name.as_bytes()[at - 1] == b'-' {
                name[at..=at].make_ascii_uppercase();
            }
        }
    }
    // Of two with one name, the later counts.
    headers.reverse();
    headers.sort_by(|a, b| a.0.cmp(&b.0));
    headers.dedup_by(|a, b| a.0 == b.0);
    headers.retain(|(name, _)| name != "Content-Length" && name != "Transfer-Encoding");
    Ok(())
}

/// What few scripts read of a response. It is kept as it is until one does.
struct Details {
    call: Call,
    head: Vec<u8>,
}

impl Details {
    fn to_json(&self, vu: &Vu) -> String {
        let Call { request, first, .. } = &self.call;
        let lossy = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let address = self.call.server().and_then(|origin| origin.address);
        let tls = self.call.server().and_then(|origin| origin.tls.get());
        let sent = first.as_ref().map(|batch| batch.request(0));
        let headers = sent.into_iter().flat_map(|sent| sent.headers());
        serde_json::json!({
            "url": request.location.text,
            "protocol": self.call.protocol(&vu.worker),
            "head": lossy(&self.head),
            "ip": address.map(|address| address.ip()),
            "port": address.map(|address| address.port()),
            "tls": tls.map(|tls| [tls.version(), tls.cipher()]),
            "sentHeaders": Vec::from_iter(headers.map(|(name, value)| [lossy(name), lossy(value)])),
            "sentBody": sent.map(|sent| String::from_utf8_lossy(&sent.body()).into_owned()),
        })
        .to_string()
    }
}

/// The `Outcome` of `js/host.d.ts`.
fn outcome<'js>(ctx: &Ctx<'js>, mut call: Call) -> Result<Value<'js>> {
    let response = call.response.take().unwrap_or_default();
    let body = match response.body {
        None => Value::new_null(ctx.clone()),
        Some(bytes) if call.request.body_type == BodyType::Binary => {
            ArrayBuffer::new_copy(ctx.clone(), bytes)?.into_value()
        }
        Some(bytes) => (&*String::from_utf8_lossy(&bytes)).into_js(ctx)?,
    };
    call.request.body = None;
    let Timings { blocked, connecting, handshaking, waiting, receiving } = call.timings;
    let (code, error) = response.error.unzip();
    let details = Handle::wrap(ctx.clone(), Rc::new(Details { call, head: response.head }))?;
    let status = response.status;
    List((status, body, details, waiting, receiving, blocked, connecting, handshaking, code, error))
        .into_js(ctx)
}
