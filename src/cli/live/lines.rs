//! JSON lines, written as each second ends.

use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use anyhow::Result;

use super::feed::Output;
use crate::metrics::Snapshot;
use crate::render::jsonl::{self, Origin};
use crate::results::Document;

type Sink = Box<dyn FnMut(&str) -> Result<()> + Send>;

/// It queues each line with the number of requests in it. A line that waits for its reader takes
/// about as much memory as its second does in the result, so none is dropped.
struct Lines(Sender<(String, u64)>);

impl Output for Lines {
    fn second(&mut self, origin: &Origin, second: &Snapshot) {
        let requests = second.tally.requests;
        // A write that failed has closed the queue, and `Stream::finish` tells why.
        let _ =
            self.0.send((jsonl::live_line(origin, second), requests.completed + requests.failed));
    }
}

/// The thread that writes the lines. It gives back its sink, and the lines and requests written.
pub struct Stream(JoinHandle<Result<(Sink, usize, u64)>>);

pub fn start(mut sink: Sink) -> Result<(Box<dyn Output>, Stream)> {
    let (sender, queue) = channel::<(String, u64)>();
    let thread = std::thread::Builder::new().name("throng-lines".into()).spawn(move || {
        let (mut lines, mut requests) = (0, 0);
        for (line, count) in queue {
            sink(&line)?;
            (lines, requests) = (lines + 1, requests + count);
        }
        Ok((sink, lines, requests))
    })?;
    Ok((Box::new(Lines(sender)), Stream(thread)))
}

impl Stream {
    /// Waits for the last line, once the live outputs have ended. It says whether there was any.
    pub fn finish(self, document: &Document) -> Result<bool> {
        let (mut sink, lines, requests) =
            self.0.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        // Seconds that were lost on their way from a cluster, as in a rotated log, are in the result.
        if let Document::Run(run) = document
            && lines > 0
            && requests < run.requests.completed + run.requests.failed
        {
            sink(&String::from_iter(jsonl::saved_lines(&Origin::OnlyRun, run).skip(lines)))?;
        }
        Ok(lines > 0)
    }
}
