//! Adds up a process tree's CPU time and memory from samples.

use std::collections::{HashMap, HashSet};

use super::host::{Denied, Files};
use super::system::{self, Identity, Process};
use super::tree::Selector;
use crate::plan::Cores;
use crate::results::{ServerUsage, Warning, WarningCode};

pub struct UsageTracker {
    /// The tree is the union of what these select.
    selectors: Vec<Selector>,
    /// The processes as they were last seen. One stays a member when its parent ends.
    members: HashMap<Identity, Process>,
    /// The living members but wrapper shells, and whether each is a worker: one without children.
    roles: HashMap<Identity, bool>,
    /// Everything that has had a role.
    seen: HashSet<Identity>,
    /// CPU time that members were seen to spend.
    seen_s: f64,
    /// CPU time of the children that members waited for, over those children's whole lives.
    reaped_s: f64,
    /// The part of `reaped_s` that was spent before measuring, or is in `seen_s` already.
    counted_s: f64,
    is_memory_denied: bool,
    usage: ServerUsage,
}

impl UsageTracker {
    pub fn new(name: &str, selectors: Vec<Selector>) -> Self {
        Self {
            selectors,
            members: HashMap::new(),
            roles: HashMap::new(),
            seen: HashSet::new(),
            seen_s: 0.0,
            reaped_s: 0.0,
            counted_s: 0.0,
            is_memory_denied: false,
            usage: ServerUsage { name: name.into(), ..ServerUsage::default() },
        }
    }

    pub fn tree<'a>(&self, all: &'a [Process]) -> Vec<&'a Process> {
        system::tree(all, |process| {
            self.members.contains_key(&process.id)
                || self.selectors.iter().any(|selector| selector.selects(process))
        })
    }

    pub fn record(&mut self, all: &[Process]) {
        let tree = self.tree(all);
        let mut before = std::mem::take(&mut self.members);
        for process in &tree {
            let earlier = before.remove(&process.id);
            let (own, reaped) = earlier.map_or((0.0, 0.0), |was| (was.cpu_s, was.reaped_cpu_s));
            let cpu_s = process.cpu_s.max(own);
            self.seen_s += cpu_s - own;
            self.reaped_s += process.reaped_cpu_s - reaped;
            self.members.insert(process.id, Process { cpu_s, ..(*process).clone() });
        }
        self.counted_s += before.values().map(|gone| gone.cpu_s + gone.reaped_cpu_s).sum::<f64>();

        let living = || tree.iter().filter(|process| !process.is_zombie);
        let parents: HashSet<i32> = living().map(|process| process.parent).collect();
        self.roles = (living().map(|process| (process, !parents.contains(&process.id.pid))))
            .filter(|(process, is_worker)| *is_worker || !is_shell(&process.name))
            .map(|(process, is_worker)| (process.id, is_worker))
            .collect();
        self.count_processes();
    }

    fn count_processes(&mut self) {
        let workers = self.roles.values().filter(|is_worker| **is_worker).count();
        self.seen.extend(self.roles.keys());
        self.usage.processes = self.usage.processes.max(self.roles.len() as u64);
        self.usage.workers = self.usage.workers.max(workers as u64);
    }

    /// Starts counting from the last sample.
    pub fn open(&mut self) {
        (self.seen_s, self.reaped_s, self.counted_s) = (0.0, 0.0, 0.0);
        (self.usage.processes, self.usage.workers, self.seen) = (0, 0, HashSet::new());
        self.count_processes();
    }

    pub fn pids(&self) -> impl Iterator<Item = i32> {
        self.members.keys().map(|id| id.pid)
    }

    pub fn record_cores(&mut self, files: &Files) {
        let workers = self.roles.iter().filter(|(_, is_worker)| **is_worker);
        let cores = workers.filter_map(|(id, _)| system::cores(files, id.pid));
        self.usage.cpus = cores.chain(self.usage.cpus.take()).reduce(Cores::union);
    }

    /// One refusal voids every sample, since a part of the tree would pass for the whole.
    pub fn record_memory(&mut self, memory: Result<Memory, Denied>) {
        self.is_memory_denied |= memory.is_err();
        let ServerUsage { peak_memory_bytes: peak, memory_per_worker_bytes: per_worker, .. } =
            &mut self.usage;
        match memory {
            _ if self.is_memory_denied => (*peak, *per_worker) = (None, None),
            Ok(memory) if memory.total > peak.unwrap_or(0) => {
                (*peak, *per_worker) = (Some(memory.total), memory.per_worker);
            }
            _ => {}
        }
    }

    /// Says why there is no memory figure, if the kernel refused it.
    pub fn warning(&self, is_remote: bool) -> Option<Warning> {
        let fix = match is_remote {
            true => "log in as their user, or as root",
            false => {
                "run throng as their user, or with CAP_SYS_PTRACE (in Docker, --cap-add SYS_PTRACE)"
            }
        };
        let message = format!(
            "--watch {}: throng may not read the memory of some of its processes; {fix}",
            self.usage.name
        );
        self.is_memory_denied.then(|| Warning::new(WarningCode::UnreadableMemory, message))
    }

    /// A worker that lived between two samples, and the last moments of any, are in `reaped_s`.
    pub fn usage(&self) -> ServerUsage {
        let cpu_s = self.seen_s + (self.reaped_s - self.counted_s).max(0.0);
        ServerUsage { cpu_s, processes_seen: self.seen.len() as u64, ..self.usage.clone() }
    }
}

