//! The functions behind `k6/http` and the event loop.

use std::rc::Rc;

use rquickjs::convert::List;
use rquickjs::function::{Func, Opt};
use rquickjs::{Ctx, FromJs, Function, IntoJs, Object, Result, Value};
use url::Url;

use super::convert::{Bytes, Text, throw};
use super::core::outside_top_level;
use super::lazy::load_lazily;
use super::params::{expected, new_request, read_params, settle_headers};
use super::response;
use crate::net::Moment;
use crate::workload::k6::call::{ANY_PORT, Call, Jar, warn_of_failure};
use crate::workload::k6::location::Location;
use crate::workload::k6::quickjs::{Handle, interrupt};
use crate::workload::k6::vu::Vu;

/// A script may leave out any argument.
type Argument<'js> = Opt<Value<'js>>;

pub fn install_events<'js>(host: &Object<'js>, vu: &Rc<Vu>) -> Result<()> {
    vu.has_events.set(true);
    host.set("now", Func::from(|| Moment::now().as_nanos() as f64 / 1e6))?;
    define!(host, vu, "finished", move |ctx: Ctx<'js>, until_ms: f64| {
        let finished = vu.finished(Moment::from_nanos((until_ms * 1e6) as u64));
        let finished = finished.map_err(|_| interrupt(&ctx))?;
        finished.map(|(id, call)| response::of(&ctx, call).map(|it| List((id, it)))).transpose()
    });
    Ok(())
}

pub fn install<'js>(host: &Object<'js>, vu: &Rc<Vu>) -> Result<()> {
    for name in ["get", "head", "post", "put", "patch", "del", "options"] {
        let method = if name == "del" { "DELETE".into() } else { name.to_ascii_uppercase() };
        let has_body = !matches!(name, "get" | "head");
        define!(host, vu, name, move |ctx: Ctx<'js>,
                                      url: Argument<'js>,
                                      a: Argument<'js>,
                                      b: Argument<'js>| {
            send(&ctx, &vu, &method, if has_body { [url, a, b] } else { [url, Opt(None), a] })
        });
    }
    define!(host, vu, "request", move |ctx: Ctx<'js>,
                                       Text(method),
                                       url: Argument<'js>,
                                       body: Argument<'js>,
                                       params: Argument<'js>| {
        send(&ctx, &vu, &method, [url, body, params])
    });
    define!(host, vu, "setResponseCallback", move |Opt(callback): Argument<'js>| {
        let statuses = callback.as_ref().map(expected).transpose();
        statuses.map(|statuses| *vu.expected.borrow_mut() = statuses.flatten())
    });
    response::install(host)
}

fn send<'js>(
    ctx: &Ctx<'js>,
    vu: &Vu,
    method: &str,
    arguments: [Argument<'js>; 3],
) -> Result<Value<'js>> {
    let call = match prepare(ctx, vu, method, arguments)? {
        Ok(call) => vu.send(call).map_err(|_| interrupt(ctx))?,
        Err(refusal) => return Ok(refusal),
    };
    let error = call.response.as_ref().and_then(|response| response.error.as_ref());
    match error.filter(|(_, why)| vu.stage().options.throw && !why.is_empty()) {
        Some((_, why)) => Err(throw(ctx, format!("a {method} failed: {why}"))),
        None => response::of(ctx, call),
    }
}

/// The call, or the response of a request that cannot be made.
fn prepare<'js>(
    ctx: &Ctx<'js>,
    vu: &Vu,
    method: &str,
    [Opt(url), Opt(body), Opt(params)]: [Argument<'js>; 3],
) -> Result<std::result::Result<Call, Value<'js>>> {
    outside_top_level(ctx, vu, "k6/http")?;
    let url = url.unwrap_or_else(|| Value::new_undefined(ctx.clone()));
    let text = || Text::from_js(ctx, url.clone()).map(|text| text.0);
    let refuse = |why: &str| {
        if vu.stage().options.throw {
            return Err(throw(ctx, format!("a {method} failed: {why}")));
        }
        let location = Location::parse(text()?).ok();
        warn_of_failure(&vu.worker, method, location.as_ref().map_or("", Location::origin), why);
        let code = if why.starts_with("invalid URL") { 1020 } else { 1000 };
        response::refused(ctx, (code, why.into())).map(Err)
    };
    let (body, content_type) = match body.filter(|body| !body.type_of().is_void()) {
        None => (None, None),
        Some(body) if body.is_string() => (Some(Bytes::from_js(ctx, body)?), None),
        Some(body) => {
            let encode: Function = load_lazily(ctx.clone(), "./body.js".into())?.get("encode")?;
            match encode.call::<_, Option<List<(Bytes, Option<String>)>>>((body,))? {
                Some(List((body, content_type))) => (Some(body), content_type),
                None => {
                    return refuse(
                        "unknown request body type; give a string, an object or an ArrayBuffer",
                    );
                }
            }
        }
    };
    let mut request = match new_request(vu, method, text()?, body) {
        Ok(request) => request,
        Err(why) => return refuse(&why),
    };
    if let Some(params) = params.as_ref().and_then(Value::as_object) {
        read_params(ctx, vu, params, &mut request)?;
    }
    // `http.url` gives a URL with a name.
    if let Some(Text(name)) =
        url.as_object().map(|url| url.get::<_, Option<Text>>("name")).transpose()?.flatten()
    {
        request.tags.insert(0, ("name".into(), name));
    }
    let mut call = Call::new(request);
    // As in k6, this is a request that fails, and is counted.
    if let Err(why) = settle_headers(&mut call.request, content_type) {
        call.request.headers.clear();
        call.origin = Some(Err((1000, why.into())));
    }
    Ok(Ok(call))
}

pub fn install_requests<'js>(host: &Object<'js>, vu: &Rc<Vu>) -> Result<()> {
    let options = &vu.stage().options;
    host.set("limits", vec![options.batch as f64, options.batch_per_host as f64])?;
    host.set("throws", options.throw)?;
    define!(host, vu, "start", move |ctx: Ctx<'js>,
                                     Text(method),
                                     url: Argument<'js>,
                                     body: Argument<'js>,
                                     params: Argument<'js>| {
        match prepare(&ctx, &vu, &method, [url, body, params])? {
            Ok(call) => vu.start(call).map_err(|_| interrupt(&ctx))?.into_js(&ctx),
            Err(refusal) => Ok(refusal),
        }
    });
    define!(host, vu, "jar", move |ctx: Ctx<'js>, is_new: bool| {
        let jar = if is_new { Rc::default() } else { vu.jar.borrow().clone() };
        Handle::wrap(ctx, jar)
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
