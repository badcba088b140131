//! What may be shown of an exchange. Secrets are masked by their place and name, and then wherever
//! they recur.

use std::ops::Range;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::{Regex, regex};
use serde_json::Value;

use super::decompress;
use super::reply::Reply;
use super::request::Request;
use super::secrets::Secrets;
use crate::plan::{REDACTED, is_harmless_header, suggests_credential};
use crate::plan::{redact_header, redact_query, redact_random};
use crate::results::MaskedMessage;

/// This much of a request's body is searched for values that a server may echo.
const LEARNED_BYTES: usize = 256 << 10;
/// A reply is searched this far past what is shown, for a secret that the cut would split.
const MARGIN: usize = 4 << 10;

/// Remembers the secrets of each message that it has shown. Show a request before its reply.
#[derive(Clone, Default)]
pub struct Mask {
    secrets: Secrets,
    /// Searching a large body is slow, and samples often repeat one.
    last_body: String,
}

impl Mask {
    /// Adds a secret that no place or name gives away. Only a credential is masked if it is short.
    pub fn add(&mut self, secret: &[u8], is_credential: bool) {
        self.secrets.add(secret, is_credential);
    }

    /// Of a request's body, only the size and the JSON shape are shown.
    pub fn request(&mut self, request: Request) -> MaskedMessage {
        let (target, body) = (lossy(request.target()), request.body());
        self.add_credentials(&target);
        self.add_body(&body);
        let header = |(name, value)| {
            let (name, value) = (lossy(name), lossy(value));
            let shown = match name.to_ascii_lowercase().as_str() {
                "content-length" => value,
                "cookie" => Vec::from_iter(value.split(';').map(|it| self.cookie(it))).join("; "),
                harmless if is_harmless_header(harmless) => redact_header(harmless, &value).into(),
                _ => self.secret_header(&name, &value),
            };
            format!("{name}: {shown}")
        };
        let headers = request.headers().map(header).collect();
        self.masked(MaskedMessage {
            line: format!("{} {}", lossy(request.method()), redact_query(&target)),
            headers,
            body_bytes: body.len(),
            json_shape: json_shape(&body, false),
            body: None,
        })
    }

    /// Shows up to `most` bytes of the body, decompressed, if it is text.
    pub fn reply(&mut self, reply: &Reply, most: usize) -> MaskedMessage {
        let header = |(name, value)| {
            let (name, value) = (lossy(name), lossy(value));
            let shown = match name.to_ascii_lowercase().as_str() {
                "set-cookie" => self.cookie(value.split(';').next().unwrap_or_default()),
                "location" | "content-location" => link(&value),
                // A challenge says why a credential was refused.
                other if suggests_credential(other) && !other.ends_with("-authenticate") => {
                    self.secret_header(&name, &value)
                }
                _ => self.prose(&value, usize::MAX),
            };
            format!("{name}: {shown}")
        };
        let headers = reply.headers().map(header).collect();
        let decoded = decompress::body(reply).ok();
        let body = decoded.as_deref().unwrap_or(reply.body());
        self.masked(MaskedMessage {
            line: reply.status.to_string(),
            headers,
            body_bytes: body.len().max(reply.body_bytes as usize),
            json_shape: json_shape(body, true),
            body: decoded.as_deref().and_then(|body| self.body(body, most)),
        })
    }

    /// Masks the secrets known by now, which may be more than when the message was first shown.
    pub fn masked(&self, mut message: MaskedMessage) -> MaskedMessage {
        for header in &mut message.headers {
            let value = header.split_off(header.find(": ").unwrap_or(0));
            *header += &self.text(&value);
        }
        for text in message.json_shape.iter_mut().chain([&mut message.line]) {
            *text = self.text(text);
        }
        message
    }

    /// Any text without the secrets known by now.
    pub fn text(&self, text: &str) -> String {
        without(text, self.secrets.find(text.as_bytes()), usize::MAX)
    }

