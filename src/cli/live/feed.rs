//! Carries each second to the live outputs, on a thread of their own.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use crate::metrics::Snapshot;
use crate::render::jsonl::RunTag;
use crate::render::progress::Heading;
use crate::run::{Event, Finished, RunError, Runner, Stop};
use crate::{Plan, RunResult};

/// A snapshot can take megabytes, so few may wait. Only a burst from a cluster's logs fills this.
const QUEUED: usize = 16;

/// An output never waits for its reader. It keeps what it needs of a second, which is small, and
/// leaves the writing to another thread. So a reader that is stuck holds nothing else up.
pub trait Output: Send {
    /// Another run is about to start.
    fn begin(&mut self, _heading: &Heading) {}

    fn second(&mut self, tag: &RunTag, second: &Snapshot);
}

enum Update {
    Run(RunTag, Box<Heading>),
    Second(Box<Snapshot>),
}

/// Dropping it ends the outputs, once they have had every second. Without any, it has no thread.
pub struct Live(Option<(SyncSender<Update>, JoinHandle<()>)>);

impl Live {
    pub(super) fn start(mut outputs: Vec<Box<dyn Output>>) -> std::io::Result<Self> {
        if outputs.is_empty() {
            return Ok(Self(None));
        }
        let (sender, updates) = sync_channel(QUEUED);
        let thread = std::thread::Builder::new().name("throng-live".into()).spawn(move || {
            let mut tag = RunTag::OnlyRun;
            for update in updates {
                match update {
                    Update::Run(next, heading) => {
                        tag = next;
                        outputs.iter_mut().for_each(|output| output.begin(&heading));
                    }
                    Update::Second(second) => {
                        outputs.iter_mut().for_each(|output| output.second(&tag, &second));
                    }
                }
            }
        })?;
        Ok(Self(Some((sender, thread))))
    }

    fn send(&self, update: impl FnOnce() -> Update) {
        if let Some((sender, _)) = &self.0 {
            // An output that has panicked must not cost the result.
            let _ = sender.send(update());
        }
    }

    /// The next seconds belong to this run.
    pub fn begin(&self, tag: RunTag, heading: Heading) {
        self.send(|| Update::Run(tag, heading.into()));
    }

    /// Returns `runner`, with the seconds of its runs passed on to the outputs.
    pub fn following<'a>(&'a self, runner: &'a mut dyn Runner) -> impl Runner {
        Followed { live: self, runner }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

struct Followed<'a> {
    live: &'a Live,
    runner: &'a mut dyn Runner,
}

impl Runner for Followed<'_> {
    fn measure(
        &mut self,
        plan: &Plan,
        stop: &Stop,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<Finished, RunError> {
        self.runner.measure(plan, stop, &mut |event| {
            if let Event::Snapshot(second) = event {
                self.live.send(|| Update::Second(second.clone().into()));
            }
            observer(event);
        })
    }

    fn probe(&mut self, plan: &Plan, stop: &Stop) -> Result<RunResult, RunError> {
        self.runner.probe(plan, stop)
    }

    fn check(&self, plan: &Plan) -> Result<(), RunError> {
        self.runner.check(plan)
    }
}
