//! The command line: flags in, files and an exit code out.

mod checkpoint;
mod cluster;
mod compare;
mod demo;
mod engine_flags;
mod load_flags;
mod manual;
mod merge;
mod observed;
mod outputs;
mod parse;
mod report;
mod run;
mod search;
mod signals;
mod stdout;
mod sweep;
mod targets;
mod values;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::plan::redact_random;
use crate::render::printable;
use crate::results::Outcome;
use crate::study::StudyError;

const USAGE: &str = "throng [OPTIONS] URL [-- SCRIPT_ARGS]\n       throng COMMAND ...";

const EXAMPLES: &str = "\
An HTTP load generator. It takes wrk's and wrk2's command lines.

Examples:
  throng demo                                       try it on two built-in servers
  throng sweep -c 10,100,1000 old=URL new=URL       which is faster, and where does each break?
  throng search --require 'p99<50ms' URL            the highest rate that is fast enough
  throng -t2 -c100 -d10s --latency localhost:8080   as fast as 100 connections allow
  throng -R 2000 -d30s --details localhost:8080     2,000 requests a second
  throng -n 1000 -m PUT --body-file a.json URL      exactly 1,000 uploads
  throng --require 'p99<50ms' https://app.test      exit 3 if it is too slow
  throng --json localhost:8080 | jq .ok_per_sec     pipe the figures on";

const EXIT_CODES: &str = "\
Exit codes: 0 done, 1 could not run, 3 no request was ok or a requirement failed,
4 undecided, 129, 130 or 143 interrupted.";

#[derive(Parser)]
#[command(
    name = "throng",
    version,
    about = EXAMPLES,
    after_help = EXIT_CODES,
    override_usage = USAGE,
    args_conflicts_with_subcommands = true,
    args_override_self = true,
    max_term_width = 100
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Compare two built-in servers; needs no set-up
    Demo(Box<demo::Args>),
    /// Compare servers over several load levels, with repeats
    Sweep(Box<sweep::Args>),
    /// Find the highest request rate that meets the requirements
    Search(Box<search::Args>),
    /// Set saved results side by side: from throng, wrk, wrk2, ab, hey, oha, shb, vegeta or k6
    Compare(compare::Args),
    /// Print a saved result, or write it in another format
    Report(report::Args),
    /// Spread one run over several machines, with MPI, Slurm or Kubernetes
    Cluster(Box<cluster::Args>),
    /// Join the results of runs with --shard into one
    Merge(merge::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
    /// One shard of throng cluster
    #[command(name = crate::cluster::SHARD_COMMAND, hide = true)]
    ClusterShard(cluster::ShardArgs),
}

/// How the program ends when nothing stopped it from running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Done,
    /// No request was ok, or a requirement failed.
    NotPassed,
    /// A gate has too little to go on, or a sweep could not make all its runs.
    Undecided,
    Signal(u8),
}

impl Exit {
    fn judging(passed: bool) -> Self {
        if passed { Self::Done } else { Self::NotPassed }
    }
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Pass => Self::Done,
            Outcome::Undecided => Self::Undecided,
            Outcome::Fail => Self::NotPassed,
        }
    }
}

/// The whole program.
pub fn main() -> ExitCode {
    let words = cluster::without_separator(std::env::args_os().collect());
    let outcome = parse::command_line(words).and_then(|cli| match cli {
        None => Ok(Exit::Done),
        Some(Cli { command: None, run }) => run::main(run),
        Some(Cli { command: Some(command), .. }) => match command {
            Command::Demo(args) => demo::main(*args),
            Command::Sweep(args) => sweep::main(*args),
            Command::Search(args) => search::main(*args),
            Command::Compare(args) => compare::main(args),
            Command::Report(args) => report::main(args),
            Command::Cluster(args) => cluster::main(*args),
            Command::Merge(args) => merge::main(args),
            Command::Completions { shell } => manual::completions(shell),
            Command::Man => manual::man_page(),
            Command::ClusterShard(args) => cluster::shard_main(args),
        },
    });
    ExitCode::from(match outcome {
        Ok(Exit::Done) => 0,
        Ok(Exit::NotPassed) => 3,
        Ok(Exit::Undecided) => 4,
        Ok(Exit::Signal(signal)) => 128 + signal,
        Err(error) => {
            say(&format!("error: {}\n", printable(&redact_random(&format!("{error:#}")))));
            if let Some(StudyError::Target { output, .. }) = error.downcast_ref() {
                output.iter().for_each(|line| quote(line));
            }
            1
        }
    })
}

/// Writes to stderr. If that is closed, there is nowhere left to complain.
fn say(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// Passes on a line that another program printed.
fn quote(line: &str) {
    say(&format!("  | {}\n", printable(line)));
}
