//! The file format: runs, studies and searches as they are saved, made from snapshots.

mod file;
mod generator;
mod interval;
mod kind;
mod merge;
mod outline;
pub(crate) mod parallel;
mod partial;
mod run;
mod search;
mod server;
mod setup;
mod shards;
mod stages;
mod steps;
mod study;
mod study_run;
mod verdicts;

pub use crate::metrics::{
    ByteCounts, Cause, Connections, Distribution, EncodedHistogram, ErrorKind, Errors, Rejection,
    Requests, SpectrumStep, Summary, WorkerLoad,
};
pub use file::{Document, FileError};
pub(crate) use file::{END_OF_RUNS, json_line, pretty_json};
pub use generator::{Environment, Generator};
pub use interval::Interval;
pub use kind::{Kind, SCHEMA_VERSION};
pub use merge::{MergeError, merge};
pub(crate) use outline::{Outline, OutlineEntry};
pub use partial::*;
pub use run::*;
pub use search::*;
pub use server::ServerUsage;
pub use setup::{Difference, PlanSummary};
pub(crate) use shards::name_shards;
pub use shards::{Merged, MergedShard, ShardRecord};
pub use stages::StageResult;
pub use steps::{PlayedMessage, PlayedRequest, SampledRequest, StepResult};
pub use study::*;
pub use study_run::*;
pub use verdicts::{RequirementCheck, Warning, WarningCode};