    /// A value from a reply that is not known to be a secret, but may hold some.
    pub fn value(&self, value: &[u8]) -> String {
        self.text(&json_shape(value, true).unwrap_or_else(|| link(&lossy(value))))
    }

    fn cookie(&mut self, pair: &str) -> String {
        let (name, value) = pair.trim().split_once('=').unwrap_or(("", pair));
        self.add(value.trim_matches('"').as_bytes(), suggests_credential(name));
        format!("{name}={REDACTED}")
    }

    fn secret_header(&mut self, name: &str, value: &str) -> String {
        let is_credential = suggests_credential(name);
        let (scheme, token) = value.split_once(' ').unwrap_or(("", value));
        // The name of a scheme, such as Bearer, is no secret.
        let has_scheme = name.to_ascii_lowercase().ends_with("authorization");
        self.add(if has_scheme { token } else { value }.as_bytes(), is_credential);
        self.add(token.as_bytes(), is_credential);
        self.add_credentials(value);
        let basic = BASE64_STANDARD.decode(token).ok();
        if let Some(pair) = basic.filter(|_| scheme.eq_ignore_ascii_case("basic")) {
            pair.splitn(2, |byte| *byte == b':').for_each(|part| self.add(part, true));
        }
        REDACTED.into()
    }

    fn add_credentials(&mut self, text: &str) {
        credentials(text, suggests_credential).for_each(|it| self.add(text[it].as_bytes(), true));
    }

    /// All of a body is a secret, and a server may echo any one of its values or lines.
    fn add_body(&mut self, body: &[u8]) {
        let text = lossy(&body[..body.len().min(LEARNED_BYTES)]);
        if text == std::mem::replace(&mut self.last_body, text.clone()) {
            return;
        }
        self.add_credentials(&text);
        match serde_json::from_str(&text) {
            Ok(json) => {
                each_value(&json, false, suggests_credential, &mut |value, is_credential| {
                    self.add(value.as_bytes(), is_credential)
                })
            }
            Err(_) => {
                // The headers of a multipart body hold common words.
                let values = fields(&text)
                    .filter(|(name, _)| !name.starts_with("Content-"))
                    .map(|(_, place)| &text[place]);
                text.lines().chain(values).for_each(|value| self.add(value.as_bytes(), false));
            }
        }
    }

    fn body(&self, body: &[u8], most: usize) -> Option<String> {
        let start = &body[..body.len().min(most.saturating_add(MARGIN))];
        if most == 0 || start.is_empty() || start.contains(&0) {
            return None;
        }
        // These are not remembered, because a field such as token_type holds a common word.
        let mut own = self.clone();
        let json = serde_json::from_slice(body).unwrap_or_default();
        each_value(&json, false, is_credential_in_reply, &mut |value, is_credential| {
            if is_credential {
                own.add(value.as_bytes(), true);
            }
        });
        Some(own.prose(&lossy(start), most))
    }

