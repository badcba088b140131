//! The machine on which a server runs, local or remote, as the files of its `/proc`.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use super::ssh::Ssh;

/// Stands for each process's `stat`.
pub const EVERY_STAT: &str = "[0-9]*/stat";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Host {
    #[default]
    Local,
    Remote(Arc<Ssh>),
}

/// The kernel shows a process's memory only to those who may trace it. Root may not, without
/// `CAP_SYS_PTRACE`, which containers lack by default.
#[derive(Debug, Clone, Copy)]
pub struct Denied;

/// Texts by their path within `/proc`. The files of a process that has ended are left out.
pub type Files = HashMap<String, Result<String, Denied>>;

impl Host {
    /// An error says why the machine cannot be reached.
    pub fn read(&self, paths: &[String]) -> Result<Files, String> {
        match self {
            Self::Local => Ok(read_local(paths)),
            Self::Remote(_) if paths.is_empty() => Ok(Files::new()),
            // With two files or more, grep puts the path before each line.
            Self::Remote(ssh) => Ok(by_path(
                &ssh.run(&format!("grep -vE '^(intr|softirq) ' /dev/null {}", paths.join(" ")))?,
            )),
        }
    }

    pub fn round_trip(&self) -> Result<Duration, String> {
        match self {
            Self::Local => Ok(Duration::ZERO),
            Self::Remote(ssh) => ssh.round_trip(),
        }
    }
}

/// `/proc` may be missing, or show another PID namespace, whose ids mean nothing here.
pub fn is_visible() -> bool {
    let own = std::process::id().to_string();
    std::fs::read_link("/proc/self").is_ok_and(|shown| shown.as_os_str() == own.as_str())
}

pub fn read_local(paths: &[String]) -> Files {
    let every_stat = || {
        let folder = std::fs::read_dir("/proc").ok().filter(|_| is_visible());
        let entries = folder.into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok());
        pids.map(|pid| format!("{pid}/stat")).collect()
    };
    let read = |path: String| match std::fs::read(format!("/proc/{path}")) {
        Ok(bytes) => Some((path, Ok(String::from_utf8_lossy(&bytes).into_owned()))),
        Err(error) => (error.kind() == ErrorKind::PermissionDenied).then_some((path, Err(Denied))),
    };
    let expand = |path: &String| if path == EVERY_STAT { every_stat() } else { vec![path.clone()] };
    paths.iter().flat_map(expand).filter_map(read).collect()
}

fn by_path(grep_lines: &[String]) -> Files {
    let mut files = Files::new();
    for (path, line) in grep_lines.iter().filter_map(|line| line.split_once(':')) {
        if let Some(denied) = line.strip_suffix(": Permission denied").filter(|_| path == "grep") {
            files.insert(denied.trim().into(), Err(Denied));
        } else if let Ok(text) = files.entry(path.into()).or_insert(Ok(String::new())) {
            text.extend([line, "\n"]);
        }
    }
    files
}
