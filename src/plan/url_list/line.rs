//! One line of a list, in the forms that vegeta, siege, oha, h2load and http_load read.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde::Deserialize;

use crate::plan::{Header, PlanError, parse_method};

const FORM: &str = "application/x-www-form-urlencoded";

/// What a line says of its request.
#[derive(Default)]
pub struct Line<'a> {
    pub url: String,
    pub method: Option<Method>,
    pub headers: Vec<Header>,
    pub body: Option<Body<'a>>,
    /// The `Content-Type` that the line implies without naming it.
    pub implied_type: Option<&'static str>,
    /// Lines with headers and a body may follow, as in vegeta.
    pub continues: bool,
}

pub enum Body<'a> {
    Bytes(Vec<u8>),
    File(&'a str),
}

/// A line of vegeta's JSON format.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonTarget {
    method: String,
    url: String,
    body: Option<String>,
    header: Option<BTreeMap<String, Vec<String>>>,
}

pub fn parse(line: &str) -> Result<Line<'_>, PlanError> {
    if line.starts_with('{') {
        return json(line);
    }
    let (first, rest) = split_word(line);
    let (second, data) = split_word(rest);
    if rest.is_empty() {
        Ok(Line { url: line.into(), ..Line::default() })
    } else if first.parse::<f64>().is_ok() {
        Err(PlanError::new(
            "a time or a weight before the URL cannot be honoured: remove it, and give the run a rate",
        ))
    } else if let Some(method) = method_of(first) {
        // Line lines from a log end in their version.
        let url = if data.starts_with("HTTP/") && !data.contains(' ') { second } else { rest };
        Ok(Line { url: url.into(), method: Some(method), continues: true, ..Line::default() })
    } else if let Some(method) = method_of(&second.to_lowercase()).filter(|it| it == second) {
        // Only a standard method in capitals: any other word belongs to a URL with a space in it.
        with_data(Line { url: first.into(), method: Some(method), ..Line::default() }, data)
    } else {
        Ok(Line { url: line.into(), ..Line::default() })
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

/// A standard method in any letter case, or another in capitals.
fn method_of(word: &str) -> Option<Method> {
    let is_name = |method: &Method| method.as_str().bytes().all(|byte| byte.is_ascii_uppercase());
    parse_method(word).ok().filter(is_name)
}

/// siege's `URL POST data`, `URL POST <file` and `URL POST -T type; data`.
fn with_data<'a>(mut request: Line<'a>, mut data: &'a str) -> Result<Line<'a>, PlanError> {
    if let Some(typed) = data.strip_prefix("-T ") {
        let (kind, rest) = typed.split_once(';').ok_or_else(|| {
            PlanError::new("end the type after -T with a semicolon, as in -T text/plain; data")
        })?;
        request.headers.push(Header::new("Content-Type", kind)?);
        data = rest.trim_start();
    }
    let (body, kind) = match data.strip_prefix('<').map(str::trim) {
        _ if data.is_empty() => return Ok(request),
        // Markup is the body itself.
        Some(file) if !file.contains('>') => {
            let kind = match file.rsplit('.').next().unwrap_or_default() {
                "json" => "application/json",
                "xml" => "text/xml",
                _ => FORM,
            };
            (Body::File(file), kind)
        }
        _ => (Body::Bytes(data.into()), FORM),
    };
    let implied_type = request.headers.is_empty().then_some(kind);
    Ok(Line { body: Some(body), implied_type, ..request })
}

fn json(line: &str) -> Result<Line<'_>, PlanError> {
    // serde's own message would quote the line, which may hold a secret.
    let invalid = || {
        PlanError::new(
            "give one JSON object a line, with method and url, and optionally header (lists of text) and body (base64)",
        )
    };
    let target: JsonTarget = serde_json::from_str(line).map_err(|_| invalid())?;
    let body = target.body.map(|body| BASE64_STANDARD.decode(body)).transpose();
    let headers = target.header.iter().flatten();
    Ok(Line {
        url: target.url,
        method: Some(parse_method(&target.method)?),
        headers: (headers.flat_map(|(name, values)| values.iter().map(|it| Header::new(name, it))))
            .collect::<Result<_, _>>()?,
        body: body.map_err(|_| invalid())?.map(Body::Bytes),
        ..Line::default()
    })
}
