//! What a run measured: counters, histograms, their merging and the file format.

mod counts;
mod distribution;
mod failure;
mod file;
mod merge;
mod outline;
pub(crate) mod parallel;
mod partial;
mod run;
mod search;
mod server;
mod setup;
mod shards;
mod steps;
mod study;
mod study_run;
mod tally;
mod verdicts;

pub use counts::{ByteCounts, Connections, Errors, Requests, Stalls};
pub use distribution::{Distribution, EncodedHistogram, SpectrumStep, Summary};
pub use failure::{Cause, ErrorKind, Rejection};
pub use file::{Document, FileError, Kind, SCHEMA_VERSION};
pub use merge::{MergeError, merge};
pub(crate) use outline::{Outline, OutlineEntry};
pub use partial::*;
pub use run::*;
pub use search::*;
pub use server::ServerUsage;
pub use setup::{Environment, Generator, PlanSummary, WorkerLoad};
pub(crate) use shards::name_shards;
pub use shards::{Merged, MergedShard, ShardRecord};
pub use steps::{PlayedMessage, PlayedRequest, StepResult};
pub use study::*;
pub use study_run::*;
pub use tally::Tally;
pub use verdicts::{RequirementCheck, Warning, WarningCode};
