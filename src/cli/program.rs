//! Hands the command line to its command, and turns the outcome into an exit code.

use std::process::ExitCode;

use super::args::{Cli, Command};
use super::errors::with_flag_names;
use super::{
    Exit, cluster, compare, demo, k6, manual, merge, parse, quote, report, run, say, search, sweep,
};
use crate::plan::redact_random;
use crate::render::printable;
use crate::study::StudyError;
use crate::workload::k6::{Failure, Reason};

/// The whole program.
pub fn main() -> ExitCode {
    let mut words = cluster::without_separator(std::env::args_os().collect());
    let arranged = k6::arrange(&mut words);
    let is_k6 = words.get(1).is_some_and(|command| command == "run" || command == "inspect");
    let outcome = arranged.and_then(|()| parse::command_line(words)).and_then(|cli| match cli {
        None => Ok(Exit::Done),
        Some(Cli { command: None, run }) => run::main(run),
        Some(Cli { command: Some(command), .. }) => match command {
            Command::Demo(args) => demo::main(*args),
            Command::Run(args) => k6::main(*args),
            Command::Inspect(flags) => k6::inspect(*flags),
            Command::Version => k6::version(),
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
            let message = with_flag_names(format!("{error:#}"));
            say(&format!("error: {}\n", printable(&redact_random(&message))));
            if let Some(StudyError::Target { output, .. }) = error.downcast_ref() {
                output.iter().for_each(|line| quote(line));
            }
            let reason = error.downcast_ref().map_or(Reason::Other, |it: &Failure| it.reason);
            if is_k6 { reason as u8 } else { 1 }
        }
    })
}
