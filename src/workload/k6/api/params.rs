//! A request, from the arguments of `http.request`.

use std::ops::RangeInclusive;
use std::time::Duration;

use http::{HeaderName, Method};
use rquickjs::{Coerced, Ctx, FromJs, Object, Result, Value};

use super::convert::{Bytes, Text, pairs, throw};
use super::core::tags_if_needed;
use crate::workload::k6::call::{BodyType, Expected, Request};
use crate::workload::k6::location::Location;
use crate::workload::k6::options::parse_duration;
use crate::workload::k6::quickjs::Handle;
use crate::workload::k6::vu::Vu;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub fn expected(callback: &Value) -> Result<Expected> {
    let statuses = || Handle::unwrap::<Vec<RangeInclusive<u16>>>(callback);
    (!callback.type_of().is_void()).then(statuses).transpose()
}

pub fn new_request(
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

pub fn read_params<'js>(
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
pub fn settle_headers(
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
