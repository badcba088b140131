//! Which processes to watch, and on which machine.

use std::str::FromStr;

use super::host::{self, EVERY_STAT, Files, Host};
use super::ssh::Ssh;
use super::system::{self, Process};

/// Processes that cannot be watched. The message is one line that names the cause and the fix.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct WatchError(String);

/// The roots of a process tree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Selector {
    /// One process.
    Pid(i32),
    /// Every process of this name, with or without a version: `php-fpm` is `php-fpm8.2` too.
    Name(String),
    /// Every process in this process group.
    Group(i32),
}

impl Selector {
    pub(super) fn selects(&self, process: &Process) -> bool {
        /// The kernel keeps no more of a name.
        const LONGEST: usize = 15;
        match self {
            Self::Pid(pid) => process.id.pid == *pid,
            Self::Group(group) => process.group == *group,
            Self::Name(name) => match process.name.strip_prefix(name) {
                Some(version) => version.chars().all(|c| c.is_ascii_digit() || c == '.'),
                None => process.name.len() == LONGEST && name.starts_with(&process.name),
            },
        }
    }
}

/// A process tree, and its name in results.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tree {
    /// Its name in results.
    pub name: String,
    /// Its roots. All their descendants belong to it.
    pub roots: Vec<Selector>,
    pub(super) host: Host,
}

/// A process id or a process's name, alone or after `ssh://[USER@]HOST[:PORT]/`.
impl FromStr for Tree {
    type Err = WatchError;

    fn from_str(text: &str) -> Result<Self, WatchError> {
        let (host, process) = match text.split_once("://") {
            None => (Host::Local, text),
            Some((scheme, rest)) => (rest.split_once('/'))
                .filter(|_| scheme.eq_ignore_ascii_case("ssh"))
                .and_then(|(host, process)| Some((Host::Remote(Ssh::at(host)?), process)))
                .ok_or_else(|| {
                    WatchError(
                        "give ssh://[USER@]HOST[:PORT]/NAME, such as ssh://web1/nginx".into(),
                    )
                })?,
        };
        if process.is_empty() {
            return Err(WatchError("give a process id or a name, such as nginx".into()));
        }
        let root = process.parse().map_or_else(|_| Selector::Name(process.into()), Selector::Pid);
        Ok(Self { name: text.into(), roots: vec![root], host })
    }
}

impl Tree {
    /// A tree on this machine.
    pub fn new(name: impl Into<String>, roots: Vec<Selector>) -> Self {
        Self { name: name.into(), roots, host: Host::Local }
    }

    /// Its part of the local tree `whole`, if it has one: a name then leaves out that program's
    /// other copies.
    pub(crate) fn within(&self, whole: &Self) -> Option<Self> {
        let all = (self.host == Host::Local).then(system::local_processes)?;
        let members = system::tree(&all, |process| whole.is_root(process));
        let roots = members.into_iter().filter(|process| self.is_root(process));
        let roots: Vec<_> = roots.map(|process| Selector::Pid(process.id.pid)).collect();
        (!roots.is_empty()).then(|| Self::new(&self.name, roots))
    }

    fn is_root(&self, process: &Process) -> bool {
        self.roots.iter().any(|root| root.selects(process))
    }

    /// Fails unless the tree has a process now. For another machine, this logs in.
    pub(crate) fn check(&self) -> Result<(), WatchError> {
        let refusal = |why: &str| WatchError(format!("--watch {}: {why}", self.name));
        let files = (self.host.read(&[EVERY_STAT.into()])).map_err(|why| {
            refusal(&format!("{why}; check that ssh can log in there and run a command"))
        })?;
        let all = watchable(&self.host, &files);
        if all.is_empty() && (self.host != Host::Local || !host::is_visible()) {
            return Err(refusal("it needs Linux, and a /proc that shows its processes: drop it"));
        }
        let tree = system::tree(&all, |process| self.is_root(process));
        if tree.iter().any(|process| !process.is_zombie) {
            return Ok(());
        }
        let is_similar = |name: &&String| {
            self.roots.iter().any(|root| {
                matches!(root, Selector::Name(part) if name.to_lowercase().contains(&part.to_lowercase()))
            })
        };
        let fix = all.iter().map(|process| &process.name).filter(is_similar).min().map_or_else(
            || "give an id or a name that 'ps -e' shows".into(),
            |name| format!("did you mean {}?", name.escape_debug()),
        );
        let machine = if self.host == Host::Local { "this" } else { "that" };
        Err(refusal(&format!("no such process runs on {machine} machine; {fix}")))
    }
}

/// Lists every process but throng itself, though a watched shell may have started it.
pub(super) fn watchable(host: &Host, files: &Files) -> Vec<Process> {
    let mut all = system::processes(files);
    all.retain(|process| *host != Host::Local || process.id.pid != system::own_pid());
    all
}
