//! What a dry run has sent and received, with its secrets masked.

use super::shared::Shared;
use super::values::Values;
use crate::message::{Batch, Reply};
use crate::metrics::{Cause, Rejection};
use crate::plan::{Placeholder, REDACTED, Step, redact_query};
use crate::results::Exchange;

/// This much is shown of the body of a reply that failed.
const SHOWN_BYTES: usize = 4 << 10;

pub fn exchanges(shared: &Shared) -> Vec<Exchange> {
    let Some(transcript) = shared.transcript() else { return Vec::new() };
    // A value may turn out to be a secret only in a later step.
    let mask = &transcript.mask;
    let masked = |exchange: Exchange| Exchange {
        request: mask.masked(exchange.request),
        reply: exchange.reply.map(|reply| mask.masked(reply)),
        extracted: exchange
            .extracted
            .into_iter()
            .map(|(name, it)| (name, mask.text(&it)))
            .collect(),
        ..exchange
    };
    transcript.exchanges.iter().cloned().map(masked).collect()
}

pub fn has_sent(shared: &Shared, step: &Step) -> bool {
    shared
        .transcript()
        .is_some_and(|it| it.exchanges.iter().any(|request| request.step == step.name))
}

/// `masked_path` is `None` for a redirect, whose path is the server's.
#[inline]
pub fn note_request(shared: &Shared, step: &Step, batch: &Batch, masked_path: Option<Vec<u8>>) {
    let Some(mut transcript) = shared.transcript() else { return };
    let mut request = transcript.mask.request(batch.request(0));
    if let Some(path) = masked_path {
        request.line = format!("{} {}", step.method, redact_query(&String::from_utf8_lossy(&path)));
    }
    transcript.exchanges.push(Exchange { step: step.name.clone(), request, ..Default::default() });
}

/// `passed` is the step whose values were extracted.
#[inline]
pub fn note_reply(
    shared: &Shared,
    reply: &Reply,
    verdict: Result<(), Rejection>,
    passed: Option<(&Step, &Values)>,
) {
    let Some(mut transcript) = shared.transcript() else { return };
    let mask = &mut transcript.mask;
    let mut extracted = Vec::new();
    if let Some((step, values)) = passed {
        for (index, _) in &step.extract {
            let value = values.variables[*index].as_deref().unwrap_or_default();
            let shown = if shared.is_secret(&Placeholder::Variable(*index)) {
                mask.add(value, false);
                format!("{REDACTED} ({} bytes)", value.len())
            } else {
                mask.value(value)
            };
            extracted.push((shared.scenario.variables[*index].name.clone(), shown));
        }
    }
    let reply = mask.reply(reply, if verdict.is_ok() { 0 } else { SHOWN_BYTES });
    let last = transcript.exchanges.last_mut().expect("its request was noted");
    (last.reply, last.rejection, last.extracted) = (Some(reply), verdict.err(), extracted);
}

pub fn note_failure(shared: &Shared, cause: Cause) {
    if let Some(mut transcript) = shared.transcript() {
        transcript.exchanges.last_mut().expect("its request was noted").failure = Some(cause);
    }
}
