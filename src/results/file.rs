//! The saved form of a result.

use regex::{Captures, regex};
use serde::{Deserialize, Serialize};
use serde_json::error::Category;

use super::{Kind, RunResult, SCHEMA_VERSION, SearchResult, SearchesResult, StudyResult};
use crate::metrics::BadHistogram;

/// Any result that throng prints or saves.
#[derive(Debug, Clone, PartialEq)]
pub enum Document {
    /// One run.
    Run(Box<RunResult>),
    /// A sweep or a comparison.
    Study(Box<StudyResult>),
    /// A search for the highest rate.
    Search(Box<SearchResult>),
    /// A search of each of several targets.
    Searches(Box<SearchesResult>),
}

/// A file that cannot be read as a result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// The JSON ends early.
    #[error("the file is empty or cut short: copy it again, or repeat the run")]
    CutShort,
    /// The format is newer than this build.
    #[error(
        "it has format version {0}, and this throng reads up to {SCHEMA_VERSION}: upgrade throng"
    )]
    Newer(u64),
    /// It is not JSON, or not throng's.
    #[error(
        "it is not a throng result (line {line}, column {column}): give a file that throng saved as JSON"
    )]
    NotAResult {
        /// Where reading stopped.
        line: usize,
        /// Where reading stopped.
        column: usize,
    },
    /// A histogram does not decode.
    #[error(transparent)]
    BadHistogram(#[from] BadHistogram),
}

impl From<serde_json::Error> for FileError {
    fn from(error: serde_json::Error) -> Self {
        match error.classify() {
            Category::Eof => Self::CutShort,
            _ => Self::NotAResult { line: error.line(), column: error.column() },
        }
    }
}

impl Document {
    /// Reads a saved result of any kind.
    pub fn from_json(text: &str) -> Result<Self, FileError> {
        Self::from_whole_json(text).or_else(|error| match without_torn_line(text) {
            Some(mended) => Self::from_whole_json(&mended),
            None => Err(error),
        })
    }

    fn from_whole_json(text: &str) -> Result<Self, FileError> {
        let (text, kind) = checked(text)?;
        Ok(match kind {
            Kind::Run => Self::Run(serde_json::from_str(text)?),
            Kind::Study => Self::Study(serde_json::from_str(text)?),
            Kind::Searches => Self::Searches(serde_json::from_str(text)?),
            Kind::Search => Self::Search(serde_json::from_str(text)?),
        })
    }

    /// The result as JSON, ending in a newline.
    pub fn to_json(&self) -> String {
        match self {
            Self::Run(run) => run.to_json(),
            Self::Study(study) => study.to_json(),
            Self::Search(search) => pretty_json(search),
            Self::Searches(searches) => pretty_json(searches),
        }
    }
}

impl RunResult {
    /// Reads a saved run.
    pub fn from_json(text: &str) -> Result<Self, FileError> {
        Ok(serde_json::from_str(checked(text)?.0)?)
    }

    /// The run as JSON, ending in a newline.
    pub fn to_json(&self) -> String {
        pretty_json(self)
    }
}

impl StudyResult {
    /// The study as JSON, ending in a newline.
    pub fn to_json(&self) -> String {
        pretty_json(self)
    }

    /// The study as JSON that can grow: each run is a line, and [`END_OF_RUNS`] follows the last.
    pub(crate) fn to_growing_json(&self) -> String {
        let head = json_line(&Self { runs: Vec::new(), ..self.clone() });
        let head = head.strip_suffix(END_OF_RUNS).expect("the runs are the last key");
        let runs: Vec<String> = self.runs.iter().map(json_line).collect();
        format!("{head}\n{}{END_OF_RUNS}", runs.join(","))
    }
}

/// A growing file ends in this. A run is added by overwriting it with a comma, the run's line and
/// this again.
pub(crate) const END_OF_RUNS: &str = "]}\n";

/// A growing file without the run that was being added when its sweep was killed.
fn without_torn_line(text: &str) -> Option<String> {
    let whole_lines = &text[..=text.trim_end().rfind('\n')?];
    let is_growing = text.lines().next()?.ends_with(r#""runs":["#);
    is_growing.then(|| format!("{whole_lines}{END_OF_RUNS}"))
}

/// The JSON of a whole file whose version can be read, and what it holds.
fn checked(text: &str) -> Result<(&str, Kind), FileError> {
    #[derive(Deserialize)]
    struct Label {
        schema_version: u64,
        /// A newer version may have other kinds.
        #[serde(default)]
        kind: serde_json::Value,
    }
    let text = text.trim_start_matches('\u{feff}');
    let Label { schema_version, kind } = serde_json::from_str(text).map_err(|error| {
        // serde_json calls a number that ends after its sign, point or exponent invalid.
        let with_digit = || serde_json::from_str::<Label>(&format!("{text}0")).err();
        let cut_short = error.is_syntax().then(with_digit).flatten().filter(|it| it.is_eof());
        cut_short.unwrap_or(error)
    })?;
    if schema_version > SCHEMA_VERSION.into() {
        return Err(FileError::Newer(schema_version));
    }
    // Reading it as a run then says where the mistake is.
    Ok((text, serde_json::from_value(kind).unwrap_or_default()))
}

pub(crate) fn pretty_json(result: &impl Serialize) -> String {
    finish_json(serde_json::to_string_pretty(result))
}

pub(crate) fn json_line(value: &impl Serialize) -> String {
    finish_json(serde_json::to_string(value))
}

/// JSON allows the C1 controls as they are, and some terminals obey them.
fn finish_json(json: serde_json::Result<String>) -> String {
    let control = regex!(r"[\u{80}-\u{9f}]");
    let json = json.expect("every key is a string or a number") + "\n";
    if json.is_ascii() {
        return json;
    }
    let escape = |found: &Captures| format!("\\u00{:02x}", found[0].as_bytes()[1]);
    control.replace_all(&json, escape).into()
}

#[test]
fn a_file_that_ends_anywhere_is_cut_short() {
    let text = r#"{"a": [-1.5e-7, "b\u00e9", true, null], "schema_version": 1}"#;
    for length in 0..text.len() {
        let outcome = Document::from_json(&text[..length]);
        assert!(matches!(outcome, Err(FileError::CutShort)), "{length}: {outcome:?}");
    }
}
