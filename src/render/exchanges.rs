//! Single requests with their replies, as `--dry-run`, `--debug` and `--samples` show them.

use std::time::Duration;

use super::printable;
use super::units::millis;
use crate::metrics::{Outcome, Row};
use crate::results::{Exchange, MaskedMessage, RunResult, SampledRequest};

const LONGEST_LINE: usize = 400;

pub fn dry_run(exchanges: &[Exchange]) -> String {
    let each =
        exchanges.iter().map(|exchange| described(format!("step {}", exchange.step), exchange));
    Vec::from_iter(each).join("\n")
}

/// The one request of `run`.
pub fn debug(run: &RunResult, sample: &SampledRequest) -> String {
    let connecting = [
        ("connect", run.connect_ms.max),
        ("of which TLS", run.tls.as_ref().and_then(|it| it.handshake_ms.max)),
    ];
    let connecting = connecting
        .into_iter()
        .filter_map(|(name, time)| Some(format!("{name} {}, ", millis(time?))));
    let times = String::from_iter(connecting) + &times(&sample.row);
    described(run.url.clone(), &sample.exchange) + "  " + &times + "\n"
}

pub fn samples(run: &RunResult, samples: &[SampledRequest]) -> String {
    let (failed, slowest): (Vec<_>, Vec<_>) = samples.iter().partition(|it| it.is_failure);
    let mut parts = vec![match run.requests.errors() {
        0 => "No request failed.\n".into(),
        errors => format!("FAILED: {errors} requests; here are the first of each kind\n"),
    }];
    parts.extend(failed.iter().map(|sample| described(heading(sample), &sample.exchange)));
    let slow = |sample: &&SampledRequest| {
        let outcome = match (sample.row.outcome, sample.row.status) {
            (Outcome::Failed(cause), _) => cause.describe().into(),
            (_, Some(status)) => status.to_string(),
            (_, None) => "unanswered".into(),
        };
        let request = shortened(&sample.exchange.request.line);
        printable(&format!("{}: {request} ({outcome})", heading(sample))) + "\n"
    };
    parts.push("SLOWEST\n".to_owned() + &String::from_iter(slowest.iter().map(slow)));
    parts.join("\n")
}

fn heading(SampledRequest { row, exchange, .. }: &SampledRequest) -> String {
    let step =
        if exchange.step.is_empty() { String::new() } else { format!(", step {}", exchange.step) };
    format!("at {:.3}s{step}, {}", row.start.as_secs_f64(), times(row))
}

fn times(row: &Row) -> String {
    let time = |time: Duration| millis(time.as_secs_f64() * 1000.0);
    let first = row.ttfb.map(|ttfb| format!("first byte {}, ", time(ttfb)));
    format!("{}latency {}", first.unwrap_or_default(), time(row.latency))
}

fn described(heading: String, exchange: &Exchange) -> String {
    let verdict = match (exchange.failure, exchange.rejection) {
        (Some(cause), _) => format!("FAILED: {}", cause.describe()),
        (_, Some(reason)) => format!("NOT OK: {}", reason.describe()),
        _ => "ok".into(),
    };
    let mut lines = vec![heading];
    lines.extend(message('>', &exchange.request));
    lines.extend(exchange.reply.iter().flat_map(|reply| message('<', reply)));
    let extracted = exchange.extracted.iter();
    lines.extend(extracted.map(|(name, value)| shortened(&format!("  {name} = {value}"))));
    lines.push(format!("  {verdict}"));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn message(arrow: char, message: &MaskedMessage) -> Vec<String> {
    let shape = message.json_shape.as_ref().filter(|_| message.body.is_none());
    let shape = shape.map(|shape| format!(": {shape}")).unwrap_or_default();
    let body =
        (message.body_bytes > 0).then(|| format!("body of {} bytes{shape}", message.body_bytes));
    let lines = std::iter::once(&message.line).chain(&message.headers).chain(&body);
    let text = message.body.iter().flat_map(|text| text.lines());
    let text = text.filter(|line| !line.trim().is_empty()).map(|line| line.replace('\t', "  "));
    let lines = lines.map(|line| shortened(line)).chain(text);
    lines.map(|line| format!("  {arrow} {line}")).collect()
}

fn shortened(line: &str) -> String {
    match line.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.into(),
    }
}
