//! A search's report: its steps and its answer.

use super::block::Block;
use super::notes::Note;
use super::table::Table;
use super::units::{grouped, millis, or_missing, percent};
use super::{TextOptions, details, server};
use crate::results::{FileError, Limit, SearchResult, Warning};

pub fn blocks(search: &SearchResult, options: TextOptions) -> Result<Vec<Block>, FileError> {
    let lead = vec![Block::Table(steps(search)), Block::Sentences(findings(search))];
    Ok([lead, of_answer(search, options)?].concat())
}

pub fn steps(search: &SearchResult) -> Table {
    let header = ["Step", "Rate", "Conns", "Ok/s", "p50", "p95", "p99", "Errors", "Result"];
    let mut table = Table::new(0, header);
    for ((step, run), number) in search.steps.iter().zip(&search.runs).zip(1u32..) {
        table.push([
            number.to_string(),
            grouped(step.rate),
            grouped(run.plan.connections as f64),
            or_missing(run.ok_per_sec, grouped),
            or_missing(run.latency_ms.p50, millis),
            or_missing(run.latency_ms.p95, millis),
            or_missing(run.latency_ms.p99, millis),
            or_missing(run.requests.error_share(), percent),
            if step.passed { "pass".into() } else { format!("fail: {}", step.failures.join(", ")) },
        ]);
    }
    table
}

/// The tables of the run at the highest rate that passed.
pub fn of_answer(search: &SearchResult, options: TextOptions) -> Result<Vec<Block>, FileError> {
    let Some(run) = search.answer() else { return Ok(Vec::new()) };
    let mut tables = Vec::from_iter((!run.server.is_empty()).then(|| server::of_run(run)));
    if options.details {
        tables.extend(details::tables(run)?);
    }
    Ok(tables.into_iter().map(Block::Table).collect())
}

pub fn findings(search: &SearchResult) -> Vec<String> {
    let (url, required) = (&search.url, search.requirements.join(" and "));
    let failing = or_missing(search.failing_rate, grouped);
    let answer = match search.max_rate.map(grouped) {
        Some(rate) if search.confirmed => format!(
            "{url} meets {required} up to {rate} requests a second, which a last run confirmed."
        ),
        Some(rate) => format!(
            "{url} met {required} at {rate} requests a second. The search ended before it could narrow that down and confirm it."
        ),
        None if search.steps.is_empty() => "The search ended before its first step did.".into(),
        None => {
            format!("No rate passes: {url} fails even at {failing} a second. Required: {required}.")
        }
    };
    let limit = search.limited_by.and_then(|limit| match limit {
        Limit::Server => search.max_rate.map(|_| format!("At {failing} a second it fails.")),
        Limit::Generator => Some(format!(
            "At {failing} a second throng was the limit, so the server may take more: give throng more cores."
        )),
        Limit::Connections => Some(format!(
            "At {failing} a second every connection was waiting for a reply or thinking, so the server may take more: raise -c."
        )),
        Limit::Range => Some("That is the top of the range in -R, so the server may take more.".into()),
        Limit::ServerDied => Some("The server died, and took no more connections.".into()),
    });
    let was_limited = search.confirmed && search.limited_by == Some(Limit::Server);
    let margin = search.noise.map(|noise| 2.0 * noise).filter(|it| was_limited && *it > 0.05);
    let doubt = margin.zip(search.answer()).map(|(margin, run)| {
        format!(
            "Its response times vary so much that chance may have moved this rate by {:.0}%: for 5%, use -d {:.0}s.",
            margin * 100.0,
            (run.elapsed_s * (margin / 0.05).powi(2)).ceil()
        )
    });
    [answer].into_iter().chain(limit).chain(doubt).collect()
}

/// Failed steps are how a search works, so only the warnings of the answer's own run are given.
pub fn warnings(search: &SearchResult) -> &[Warning] {
    search.last_run_at(search.max_rate.or(search.failing_rate)).map_or(&[], |run| &run.warnings)
}

pub fn notes(search: &SearchResult) -> Vec<Note> {
    let warnings = warnings(search).iter().map(|warning| Note::of_warning("", warning));
    let interrupted = Note::Doubt("interrupted: the search is not finished".into());
    search.interrupted.then_some(interrupted).into_iter().chain(warnings).collect()
}
