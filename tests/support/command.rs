//! Starts `throng`, or another program, and never leaves it running.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::process::{self, Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::{Folder, Outcome, ms, wait_until};

/// `flags` are split at spaces. Add what holds a space with [`Command::arg`].
pub fn throng(flags: &str) -> Command {
    program(env!("CARGO_BIN_EXE_throng")).args(flags.split_whitespace())
}

pub fn program(name: &str) -> Command {
    Command { words: vec![name.into()], options: Vec::new(), environment: Vec::new() }
}

#[derive(Clone)]
#[must_use]
pub struct Command {
    words: Vec<OsString>,
    /// They go last, but ahead of any `--`.
    pub(super) options: Vec<&'static str>,
    environment: Vec<(String, String)>,
}

impl Command {
    pub fn arg(self, word: impl AsRef<OsStr>) -> Self {
        self.args([word])
    }

    pub fn args(mut self, words: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.words.extend(words.into_iter().map(|word| word.as_ref().into()));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Runs it through another program, such as `["valgrind", "-q"]`.
    pub fn under(mut self, wrapper: &[&str]) -> Self {
        self.words.splice(..0, wrapper.iter().map(OsString::from));
        self
    }

    /// Runs it after the shell's `ulimit` with these flags.
    pub fn ulimit(self, flags: &str) -> Self {
        self.under(&["sh", "-c", &format!("ulimit {flags} && exec \"$@\""), "sh"])
    }

    /// SIGHUP reaches it even if the tests run under `nohup`: a handler is not inherited.
    pub fn hearing_hang_up(self) -> Self {
        signal_hook::flag::register(Signal::HUP.as_raw(), Arc::new(AtomicBool::new(false)))
            .unwrap();
        self
    }

    pub fn spawn(mut self) -> Running {
        let end = self.words.iter().position(|word| word == "--").unwrap_or(self.words.len());
        self.words.splice(end..end, self.options.iter().map(OsString::from));
        let folder = Folder::new();
        let line = self.words.join(" ".as_ref()).to_string_lossy().into_owned();
        let child = process::Command::new(&self.words[0])
            .args(&self.words[1..])
            .envs(self.environment)
            .stdin(Stdio::null())
            .stdout(File::create(folder.path("stdout")).unwrap())
            .stderr(File::create(folder.path("stderr")).unwrap())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {line}: {error}"));
        Running { child, folder, line }
    }

    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    /// Runs it with `--json`.
    pub fn json(mut self) -> Outcome {
        self.options.push("--json");
        self.run()
    }
}

/// Killed when dropped.
pub struct Running {
    child: Child,
    folder: Folder,
    line: String,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for the first line on stdout.
    pub fn first_line(&self) -> String {
        wait_until("a line is printed", || self.folder.read("stdout").contains('\n'));
        self.folder.read("stdout").lines().next().unwrap().into()
    }

    /// Waits until it is `ready`, and fails with its stderr if it ends first.
    pub fn await_ready(&mut self, mut ready: impl FnMut() -> bool) {
        wait_until("the program is ready", || {
            let ended = self.child.try_wait().unwrap();
            assert!(ended.is_none(), "{} ended: {}", self.line, self.folder.read("stderr"));
            ready()
        });
    }

    pub fn wait(mut self) -> Outcome {
        let give_up = Instant::now() + Duration::from_secs(60);
        let status = loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                break status;
            }
            assert!(Instant::now() < give_up, "{} hangs", self.line);
            std::thread::sleep(ms(5));
        };
        let (stdout, stderr) = (self.folder.read("stdout"), self.folder.read("stderr"));
        Outcome {
            line: self.line.clone(),
            code: status.code(),
            json: serde_json::from_str(&stdout).unwrap_or_default(),
            stdout,
            stderr,
        }
        .checked()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
