//! The CPU and memory that a server's processes use during a run. It needs Linux.

mod ledger;
pub(crate) mod system;

use std::str::FromStr;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use crate::analysis;
use crate::engine::Event;
use crate::results::RunResult;
use ledger::{Ledger, Memory};
use system::Process;

const SAMPLE_EVERY: Duration = Duration::from_millis(100);
/// Sampling rests this many times as long as it worked, so a large tree is sampled less often.
const REST_FACTOR: u32 = 50;
/// About what reading one process's PSS takes.
const PSS_COST: Duration = Duration::from_micros(500);

/// Processes that cannot be watched. The message is one line that names the cause and the fix.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct WatchError(String);

/// The roots of a process tree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Selector {
    /// One process.
    Pid(i32),
    /// Every process of this name, with or without a version: `php-fpm` is `php-fpm8.2` too.
    Name(String),
    /// Every process in this process group.
    Group(i32),
}

impl Selector {
    fn selects(&self, process: &Process) -> bool {
        /// The kernel keeps no more of a name.
        const LONGEST: usize = 15;
        match self {
            Self::Pid(pid) => process.id.pid == *pid,
            Self::Group(group) => process.group == *group,
            Self::Name(name) => match process.name.strip_prefix(name) {
                Some(version) => version.chars().all(|c| c.is_ascii_digit() || c == '.'),
                None => process.name.len() == LONGEST && name.starts_with(&process.name),
            },
        }
    }
}

/// A process tree, and its name in results.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tree {
    /// Its name in results.
    pub name: String,
    /// Its roots. All their descendants belong to it.
    pub roots: Vec<Selector>,
}

/// A process id or a process's name.
impl FromStr for Tree {
    type Err = WatchError;

    fn from_str(text: &str) -> Result<Self, WatchError> {
        if text.is_empty() {
            return Err(WatchError("give a process id or a name, such as nginx".into()));
        }
        let root = text.parse().map_or_else(|_| Selector::Name(text.into()), Selector::Pid);
        Ok(Self { name: text.into(), roots: vec![root] })
    }
}

impl Tree {
    /// Its part of `whole`, if it has one: a name then leaves out that program's other copies.
    pub(crate) fn within(&self, whole: &Self) -> Option<Self> {
        let all = system::processes();
        let members = system::tree(&all, |process| whole.is_root(process));
        let roots = members.into_iter().filter(|process| self.is_root(process));
        let roots: Vec<_> = roots.map(|process| Selector::Pid(process.id.pid)).collect();
        (!roots.is_empty()).then(|| Self { name: self.name.clone(), roots })
    }

    fn is_root(&self, process: &Process) -> bool {
        self.roots.iter().any(|root| root.selects(process))
    }

    /// Fails unless the tree has a process now.
    pub fn check(&self) -> Result<(), WatchError> {
        let name = &self.name;
        if !system::is_visible() {
            return Err(WatchError(
                "--watch needs Linux, and a /proc that shows this process: drop it".into(),
            ));
        }
        let all = system::processes();
        let tree = system::tree(&all, |process| self.is_root(process));
        if tree.iter().any(|process| !process.is_zombie) {
            return Ok(());
        }
        let similar = all.iter().find(|process| {
            process.id.pid != system::own_pid()
                && process.name.to_lowercase().contains(&name.to_lowercase())
        });
        let fix = similar.map_or_else(
            || "give an id or a name that 'ps -e' shows".into(),
            |process| format!("did you mean {}?", process.name),
        );
        Err(WatchError(format!("--watch {name}: no such process runs on this machine; {fix}")))
    }
}

/// Watches process trees over one run. Pass it the run's events, then [`finish`](Self::finish).
pub struct Watch {
    /// One for each tree, then one for all together, in which a process counts once.
    ledgers: Arc<Mutex<Vec<Ledger>>>,
    sampler: Option<(Sender<()>, JoinHandle<()>)>,
    /// The machine's CPU time that was not throng's: at the start, then at the end.
    foreign_cpu_s: Vec<f64>,
}

