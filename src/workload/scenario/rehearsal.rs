//! What a dry run shows. Secrets are masked here, before anything is kept.

use serde_json::Value;

use super::Play;
use super::values::Values;
use crate::plan::{REDACTED, Step, redact_header, redact_query};
use crate::results::{Cause, PlayedMessage, PlayedRequest, Rejection};
use crate::workload::{Batch, Reply};

#[inline]
fn with_played<T>(play: &Play, change: impl FnOnce(&mut Vec<PlayedRequest>) -> T) -> Option<T> {
    Some(change(&mut play.rehearsal.as_ref()?.lock().expect("there is one user")))
}

pub fn has_played(play: &Play, step: &Step) -> bool {
    with_played(play, |played| played.iter().any(|request| request.step == step.name)) == Some(true)
}

/// `masked_path` is `None` for a redirect, whose path is the server's.
#[inline]
pub fn note_request(play: &Play, step: &Step, batch: &Batch, masked_path: Option<Vec<u8>>) {
    with_played(play, |played| {
        let end = memchr::memmem::find(&batch.wire, b"\r\n\r\n").expect("the head is whole");
        let head = String::from_utf8_lossy(&batch.wire[..end]);
        let mut lines = head.lines();
        let mut words = lines.next().unwrap_or_default().split(' ');
        let (method, sent_path) =
            (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let path = masked_path
            .map_or(sent_path.into(), |path| play.base.clone() + &String::from_utf8_lossy(&path));
        let headers = lines
            .filter_map(|line| line.split_once(": "))
            .map(|(name, value)| (name.as_bytes(), value.as_bytes()));
        played.push(PlayedRequest {
            step: step.name.clone(),
            request: message(
                format!("{method} {}", redact_query(&path)),
                headers,
                &batch.wire[end + 4..],
                false,
            ),
            ..PlayedRequest::default()
        });
    });
}

/// `passed` is the step whose values were extracted.
#[inline]
pub fn note_reply(
    play: &Play,
    reply: &Reply,
    verdict: Result<(), Rejection>,
    passed: Option<(&Step, &Values)>,
) {
    with_played(play, |played| {
        let last = played.last_mut().expect("its request was noted");
        last.reply = Some(message(reply.status.to_string(), reply.headers(), reply.body(), true));
        last.rejection = verdict.err();
        let Some((step, values)) = passed else { return };
        for (index, _) in &step.extract {
            let variable = &play.scenario.variables[*index];
            let value =
                String::from_utf8_lossy(values.variables[*index].as_deref().unwrap_or_default());
            let shown = if variable.secret {
                format!("{REDACTED} ({} bytes)", value.len())
            } else {
                redact_query(&value)
            };
            last.extracted.push((variable.name.clone(), shown));
        }
    });
}

pub fn note_failure(play: &Play, cause: Cause) {
    with_played(play, |played| {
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
            "location" => redact_query(&value),
            "cookie" => value.split("; ").map(cookie_name).collect::<Vec<_>>().join("; "),
            "set-cookie" => cookie_name(&value),
            other if ALSO_HARMLESS.contains(&other) => value.into(),
            other => redact_header(other, &value).into(),
        };
        format!("{name}: {shown}")
    };
    let shape = serde_json::from_slice(body)
        .ok()
        .filter(|json: &Value| json.is_object() || json.is_array());
    PlayedMessage {
        line,
        headers: headers.map(header).collect(),
        body_bytes: body.len(),
        json_shape: shape.map(|json| shape_of(json, is_reply).to_string()),
    }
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
