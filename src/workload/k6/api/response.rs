//! A response as a script sees it. What few scripts read stays in Rust until one does.

use std::rc::Rc;

use http::StatusCode;
use rquickjs::function::{Func, Opt, This};
use rquickjs::{
    ArrayBuffer, Class, Ctx, Exception, FromJs, Function, IntoJs, Object, Result, Value,
};

use super::convert::{Bytes, Text, throw};
use super::lazy::load_lazily;
use crate::workload::k6::call::{BodyType, Call, Response, Timings};
use crate::workload::k6::origins::RequestError;
use crate::workload::k6::quickjs::ResponseHandle;
use crate::workload::k6::vu::Vu;

/// The hidden property that holds the parsed body.
const PARSED: &str = "__json";

struct Details {
    /// A request that was refused has none.
    call: Option<Call>,
    head: Vec<u8>,
}

pub fn of<'js>(ctx: &Ctx<'js>, mut call: Call) -> Result<Value<'js>> {
    let response = call.response.take().unwrap_or_default();
    call.request.body = None;
    make(ctx, Some(call), response)
}

pub fn refused<'js>(ctx: &Ctx<'js>, error: RequestError) -> Result<Value<'js>> {
    make(ctx, None, Response { error: Some(error), ..Response::default() })
}

fn make<'js>(ctx: &Ctx<'js>, call: Option<Call>, response: Response) -> Result<Value<'js>> {
    let Response { status, head, body, error } = response;
    let is_binary = call.as_ref().is_some_and(|call| call.request.body_type == BodyType::Binary);
    let body = match body {
        None => Value::new_null(ctx.clone()),
        Some(bytes) if is_binary => ArrayBuffer::new_copy(ctx.clone(), bytes)?.into_value(),
        Some(bytes) => (&*encoding_rs::UTF_8.decode_without_bom_handling(&bytes).0).into_js(ctx)?,
    };
    let (code, why) = error.unwrap_or_default();
    let object =
        Object::from_js(ctx, ResponseHandle::wrap(ctx.clone(), Rc::new(Details { call, head }))?)?;
    object.set("status", status)?;
    object.set("body", body)?;
    object.set("error", why)?;
    object.set("error_code", code)?;
    Ok(object.into_value())
}

pub fn install<'js>(host: &Object<'js>) -> Result<()> {
    let prototype = Class::<ResponseHandle>::prototype(host.ctx())?.expect("a class has one");
    prototype.prop("json", Function::new(host.ctx().clone(), json)?)?;
    host.set("responses", prototype)?;
    host.set("timings", Func::from(timings))
}

fn timings<'js>(ctx: Ctx<'js>, response: Value<'js>) -> Result<Object<'js>> {
    let details = ResponseHandle::unwrap::<Details>(&response)?;
    let Timings { blocked, connecting, handshaking, waiting, receiving } =
        details.call.as_ref().map(|call| call.timings).unwrap_or_default();
    let object = Object::new(ctx)?;
    for (name, millis) in [
        ("duration", waiting + receiving),
        ("blocked", blocked),
        ("looking_up", 0.0),
        ("connecting", connecting),
        ("tls_handshaking", handshaking),
        ("sending", 0.0),
        ("waiting", waiting),
        ("receiving", receiving),
    ] {
        object.set(name, millis)?;
    }
    Ok(object)
}

fn json<'js>(
    ctx: Ctx<'js>,
    This(response): This<Object<'js>>,
    Opt(path): Opt<Option<Text>>,
) -> Result<Value<'js>> {
    let (mut value, path): (Value, _) = (response.get(PARSED)?, path.flatten());
    if value.is_undefined() {
        let Some(Bytes(body)) = response.get("body")? else {
            return Err(throw(
                &ctx,
                "the body is null: the request failed, or its body was discarded",
            ));
        };
        let Ok(parsed) = ctx.json_parse(body) else {
            // QuickJS's own message would quote the body.
            ctx.catch();
            let status: u16 = response.get("status")?;
            let why =
                format!("cannot parse json: the body of a reply with status {status} is not JSON");
            return if path.is_some() {
                Ok(value)
            } else {
                Err(Exception::throw_syntax(&ctx, &why))
            };
        };
        value = parsed;
        response.prop(PARSED, value.clone())?;
    }
    let Some(Text(path)) = path else { return Ok(value) };
    let is_key = |key: &str| {
        key != "length" && key.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
    };
    if !path.split('.').all(is_key) {
        let select: Function = load_lazily(ctx, "./selector.js".into())?.get("select")?;
        return select.call((value, path));
    }
    for key in path.split('.') {
        let inner = value.as_object().map(|object| object.get::<_, Value>(key)).transpose()?;
        // JSON has no functions, so one is inherited.
        value = inner
            .filter(|it| !it.is_function())
            .unwrap_or_else(|| Value::new_undefined(ctx.clone()));
    }
    Ok(value)
}

pub fn install_details<'js>(host: &Object<'js>, vu: &Rc<Vu>) -> Result<()> {
    let reason = |status: u16| StatusCode::from_u16(status).ok()?.canonical_reason();
    host.set("reason", Func::from(reason))?;
    define!(host, vu, "details", move |response: Value<'js>| {
        ResponseHandle::unwrap::<Details>(&response).map(|details| details.to_json(&vu))
    });
    Ok(())
}

impl Details {
    fn to_json(&self, vu: &Vu) -> String {
        let (call, lossy) = (self.call.as_ref(), |bytes| String::from_utf8_lossy(bytes));
        let (server, url) = (call.and_then(Call::server), call.map(|it| &it.request.location.text));
        let address = server.and_then(|origin| origin.address);
        let sent = call.and_then(|call| call.first.as_ref()).map(|batch| batch.request(0));
        let headers = sent.into_iter().flat_map(|sent| sent.headers());
        serde_json::json!({
            "url": url,
            "protocol": call.map(|call| call.protocol(&vu.worker)),
            "head": lossy(&self.head),
            "ip": address.map(|address| address.ip()),
            "port": address.map(|address| address.port()),
            "tls": server.and_then(|origin| origin.tls.get()).map(|it| [it.version(), it.cipher()]),
            "sentMethod": sent.map(|sent| lossy(sent.method())),
            "sentUrl": call.and_then(|call| call.first_url.as_ref()).or(url),
            "sentHeaders": Vec::from_iter(headers.map(|(name, value)| [lossy(name), lossy(value)])),
            "sentBody": sent.map(|sent| String::from_utf8_lossy(&sent.body()).into_owned()),
        })
        .to_string()
    }
}
