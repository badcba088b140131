//! JSON lines, written as each second ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use anyhow::Result;

use super::feed::Output;
use crate::metrics::Snapshot;
use crate::render::jsonl::{self, RunTag};
use crate::results::Document;

type Sink = Box<dyn FnMut(&str) -> Result<()> + Send>;

/// Once this much waits for the reader, lines go without their steps. Such a line takes about as
/// much memory as its second does in the result, so none is dropped.
const MOST_WAITING_BYTES: usize = 16 << 20;

struct Lines {
    /// It takes each line with the number of requests in it.
    queue: Sender<(String, u64)>,
    waiting_bytes: Arc<AtomicUsize>,
}

impl Output for Lines {
    fn second(&mut self, tag: &RunTag, second: &Snapshot) {
        let requests = second.tally.requests;
        let has_room = self.waiting_bytes.load(Relaxed) < MOST_WAITING_BYTES;
        let line = jsonl::live_line(tag, second, has_room);
        self.waiting_bytes.fetch_add(line.len(), Relaxed);
        // A write that failed has closed the queue, and `Stream::finish` tells why.
        let _ = self.queue.send((line, requests.ended()));
    }
}

/// The thread that writes the lines. It gives back its sink, and the lines and requests written.
pub struct Stream(JoinHandle<Result<(Sink, usize, u64)>>);

pub fn start(mut sink: Sink) -> Result<(Box<dyn Output>, Stream)> {
    let (sender, queue) = channel::<(String, u64)>();
    let waiting_bytes = Arc::<AtomicUsize>::default();
    let output = Lines { queue: sender, waiting_bytes: waiting_bytes.clone() };
    let thread = std::thread::Builder::new().name("throng-lines".into()).spawn(move || {
        let (mut lines, mut requests) = (0, 0);
        for (line, count) in queue {
            sink(&line)?;
            waiting_bytes.fetch_sub(line.len(), Relaxed);
            (lines, requests) = (lines + 1, requests + count);
        }
        Ok((sink, lines, requests))
    })?;
    Ok((Box::new(output), Stream(thread)))
}

impl Stream {
    /// Waits for the last line, once the live outputs have ended. It says whether there was any.
    pub fn finish(self, document: &Document) -> Result<bool> {
        let (mut sink, lines, requests) =
            self.0.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        // Seconds that were lost on their way from a cluster, as in a rotated log, are in the result.
        if let Document::Run(run) = document
            && lines > 0
            && requests < run.requests.ended()
        {
            sink(&String::from_iter(jsonl::saved_lines(&RunTag::OnlyRun, run).skip(lines)))?;
        }
        Ok(lines > 0)
    }
}

#[test]
fn lines_that_pile_up_lose_their_steps_and_none_is_dropped() {
    let (reader, lines) = std::sync::mpsc::sync_channel(0);
    let (mut output, _stream) = start(Box::new(move |line| Ok(reader.send(line.len())?))).unwrap();
    let (step_names, steps) = (vec!["a".repeat(1 << 20)], [(0, Default::default())].into());
    let second = Snapshot { step_names, steps, ..Snapshot::default() };
    let mut with_steps = |count| {
        (0..count).for_each(|_| output.second(&RunTag::OnlyRun, &second));
        lines.iter().take(count).filter(|length| *length > 1 << 20).count()
    };
    assert_eq!([with_steps(40), with_steps(2)], [16, 2]);
}