    /// A server's text in any format, without known secrets or what looks like one.
    fn prose(&self, text: &str, most: usize) -> String {
        let mut places = self.secrets.find(text.as_bytes());
        places.extend(credentials(text, is_credential_in_reply));
        redact_random(&without(text, places, most)).into()
    }
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// The first `most` bytes of `text`, with a mask over each of `places`.
fn without(text: &str, mut places: Vec<Range<usize>>, most: usize) -> String {
    places.sort_by_key(|place| place.start);
    let (end, mut shown, mut done) = (text.floor_char_boundary(most), String::new(), 0);
    for place in places.iter().filter(|place| place.start < end) {
        let start = text.floor_char_boundary(place.start);
        if start > done || shown.is_empty() {
            shown.extend([&text[done..start], REDACTED]);
        }
        done = done.max(text.ceil_char_boundary(place.end));
    }
    shown + &text[done.min(end)..end] + if done.max(end) < text.len() { "..." } else { "" }
}

/// In a reply, `code` is no credential: it names the error, which a reader looks for.
fn is_credential_in_reply(name: &str) -> bool {
    let letters = name.to_ascii_lowercase().replace(['_', '-'], "");
    suggests_credential(name) && !matches!(&*letters, "code" | "errorcode" | "statuscode")
}

/// The names in a query, a form, JSON, markup or a dump of headers, with their values' places.
fn fields(text: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    static PATTERNS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
        [
            r#"([\w.%\[\]-]+)["']?\s*(?::|=>?)\s*b?(?:"((?:\\.|[^"\\])*)|'((?:\\.|[^'\\])*))"#,
            r#"([\w.-]+)(?:\\"|&quot;|&#34;)\s*:\s*(?:\\"|&quot;|&#34;)([^\\&]*)"#,
            r#"([\w.%\[\]-]+)(?:=|"?: ?)(?i:bearer |basic )?([^\s"'&,;<>{}\[\]]+)"#,
            r"<([\w:.-]+)[^<>]*>([^<]+)",
            r#"name=["']?([\w.-]+)[^<>]*?\s(?:value|content)=["']?([^"'>]+)"#,
            r#"name="([^"]*)"\r\n\r\n([^\r]*)"#,
        ]
        .map(|source| Regex::new(source).expect("the pattern is valid"))
    });
    PATTERNS.iter().flat_map(move |pattern| {
        let mut at = 0;
        std::iter::from_fn(move || {
            let found = pattern.captures_at(text, at)?;
            let (name, value) = (found.get(1)?, found.get(2).or(found.get(3))?);
            // A value may hold further fields, as a URL does.
            at = value.start();
            Some((name.as_str(), value.range()))
        })
    })
}

/// The places of values that are named like credentials, and of `user:password@` in URLs.
fn credentials(text: &str, is_named: fn(&str) -> bool) -> impl Iterator<Item = Range<usize>> {
    let user = regex!(r#"://([^\s/@"']+)@"#);
    let is_value = move |place: &Range<usize>| {
        !matches!(text[place.clone()].trim(), "" | "true" | "false" | "null")
    };
    let named = fields(text).filter(move |(name, _)| is_named(name)).map(|(_, place)| place);
    named.filter(is_value).chain(user.captures_iter(text).filter_map(|it| Some(it.get(1)?.range())))
}

/// Visits each string and number, and tells whether it lies under a credential's name.
fn each_value(
    json: &Value,
    is_credential: bool,
    is_named: fn(&str) -> bool,
    visit: &mut dyn FnMut(&str, bool),
) {
    match json {
        Value::Object(members) => members
            .iter()
            .for_each(|(key, it)| each_value(it, is_credential || is_named(key), is_named, visit)),
        Value::Array(items) => {
            items.iter().for_each(|item| each_value(item, is_credential, is_named, visit))
        }
        Value::String(text) => visit(text, is_credential),
        Value::Number(number) => visit(&number.to_string(), is_credential),
        Value::Bool(_) | Value::Null => {}
    }
}

/// Gives a URL without its password, and without credentials in the query or, as OAuth sends them,
/// the fragment.
fn link(text: &str) -> String {
    let places = credentials(text, suggests_credential).collect();
    redact_query(&without(text, places, usize::MAX))
}

fn json_shape(text: &[u8], keeps_booleans: bool) -> Option<String> {
    let json: Value = serde_json::from_slice(text).ok()?;
    (json.is_object() || json.is_array()).then(|| shape_of(json, keeps_booleans).to_string())
}

/// Keeps what a JSON pointer needs: the keys, the first item of each array, and each value's type.
fn shape_of(json: Value, keeps_booleans: bool) -> Value {
    match json {
        Value::Object(members) => {
            members.into_iter().map(|(key, value)| (key, shape_of(value, keeps_booleans))).collect()
        }
        Value::Array(items) => {
            items.into_iter().take(1).map(|item| shape_of(item, keeps_booleans)).collect()
        }
        Value::String(_) => "<text>".into(),
        Value::Number(_) => "<number>".into(),
        Value::Bool(_) if !keeps_booleans => "<boolean>".into(),
        Value::Bool(_) | Value::Null => json,
    }
}

#[cfg(test)]
mod tests;
