//! What `--dry-run` played of a scenario.

use super::printable;
use crate::results::{PlayedMessage, PlayedRequest};

const LONGEST_LINE: usize = 400;

pub fn text(played: &[PlayedRequest]) -> String {
    played.iter().map(exchange).collect::<Vec<_>>().join("\n")
}

fn exchange(played: &PlayedRequest) -> String {
    let verdict = match (played.failure, played.rejection) {
        (Some(cause), _) => format!("FAILED: {}", cause.describe()),
        (_, Some(reason)) => format!("NOT OK: {}", reason.describe()),
        _ => "ok".into(),
    };
    let mut lines = vec![format!("step {}", played.step)];
    lines.extend(message('>', &played.request));
    lines.extend(played.reply.iter().flat_map(|reply| message('<', reply)));
    let extracted = played.extracted.iter();
    lines.extend(extracted.map(|(name, value)| shortened(&format!("  {name} = {value}"))));
    lines.push(format!("  {verdict}"));
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn message(arrow: char, message: &PlayedMessage) -> Vec<String> {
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
