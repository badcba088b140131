//! What the operating system tells about processes. Only Linux tells enough.

/// A process id, and the start time that tells it from a later process with the same one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Identity {
    pub pid: i32,
    pub started: u64,
}

#[derive(Debug, Clone)]
pub struct Process {
    pub id: Identity,
    pub parent: i32,
    /// 0 where its leader is outside this PID namespace, and so is `session`.
    pub group: i32,
    pub session: i32,
    /// Cut to 15 bytes by the kernel.
    pub name: String,
    /// It has ended, and its parent has not waited for it yet.
    pub is_zombie: bool,
    pub cpu_s: f64,
    /// The CPU time of the children that it has waited for.
    pub reaped_cpu_s: f64,
}

/// The kernel shows a process's memory only to those who may trace it. Root may not, without
/// `CAP_SYS_PTRACE`, which containers lack by default.
#[derive(Debug)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Denied;

pub use os::*;

#[cfg(target_os = "linux")]
mod os {
    use procfs::process::{Schedstat, Stat};
    use procfs::{CurrentSI, FromRead, KernelStats, ProcError, ticks_per_second};

    use super::{Denied, Identity, Process};

    /// `/proc` may be missing, or show another PID namespace, whose ids mean nothing here.
    pub fn is_visible() -> bool {
        let own = super::own_pid().to_string();
        std::fs::read_link("/proc/self").is_ok_and(|shown| shown.as_os_str() == own.as_str())
    }

    fn seconds(ticks: u64) -> f64 {
        ticks as f64 / ticks_per_second() as f64
    }

    pub fn processes() -> Vec<Process> {
        let folder = std::fs::read_dir("/proc").ok().filter(|_| is_visible());
        let entries = folder.into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok());
        pids.filter_map(|pid| Stat::from_file(format!("/proc/{pid}/stat")).ok())
            .map(|stat| Process {
                id: Identity { pid: stat.pid, started: stat.starttime },
                parent: stat.ppid,
                group: stat.pgrp,
                session: stat.session,
                is_zombie: stat.state == 'Z' && stat.num_threads <= 1,
                cpu_s: seconds(stat.utime + stat.stime),
                reaped_cpu_s: seconds((stat.cutime + stat.cstime).max(0) as u64),
                name: stat.comm,
            })
            .collect()
    }

    /// To the nanosecond, where `Process::cpu_s` is rounded down by up to 20 ms.
    pub fn main_thread_cpu_s(pid: i32) -> Option<f64> {
        let stat = Schedstat::from_file(format!("/proc/{pid}/schedstat")).ok()?;
        Some(stat.sum_exec_runtime as f64 / 1e9)
    }

    /// `None` for a process that has ended.
    pub fn pss_bytes(pid: i32) -> Result<Option<u64>, Denied> {
        let rollup = procfs::process::Process::new(pid).and_then(|it| it.smaps_rollup());
        if let Err(ProcError::PermissionDenied(_)) = rollup {
            return Err(Denied);
        }
        let maps = rollup.ok().and_then(|rollup| rollup.memory_map_rollup.0.into_iter().next());
        Ok(maps.and_then(|maps| maps.extension.map.get("Pss").copied()))
    }

    /// All CPU time so far, with what a hypervisor gave to others. Interrupts are left out:
    /// under load they are the load's own packets.
    pub fn machine_cpu_s() -> Option<f64> {
        let cpu = KernelStats::current().ok()?.total;
        Some(seconds(cpu.user + cpu.nice + cpu.system + cpu.steal.unwrap_or(0)))
    }

    /// From now on a descendant whose parent ends becomes this process's child, not init's.
    pub fn adopt_orphans() {
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    pub fn is_visible() -> bool {
        false
    }

    pub fn processes() -> Vec<super::Process> {
        Vec::new()
    }

    pub fn main_thread_cpu_s(_pid: i32) -> Option<f64> {
        None
    }

    pub fn pss_bytes(_pid: i32) -> Result<Option<u64>, super::Denied> {
        Ok(None)
    }

    pub fn machine_cpu_s() -> Option<f64> {
        None
    }

    pub fn adopt_orphans() {}
}

pub fn own_pid() -> i32 {
    std::process::id() as i32
}

/// The processes for which `is_root` holds, and their descendants. Never throng itself, though
/// a watched shell may have started it.
pub fn tree(all: &[Process], is_root: impl Fn(&Process) -> bool) -> Vec<&Process> {
    let own = own_pid();
    let (mut members, mut rest): (Vec<_>, Vec<_>) =
        all.iter().filter(|process| process.id.pid != own).partition(|process| is_root(process));
    let mut searched = 0;
    while searched < members.len() {
        let parents: std::collections::HashSet<i32> =
            members[searched..].iter().map(|process| process.id.pid).collect();
        searched = members.len();
        members.extend(rest.extract_if(.., |process| parents.contains(&process.parent)));
    }
    members
}
