//! What a dry run shows. Secrets are masked here: by their place, and then wherever they recur.

use serde_json::Value;
use url::Url;

use super::decompress;
use super::shared::Shared;
use super::values::Values;
use crate::message::{Batch, Reply};
use crate::plan::{Placeholder, REDACTED, Step, redact_header, redact_query};
use crate::results::{Cause, PlayedMessage, PlayedRequest, Rejection};

#[inline]
fn with_requests<T>(
    shared: &Shared,
    change: impl FnOnce(&mut Vec<PlayedRequest>) -> T,
) -> Option<T> {
    Some(change(&mut shared.transcript()?.played))
}

pub fn played(shared: &Shared) -> Vec<PlayedRequest> {
    let Some(mut transcript) = shared.transcript() else { return Vec::new() };
    // One secret may be a part of another.
    transcript.secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let mut played = transcript.played.clone();
    for PlayedRequest { request, reply, extracted, .. } in &mut played {
        let texts = reply.iter_mut().chain([request]).flat_map(|message| {
            message.headers.iter_mut().chain(&mut message.json_shape).chain([&mut message.line])
        });
        for text in texts.chain(extracted.iter_mut().map(|(_, value)| value)) {
            transcript.secrets.iter().for_each(|secret| *text = text.replace(secret, REDACTED));
        }
    }
    played
}

pub fn has_sent(shared: &Shared, step: &Step) -> bool {
    with_requests(shared, |played| played.iter().any(|request| request.step == step.name))
        == Some(true)
}

/// `masked_path` is `None` for a redirect, whose path is the server's.
#[inline]
pub fn note_request(shared: &Shared, step: &Step, batch: &Batch, masked_path: Option<Vec<u8>>) {
    with_requests(shared, |played| {
        let request = batch.request(0);
        let method = String::from_utf8_lossy(request.method());
        let path = String::from_utf8_lossy(masked_path.as_deref().unwrap_or(request.target()));
        played.push(PlayedRequest {
            step: step.name.clone(),
            request: message(
                format!("{method} {}", redact_query(&path)),
                request.headers(),
                &request.body(),
                false,
            ),
            ..PlayedRequest::default()
        });
    });
}

/// `passed` is the step whose values were extracted.
#[inline]
pub fn note_reply(
    shared: &Shared,
    reply: &Reply,
    verdict: Result<(), Rejection>,
    passed: Option<(&Step, &Values)>,
) {
    if shared.transcript.is_none() {
        return;
    }
    let extracted = passed.into_iter().flat_map(|(step, values)| {
        step.extract.iter().map(|(index, _)| {
            let variable = &shared.scenario.variables[*index];
            let value = values.variables[*index].as_deref().unwrap_or_default();
            let shown = if shared.is_secret(&Placeholder::Variable(*index)) {
                shared.note_secret(value);
                format!("{REDACTED} ({} bytes)", value.len())
            } else {
                json_shape(value, true).unwrap_or_else(|| link(&String::from_utf8_lossy(value)))
            };
            (variable.name.clone(), shown)
        })
    });
    let extracted = extracted.collect();
    let body = decompress::body(reply).unwrap_or(reply.body().into());
    with_requests(shared, |played| {
        let last = played.last_mut().expect("its request was noted");
        last.reply = Some(message(reply.status.to_string(), reply.headers(), &body, true));
        last.rejection = verdict.err();
        last.extracted = extracted;
    });
}

pub fn note_failure(shared: &Shared, cause: Cause) {
    with_requests(shared, |played| {
        played.last_mut().expect("its request was noted").failure = Some(cause)
    });
}

fn message<'a>(
    line: String,
    headers: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    body: &[u8],
    is_reply: bool,
) -> PlayedMessage {
    const ALSO_HARMLESS: [&str; 5] =
        ["content-length", "date", "server", "transfer-encoding", "vary"];
    let header = |(name, value)| {
        let (name, value) = (String::from_utf8_lossy(name), String::from_utf8_lossy(value));
        let shown = match name.to_ascii_lowercase().as_str() {
            "location" => link(&value),
            "cookie" => value.split("; ").map(cookie_name).collect::<Vec<_>>().join("; "),
            "set-cookie" => cookie_name(&value),
            other if ALSO_HARMLESS.contains(&other) => value.into(),
            other => redact_header(other, &value).into(),
        };
        format!("{name}: {shown}")
    };
    PlayedMessage {
        line,
        headers: headers.map(header).collect(),
        body_bytes: body.len(),
        json_shape: json_shape(body, is_reply),
    }
}

/// Without a password, and without credentials in the query or, as OAuth sends them, the fragment.
fn link(text: &str) -> String {
    let text = match Url::parse(text) {
        Ok(mut url) if url.password().is_some() => {
            url.set_password(Some(REDACTED)).expect("it has a password");
            url.into()
        }
        _ => text.to_owned(),
    };
    match text.split_once('#') {
        Some((rest, fragment)) => {
            format!("{}#{}", redact_query(rest), &redact_query(&format!("?{fragment}"))[1..])
        }
        None => redact_query(&text),
    }
}

fn json_shape(text: &[u8], keeps_booleans: bool) -> Option<String> {
    let json: Value = serde_json::from_slice(text).ok()?;
    (json.is_object() || json.is_array()).then(|| shape_of(json, keeps_booleans).to_string())
}

fn cookie_name(pair: &str) -> String {
    format!("{}={REDACTED}", pair.split_once('=').map_or("", |(name, _)| name))
}

/// Enough to write a pointer by: the keys, the first item of each array, and each value's type.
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