/// A script that is run by its `#!` line has its file's name.
fn is_shell(name: &str) -> bool {
    matches!(name, "sh" | "ash" | "bash" | "dash" | "ksh" | "zsh") || name.ends_with(".sh")
}

pub struct Memory {
    total: u64,
    per_worker: Option<u64>,
}

impl Memory {
    pub fn of(tree: &UsageTracker, files: &Files) -> Result<Self, Denied> {
        let (mut total, mut of_workers, mut workers) = (0, 0, 0);
        for id in tree.members.keys() {
            let is_worker = tree.roles.get(id) == Some(&true);
            let Some(bytes) = system::pss_bytes(files, id.pid)? else { continue };
            total += bytes;
            of_workers += if is_worker { bytes } else { 0 };
            workers += u64::from(is_worker);
        }
        Ok(Self { total, per_worker: of_workers.checked_div(workers) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process(number: i32, parent: i32, cpu_s: f64, reaped_cpu_s: f64) -> Process {
        Process {
            id: Identity { pid: number, started: 0 },
            parent,
            group: 0,
            session: 0,
            name: "server".into(),
            is_zombie: false,
            cpu_s,
            reaped_cpu_s,
        }
    }

    fn cpu_s(samples: &[&[Process]]) -> f64 {
        let mut tracker = UsageTracker::new("server", vec![Selector::Pid(1)]);
        tracker.record(samples[0]);
        tracker.open();
        samples[1..].iter().for_each(|sample| tracker.record(sample));
        tracker.usage().cpu_s
    }

    #[test]
    fn a_worker_that_ends_counts_only_for_the_measured_time() {
        let start = [process(1, 0, 1.0, 0.0), process(2, 1, 50.0, 0.0)];
        assert_eq!(cpu_s(&[&start, &[process(1, 0, 1.0, 53.0)]]), 3.0);
    }

    #[test]
    fn a_worker_that_no_sample_saw_counts() {
        assert_eq!(cpu_s(&[&[process(1, 0, 1.0, 7.0)], &[process(1, 0, 1.5, 9.0)]]), 2.5);
    }

    #[test]
    fn a_worker_that_nobody_waited_for_counts_as_last_seen() {
        let master = [process(1, 0, 1.0, 0.0)];
        let both = [master[0].clone(), process(2, 1, 4.0, 0.0), process(3, 0, 99.0, 0.0)];
        assert_eq!(cpu_s(&[&master, &both, &master]), 4.0);
    }

    #[test]
    fn a_shell_that_only_waits_for_the_server_is_not_one_of_its_processes() {
        let named =
            |name: &str, pid| Process { name: name.into(), ..process(pid, pid - 1, 0.0, 0.0) };
        let mut tracker = UsageTracker::new("server", vec![Selector::Pid(1)]);
        tracker.record(&[
            named("sh", 1),
            named("serve.sh", 2),
            named("nginx", 3),
            named("nginx", 4),
        ]);
        let ServerUsage { processes, processes_seen, workers, .. } = tracker.usage();
        assert_eq!((processes, processes_seen, workers), (2, 2, 1));
    }

    #[test]
    fn memory_is_unknown_once_any_sample_was_refused() {
        let mut tracker = UsageTracker::new("server", Vec::new());
        let master_alone = || Ok(Memory { total: 1500, per_worker: Some(1500) });
        tracker.record_memory(master_alone());
        assert_eq!((tracker.usage().peak_memory_bytes, tracker.warning(false)), (Some(1500), None));
        tracker.record_memory(Err(Denied));
        tracker.record_memory(master_alone());
        assert!(tracker.usage().peak_memory_bytes.is_none() && tracker.warning(false).is_some());
    }
}
