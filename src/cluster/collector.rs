//! What comes back from the shards: sorted by shard, and then into results, failures and output.

use std::collections::{BTreeMap, VecDeque};
use std::time::SystemTime;

use super::wire::{Message, Parsed, Reassembler, check_clock};
use crate::metrics::{SecondMerger, Snapshot};
use crate::results::{RunResult, name_shards};
use crate::run::RunError;

const LINES_KEPT: usize = 10_000;
const LAST_LINES: usize = 20;

/// Collects the messages and the output of one run.
pub struct Collector {
    reassemblers: Vec<Reassembler>,
    results: BTreeMap<u64, RunResult>,
    ready: u64,
    seconds: SecondMerger,
    /// Each shard's next second has this index. After a lost one, no later second is whole.
    next_seconds: Vec<usize>,
    merged_seconds: usize,
    /// The first shard that said why it failed.
    failure: Option<(u64, RunError)>,
    /// Each line has its shard, or `None` if it is the launcher's own.
    output: VecDeque<(Option<u64>, String)>,
}

impl Collector {
    pub fn new(shards: u64) -> Self {
        Self {
            reassemblers: vec![Reassembler::default(); shards as usize],
            results: BTreeMap::new(),
            ready: 0,
            seconds: SecondMerger::new(shards as usize),
            next_seconds: vec![0; shards as usize],
            merged_seconds: 0,
            failure: None,
            output: VecDeque::new(),
        }
    }

    pub fn feed(&mut self, shard: Option<u64>, line: &str) {
        let reassembler = shard.and_then(|shard| self.reassemblers.get_mut(shard as usize));
        let Parsed { text, message } = reassembler
            .map_or(Parsed { text: line, message: None }, |reassembler| reassembler.feed(line));
        // Open MPI puts lines of dashes around its errors.
        if !text.trim_matches(['-', ' ']).is_empty() {
            self.output.push_back((shard, text.into()));
            self.output.drain(..self.output.len().saturating_sub(LINES_KEPT));
        }
        match shard.zip(message) {
            Some((shard, Message::Ready { sent })) => self.note_ready(shard, sent),
            Some((shard, Message::Second(index, second)))
                if index == self.next_seconds[shard as usize] =>
            {
                self.next_seconds[shard as usize] += 1;
                self.seconds.add(shard as usize, *second);
            }
            Some((shard, Message::Done(result))) => {
                if result.intervals.len() == self.next_seconds[shard as usize] {
                    self.seconds.end(shard as usize);
                }
                self.results.insert(shard, *result);
            }
            Some((shard, Message::Failed { unreachable, message })) => {
                let kind = if unreachable { RunError::Unreachable } else { RunError::Setup };
                self.failure.get_or_insert((shard, kind(message)));
            }
            Some((_, Message::Second(..))) | None => {}
        }
    }

    fn note_ready(&mut self, shard: u64, sent: SystemTime) {
        match check_clock(sent, "ahead of") {
            Ok(()) => self.ready += 1,
            Err(error) => drop(self.failure.get_or_insert((shard, error))),
        }
    }

    /// Returns the next second that every shard has reported, and its index.
    pub fn next_second(&mut self) -> Option<(usize, Snapshot)> {
        let second = self.seconds.pop()?;
        self.merged_seconds += 1;
        Some((self.merged_seconds - 1, second))
    }

    pub fn is_any_ready(&self) -> bool {
        self.ready > 0
    }

    pub fn are_all_ready(&self) -> bool {
        self.ready == self.reassemblers.len() as u64
    }

    pub fn are_all_done(&self) -> bool {
        self.results.len() == self.reassemblers.len()
    }

    pub fn has_failure(&self) -> bool {
        self.failure.is_some()
    }

    /// Returns the lines that the launcher itself printed.
    pub fn launcher_output(&self) -> impl Iterator<Item = &str> {
        self.output.iter().filter(|(shard, _)| shard.is_none()).map(|(_, line)| line.as_str())
    }

    /// Returns every shard's result, or an error that names who failed: the shard that says so, or else the
    /// one that the launcher has `blamed`, or else all that gave no result. `ending` is what the launcher saw.
    pub fn conclude(
        self,
        blamed: Option<u64>,
        ending: &str,
        show: fn(&str),
    ) -> Result<Vec<RunResult>, RunError> {
        let show_last = |most: usize, chosen: &dyn Fn(Option<u64>) -> bool| {
            let lines = Vec::from_iter(self.output.iter().filter(|(shard, _)| chosen(*shard)));
            for (shard, line) in &lines[lines.len().saturating_sub(most)..] {
                show(&shard.map_or(line.clone(), |shard| format!("shard {shard}: {line}")));
            }
        };
        if let Some((failed, error)) = &self.failure {
            show_last(LAST_LINES, &|shard| shard == Some(*failed));
            return Err(match error {
                RunError::Unreachable(why) => {
                    RunError::Unreachable(format!("{why} (shard {failed})"))
                }
                other => RunError::setup(format!("shard {failed} failed: {other}")),
            });
        }
        if self.are_all_done() {
            show_last(LINES_KEPT, &|_| true);
            return Ok(self.results.into_values().collect());
        }
        show_last(LAST_LINES, &|shard| shard.is_none() || blamed.is_none() || shard == blamed);
        let silent =
            (0..self.reassemblers.len() as u64).filter(|it| !self.results.contains_key(it));
        let failed = name_shards(&blamed.map_or_else(|| silent.collect(), |shard| vec![shard]));
        Err(RunError::setup(format!("{failed} failed, so the run has no result: {ending}")))
    }
}

#[test]
fn a_lost_second_ends_the_live_seconds_and_not_the_run() {
    let mut collector = Collector::new(2);
    for (shard, index) in [(0, 0), (1, 0), (0, 1), (0, 2), (1, 2)] {
        let mut lines = Vec::new();
        Message::Second(index, Box::default()).send(&mut lines).unwrap();
        String::from_utf8(lines)
            .unwrap()
            .lines()
            .for_each(|line| collector.feed(Some(shard), line));
    }
    collector.feed(Some(1), "@throng-end:cut");
    assert_eq!(collector.next_second().map(|(index, _)| index), Some(0));
    assert!(collector.next_second().is_none() && !collector.has_failure());
}
