//! One shard's place in a merge, and why shards may not make a run.

use crate::metrics::BadHistogram;
use crate::results::shards::name_shards;
use crate::results::{FileError, RunResult, ShardRecord};

/// Results that do not make one run. Each message is one line that names the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MergeError {
    /// There is nothing to merge.
    #[error("there is no shard to merge: give the results of a run's shards")]
    Empty,
    /// A result is that of a whole run.
    #[error("{0} is not a shard: give the results of a run's shards, or compare whole runs")]
    NotAShard(String),
    /// Two results differ in their fingerprint.
    #[error(
        "{0} and {1} are shards of different runs: their URL, settings, script or other files, start time or shard count differ; merge each run by itself"
    )]
    DifferentRuns(String, String),
    /// Two results are the same shard.
    #[error("shard {0} is given twice, in {1} and {2}: give each shard once")]
    Twice(u64, String, String),
    /// Some shards have no result.
    #[error(
        "the run has {count} shards, and is missing {}: give every shard",
        name_shards(missing)
    )]
    Missing {
        /// Their indexes.
        missing: Vec<u64>,
        /// How many shards the run had.
        count: u64,
    },
    /// A signal or a script's error ended a shard.
    #[error("shard {0}, in {1}, ended early: repeat the run")]
    EndedEarly(u64, String),
    /// A result is damaged.
    #[error("{0}: {1}")]
    Damaged(String, FileError),
}

/// One shard, in its place in the run.
pub struct Part<'a> {
    pub name: &'a str,
    pub run: &'a RunResult,
    pub shard: &'a ShardRecord,
    /// When it began measuring, after the first shard did.
    pub start_s: f64,
}

impl Part<'_> {
    pub fn end_s(&self) -> f64 {
        self.start_s + self.run.elapsed_s
    }

    pub fn ended_early(&self) -> bool {
        self.run.interrupted || self.run.aborted
    }

    pub fn damaged(&self) -> impl FnOnce(BadHistogram) -> MergeError {
        |error| MergeError::Damaged(self.name.into(), error.into())
    }
}
