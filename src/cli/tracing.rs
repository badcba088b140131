//! `--samples` and `--log-requests`: the files that tell of single requests.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use anyhow::{Context, Result, bail};

use super::output_file::OutputFile;
use crate::metrics::Row;
use crate::plan::{Plan, Tracing};
use crate::render::{self, request_log::RequestLog};
use crate::run::{Event, Finished};

/// So many rows may wait for the disk, which takes about 70 MB.
const MOST_WAITING: usize = 1_000_000;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Single requests")]
pub struct TracingFlags {
    /// Write a few failed exchanges of each kind, and the slowest requests, to this text file
    #[arg(long, value_name = "FILE")]
    samples: Option<PathBuf>,
    /// Write a CSV row for each request to this file, as the run goes
    #[arg(long, value_name = "FILE")]
    log_requests: Option<PathBuf>,
}

/// The thread that writes the log.
type Writer = JoinHandle<io::Result<()>>;

#[derive(Default)]
pub struct Traces {
    samples: Option<OutputFile>,
    log_path: Option<PathBuf>,
    steps: Vec<String>,
    writer: Option<(Sender<Vec<Row>>, Writer)>,
    waiting: Arc<AtomicUsize>,
    lost: usize,
}

impl TracingFlags {
    /// Fails now, before any load, if a file cannot be written or is one of `taken`.
    pub fn open(&self, plan: &mut Plan, taken: &[&Path]) -> Result<Traces> {
        let check = |flag: &str, path: &PathBuf| {
            if path == "-" {
                bail!("{flag} cannot go to stdout, which holds the result: give a file");
            }
            OutputFile::check(path, taken).map_err(|error| {
                anyhow::Error::msg(error.to_string().replacen("-o ", &format!("{flag} "), 1))
            })
        };
        let samples = self.samples.as_ref().map(|path| check("--samples", path)).transpose()?;
        // A pipe, such as one to gzip, takes the log too.
        let log = self
            .log_requests
            .as_ref()
            .filter(|path| path.is_file() || path.is_dir() || !path.exists());
        log.map(|path| check("--log-requests", path)).transpose()?;
        let own = [&self.samples, &self.log_requests].into_iter().flatten().map(PathBuf::as_path);
        let all = Vec::from_iter(taken.iter().copied().chain(own).flat_map(std::path::absolute));
        if let Some((_, twice)) =
            all.iter().enumerate().skip(taken.len()).find(|(at, it)| all[..*at].contains(it))
        {
            bail!("{} is named for two outputs: choose another name", twice.display());
        }
        plan.tracing = Tracing {
            rows: self.log_requests.is_some(),
            samples: samples.is_some(),
            whole_replies: false,
        };
        let steps = plan.workload.step_names(&plan.request.method(), plan.pipeline);
        Ok(Traces { samples, log_path: self.log_requests.clone(), steps, ..Traces::default() })
    }
}

impl Traces {
    /// It never waits for the disk.
    pub fn observe(&mut self, event: Event<'_>) {
        let (Event::Rows(rows), Some(path)) = (event, &self.log_path) else { return };
        // An earlier file stays until there is a first row.
        let (sender, _) = self.writer.get_or_insert_with(|| {
            let (path, steps, waiting) = (path.clone(), self.steps.clone(), self.waiting.clone());
            let (sender, received) = channel::<Vec<Row>>();
            let write = move || {
                let mut log = RequestLog::new(File::create(path)?, &steps)?;
                received.iter().try_for_each(|rows| {
                    log.write(&rows).inspect(|()| _ = waiting.fetch_sub(rows.len(), Relaxed))
                })
            };
            (sender, std::thread::spawn(write))
        });
        if self.waiting.load(Relaxed) >= MOST_WAITING {
            self.lost += rows.len();
            return;
        }
        self.waiting.fetch_add(rows.len(), Relaxed);
        // A writer that has failed says why at the end.
        let _ = sender.send(rows.to_vec());
    }

    pub fn finish(self, finished: &Finished) -> Result<()> {
        let text = || render::exchanges::samples(&finished.result, &finished.samples);
        let saved = (self.samples.filter(|_| !finished.samples.is_empty()))
            .map_or(Ok(()), |file| file.replace(&text()));
        if let Some(((sender, writer), path)) = self.writer.zip(self.log_path) {
            drop(sender);
            let path = path.display();
            let written = writer.join().expect("the writer does not panic");
            written.with_context(|| {
                format!("--log-requests {path} is not whole, since a write failed")
            })?;
            if self.lost > 0 {
                bail!(
                    "--log-requests {path} lacks {} rows, which came faster than it took them: write it to a faster disk",
                    self.lost
                );
            }
        }
        saved
    }
}
