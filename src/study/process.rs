//! A shell command and every process that comes of it. Dropping it ends them all.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitOptions, kill_process_group, test_kill_process_group, waitpgid,
};

use crate::watch::Selector;
use crate::watch::system::{self, Process};

/// The time between asking processes to end and killing them.
const GRACE: Duration = Duration::from_secs(5);
const READ_BYTES: usize = 8192;
pub const POLL: Duration = Duration::from_millis(5);

/// Reads process groups until its input closes, which happens when throng ends in any way, and
/// then ends them. So not even `kill -9` leaves a server behind.
const GUARD: &str = r#"trap '' HUP INT TERM
while read -r line; do groups=$line; done
for group in $groups; do kill -TERM "-$group" && left="$left $group"; done
[ -n "$left" ] && sleep 2
for group in $left; do kill -KILL "-$group"; done"#;

pub struct Job {
    shell: Child,
    guard: Child,
    /// The shell's process group, and those that its descendants made.
    groups: Vec<Pid>,
    /// The children that throng had before: they are not this job's.
    strangers: Vec<system::Identity>,
    log: File,
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    // In a group of its own, Ctrl-C reaches it only through throng.
    command.arg("-c").arg(script).process_group(0);
    command
}

fn is_own_child(process: &Process) -> bool {
    process.parent == system::own_pid()
}

impl Job {
    pub fn spawn(script: &str, folder: &Path) -> io::Result<Self> {
        system::adopt_orphans();
        let strangers = system::local_processes().into_iter().filter(is_own_child);
        let strangers = strangers.map(|process| process.id).collect();
        let log = (tempfile::Builder::new().append(true).tempfile())
            .map_err(|error| {
                io::Error::other(format!("no file for its output: {error}; set TMPDIR"))
            })?
            .into_file();
        let mut command = shell(script);
        command.current_dir(folder).stdin(Stdio::null());
        command.stdout(log.try_clone()?).stderr(log.try_clone()?);
        let guard = shell(GUARD)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let shell = command.spawn()?;
        let mut job = Self { groups: vec![Pid::from_child(&shell)], shell, guard, strangers, log };
        job.inform_guard();
        Ok(job)
    }

    fn inform_guard(&mut self) {
        let groups: Vec<String> =
            self.groups.iter().map(|group| group.as_raw_pid().to_string()).collect();
        if let Some(input) = &mut self.guard.stdin {
            let _ = input.write_all(format!("{}\n", groups.join(" ")).as_bytes());
        }
    }

    /// Takes in daemons: new children of throng in a session of their own. Call it before another
    /// job is spawned, whose daemons would look the same.
    pub fn claim_daemons(&mut self) {
        let strangers = self.strangers.clone();
        self.follow(|process, throng| {
            is_own_child(process)
                && process.session != throng.session
                && !strangers.contains(&process.id)
        });
    }

    /// Brings `groups` up to date. An empty one is forgotten, since its number may be used again.
    fn follow(&mut self, is_also_root: impl Fn(&Process, &Process) -> bool) {
        let mut all = system::local_processes();
        if let Some(place) = all.iter().position(|process| process.id.pid == system::own_pid()) {
            let throng = &all.swap_remove(place);
            let is_known = |group| self.groups.iter().any(|known| known.as_raw_pid() == group);
            let is_root =
                |process: &Process| is_also_root(process, throng) || is_known(process.group);
            let groups = system::tree(&all, is_root).into_iter().map(|process| process.group);
            for group in groups.filter(|group| *group != throng.group).filter_map(Pid::from_raw) {
                if !self.groups.contains(&group) {
                    self.groups.push(group);
                }
            }
        }
        self.reap();
        self.inform_guard();
    }

    fn reap(&mut self) {
        // The shell is waited for through its handle, which keeps the status.
        let shell_group = self.status().is_none().then(|| Pid::from_child(&self.shell));
        self.groups.retain(|group| {
            while Some(*group) != shell_group
                && matches!(waitpgid(*group, WaitOptions::NOHANG), Ok(Some(_)))
            {}
            test_kill_process_group(*group).is_ok()
        });
    }

    /// Whether any of its processes is left.
    pub fn is_alive(&mut self) -> bool {
        self.reap();
        !self.groups.is_empty()
    }

    /// How the command itself ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.shell.try_wait().ok().flatten()
    }

    pub fn roots(&self) -> impl Iterator<Item = Selector> {
        self.groups.iter().map(|group| Selector::Group(group.as_raw_pid()))
    }

    /// How many bytes it has printed.
    pub fn printed(&self) -> u64 {
        self.log.metadata().map_or(0, |file| file.len())
    }

    /// The lines that are not blank in one stretch of its output.
    fn lines_from(&self, start: u64) -> Vec<String> {
        let mut bytes = [0; READ_BYTES];
        let length = self.log.read_at(&mut bytes, start).unwrap_or(0);
        let text = String::from_utf8_lossy(&bytes[..length]);
        text.lines().filter(|line| !line.trim().is_empty()).map(String::from).collect()
    }

    pub fn first_line(&self) -> Option<String> {
        self.lines_from(0).first().map(|line| line.trim().into())
    }

    /// The last lines that it printed.
    pub fn output(&mut self) -> Vec<String> {
        const LINES: usize = 20;
        let mut lines = self.lines_from(self.printed().saturating_sub(READ_BYTES as u64));
        lines.split_off(lines.len().saturating_sub(LINES))
    }

    /// Empties a long log, so that a server which logs each request cannot fill the disk.
    pub fn forget_output(&self) {
        const MOST: u64 = 1 << 20;
        if self.printed() > MOST {
            let _ = self.log.set_len(0);
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            self.follow(|_, _| false);
            for group in &self.groups {
                let _ = kill_process_group(*group, signal);
            }
            let asked = Instant::now();
            while self.is_alive() && asked.elapsed() < GRACE {
                std::thread::sleep(POLL);
            }
            if self.groups.is_empty() {
                break;
            }
        }
        let _ = self.guard.kill();
        let _ = self.guard.wait();
    }
}
