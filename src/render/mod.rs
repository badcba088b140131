//! Results as text, pages and data files. A live run and a saved one go through the same functions.

mod block;
mod chart;
mod command;
mod csv;
mod details;
pub(crate) mod dry_run;
mod headline;
mod hgrm;
mod histogram;
mod html;
pub(crate) mod jsonl;
mod markdown;
mod method;
mod notes;
pub(crate) mod progress;
mod report;
pub(crate) mod scenario_dry_run;
mod screen;
mod search;
mod sentences;
mod server;
mod study;
mod study_notes;
mod table;
mod units;
mod wrk;
mod wrk2;
mod wrk_units;

pub use self::csv::csv;
pub use hgrm::hgrm;
pub use jsonl::json_lines;
pub use notes::notes;
pub use wrk::banner;

use self::report::Report;
use crate::results::{Document, FileError, RunResult};

/// What the text of a run includes besides wrk's summary.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct TextOptions {
    /// The percentile block: wrk's, or under a rate wrk2's.
    pub latency: bool,
    /// Under a rate, wrk2's block for the time from the real send too.
    pub uncorrected: bool,
    /// The latency histogram, and tables of statuses, error causes, percentiles,
    /// connections and the generator's CPU.
    pub details: bool,
}

/// Any result as text.
pub fn document(document: &Document, options: TextOptions) -> Result<String, FileError> {
    Ok(match document {
        Document::Run(run) => text(run, options)?,
        Document::Study(result) => block::to_text(&study::blocks(result, options)),
        Document::Search(result) => block::to_text(&search::blocks(result, options)?),
    })
}

/// Any result as one HTML page with charts, which needs no network.
pub fn html(document: &Document, options: TextOptions) -> Result<String, FileError> {
    Ok(html::page(&Report::of(document, options)?))
}

/// Any result as Markdown: the page without its charts.
pub fn markdown(document: &Document, options: TextOptions) -> Result<String, FileError> {
    Ok(markdown::text(&Report::of(document, options)?))
}

/// What is said about any result on stderr: its warnings, and the verdicts on its requirements.
pub fn document_notes(document: &Document) -> String {
    notes::lines(&notes_on(document))
}

fn notes_on(document: &Document) -> Vec<notes::Note> {
    match document {
        Document::Run(run) => notes::of_run(run),
        Document::Study(result) => study_notes::notes(result),
        Document::Search(result) => search::notes(result),
    }
}

/// A run as text: [`banner`], then [`figures`].
pub fn text(run: &RunResult, options: TextOptions) -> Result<String, FileError> {
    Ok(banner(&run.plan, &run.url) + &figures(run, options)?)
}

/// The part of a run's text that is known once it has ended.
pub fn figures(run: &RunResult, options: TextOptions) -> Result<String, FileError> {
    let mut text = wrk::summary(run, options)?;
    if !run.server.is_empty() {
        text += &format!("\n{}", server::of_run(run).to_text());
    }
    if options.details {
        text += &details::tables(run)?
            .iter()
            .map(|table| format!("\n{}", table.to_text()))
            .collect::<String>();
    }
    Ok(text)
}

/// Text from a user, a file or a server, made unable to steer a terminal or break a line.
pub fn printable(text: &str) -> String {
    let is_bidi_control = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || is_bidi_control(c) {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
    }
    shown
}
