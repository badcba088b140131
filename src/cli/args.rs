//! The commands, and the text around the flags in `--help`.

use clap::{Parser, Subcommand};

use super::{cluster, compare, demo, k6, merge, report, run, search, sweep};

pub const USAGE: &str = "throng [OPTIONS] URL [-- SCRIPT_ARGS]\n       throng COMMAND ...";

pub const EXAMPLES: &str = "\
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

pub const EXIT_CODES: &str = "\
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
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub run: run::Args,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compare two built-in servers; needs no set-up
    Demo(Box<demo::Args>),
    /// Run a k6 script, as k6 run does
    #[command(args_override_self = true)]
    Run(Box<k6::Args>),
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
    /// Print the options that a k6 script exports
    #[command(hide = true)]
    Inspect(Box<k6::ScriptFlags>),
    /// Print throng's version, and that of k6 whose scripts it runs
    #[command(hide = true)]
    Version,
    /// One shard of throng cluster
    #[command(name = crate::cluster::SHARD_COMMAND, hide = true)]
    ClusterShard(cluster::ShardArgs),
}
