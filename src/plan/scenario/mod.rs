//! A scenario: the steps that each virtual user takes, checked and compiled from its file.

mod compile;
mod data;
mod file;
mod headers;
mod template;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, Method};

pub(crate) use data::Rows;
pub(crate) use template::{Escape, Piece, Placeholder, Template};

/// What each virtual user does. Load it once, and share it between runs.
pub struct Scenario {
    pub(crate) path: PathBuf,
    pub(crate) data: Vec<Data>,
    pub(crate) variables: Vec<Variable>,
    /// Those that run once come first.
    pub(crate) steps: Vec<Step>,
    /// The data and body files.
    other_files: Vec<PathBuf>,
    /// The environment variables that it names.
    pub(crate) environment: Environment,
}

type Environment = BTreeMap<String, OsString>;

impl Scenario {
    /// Every file that it was read from.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        std::iter::once(&self.path).chain(&self.other_files).map(PathBuf::as_path)
    }

    /// The steps' names, in the order of the results.
    pub fn step_names(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().map(|step| step.name.as_str())
    }
}

/// Its name alone: the rest may hold secrets.
impl fmt::Debug for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scenario").field(&self.path).finish()
    }
}

pub(crate) struct Data {
    pub name: String,
    pub rows: Rows,
    /// A new row for each iteration, and not one for good.
    pub per_iteration: bool,
    pub random: bool,
}

pub(crate) struct Variable {
    pub name: String,
    /// Filled in once for each user. Without it, a step has to extract the value.
    pub initial: Option<Template>,
    /// A dry run does not show it.
    pub secret: bool,
}

pub(crate) struct Step {
    pub name: String,
    pub once: bool,
    pub weight: Option<f64>,
    pub method: Method,
    pub path: Template,
    pub headers: Vec<(String, Template)>,
    /// Sent unless a header replaces it.
    pub content_type: Option<&'static str>,
    pub body: Option<Body>,
    pub follows_redirects: bool,
    /// By the variable's index.
    pub extract: Vec<(usize, Extractor)>,
    pub expect: Expect,
    pub think: RangeInclusive<Duration>,
    /// The variables that its request uses.
    pub needs: Vec<usize>,
}

pub(crate) enum Body {
    Template(Template),
    File(Bytes),
}

pub(crate) enum Extractor {
    Json(Pointer),
    Header(HeaderName),
    Regex(regex::bytes::Regex),
}

/// A JSON pointer's tokens, unescaped.
pub(crate) type Pointer = Vec<String>;

#[derive(Default)]
pub(crate) struct Expect {
    /// Empty for any status below 400.
    pub statuses: Vec<u16>,
    pub body_contains: Option<Template>,
    pub json: Vec<(Pointer, Template)>,
}

impl Step {
    pub fn reads_body(&self) -> bool {
        self.expect.body_contains.is_some()
            || !self.expect.json.is_empty()
            || self.extract.iter().any(|(_, extractor)| !matches!(extractor, Extractor::Header(_)))
    }
}
