//! What a worker tells the coordinator.

use std::sync::mpsc::Sender;

use super::sample::Unmasked;
use crate::metrics::{Row, Snapshot};
use crate::proto::ConnectError;
use crate::run::RunError;

pub enum WorkerMessage {
    /// Its connections are open, or its first could not be opened.
    Ready(Result<(), ConnectError>),
    /// It is not stuck.
    Alive,
    Second(Box<Snapshot>),
    Rows(Vec<Row>),
    Samples(Vec<Unmasked>),
    /// `rest` belongs to no second. `error` is what ended the worker's load early.
    Finished {
        rest: Box<Snapshot>,
        error: Option<RunError>,
    },
    /// It could not start, or has panicked, and will report no more.
    Lost(RunError),
}

#[derive(Clone)]
pub struct Reporter {
    pub worker: usize,
    pub sender: Sender<(usize, WorkerMessage)>,
}

impl Reporter {
    pub fn send(&self, report: WorkerMessage) {
        // The coordinator stops listening only to a worker that it has given up on.
        let _ = self.sender.send((self.worker, report));
    }
}
