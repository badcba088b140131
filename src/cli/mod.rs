//! The command line: flags in, files and an exit code out.

mod args;
mod checkpoint;
mod cluster;
mod compare;
mod demo;
mod engine_flags;
mod errors;
mod exit;
mod format;
mod k6;
mod live;
mod load_flags;
mod manual;
mod merge;
mod output_file;
mod outputs;
mod parse;
mod program;
mod report;
mod run;
mod search;
mod signals;
mod stderr;
mod stdout;
mod sweep;
mod targets;
mod tracing;
mod values;

use exit::Exit;
pub use program::main;
use stderr::{quote, say};
