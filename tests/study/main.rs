//! Sweeps, study files, `--watch`, searches and comparisons.
//!
//! Statistics are tested on a simulated runner. With real sockets, bounds leave room for a busy machine.

#[path = "../support/mod.rs"]
mod support;

mod cases;
mod compare;
mod cut_off;
mod files;
mod gate;
mod import;
mod matrix;
#[cfg(target_os = "linux")]
mod peers;
#[cfg(target_os = "linux")]
mod pinning;
mod queueing;
mod resolution;
mod rounds;
mod saving;
mod search;
mod search_accuracy;
mod searches;
#[cfg(target_os = "linux")]
mod servers;
mod simulated;
mod simulator;
mod sweep;
mod verdicts;
#[cfg(target_os = "linux")]
mod watch;
#[cfg(target_os = "linux")]
mod watch_ssh;

use std::sync::Mutex;
use std::time::{Duration, Instant};

use support::{Command, Folder, Outcome, Response, Server};

/// A sweep keeps its runs in the state folder. Tests use one inside `target/`.
fn throng(flags: &str) -> Command {
    support::throng(flags).env("XDG_STATE_HOME", env!("CARGO_TARGET_TMPDIR"))
}

/// Runs a command and reads its JSON from a file. The runner holds JSON on stdout to the sums of
/// whole runs, which imported, dead and simulated ones lack.
fn saved_json(command: Command) -> Outcome {
    let folder = Folder::new();
    let mut outcome = command.args(["-o", &folder.path("out.json")]).run();
    if outcome.code != Some(1) {
        outcome.json = serde_json::from_str(&folder.read("out.json")).unwrap();
    }
    outcome
}

/// Runs a command on a study file with this text.
fn with_study(folder: &Folder, flags: &str, text: &str) -> Outcome {
    saved_json(throng(flags).args(["--study", &folder.write("study.toml", text)]))
}

/// A server whose `workers` take `each` for a request, first come first served. It keeps a
/// timetable, so a late wake-up on a busy machine does not lower its capacity.
fn pool(workers: usize, each: Duration) -> Server {
    let free_at = Mutex::new(vec![Instant::now(); workers]);
    Server::start(move |_| {
        let mut free_at = free_at.lock().unwrap();
        let (now, worker) = (Instant::now(), free_at.iter_mut().min().unwrap());
        *worker = now.max(*worker) + each;
        Response::ok().after(*worker - now)
    })
}
