//! A scenario: the steps that each virtual user takes, checked and compiled from its file.

mod compile;
mod data;
mod file;
mod headers;
pub(crate) mod multipart;
mod template;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, Method};

use super::Target;
pub(crate) use data::Rows;
pub(crate) use template::{Escape, Piece, Placeholder, Template};

/// What each virtual user does. Load it once, and share it between runs.
pub struct Scenario {
    pub(crate) path: PathBuf,
    text: String,
    pub(crate) data: Vec<Data>,
    pub(crate) variables: Vec<Variable>,
    /// What `[headers]` gives each request to the run's own server.
    pub(crate) headers: Vec<(String, Template)>,
    /// The servers that steps name by `url`. One of them may be the run's own.
    pub(crate) servers: Vec<Target>,
    /// Those that run once come first.
    pub(crate) steps: Vec<Step>,
    /// The data and body files, each with the place of its name in `text`.
    other_files: Vec<(PathBuf, Range<usize>)>,
    /// The environment variables that it names.
    pub(crate) environment: Environment,
}

type Environment = BTreeMap<String, OsString>;

impl Scenario {
    /// Every file that it was read from.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let others = self.other_files.iter().map(|(path, _)| path);
        std::iter::once(&self.path).chain(others).map(PathBuf::as_path)
    }

    /// Its text, with each file that it names under the name that `rename` gives.
    pub(crate) fn relocated<E>(
        &self,
        mut rename: impl FnMut(&Path) -> Result<String, E>,
    ) -> Result<String, E> {
        let (mut text, mut files) = (self.text.clone(), Vec::from_iter(&self.other_files));
        files.sort_by_key(|(_, place)| place.start);
        for (path, place) in files.into_iter().rev() {
            text.replace_range(place.clone(), &toml::Value::from(rename(path)?).to_string());
        }
        Ok(text)
    }

    /// How many servers it names besides the run's `own`.
    pub(crate) fn other_servers(&self, own: &Target) -> usize {
        self.servers.iter().filter(|server| !server.is_same_server(own)).count()
    }

    /// The mean time that a user thinks in one iteration.
    pub(crate) fn think_per_iteration(&self) -> Duration {
        let weights: f64 = self.steps.iter().filter_map(|step| step.weight).sum();
        let share = |step: &Step| step.weight.map_or(1.0, |weight| weight / weights);
        let mean = |step: &Step| (*step.think.start() + *step.think.end()) / 2;
        self.steps.iter().filter(|step| !step.once).map(|it| mean(it).mul_f64(share(it))).sum()
    }

    /// The steps' names, in the order of the results.
    pub fn step_names(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().map(|step| step.name.as_str())
    }
}

/// This shows only its name, since the rest may hold secrets.
impl fmt::Debug for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scenario").field(&self.path).finish()
    }
}

/// A step's name that is not taken. Requests may share a path, or differ only in what is masked.
pub(super) fn numbered(plain: String, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{plain} ({number})"));
    let mut names = std::iter::once(plain.clone()).chain(numbered);
    names.find(|name| !is_taken(name)).expect("the numbers never end")
}

pub(crate) struct Data {
    pub name: String,
    pub rows: Rows,
    /// A user takes a new row for each iteration, instead of keeping one.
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
    /// A later step that gets one of these statuses has this one taken again.
    pub renew_on: Vec<u16>,
    pub weight: Option<f64>,
    pub method: Method,
    /// An index into the scenario's servers, if the step has a `url`.
    pub server: Option<usize>,
    pub path: Template,
    pub headers: Vec<(String, Template)>,
    /// This type is sent unless a header replaces it.
    pub content_type: Option<&'static str>,
    pub body: Option<Body>,
    pub follows_redirects: bool,
    /// By the variable's index.
    pub extract: Vec<(usize, Extractor)>,
    pub expect: Expect,
    pub think: RangeInclusive<Duration>,
    /// The variables that its request uses.
    pub needs: Vec<usize>,
    /// For a `once` step, the variables that have no value when it is first taken. When it is taken
    /// again they are stale, so no shared header carries them.
    pub unset: Vec<usize>,
}

pub(crate) enum Body {
    Template(Template),
    File(Bytes),
}

pub(crate) enum Extractor {
    Json(Pointer),
    Header(HeaderName),
    Cookie(String),
    Regex(regex::bytes::Regex),
}

/// A JSON pointer's tokens, unescaped.
pub(crate) type Pointer = Vec<String>;

#[derive(Default)]
pub(crate) struct Expect {
    /// Empty for any status below 400.
    pub statuses: Vec<u16>,
    pub body_contains: Option<Template>,
    pub body_lacks: Option<Template>,
    pub json: Vec<(Pointer, Template)>,
}

impl Step {
    pub fn reads_body(&self) -> bool {
        let is_in_body = |how: &Extractor| matches!(how, Extractor::Json(_) | Extractor::Regex(_));
        self.expect.body_contains.is_some()
            || self.expect.body_lacks.is_some()
            || !self.expect.json.is_empty()
            || self.extract.iter().any(|(_, extractor)| is_in_body(extractor))
    }
}
