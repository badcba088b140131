//! What the files of Linux's `/proc` tell about processes. Their fields are in proc(5).

use std::collections::HashSet;

use super::host::{self, Denied, EVERY_STAT, Files};
use crate::plan::Cores;

/// The unit of CPU times. The kernel's `USER_HZ` is 100 on every architecture but Alpha.
const TICK_S: f64 = 0.01;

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
    /// The kernel cuts the name to 15 bytes.
    pub name: String,
    /// It has ended, and its parent has not waited for it yet.
    pub is_zombie: bool,
    pub cpu_s: f64,
    /// The CPU time of the children that it has waited for.
    pub reaped_cpu_s: f64,
}

fn text<'a>(files: &'a Files, path: &str) -> Option<&'a str> {
    files.get(path)?.as_deref().ok()
}

/// The value in a line such as `Pss:  12 kB`.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()
}

fn process(files: &Files, pid: i32) -> Option<Process> {
    // A name may hold spaces and brackets.
    let (name, rest) = text(files, &format!("{pid}/stat"))?.split_once('(')?.1.rsplit_once(')')?;
    let fields = Vec::from_iter(rest.split_whitespace());
    let number = |place: usize| fields.get(place - 3)?.parse::<i64>().ok();
    let seconds = |place| Some((number(place)? as f64 + number(place + 1)? as f64) * TICK_S);
    // Ticks are rounded down by up to 20 ms, which would hide all the work of a large pool in a
    // short run. The main thread's time is exact, and each of the two is at most the true figure.
    let main_thread_ns = text(files, &format!("{pid}/schedstat"))
        .and_then(|text| text.split(' ').next()?.parse::<u64>().ok());
    Some(Process {
        id: Identity { pid, started: number(22)? as u64 },
        parent: number(4)? as i32,
        group: number(5)? as i32,
        session: number(6)? as i32,
        name: name.into(),
        is_zombie: fields[0] == "Z" && number(20)? <= 1,
        cpu_s: seconds(14)?.max(main_thread_ns.unwrap_or(0) as f64 / 1e9),
        reaped_cpu_s: seconds(16)?,
    })
}

/// The processes whose `stat` was read.
pub fn processes(files: &Files) -> Vec<Process> {
    let pids = files.keys().filter_map(|path| path.strip_suffix("/stat")?.parse().ok());
    pids.filter_map(|pid| process(files, pid)).collect()
}

pub fn local_processes() -> Vec<Process> {
    processes(&host::read_local(&[EVERY_STAT.into()]))
}

/// `None` for a process that has ended.
pub fn pss_bytes(files: &Files, pid: i32) -> Result<Option<u64>, Denied> {
    let rollup = files.get(&format!("{pid}/smaps_rollup")).cloned().transpose()?;
    Ok(rollup.and_then(|text| Some(u64::from(field(&text, "Pss:")?.parse::<u32>().ok()?) * 1024)))
}

/// The cores that a process may use.
pub fn cores(files: &Files, pid: i32) -> Option<Cores> {
    field(text(files, &format!("{pid}/status"))?, "Cpus_allowed_list:")?.parse().ok()
}

/// A machine's cores, and all its CPU time so far, with what a hypervisor gave to others.
/// Interrupts are left out: under load they are the load's own packets.
pub fn machine_cpu(files: &Files) -> Option<(u64, f64)> {
    let mut lines = text(files, "stat")?.lines().filter(|line| line.starts_with("cpu"));
    let ticks = Vec::from_iter(lines.next()?.split_whitespace().flat_map(str::parse::<f64>));
    let [user, nice, system, _, _, _, _, steal, ..] = ticks[..] else { return None };
    Some((lines.count() as u64, (user + nice + system + steal) * TICK_S))
}

/// From now on a descendant whose parent ends becomes this process's child, not init's.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

pub fn own_pid() -> i32 {
    std::process::id() as i32
}

/// The processes for which `is_root` holds, and their descendants.
pub fn tree(all: &[Process], is_root: impl Fn(&Process) -> bool) -> Vec<&Process> {
    let (mut members, mut rest): (Vec<_>, Vec<_>) =
        all.iter().partition(|process| is_root(process));
    let mut searched = 0;
    while searched < members.len() {
        let parents: HashSet<i32> =
            members[searched..].iter().map(|process| process.id.pid).collect();
        searched = members.len();
        members.extend(rest.extract_if(.., |process| parents.contains(&process.parent)));
    }
    members
}
