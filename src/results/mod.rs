//! What a run measured: counters, histograms, their merging and the file format.

mod counts;
mod distribution;
mod failure;
mod file;
mod run;
mod server;
mod setup;
mod tally;
mod verdicts;

pub use counts::{ByteCounts, Connections, Errors, Requests, Stalls};
pub use distribution::{Distribution, EncodedHistogram, SpectrumStep, Summary};
pub use failure::{Cause, ErrorKind};
pub use file::{FileError, Kind, SCHEMA_VERSION};
pub use run::*;
pub use server::ServerUsage;
pub use setup::{Environment, Generator, PlanSummary, WorkerLoad};
pub use tally::Tally;
pub use verdicts::{RequirementCheck, Warning, WarningCode};
