//! The command line: flags in, files and an exit code out.

mod demo;
mod load_flags;
mod outputs;
mod parse;
mod report;
mod run;
mod signals;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::render::printable;

const EXAMPLES: &str = "\
An HTTP load generator. It takes wrk's and wrk2's command lines.

Examples:
  throng demo                                       try it on a built-in server
  throng -t2 -c100 -d10s --latency localhost:8080   as fast as 100 connections allow
  throng -R 2000 -d30s --details localhost:8080     2,000 requests a second
  throng -n 1000 -m PUT --body-file a.json URL      exactly 1,000 uploads
  throng --require 'p99<50ms' https://app.test      exit 3 if it is too slow
  throng --json localhost:8080 | jq .ok_per_sec     pipe the figures on";

const EXIT_CODES: &str = "\
Exit codes: 0 done, 1 could not run, 3 no request was ok or a requirement failed,
130 or 143 interrupted.";

#[derive(Parser)]
#[command(
    name = "throng",
    version,
    about = EXAMPLES,
    after_help = EXIT_CODES,
    override_usage = "throng [OPTIONS] URL [-- SCRIPT_ARGS]\n       throng COMMAND ...",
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
    /// Run against a built-in server
    Demo(Box<demo::Args>),
    /// Print a saved result, or write it in another format
    Report(report::Args),
}

/// How the program ends when nothing stopped it from running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Done,
    /// No request was ok, or a requirement failed.
    NotPassed,
    Signal(u8),
}

impl Exit {
    fn judging(passed: bool) -> Self {
        if passed { Self::Done } else { Self::NotPassed }
    }
}

/// The whole program.
pub fn main() -> ExitCode {
    let outcome = parse::command_line().and_then(|cli| match cli {
        None => Ok(Exit::Done),
        Some(Cli { command: None, run }) => run::main(run),
        Some(Cli { command: Some(Command::Demo(args)), .. }) => demo::main(*args),
        Some(Cli { command: Some(Command::Report(args)), .. }) => report::main(args),
    });
    ExitCode::from(match outcome {
        Ok(Exit::Done) => 0,
        Ok(Exit::NotPassed) => 3,
        Ok(Exit::Signal(signal)) => 128 + signal,
        Err(error) => {
            say(&format!("error: {}\n", printable(&format!("{error:#}"))));
            1
        }
    })
}

/// Writes to stderr. If that is closed, there is nowhere left to complain.
fn say(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}
