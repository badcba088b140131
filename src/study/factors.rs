//! What a study varies: its targets, its cases, and each run's place among them.

use std::time::Duration;

use super::error::{StudyError, invalid};
use crate::plan::{self, Cores, PlanError, Rate, Settings};
use crate::results::{Level, StudyRun, Variant};
use crate::watch::Tree;

/// A server under study.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Target {
    /// Its name in tables.
    pub name: String,
    /// A case's path is added to it.
    pub url: plan::Target,
    /// Laid over the base's.
    pub settings: Settings,
    /// A shell command that starts the server. It is awaited, watched and stopped.
    pub start: Option<String>,
    /// How long `reset` may take, and the server to answer after it or after `start`.
    pub start_timeout: Duration,
    /// A shell command to run before each run.
    pub reset: Option<String>,
    /// The cores of what `start` and `reset` run.
    pub server_cpus: Option<Cores>,
    /// A shell command, whose first line of output is kept.
    pub version: Option<String>,
    /// Its place in a matrix, if it came from one.
    pub variant: Option<Variant>,
    /// Per month.
    pub price: Option<f64>,
    /// Watched during its runs.
    pub watch: Vec<Tree>,
}

impl Target {
    /// A server that is already up.
    pub fn new(name: impl Into<String>, url: plan::Target) -> Self {
        Self {
            name: name.into(),
            url,
            settings: Settings::default(),
            start: None,
            start_timeout: Duration::from_secs(60),
            reset: None,
            server_cpus: None,
            version: None,
            variant: None,
            price: None,
            watch: Vec::new(),
        }
    }

    pub(super) fn check(&self) -> Result<(), StudyError> {
        if self.server_cpus.is_some() && self.start.is_none() {
            return invalid(
                "`server_cpus` pins a server that throng starts: add `start`, or start it under taskset",
            );
        }
        Ok(())
    }
}

/// One kind of request. What it leaves out comes from the study's base.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Case {
    /// Its name in tables.
    pub name: String,
    /// Added to the target's URL.
    pub path: Option<String>,
    /// Laid over the base's and the target's.
    pub settings: Settings,
}

impl Case {
    /// The base's request, under a name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// The path goes after the URL's own, and both queries are kept.
    pub(super) fn url(&self, base: &plan::Target) -> Result<plan::Target, PlanError> {
        let Some(path) = &self.path else { return Ok(base.clone()) };
        let base_path = base.path();
        let (prefix, query) = base_path.split_once('?').unwrap_or((&base_path, ""));
        let mut joined =
            format!("{}/{}", prefix.trim_end_matches('/'), path.strip_prefix('/').unwrap_or(path));
        if !query.is_empty() {
            joined.extend([if path.contains('?') { "&" } else { "?" }, query]);
        }
        base.with_path(&joined)
    }
}

/// One run's place in a study.
#[derive(Debug, Clone, Copy)]
pub struct Slot<'a> {
    /// The server.
    pub target: &'a Target,
    /// The request.
    pub case: &'a Case,
    /// Connections in total.
    pub connections: usize,
    /// Requests a second, if the loop is not closed.
    pub rate: Option<Rate>,
    /// From 0.
    pub repeat: usize,
}

impl Slot<'_> {
    /// Whether a saved run is of its target, case and level.
    pub(super) fn is_of(&self, run: &StudyRun) -> bool {
        (&self.target.name, &self.case.name, self.level())
            == (&run.target, &run.case, run.record.level())
    }

    /// The load, as results hold it.
    pub fn level(&self) -> Level {
        let rate = self.rate.map(Rate::start);
        Level { connections: Some(self.connections as u64), rate, rate_end: None }
    }
}