impl Watch {
    /// Without trees it does nothing.
    pub fn new(trees: &[Tree]) -> Self {
        let every_root = trees.iter().flat_map(|tree| tree.roots.clone()).collect();
        let ledgers = (trees.iter().map(|tree| Ledger::new(&tree.name, tree.roots.clone())))
            .chain((!trees.is_empty()).then(|| Ledger::new("", every_root)));
        Self {
            ledgers: Arc::new(Mutex::new(ledgers.collect())),
            sampler: None,
            foreign_cpu_s: Vec::new(),
        }
    }

    /// Samples from [`Event::Measuring`] to [`Event::Measured`].
    pub fn observe(&mut self, event: Event<'_>) {
        if !matches!(event, Event::Measuring | Event::Measured) || lock(&self.ledgers).is_empty() {
            return;
        }
        let own = clock_gettime(ClockId::ProcessCPUTime);
        let own_s = own.tv_sec as f64 + own.tv_nsec as f64 / 1e9;
        self.foreign_cpu_s.extend(system::machine_cpu_s().map(|all| all - own_s));
        if let Some((stop, _)) = &self.sampler {
            let _ = stop.send(());
        }
        sample_cpu(&self.ledgers);
        if matches!(event, Event::Measuring) {
            let (stop, stopped) = channel();
            let ledgers = self.ledgers.clone();
            let sampler = std::thread::spawn(move || sample_until(&stopped, &ledgers));
            self.sampler = Some((stop, sampler));
        }
    }

    /// Fills in the run's `server`, and warns if others took CPU or memory could not be read.
    pub fn finish(self, run: &mut RunResult) {
        let Some((stop, sampler)) = self.sampler else { return };
        drop(stop);
        sampler.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let mut usages: Vec<_> = lock(&self.ledgers).iter().map(Ledger::usage).collect();
        if let (Some(watched), [start, end]) = (usages.pop(), &self.foreign_cpu_s[..]) {
            run.warnings.extend(analysis::noise(end - start - watched.cpu_s, run));
        }
        run.warnings.extend(lock(&self.ledgers).iter().filter_map(Ledger::warning));
        run.server = usages.into_iter().map(|usage| analysis::with_shares(usage, run)).collect();
    }
}

fn lock(ledgers: &Mutex<Vec<Ledger>>) -> MutexGuard<'_, Vec<Ledger>> {
    ledgers.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Memory has a slower beat of its own: reading a large pool's takes CPU from that pool, which
/// would favour a server of few processes.
fn sample_until(stopped: &Receiver<()>, ledgers: &Mutex<Vec<Ledger>>) {
    let processes = lock(ledgers).last().map_or(0, |all| all.roles().len() as u32);
    let mut memory_due = Instant::now() + PSS_COST * processes * REST_FACTOR;
    let mut rest = SAMPLE_EVERY;
    while stopped.recv_timeout(rest) == Err(RecvTimeoutError::Timeout) {
        rest = rest_after(|| sample_cpu(ledgers)).clamp(SAMPLE_EVERY, 10 * SAMPLE_EVERY);
        if Instant::now() >= memory_due {
            memory_due = Instant::now() + rest_after(|| sample_memory(ledgers));
        }
    }
    sample_memory(ledgers);
}

fn rest_after(sample: impl FnOnce()) -> Duration {
    let began = Instant::now();
    sample();
    began.elapsed() * REST_FACTOR
}

/// Read under the lock, so that samples are recorded in the order that they were taken.
fn sample_cpu(ledgers: &Mutex<Vec<Ledger>>) {
    let mut ledgers = lock(ledgers);
    let all = system::processes();
    ledgers.iter_mut().for_each(|ledger| ledger.record(&all));
}

/// Read outside the lock: PSS is slow, and the last CPU sample must not wait for it.
fn sample_memory(ledgers: &Mutex<Vec<Ledger>>) {
    let mut trees: Vec<_> = lock(ledgers).iter().map(Ledger::roles).collect();
    trees.pop();
    for (index, roles) in trees.iter().enumerate() {
        let memory = Memory::read(roles);
        lock(ledgers)[index].record_memory(memory);
    }
}
