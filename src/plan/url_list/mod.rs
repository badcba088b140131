//! A list of URLs, paths or requests to cycle through.

mod access_log;
mod line;
mod read;
mod steps;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use http::Method;

use super::text_file::at_line;
use super::{Header, PlanError, Target};

/// The requests of a `--urls` file, all to one server.
pub struct UrlList {
    pub(crate) path: PathBuf,
    /// The first whole URL, and its line.
    server: Option<(Target, usize)>,
    /// The entries' paths, back to back.
    paths: Vec<u8>,
    entries: Vec<Entry>,
    requests: Vec<ListedRequest>,
    body_files: BTreeMap<PathBuf, Bytes>,
    /// For each URL with figures of its own, an entry that has it.
    step_entries: Vec<usize>,
    /// The lines of an access log that are not sent.
    left_out: usize,
}

pub(crate) struct Entry {
    /// Where its path ends in `paths`.
    end: u32,
    /// It was a whole URL, so its path does not continue the run's.
    pub is_whole: bool,
    /// The step whose figures it counts in.
    pub step: u8,
    /// An index into `requests`.
    request: u32,
}

/// What an entry sends in place of the run's method, headers and body.
#[derive(Default)]
pub(crate) struct ListedRequest {
    pub method: Option<Method>,
    pub headers: Vec<Header>,
    /// The first header is a `Content-Type` that the line did not name.
    pub implies_type: bool,
    pub body: Option<Bytes>,
}

impl UrlList {
    /// Every file that it was read from, the list first.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        std::iter::once(&self.path).chain(self.body_files.keys()).map(PathBuf::as_path)
    }

    /// The server that the list names, if it has whole URLs.
    pub fn server(&self) -> Option<Target> {
        self.server.as_ref()?.0.with_path("/").ok()
    }

    /// What a user should hear before the run, if it is an access log that is not sent whole.
    pub(crate) fn note(&self) -> Option<String> {
        let (sent, others) = (self.entries.len(), self.left_out);
        let lines = if others == 1 { "line" } else { "lines" };
        (others > 0).then(|| {
            format!("the access log has GET or HEAD requests on {sent} of its lines; left out {others} other {lines}")
        })
    }

    pub(super) fn check_server(&self, target: &Target) -> Result<(), PlanError> {
        match &self.server {
            Some((first, line)) if !first.is_same_server(target) => Err(at_line(
                &self.path,
                *line,
                "this URL has another server or user than the run: list paths, or drop the URL from the command line",
            )),
            _ => Ok(()),
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.entries.len()
    }

    /// Entry `number` of the endless cycle: its path, the entry itself, and its request.
    pub(crate) fn entry(&self, number: u64) -> (&[u8], &Entry, &ListedRequest) {
        let index = (number % self.entries.len() as u64) as usize;
        let start = index.checked_sub(1).map_or(0, |previous| self.entries[previous].end);
        let entry = &self.entries[index];
        (
            &self.paths[start as usize..entry.end as usize],
            entry,
            &self.requests[entry.request as usize],
        )
    }
}

/// This shows only its name, since the rest may hold secrets.
impl fmt::Debug for UrlList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("UrlList").field(&self.path).finish()
    }
}
