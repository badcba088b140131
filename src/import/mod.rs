//! Reads saved results: throng's own, and the reports of other load generators.

mod ab;
mod command;
mod figures;
mod hey;
mod k6;
mod oha;
mod report;
mod shb;
mod text;
mod vegeta;
mod wrk;

use indexmap::IndexSet;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::results::{Document, FileError, PartialRun, Tool, Warning, WarningCode};
use command::{COMMAND, Command};
use figures::{Reading, pattern};

/// What a file holds.
#[derive(Debug)]
pub struct Imported {
    /// Its results. There is at least one.
    pub found: Vec<Found>,
    /// What is wrong with each report that could not be read.
    pub skipped: Vec<ImportError>,
}

/// One result in a file.
#[derive(Debug, Clone, PartialEq)]
pub enum Found {
    /// throng's own.
    Own(Document),
    /// Another tool's.
    Foreign(Box<PartialRun>),
}

/// A file or a report that cannot be used. The message is one line that names the cause and the fix.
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
        "it holds no report: give throng's JSON, the report of wrk, wrk2, ab, hey, oha, shb or \
         'vegeta report', or JSON from 'k6 run --summary-export'"
    )]
    NoReport,
    /// A report lacks a figure that it should have.
    #[error("the {tool} report at line {line} has no readable '{figure}': copy it again, whole")]
    Damaged {
        /// Whose report it is.
        tool: Tool,
        /// Where it starts.
        line: usize,
        /// What is missing.
        figure: &'static str,
    },
}

/// Finds every result in a file, whatever stands between them. JSON ones come first.
pub fn read(content: &str) -> Result<Imported, ImportError> {
    let content = content.trim_start_matches('\u{feff}');
    if let Ok(document) = Document::from_json(content) {
        return Ok(Imported { found: vec![Found::Own(document)], skipped: Vec::new() });
    }
    // A terminal's log has colours, and web pages turn spaces into no-break ones.
    let content = (console::strip_ansi_codes(content).replace("\r\n", "\n"))
        .replace('\r', "\n")
        .replace(['\u{a0}', '\u{202f}'], " ");
    let (mut results, mut hidden) = (Vec::new(), IndexSet::new());
    // This is what is not JSON, with its line numbers kept.
    let mut prose = String::new();
    let (mut rest, mut line) = (content.as_str(), 1);
    let mut broken = None;
    while let Some(start) = pattern!(r#"(?m)^[ \t]*\{\s*(?:"|\z)"#).find(rest) {
        let (before, json) = rest.split_at(start.start());
        line += before.matches('\n').count();
        let mut values = serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>();
        let length = match values.next() {
            Some(Err(error)) if error.is_eof() => {
                results.push(Err(FileError::CutShort.into()));
                json.len()
            }
            Some(Err(error)) => {
                broken.get_or_insert(ImportError::BrokenJson {
                    line: line + error.line().saturating_sub(1),
                });
                json.find('\n').unwrap_or(json.len())
            }
            _ => {
                results.extend(from_json(
                    &json[..values.byte_offset()],
                    before,
                    line,
                    &mut hidden,
                )?);
                values.byte_offset()
            }
        };
        let line_breaks = json[..length].matches('\n').count();
        prose.extend([before, &"\n".repeat(line_breaks)]);
        (rest, line) = (&json[length..], line + line_breaks);
    }
    let reports = text::runs(&(prose + rest), &mut hidden);
    // Beside text reports, broken JSON may be what a script printed. Elsewhere it is a lost result.
    if let Some(error) = broken.filter(|_| reports.is_empty() || !results.is_empty()) {
        // The runs inside a broken study would pass for results of their own.
        if results.iter().any(|result| matches!(result, Ok(Found::Own(_)))) {
            return Err(error);
        }
        results.push(Err(error));
    }
    results.extend(reports.into_iter().map(|(tool, line, reading)| imported(tool, line, reading)));
    let (mut found, mut skipped) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(result) => found.push(result),
            Err(error) => skipped.push(error),
        }
    }
    if found.is_empty() {
        return Err(skipped.into_iter().next().unwrap_or(ImportError::NoReport));
    }
    Ok(Imported { found, skipped })
}

/// `None` for JSON that is no report. `before` is the text since the last JSON.
fn from_json(
    json: &str,
    before: &str,
    line: usize,
    hidden: &mut IndexSet<String>,
) -> Result<Option<Result<Found, ImportError>>, FileError> {
    let value: Value = serde_json::from_str(json)?;
    let (tool, read): (_, fn(&Value, PartialRun) -> Reading) = match &value {
        it if it.get("schema_version").is_some() => {
            return Ok(Some(Ok(Found::Own(Document::from_json(json)?))));
        }
        it if it["summary"].get("requestsPerSec").is_some() => (Tool::Oha, oha::read),
        it if it.get("latencySeconds").is_some() => (Tool::Shb, shb::read_json),
        it if it["latencies"].get("99th").is_some() => (Tool::Vegeta, vegeta::read_json),
        it if k6::is_summary(it) => (Tool::K6, k6::read),
        _ => return Ok(None),
    };
    let command = (pattern!(COMMAND).find_iter(before).last())
        .and_then(|start| Command::parse(&before[start.start()..]))
        .filter(|command| command.tool == tool);
    let run = command.map_or_else(|| PartialRun::new(tool), |command| command.run(hidden));
    Ok(Some(imported(tool, line, read(&value, run))))
}

fn imported(tool: Tool, line: usize, reading: Reading) -> Result<Found, ImportError> {
    reading.map(foreign).map_err(|figure| ImportError::Damaged { tool, line, figure })
}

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
