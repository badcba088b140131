//! Reads saved results: throng's own, and the reports of wrk, wrk2, ab, oha and k6.

mod ab;
mod k6;
mod oha;
mod text;
mod wrk;

use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::results::{Document, FileError, PartialRun, Warning, WarningCode};

/// One result in a file.
#[derive(Debug, Clone, PartialEq)]
pub enum Found {
    /// throng's own.
    Own(Document),
    /// Another tool's.
    Foreign(Box<PartialRun>),
}

/// A file that holds no usable result. The message is one line that names the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ImportError {
    /// It is cut short, or is throng's JSON and cannot be read.
    #[error(transparent)]
    File(#[from] FileError),
    /// Its JSON does not parse.
    #[error("the JSON in it is not valid at line {line}: copy it again, as the tool wrote it")]
    BrokenJson {
        /// Where reading stopped.
        line: usize,
    },
    /// Nothing in it looks like a report.
    #[error(
        "it holds no report: give throng's JSON, the text of wrk, wrk2 or ab, or JSON from \
         'oha --output-format json' or 'k6 run --summary-export'"
    )]
    NoReport,
    /// A report lacks a figure that it should have.
    #[error("the {tool} report at line {line} has no readable '{figure}': copy it again, whole")]
    Damaged {
        /// Whose report it is.
        tool: crate::results::Tool,
        /// Where it starts.
        line: usize,
        /// What is missing.
        figure: &'static str,
    },
}

/// Finds every result in a file, whatever stands between them. JSON ones come first.
pub fn read(content: &str) -> Result<Vec<Found>, ImportError> {
    static JSON_START: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)^[ \t]*\{\s*(?:"|\z)"#));
    let content = content.trim_start_matches('\u{feff}');
    if let Ok(document) = Document::from_json(content) {
        return Ok(vec![Found::Own(document)]);
    }
    // Web pages turn spaces into no-break ones.
    let content =
        content.replace("\r\n", "\n").replace('\r', "\n").replace(['\u{a0}', '\u{202f}'], " ");
    let mut found = Vec::new();
    // What is not JSON, with its line numbers kept.
    let mut prose = String::new();
    let (mut rest, mut line) = (content.as_str(), 1);
    let mut broken = None;
    while let Some(start) = JSON_START.find(rest).map(|start| start.start()) {
        let (before, json) = rest.split_at(start);
        line += before.matches('\n').count();
        let mut values = serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>();
        let length = match values.next() {
            // A file that ends in mid-JSON has lost a result, whatever else it holds.
            Some(Err(error)) if error.is_eof() => return Err(FileError::CutShort.into()),
            Some(Err(error)) => {
                broken.get_or_insert(ImportError::BrokenJson {
                    line: line + error.line().saturating_sub(1),
                });
                json.find('\n').unwrap_or(json.len())
            }
            _ => {
                found.extend(from_json(&json[..values.byte_offset()], line)?);
                values.byte_offset()
            }
        };
        let line_breaks = json[..length].matches('\n').count();
        prose.extend([before, &"\n".repeat(line_breaks)]);
        (rest, line) = (&json[length..], line + line_breaks);
    }
    prose += rest;
    let reports = text::runs(&prose)?;
    // Beside text reports it may be what a script printed. Anywhere else it is a lost result.
    if let Some(error) = broken.filter(|_| reports.is_empty() || !found.is_empty()) {
        return Err(error);
    }
    found.extend(reports.into_iter().map(foreign));
    if found.is_empty() { Err(ImportError::NoReport) } else { Ok(found) }
}

fn from_json(json: &str, line: usize) -> Result<Option<Found>, ImportError> {
    let value: Value = serde_json::from_str(json).map_err(FileError::from)?;
    if value.get("schema_version").is_some() {
        return Ok(Some(Found::Own(Document::from_json(json)?)));
    }
    let Some((tool, read)) = oha::recognise(&value).or_else(|| k6::recognise(&value)) else {
        return Ok(None);
    };
    read.map(|run| Some(foreign(run))).map_err(|figure| ImportError::Damaged { tool, line, figure })
}

/// A run, or the name of the figure that could not be read.
type Reading = Result<PartialRun, &'static str>;

/// Adds what follows from the counts, so that no importer can let an error count as throughput.
fn foreign(mut run: PartialRun) -> Found {
    let requests = run.requests;
    run.elapsed_s = run.elapsed_s.filter(|elapsed| elapsed.is_finite() && *elapsed > 0.0);
    run.ok_per_sec = requests.ok.zip(run.elapsed_s).map(|(ok, elapsed)| ok as f64 / elapsed);
    let failed = requests.failed.unwrap_or(0);
    let not_ok = (requests.ended().zip(requests.ok))
        .map_or(0, |(ended, ok)| ended.saturating_sub(ok).saturating_sub(failed));
    let counts = [
        (
            WarningCode::ErrorResponses,
            not_ok,
            "were not ok, and are left out of ok requests a second",
        ),
        (WarningCode::FailedRequests, failed, "failed or timed out"),
        (WarningCode::RateMissed, requests.unsent.unwrap_or(0), "were due and never sent"),
    ];
    for (code, count, what) in counts.into_iter().filter(|(_, count, _)| *count > 0) {
        run.warnings.push(Warning::new(code, format!("{count} of {}'s requests {what}", run.tool)));
    }
    run.warnings.extend(run.failure.as_ref().map(|why| Warning::new(WarningCode::TargetDied, why)));
    Found::Foreign(Box::new(run))
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}
