//! Decides when one machine's processes are read during a run, and which of their files.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use super::host::{EVERY_STAT, Files, Host};
use super::system;
use super::tree::{Tree, watchable};
use super::usage::{Memory, UsageTracker};
use crate::results::{RunResult, ServerUsage};

const SAMPLE_EVERY: Duration = Duration::from_millis(100);
/// Sampling rests this many times as long as it worked, so a large tree is sampled less often.
const REST_FACTOR: u32 = 50;
/// About what reading one process's PSS takes.
const PSS_COST: Duration = Duration::from_micros(500);
/// Reading PSS holds up the process that is read, so a short run gets it only after its end.
const FIRST_PSS: Duration = Duration::from_secs(1);

pub struct Sampler {
    host: Host,
    /// One for each tree.
    trackers: Vec<UsageTracker>,
    /// All trees together, in which a process counts once.
    all: UsageTracker,
    /// When the machine's processes were last listed, and how long that sample took.
    last_scan: (Instant, Duration),
    /// How much of the measured time had passed when the first sample was taken.
    missed: Duration,
    /// The machine at the start, then at the end.
    machine: Vec<MachineReading>,
}

struct MachineReading {
    at: Instant,
    cores: u64,
    /// Its CPU time that was not throng's.
    cpu_s: f64,
}

fn paths(pids: impl IntoIterator<Item = i32>, files: &[&str]) -> Vec<String> {
    pids.into_iter().flat_map(|pid| files.iter().map(move |file| format!("{pid}/{file}"))).collect()
}

impl Sampler {
    /// `trees` are on one machine. `signals` gives the start of the measured time, and then closes.
    pub fn spawn(trees: &[&Tree], signals: Receiver<Instant>) -> JoinHandle<Result<Self, String>> {
        let mut sampler = Self {
            host: trees[0].host.clone(),
            trackers: trees
                .iter()
                .map(|tree| UsageTracker::new(&tree.name, tree.roots.clone()))
                .collect(),
            all: UsageTracker::new("", trees.iter().flat_map(|tree| tree.roots.clone()).collect()),
            last_scan: (Instant::now(), Duration::ZERO),
            missed: Duration::ZERO,
            machine: Vec::new(),
        };
        // The members are found ahead of the load, but the load never waits for a network.
        let found = (sampler.host == Host::Local).then(|| sampler.scan(Files::new()));
        std::thread::spawn(move || {
            found.unwrap_or_else(|| sampler.scan(Files::new()))?;
            if let Ok(began) = signals.recv() {
                sampler.begin(began)?;
                sampler.sample_until(&signals)?;
            }
            Ok(sampler)
        })
    }

    /// Takes the first sample. The known members are read first, since a scan takes milliseconds.
    fn begin(&mut self, began: Instant) -> Result<(), String> {
        let files = self.read_with_machine(paths(self.all.pids(), &["stat", "schedstat"]))?;
        self.missed = began.elapsed().saturating_sub(self.host.round_trip()?);
        if self.last_scan.0.elapsed() < SAMPLE_EVERY {
            self.record(&files);
        } else {
            self.scan(files)?;
        }
        self.trackers.iter_mut().chain([&mut self.all]).for_each(UsageTracker::open);
        Ok(())
    }

    /// Memory is sampled less often than CPU: reading a large pool's takes CPU from that pool,
    /// which
    /// would favour a server of few processes.
    fn sample_until(&mut self, signals: &Receiver<Instant>) -> Result<(), String> {
        let pss_cost = PSS_COST * self.all.pids().count() as u32;
        let mut memory_due = Instant::now() + FIRST_PSS.max(pss_cost * REST_FACTOR);
        let rest = |cost: Duration| (cost * REST_FACTOR).clamp(SAMPLE_EVERY, 10 * SAMPLE_EVERY);
        while signals.recv_timeout(rest(self.last_scan.1)) == Err(RecvTimeoutError::Timeout) {
            // The totals need only the first sample and the last, so a stall may pass in between.
            let _ = self.scan(Files::new());
            let now = Instant::now();
            if now >= memory_due {
                let _ = self.sample_memory();
                memory_due = now + now.elapsed() * REST_FACTOR;
            }
        }
        let files = self.read_with_machine(Vec::new())?;
        self.scan(files)?;
        self.sample_memory()
    }

    fn read_with_machine(&mut self, mut paths: Vec<String>) -> Result<Files, String> {
        paths.push("stat".into());
        let files = self.host.read(&paths)?;
        let own = clock_gettime(ClockId::ProcessCPUTime);
        let own_s = match self.host {
            Host::Local => own.tv_sec as f64 + own.tv_nsec as f64 / 1e9,
            Host::Remote(_) => 0.0,
        };
        self.machine.extend(system::machine_cpu(&files).map(|(cores, cpu_s)| MachineReading {
            at: Instant::now(),
            cores,
            cpu_s: cpu_s - own_s,
        }));
        Ok(files)
    }

    /// Samples every process. The files that are `known` stand as they were read.
    fn scan(&mut self, known: Files) -> Result<(), String> {
        let began = Instant::now();
        let mut files = self.host.read(&[EVERY_STAT.into()])?;
        files.extend(known);
        let all = watchable(&self.host, &files);
        let mut exact = paths(self.all.tree(&all).iter().map(|it| it.id.pid), &["schedstat"]);
        exact.retain(|path| !files.contains_key(path));
        files.extend(self.host.read(&exact)?);
        self.record(&files);
        self.last_scan = (Instant::now(), began.elapsed());
        Ok(())
    }

    fn record(&mut self, files: &Files) {
        let all = watchable(&self.host, files);
        self.trackers.iter_mut().chain([&mut self.all]).for_each(|tracker| tracker.record(&all));
    }

    fn sample_memory(&mut self) -> Result<(), String> {
        let files = self.host.read(&paths(self.all.pids(), &["smaps_rollup", "status"]))?;
        for tracker in &mut self.trackers {
            tracker.record_memory(Memory::of(tracker, &files));
            tracker.record_cores(&files);
        }
        Ok(())
    }

    /// Adds each tree to the run's `server`, with the figures that need no request counts.
    pub fn report(self, run: &mut RunResult) -> Result<(), String> {
        let is_remote = self.host != Host::Local;
        // What the first sample missed is made up in proportion, if it saw most of the run.
        let seen = 1.0 - self.missed.as_secs_f64() / run.elapsed_s;
        let scale = match seen >= 0.5 {
            true => 1.0 / seen,
            false if is_remote => return Err("ssh answered too late for so short a run".into()),
            false => 1.0,
        };
        let other_cpu_share = self.machine.first().zip(self.machine.get(1)).map(|(start, end)| {
            let others_s = end.cpu_s - start.cpu_s - self.all.usage().cpu_s;
            (others_s / (end.at - start.at).as_secs_f64()).clamp(0.0, end.cores as f64)
        });
        run.warnings.extend(self.trackers.iter().filter_map(|tracker| tracker.warning(is_remote)));
        run.server.extend(self.trackers.iter().map(UsageTracker::usage).map(|usage| ServerUsage {
            cpu_s: usage.cpu_s * scale,
            is_remote,
            machine_cpus: self.machine.first().map(|machine| machine.cores),
            other_cpu_share,
            ..usage
        }));
        Ok(())
    }
}
