//! The CPU and memory that a server's processes use during a run, on this machine or another.
//! The server's machine must run Linux.

mod host;
mod sampler;
mod ssh;
pub(crate) mod system;
mod tree;
mod usage;

use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;
use std::time::Instant;

use crate::analysis::{self, group_by};
use crate::results::{RunResult, Warning, WarningCode};
use crate::run::Event;
pub(crate) use host::is_visible;
use sampler::Sampler;
pub use tree::{Selector, Tree, WatchError};

/// Watches process trees over one run. Pass it the run's events, then [`finish`](Self::finish).
pub struct Watch {
    trees: Vec<Tree>,
    /// Each machine has a thread, so that neither the run nor another machine waits for a slow one.
    samplers: Vec<JoinHandle<Result<Sampler, String>>>,
    /// They carry the moment at which measuring began, and close when it ends.
    signals: Vec<Sender<Instant>>,
    has_begun: bool,
}

fn by_host(trees: &[Tree]) -> Vec<Vec<&Tree>> {
    group_by(trees, |tree| trees.iter().position(|other| other.host == tree.host))
}

impl Watch {
    /// Without trees it does nothing.
    pub fn new(trees: &[Tree]) -> Self {
        let (signals, samplers) = (by_host(trees).iter())
            .map(|trees| {
                let (signal, signals) = channel();
                (signal, Sampler::spawn(trees, signals))
            })
            .unzip();
        Self { trees: trees.into(), samplers, signals, has_begun: false }
    }

    /// Samples from [`Event::Measuring`] to [`Event::Measured`]. It never waits.
    pub fn observe(&mut self, event: Event<'_>) {
        match event {
            Event::Measuring => {
                self.has_begun = true;
                for signal in &self.signals {
                    let _ = signal.send(Instant::now());
                }
            }
            Event::Measured => self.signals.clear(),
            _ => {}
        }
    }

    /// Fills in the run's `server`, and warns of what could not be watched.
    pub fn finish(mut self, run: &mut RunResult) {
        self.signals.clear();
        if !self.has_begun || self.trees.is_empty() {
            return;
        }
        for (trees, sampler) in by_host(&self.trees).iter().zip(self.samplers) {
            let sampler = sampler.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            if let Err(why) = sampler.and_then(|sampler| sampler.report(run)) {
                let names = Vec::from_iter(trees.iter().map(|tree| tree.name.as_str())).join(", ");
                let message = format!(
                    "--watch {names}: {why}, so the run lacks those CPU and memory figures; its other figures are whole"
                );
                run.warnings.push(Warning::new(WarningCode::WatchLost, message));
            }
        }
        run.server.sort_by_key(|usage| self.trees.iter().position(|tree| tree.name == usage.name));
        run.server = analysis::usage::pool(&[run]);
    }
}
