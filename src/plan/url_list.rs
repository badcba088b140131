//! A plain list of URLs or paths to cycle through.

use std::fmt;
use std::path::{Path, PathBuf};

use super::text_file::{at_line, read_text};
use super::{Escape, PlanError, Target};

const LARGEST_FILE: u64 = 1 << 30;

/// The paths of a `--urls` file, all on one server.
pub struct UrlList {
    pub(crate) path: PathBuf,
    /// The first whole URL, and its line.
    server: Option<(Target, usize)>,
    /// Back to back, and where each ends with whether it was a whole URL.
    paths: Vec<u8>,
    ends: Vec<(u32, bool)>,
}

impl UrlList {
    /// Reads one URL or path a line. Empty lines and those that start with `#` are passed over.
    pub fn load(path: &Path) -> Result<Self, PlanError> {
        let mut list =
            Self { path: path.into(), server: None, paths: Vec::new(), ends: Vec::new() };
        let anywhere: Target = "localhost".parse()?;
        let text = read_text(path, LARGEST_FILE)?;
        let lines = text.lines().flat_map(|line| line.split('\r'));
        for (line, number) in lines.map(str::trim).zip(1..) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let is_whole = !line.starts_with('/');
            if is_whole && !line.contains("://") {
                return Err(at_line(
                    path,
                    number,
                    "give a path that starts with /, or a URL that starts with http:// or https://",
                ));
            }
            let target = if is_whole { line.parse() } else { anywhere.with_path(line) };
            let target: Target = target.map_err(|problem| at_line(path, number, problem))?;
            Escape::Path.write(target.path().as_bytes(), &mut list.paths);
            list.ends.push((list.paths.len() as u32, is_whole));
            if is_whole {
                let (first, _) = list.server.get_or_insert_with(|| (target.clone(), number));
                if !target.is_same_server(first) {
                    return Err(at_line(
                        path,
                        number,
                        "this URL has another server or user than the first: use a file and a run for each",
                    ));
                }
            }
        }
        if list.ends.is_empty() {
            return Err(at_line(path, 1, "it is empty: give one URL or path a line"));
        }
        Ok(list)
    }

    /// The server that the list names, if it has whole URLs.
    pub fn server(&self) -> Option<Target> {
        self.server.as_ref()?.0.with_path("/").ok()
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

    /// Entry `number` of the endless cycle, and whether it was a whole URL.
    pub(crate) fn entry(&self, number: u64) -> (&[u8], bool) {
        let index = (number % self.ends.len() as u64) as usize;
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous].0);
        let (end, is_whole) = self.ends[index];
        (&self.paths[start as usize..end as usize], is_whole)
    }
}

/// Its name alone: the rest may hold secrets.
impl fmt::Debug for UrlList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("UrlList").field(&self.path).finish()
    }
}
