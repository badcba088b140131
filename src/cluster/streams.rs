//! What comes back from the shards: sorted by shard, and then into results, failures and output.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::SystemTime;

use regex::Regex;

use super::setup;
use super::shard::check_clock;
use super::wire::{Heard, Listener, Report};
use crate::engine::RunError;
use crate::results::{RunResult, name_shards};

const LINES_KEPT: usize = 10_000;
const LAST_LINES: usize = 20;

/// Sorts one stream of an engine, which tags each piece with the rank that printed it.
/// Open MPI cuts lines anywhere, and another rank's piece may follow on the same line.
pub struct Untagger {
    tag: Regex,
    unfinished: HashMap<u64, String>,
}

impl Untagger {
    /// The first group of `tag` is the rank.
    pub fn new(tag: &str) -> Self {
        Self { tag: Regex::new(tag).expect("the pattern is valid"), unfinished: HashMap::new() }
    }

    /// The line that this one ends, and whose it is. `None` is the engine's own.
    pub fn take(&mut self, line: &str) -> (Option<u64>, String) {
        let (mut speaker, mut from) = (None, 0);
        for found in self.tag.captures_iter(line) {
            let tag = found.get_match();
            if let Some(rank) = speaker {
                *self.unfinished.entry(rank).or_default() += &line[from..tag.start()];
            }
            (speaker, from) = (found[1].parse().ok(), tag.end());
        }
        let begun = speaker.and_then(|rank| self.unfinished.remove(&rank));
        (speaker, begun.unwrap_or_default() + &line[from..])
    }
}

/// All that has been heard of one run.
pub struct Hearing {
    listeners: Vec<Listener>,
    results: BTreeMap<u64, RunResult>,
    ready: u64,
    /// The first shard that said why it failed.
    failure: Option<(u64, RunError)>,
    /// By shard, or `None` for the engine's own.
    output: VecDeque<(Option<u64>, String)>,
}

impl Hearing {
    pub fn new(shards: u64) -> Self {
        Self {
            listeners: vec![Listener::default(); shards as usize],
            results: BTreeMap::new(),
            ready: 0,
            failure: None,
            output: VecDeque::new(),
        }
    }

    pub fn hear(&mut self, shard: Option<u64>, line: &str) {
        let listener = shard.and_then(|shard| self.listeners.get_mut(shard as usize));
        let Heard { text, report } =
            listener.map_or(Heard { text: line, report: None }, |listener| listener.hear(line));
        // Open MPI rules off what it says.
        if !text.trim_matches(['-', ' ']).is_empty() {
            self.output.push_back((shard, text.into()));
            self.output.drain(..self.output.len().saturating_sub(LINES_KEPT));
        }
        match shard.zip(report) {
            Some((shard, Report::Ready { sent })) => self.note_ready(shard, sent),
            Some((shard, Report::Done(result))) => drop(self.results.insert(shard, *result)),
            Some((shard, Report::Failed { unreachable, message })) => {
                let kind = if unreachable { RunError::Unreachable } else { RunError::Setup };
                self.failure.get_or_insert((shard, kind(message)));
            }
            None => {}
        }
    }

    fn note_ready(&mut self, shard: u64, sent: SystemTime) {
        match check_clock(sent, "ahead of") {
            Ok(()) => self.ready += 1,
            Err(error) => drop(self.failure.get_or_insert((shard, error))),
        }
    }

    pub fn is_any_ready(&self) -> bool {
        self.ready > 0
    }

    pub fn are_all_ready(&self) -> bool {
        self.ready == self.listeners.len() as u64
    }

    pub fn are_all_done(&self) -> bool {
        self.results.len() == self.listeners.len()
    }

    pub fn has_failure(&self) -> bool {
        self.failure.is_some()
    }

    /// The lines that the engine itself printed.
    pub fn engine_output(&self) -> impl Iterator<Item = &str> {
        self.output.iter().filter(|(shard, _)| shard.is_none()).map(|(_, line)| line.as_str())
    }

    /// Every shard's result, or an error that names who failed: the shard that says so, or else the
    /// one that the engine has `blamed`, or else all that gave no result. `ending` is what the engine saw.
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
                other => setup(format!("shard {failed} failed: {other}")),
            });
        }
        if self.are_all_done() {
            show_last(LINES_KEPT, &|_| true);
            return Ok(self.results.into_values().collect());
        }
        show_last(LAST_LINES, &|shard| shard.is_none() || blamed.is_none() || shard == blamed);
        let silent = (0..self.listeners.len() as u64).filter(|it| !self.results.contains_key(it));
        let failed = name_shards(&blamed.map_or_else(|| silent.collect(), |shard| vec![shard]));
        Err(setup(format!("{failed} failed, so the run has no result: {ending}")))
    }
}

#[test]
fn pieces_of_lines_find_their_way_back_together() {
    let mut untagger = Untagger::new(super::launcher::MPI_TAG);
    let lines = [
        "[1,0]<stdout>:ab[1,1]<stdout>:x[1,0]<stdout>:c[1,2]<stdout>:whole",
        "mpirun noticed",
        "[prterun-a-7@1,1]<stdout>: y",
        "[1,0]<stdout>:d",
    ];
    let expected =
        [(Some(2), "whole"), (None, "mpirun noticed"), (Some(1), "xy"), (Some(0), "abcd")];
    assert_eq!(lines.map(|line| untagger.take(line)), expected.map(|(by, line)| (by, line.into())));
}
