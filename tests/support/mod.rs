//! What the test binaries share: a server that keeps its own counts, and a runner for `throng`.
//!
//! ```ignore
//! #[path = "../support/mod.rs"]
//! mod support;
//!
//! on_every_path(|path| {
//!     let server = Server::start(|request| Response::status(502).after(ms(5)));
//!     let run = path.throng("-n 20 -c 2").arg(server.url()).json();
//!     run.exits(3).has(&[("status.502", 20), ("requests.ok", 0)]).warns("error_responses");
//!     assert_eq!(server.seen().requests.len(), 20);
//! });
//! ```
#![allow(dead_code, unused_imports, reason = "each binary uses a part")]

mod certificates;
mod command;
mod nginx;
mod outcome;
mod paths;
mod response;
mod server;

use std::time::{Duration, Instant};

pub use certificates::{Authority, Identity};
pub use command::{Command, Running, program, throng};
pub use nginx::Nginx;
pub use outcome::Outcome;
pub use paths::{Path, on_both_drivers, on_every_path};
pub use response::Response;
pub use server::{Port, Request, Seen, Server, ServerOptions};

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(30), "gave up waiting until {what}");
        std::thread::sleep(ms(5));
    }
}

/// Bytes in which a lost, repeated or swapped piece shows.
pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

/// A folder that is removed when dropped. Its paths are strings, as arguments are.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    /// Gives the file's path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap()).into()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

/// What a process holds, from Linux's `/proc`.
#[derive(Debug, Clone, Copy)]
pub struct Footprint {
    pub files: usize,
    pub threads: usize,
    pub resident_kib: usize,
    pub peak_kib: usize,
}

impl Footprint {
    pub fn of(pid: u32) -> Self {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let field = |name| {
            let value = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
            value.trim_end_matches("kB").trim().parse().unwrap()
        };
        let files = std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
        Self {
            files,
            threads: field("Threads:"),
            resident_kib: field("VmRSS:"),
            peak_kib: field("VmHWM:"),
        }
    }
}
