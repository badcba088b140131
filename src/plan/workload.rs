//! Where a plan's requests come from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Scenario, UrlList};

/// Where requests come from.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub enum Workload {
    /// The same request every time.
    #[default]
    Fixed,
    /// A wrk Lua script.
    Script(Script),
    /// Several steps for each virtual user. The URL is the base of their paths.
    Scenario(Arc<Scenario>),
    /// The same request to each path of a list in turn.
    Urls(Arc<UrlList>),
}

impl Workload {
    /// What it reads. Any argument of a script may be a file's name.
    pub(crate) fn files(&self) -> Vec<&Path> {
        match self {
            Self::Fixed => Vec::new(),
            Self::Script(Script { path, args }) => {
                args.iter().map(Path::new).chain([&**path]).collect()
            }
            Self::Scenario(scenario) => scenario.files().collect(),
            Self::Urls(list) => list.files().collect(),
        }
    }
}

/// A wrk Lua script and its arguments.
#[derive(Debug, Clone)]
pub struct Script {
    /// The file.
    pub path: PathBuf,
    /// What `init(args)` receives after the URL.
    pub args: Vec<String>,
}
