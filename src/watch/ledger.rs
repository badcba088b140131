//! Adds up a process tree's CPU time and memory from samples.

use std::collections::{HashMap, HashSet};

use super::Selector;
use super::system::{self, Denied, Identity, Process};
use crate::results::{ServerUsage, Warning, WarningCode};

pub struct Ledger {
    /// The tree is the union of what these select.
    selectors: Vec<Selector>,
    /// As last seen. One stays a member when its parent ends.
    members: HashMap<Identity, Process>,
    is_open: bool,
    /// CPU time that members were seen to spend.
    seen_s: f64,
    /// CPU time of the children that members waited for, over those children's whole lives.
    reaped_s: f64,
    /// The part of `reaped_s` that was spent before measuring, or is in `seen_s` already.
    counted_s: f64,
    is_memory_denied: bool,
    usage: ServerUsage,
}

impl Ledger {
    pub fn new(name: &str, selectors: Vec<Selector>) -> Self {
        Self {
            selectors,
            members: HashMap::new(),
            is_open: false,
            seen_s: 0.0,
            reaped_s: 0.0,
            counted_s: 0.0,
            is_memory_denied: false,
            usage: ServerUsage { name: name.into(), ..ServerUsage::default() },
        }
    }

    /// The first call sets the zero.
    pub fn record(&mut self, all: &[Process]) {
        let mut before = std::mem::take(&mut self.members);
        let tree = system::tree(all, |process| {
            before.contains_key(&process.id)
                || self.selectors.iter().any(|selector| selector.selects(process))
        });
        for process in &tree {
            let earlier = before.remove(&process.id);
            // Rounding would hide all the work of a large pool in a short run. Each of the three
            // is at most the true figure.
            let lower_bounds =
                [system::main_thread_cpu_s(process.id.pid), earlier.as_ref().map(|was| was.cpu_s)];
            let cpu_s = lower_bounds.into_iter().flatten().fold(process.cpu_s, f64::max);
            self.usage.processes_seen += u64::from(earlier.is_none());
            if self.is_open {
                let (own, reaped) = earlier.map_or((0.0, 0.0), |was| (was.cpu_s, was.reaped_cpu_s));
                self.seen_s += cpu_s - own;
                self.reaped_s += process.reaped_cpu_s - reaped;
            }
            self.members.insert(process.id, Process { cpu_s, ..(*process).clone() });
        }
        self.counted_s += before.values().map(|gone| gone.cpu_s + gone.reaped_cpu_s).sum::<f64>();
        self.usage.processes = self.usage.processes.max(self.living().count() as u64);
        self.is_open = true;
    }

    fn living(&self) -> impl Iterator<Item = &Process> {
        self.members.values().filter(|process| !process.is_zombie)
    }

    /// Each living member's id, and whether it is a worker: one without children.
    pub fn roles(&self) -> Vec<(i32, bool)> {
        let parents: HashSet<i32> = self.living().map(|process| process.parent).collect();
        self.living().map(|process| (process.id.pid, !parents.contains(&process.id.pid))).collect()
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
    pub fn warning(&self) -> Option<Warning> {
        let message = format!(
            "--watch {}: throng may not read the memory of some of its processes; run throng as \
             their user, or with CAP_SYS_PTRACE (in Docker, --cap-add SYS_PTRACE)",
            self.usage.name
        );
        self.is_memory_denied.then(|| Warning::new(WarningCode::UnreadableMemory, message))
    }

    /// A worker that lived between two samples, and the last moments of any, are in `reaped_s`.
    pub fn usage(&self) -> ServerUsage {
        let cpu_s = self.seen_s + (self.reaped_s - self.counted_s).max(0.0);
        ServerUsage { cpu_s: (cpu_s * 1000.0).round() / 1000.0, ..self.usage.clone() }
    }
}

pub struct Memory {
    total: u64,
    per_worker: Option<u64>,
}

impl Memory {
    pub fn read(roles: &[(i32, bool)]) -> Result<Self, Denied> {
        let (mut total, mut of_workers, mut workers) = (0, 0, 0);
        for &(pid, is_worker) in roles {
            let Some(bytes) = system::pss_bytes(pid)? else { continue };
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

    /// Ids are past any real one, so that none is the test's own.
    fn process(number: i32, parent: i32, cpu_s: f64, reaped_cpu_s: f64) -> Process {
        Process {
            id: Identity { pid: 9_000_000 + number, started: 0 },
            parent: 9_000_000 + parent,
            group: 0,
            session: 0,
            name: "server".into(),
            is_zombie: false,
            cpu_s,
            reaped_cpu_s,
        }
    }

    fn cpu_s(samples: &[&[Process]]) -> f64 {
        let mut ledger = Ledger::new("server", vec![Selector::Pid(9_000_001)]);
        samples.iter().for_each(|sample| ledger.record(sample));
        ledger.usage().cpu_s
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
    fn memory_is_unknown_once_any_sample_was_refused() {
        let mut ledger = Ledger::new("server", Vec::new());
        let master_alone = || Ok(Memory { total: 1500, per_worker: Some(1500) });
        ledger.record_memory(master_alone());
        assert_eq!((ledger.usage().peak_memory_bytes, ledger.warning()), (Some(1500), None));
        ledger.record_memory(Err(Denied));
        ledger.record_memory(master_alone());
        assert!(ledger.usage().peak_memory_bytes.is_none() && ledger.warning().is_some());
    }
}
