//! A step's `expect` and `extract`, applied to a reply.

use std::borrow::Cow;

use serde_json::Value;

use super::values::Values;
use super::{Shared, pointer};
use crate::message::{Reply, decompress};
use crate::metrics::Rejection;
use crate::plan::{Extractor, Step};

/// `cookie` gives the value of one of the user's cookies.
pub fn check(
    shared: &Shared,
    step: &Step,
    reply: &Reply,
    values: &mut Values,
    cookie: impl Fn(&str) -> Option<Vec<u8>>,
) -> Result<(), Rejection> {
    let expect = &step.expect;
    if expect.statuses.is_empty() {
        reply.judged_by_status()?;
    } else if !expect.statuses.contains(&reply.status) {
        return Err(Rejection::Status);
    } else {
        reply.judged_by_grpc_status()?;
    }
    let body = if step.reads_body() { decompress::body(reply)? } else { Cow::default() };
    if let Some(text) = &expect.body_contains {
        memchr::memmem::find(&body, &values.filled(shared, text)).ok_or(Rejection::BodyText)?;
    }
    if let Some(text) = &expect.body_lacks {
        // A value that turned out empty forbids nothing.
        let text = values.filled(shared, text);
        if !text.is_empty() && memchr::memmem::find(&body, &text).is_some() {
            return Err(Rejection::ForbiddenText);
        }
    }
    for (pointer, template) in &expect.json {
        let expected = values.filled(shared, template);
        let found = pointer::find(&body, pointer).ok_or(Rejection::JsonValue)?.as_bytes();
        // Variables have no type, so `"{{ id }}"` also matches the number that it was taken from.
        let is_same_text =
            template.is_one_json_value() && *found == expected[1..expected.len() - 1];
        if !is_same_text && !is_same_json(found, &expected) {
            return Err(Rejection::JsonValue);
        }
    }
    // Either all are extracted or none: values of two different replies must not be sent together.
    let extracted: Option<Vec<_>> = step
        .extract
        .iter()
        .map(|(_, extractor)| extract(extractor, reply, &body, &cookie))
        .collect();
    for ((variable, _), value) in
        step.extract.iter().zip(extracted.ok_or(Rejection::NothingToExtract)?)
    {
        let kept = values.variables[*variable].get_or_insert_default();
        kept.clear();
        kept.extend_from_slice(&value);
    }
    Ok(())
}

fn extract<'a>(
    extractor: &Extractor,
    reply: &'a Reply,
    body: &'a [u8],
    cookie: impl Fn(&str) -> Option<Vec<u8>>,
) -> Option<Cow<'a, [u8]>> {
    Some(match extractor {
        Extractor::Header(name) => reply.header_values(name.as_str()).next()?.into(),
        Extractor::Cookie(name) => cookie(name)?.into(),
        Extractor::Regex(regex) => {
            let groups = regex.captures(body)?;
            groups.iter().skip(1).flatten().next().or(groups.get(0))?.as_bytes().into()
        }
        Extractor::Json(pointer) => match pointer::find(body, pointer)? {
            // `"token": null` is a sign-in that failed.
            "null" => return None,
            string if string.starts_with('"') => {
                serde_json::from_str::<String>(string).ok()?.into_bytes().into()
            }
            other => other.as_bytes().into(),
        },
    })
}

fn is_same_json(found: &[u8], expected: &[u8]) -> bool {
    found == expected
        || match (serde_json::from_slice(found), serde_json::from_slice(expected)) {
            // 1 and 1.0 are one number.
            (Ok(Value::Number(a)), Ok(Value::Number(b))) if a.is_f64() || b.is_f64() => {
                a.as_f64() == b.as_f64()
            }
            (Ok(a), Ok(b)) => a == b,
            _ => false,
        }
}
