//! The machine that generates the load: what it is, and whether it has room.

use std::fs::File;
use std::io::{BufRead, BufReader};

use super::affinity::on_cores;
use crate::plan::Plan;
use crate::results::Environment;
use crate::run::RunError;

/// Calls `start` on the cores of `--pin`, which the threads that it starts inherit.
pub fn on_own_cores<T: Send>(plan: &Plan, start: impl FnOnce() -> T + Send) -> Result<T, RunError> {
    on_cores(plan.pin.as_ref(), start).map_err(|why| RunError::Setup(format!("--pin: {why}")))
}

/// How busy the machine is, from Linux's `/proc/stat`.
#[derive(Debug, Clone, Copy)]
pub struct MachineLoad {
    runnable: u64,
    idle_ticks: u64,
    ticks: u64,
}

impl MachineLoad {
    pub fn now() -> Option<Self> {
        let stat = std::fs::read_to_string("/proc/stat").ok()?;
        let numbers = |name: &str| {
            let line = stat.lines().find_map(|line| line.strip_prefix(name))?;
            Some(Vec::from_iter(line.split_whitespace().flat_map(str::parse::<u64>)))
        };
        // The fourth and fifth columns are idle time. Those past the eighth repeat earlier ones.
        let ticks = numbers("cpu ")?;
        Some(Self {
            runnable: *numbers("procs_running ")?.first()?,
            idle_ticks: ticks.get(3..5)?.iter().sum(),
            ticks: ticks.get(..8)?.iter().sum(),
        })
    }
}

pub fn environment(plan: &Plan, before: Option<MachineLoad>) -> Environment {
    let cpu_model = File::open("/proc/cpuinfo").ok().and_then(|file| {
        let line = BufReader::new(file)
            .lines()
            .map_while(Result::ok)
            .find(|line| line.starts_with("model name"))?;
        Some(line.split_once(':')?.1.trim().to_owned())
    });
    Environment {
        os: std::env::consts::OS.into(),
        kernel: rustix::system::uname().release().to_string_lossy().into_owned(),
        arch: std::env::consts::ARCH.into(),
        cpu_model,
        runnable_before: before.map(|before| before.runnable.saturating_sub(1)),
        idle_percent: before.zip(MachineLoad::now()).and_then(|(before, now)| {
            let idle = now.idle_ticks.saturating_sub(before.idle_ticks);
            (100 * idle).checked_div(now.ticks.saturating_sub(before.ticks))
        }),
        cpus: on_own_cores(plan, std::thread::available_parallelism)
            .ok()
            .and_then(Result::ok)
            .map(|cpus| cpus.get() as u64),
    }
}

/// Raises the soft limit on open files to what the plan needs.
pub fn make_room_for(plan: &Plan) -> Result<(), RunError> {
    const PER_WORKER: usize = 4;
    const SPARE: usize = 16;
    // Each user has a connection of its own to each other server.
    let others = plan.scenario().map_or(0, |scenario| scenario.other_servers(&plan.target));
    let connections = plan.connections_to_open() * (1 + plan.streams * others);
    let needed = (connections + PER_WORKER * plan.workers() + SPARE) as u64;
    // A connection's replacement may be opened a moment before it is closed.
    let limit = rlimit::increase_nofile_limit(2 * needed + 1024).map_err(|error| {
        RunError::Setup(format!("cannot raise the limit on open files: {error}; try ulimit -n"))
    })?;
    if limit < needed {
        return Err(RunError::Setup(format!(
            "-c {} needs {needed} open files and the hard limit is {limit}: raise it (ulimit -Hn) or lower -c",
            plan.connections
        )));
    }
    // Once there are threads, each growth of the file table stalls them for milliseconds.
    // So it grows once, now, if its first size will not do.
    const FIRST_SIZE: u64 = 64;
    if needed > FIRST_SIZE {
        drop(rustix::io::fcntl_dupfd_cloexec(
            std::io::stderr(),
            (2 * needed).min(limit - 1) as i32,
        ));
    }
    Ok(())
}
