//! The functions that hold, encode and parse data: for `k6/data`, `k6/encoding`, bodies and jslib.

use std::rc::Rc;
use std::sync::Arc;

use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD};
use base64::{Engine, engine::GeneralPurpose};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rquickjs::convert::List;
use rquickjs::function::Func;
use rquickjs::{Array, ArrayBuffer, Ctx, Function, IntoJs, Object, Result, Value};
use url::{Url, quirks};

use super::convert::{Bytes, Text, throw};
use super::core::at_top_level;
use crate::workload::k6::options::parse_duration;
use crate::workload::k6::sources::locked;
use crate::workload::k6::vu::Vu;

pub fn install_shared_array<'js>(host: &Object<'js>, vu: &Rc<Vu>) -> Result<()> {
    define!(host, vu, "share", move |ctx: Ctx<'js>, Text(name), make: Function<'js>| {
        at_top_level(&ctx, &vu, "new SharedArray")?;
        let arrays = &vu.stage().script.shared_arrays;
        let known = locked(arrays).get(&name).cloned();
        let elements = match known {
            Some(elements) => elements,
            None => {
                let made = make.call::<_, Value>(())?.into_array();
                let made = made
                    .ok_or_else(|| throw(&ctx, "a SharedArray's function must return an array"))?;
                let elements = Arc::new(as_json(&ctx, &made)?);
                locked(arrays).entry(name).or_insert(elements).clone()
            }
        };
        let length = elements.len();
        let element = move |ctx: Ctx<'js>, index: usize| {
            elements.get(index).map(|json| ctx.json_parse(&**json)).transpose()
        };
        Result::Ok(List((length, Function::new(ctx, element)?)))
    });
    Ok(())
}

fn as_json<'js>(ctx: &Ctx<'js>, array: &Array<'js>) -> Result<Vec<Box<str>>> {
    let json = |element: Result<Value<'js>>| {
        let text = ctx.json_stringify(element?)?.map(|text| text.to_string_lossy()).transpose()?;
        Ok(text.as_deref().unwrap_or("null").into())
    };
    array.iter().map(json).collect()
}

fn base64(variant: &str) -> &'static GeneralPurpose {
    match variant {
        "rawstd" => &STANDARD_NO_PAD,
        "url" => &URL_SAFE,
        "rawurl" => &URL_SAFE_NO_PAD,
        _ => &STANDARD,
    }
}

pub fn install_encoding<'js>(host: &Object<'js>, _: &Rc<Vu>) -> Result<()> {
    let decode = |ctx: Ctx<'js>, Text(text), Text(variant), as_text: bool| {
        let bytes = base64(&variant).decode(text.replace(['\r', '\n'], ""));
        let bytes = bytes.map_err(|_| throw(&ctx, "illegal base64 data"))?;
        match as_text {
            true => (&*String::from_utf8_lossy(&bytes)).into_js(&ctx),
            false => ArrayBuffer::new_copy(ctx, bytes).map(ArrayBuffer::into_value),
        }
    };
    host.set("decode", Func::from(decode))?;
    host.set("encode", Func::from(|Bytes(bytes), Text(variant)| base64(&variant).encode(bytes)))
}

pub fn install_body<'js>(host: &Object<'js>, _: &Rc<Vu>) -> Result<()> {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    let escape = |Text(text)| utf8_percent_encode(&text, ESCAPED).to_string().replace("%20", "+");
    let concatenate = |ctx: Ctx<'js>, parts: Vec<Bytes>| {
        ArrayBuffer::new_copy(ctx, Vec::from_iter(parts.into_iter().map(|part| part.0)).concat())
    };
    host.set("escapeField", Func::from(escape))?;
    host.set("concatenate", Func::from(concatenate))
}

pub fn install_utils<'js>(host: &Object<'js>, _: &Rc<Vu>) -> Result<()> {
    let milliseconds = |Text(time)| parse_duration(&time).unwrap_or_default().as_secs_f64() * 1e3;
    host.set("milliseconds", Func::from(milliseconds))
}

pub fn install_url<'js>(host: &Object<'js>, _: &Rc<Vu>) -> Result<()> {
    let join = |Text(url), base: Option<Text>| {
        let base = base.map(|Text(base)| Url::parse(&base)).transpose().ok()?;
        Url::options().base_url(base.as_ref()).parse(&url).ok().map(String::from)
    };
    let part = |href: String, name: String| {
        let url = Url::parse(&href).ok()?;
        let get = match name.as_str() {
            "origin" => return Some(quirks::origin(&url)),
            "protocol" => quirks::protocol,
            "username" => quirks::username,
            "password" => quirks::password,
            "host" => quirks::host,
            "hostname" => quirks::hostname,
            "port" => quirks::port,
            "pathname" => quirks::pathname,
            "search" => quirks::search,
            _ => quirks::hash,
        };
        Some(get(&url).into())
    };
    // As in a browser, a value that does not fit changes nothing.
    let with_part = |href: String, name: String, Text(value)| {
        let mut url = Url::parse(&href).ok()?;
        match name.as_str() {
            "protocol" => quirks::set_protocol(&mut url, &value).ok()?,
            "username" => quirks::set_username(&mut url, &value).ok()?,
            "password" => quirks::set_password(&mut url, &value).ok()?,
            "host" => quirks::set_host(&mut url, &value).ok()?,
            "hostname" => quirks::set_hostname(&mut url, &value).ok()?,
            "port" => quirks::set_port(&mut url, &value).ok()?,
            "pathname" => quirks::set_pathname(&mut url, &value),
            "search" => quirks::set_search(&mut url, &value),
            "hash" => quirks::set_hash(&mut url, &value),
            _ => return None,
        }
        Some(String::from(url))
    };
    let parse_query = |Text(query)| {
        let pairs = url::form_urlencoded::parse(query.as_bytes()).into_owned();
        Vec::from_iter(pairs.map(|(name, value)| vec![name, value]))
    };
    let escape =
        |Text(text)| String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes()));
    host.set("join", Func::from(join))?;
    host.set("part", Func::from(part))?;
    host.set("withPart", Func::from(with_part))?;
    host.set("parseQuery", Func::from(parse_query))?;
    host.set("escape", Func::from(escape))
}
