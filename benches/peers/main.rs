//! Runs throng and whichever peers are installed side by side: the server on one core, the
//! generator on another, in alternating rounds. It prints a Markdown table.
//!
//! `cargo bench --bench peers -- --help` lists the options.

mod hosts;
mod loads;
mod responder;
mod servers;
mod table;
mod tools;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use regex::RegexSet;

use hosts::TwoHosts;
use loads::Load;
use servers::Servers;
use table::Row;
use tools::{Entrant, Tool};

/// How long each peer, in each of its settings, runs to show whether it is among the best.
const TRIAL: Duration = Duration::from_millis(300);
/// The second best goes on to the rounds too if it has this share of the best one's figure.
const CLOSE: f64 = 0.9;

#[derive(Parser)]
struct Args {
    /// Run only the loads whose whole names match one of these regular expressions
    #[arg(default_value = ".*")]
    names: Vec<String>,
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// The length of one run
    #[arg(long, default_value_t = 3)]
    seconds: u64,
    /// Run only these peers
    #[arg(long, value_delimiter = ',')]
    tools: Vec<Tool>,
    /// The throng to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_throng"))]
    throng: PathBuf,
    /// Another build of throng, which gets a column of its own
    #[arg(long)]
    baseline: Option<PathBuf>,
    /// Be the minimal server, on these addresses
    #[arg(long, hide = true, num_args = 4)]
    respond: Vec<SocketAddr>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    rlimit::increase_nofile_limit(u64::MAX)?;
    if !args.respond.is_empty() {
        return responder::serve(&args.respond);
    }
    let names = RegexSet::new(args.names.iter().map(|name| format!("^(?:{name})$")))?;
    let chosen = loads::all().into_iter().filter(|load| names.is_match(&load.name));
    let (remote, local): (Vec<_>, Vec<_>) = chosen.partition(|load| load.is_remote);
    let mut rows = Vec::new();
    let mut measure_all = |loads: Vec<Load>, servers: Servers| {
        for load in loads {
            match measure(&load, &servers, &args) {
                Ok(row) => rows.push(row),
                Err(error) => eprintln!("{} is left out: {error:#}", load.name),
            }
        }
    };
    let wanted = local.len() + remote.len();
    measure_all(local, Servers::start(None)?);
    if !remote.is_empty() {
        match TwoHosts::create() {
            Ok(hosts) => measure_all(remote, Servers::start(Some(hosts))?),
            Err(error) => eprintln!("the loads across two hosts are left out: {error:#}"),
        }
    }
    println!("{}", table::markdown(&rows));
    anyhow::ensure!(wanted > 0, "no load has such a name");
    anyhow::ensure!(rows.len() == wanted, "some loads were left out");
    Ok(())
}

fn measure(load: &Load, servers: &Servers, args: &Args) -> Result<Row> {
    eprintln!("{}", load.name);
    let throng = |path| std::path::absolute(path).map(|path| Entrant::new(Tool::Throng, path));
    let mut entrants = vec![throng(&args.throng)?];
    entrants.extend(args.baseline.as_ref().map(throng).transpose()?);
    entrants.extend(best_peers(load, servers, &entrants[0].program, &args.tools));
    let length = Duration::from_secs(args.seconds) * load.stretch;
    let mut runs: Vec<_> = entrants.into_iter().map(|entrant| (entrant, Vec::new())).collect();
    for round in 0..args.rounds {
        // Each round starts with another tool, so that none always follows the same one.
        for step in 0..runs.len() {
            let index = (step + round) % runs.len();
            let (entrant, samples) = &mut runs[index];
            samples.push(entrant.run(load, servers, length)?);
        }
    }
    let ours = runs.remove(0).1;
    let baseline = args.baseline.as_ref().map(|_| runs.remove(0).1);
    Ok(Row { load: load.clone(), ours, baseline, peers: runs })
}

/// The best peer in its best setting, and the second best if it is close.
fn best_peers(
    load: &Load,
    servers: &Servers,
    throng: &std::path::Path,
    only: &[Tool],
) -> Vec<Entrant> {
    let tools = load.peers.iter().filter(|tool| only.is_empty() || only.contains(tool));
    let entrants: Vec<_> = tools.flat_map(|tool| tool.entrants(throng)).collect();
    if entrants.len() < 2 {
        return entrants;
    }
    let mut trials = Vec::new();
    for entrant in entrants {
        match entrant.run(load, servers, TRIAL * load.stretch) {
            Ok(sample) => {
                eprintln!("  {entrant}: {sample}");
                trials.push((sample.per_cpu_second, entrant));
            }
            Err(error) => eprintln!("  {error:#}"),
        }
    }
    trials.sort_by(|a, b| b.0.total_cmp(&a.0));
    trials.dedup_by_key(|(_, entrant)| entrant.tool);
    let least = trials.first().map_or(0.0, |(best, _)| best * CLOSE);
    trials.into_iter().take(2).filter(|trial| trial.0 >= least).map(|trial| trial.1).collect()
}
