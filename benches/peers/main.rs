//! Runs throng and whichever peers are installed side by side: the server on one core, the
//! generator on another, in alternating rounds.
//!
//! `cargo bench --bench peers -- [NAME...] [--rounds N] [--seconds N] [--tools wrk,oha]`

mod loads;
mod responder;
mod servers;
mod tools;

use anyhow::Result;
use clap::Parser;
use tabled::builder::Builder;
use tabled::settings::Style;

use loads::Load;
use servers::Servers;
use tools::{Sample, Tool};

#[derive(Parser)]
struct Args {
    /// Run only the loads with these names
    names: Vec<String>,
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// The length of one run
    #[arg(long, default_value_t = 3)]
    seconds: u32,
    /// Run only these peers
    #[arg(long, value_delimiter = ',')]
    tools: Vec<Tool>,
    /// Be the minimal server, on this port
    #[arg(long, hide = true)]
    respond: Option<u16>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    rlimit::increase_nofile_limit(u64::MAX)?;
    if let Some(port) = args.respond {
        return responder::serve(port);
    }
    let servers = Servers::start()?;
    let mut table = Builder::new();
    table.push_record([
        "Load",
        "Tool",
        "Requests/s",
        "Per CPU-second",
        "throng's ratio",
        "Range",
        "Peak MB",
        "p50 us",
    ]);
    for load in loads::all()
        .iter()
        .filter(|load| args.names.is_empty() || args.names.contains(&load.name.into()))
    {
        eprintln!("{}", load.name);
        let tools = tools_for(load, &args);
        let mut samples = vec![Vec::new(); tools.len()];
        for round in 0..args.rounds {
            // Each round starts with another tool, so that none always follows the same one.
            for index in (0..tools.len()).map(|step| (step + round) % tools.len()) {
                samples[index].push(tools[index].run(load, &servers, args.seconds)?);
            }
        }
        for (tool, theirs) in tools.iter().zip(&samples) {
            table.push_record(row(load, *tool, &samples[0], theirs));
        }
    }
    println!("{}", table.build().with(Style::markdown()));
    Ok(())
}

/// throng first.
fn tools_for(load: &Load, args: &Args) -> Vec<Tool> {
    let wanted =
        load.peers.iter().filter(|peer| args.tools.is_empty() || args.tools.contains(peer));
    let (installed, missing): (Vec<Tool>, Vec<Tool>) = wanted.partition(|peer| peer.is_installed());
    missing.iter().for_each(|peer| eprintln!("  {} is not installed", peer.name()));
    [vec![Tool::Throng], installed].concat()
}

fn row(load: &Load, tool: Tool, ours: &[Sample], theirs: &[Sample]) -> [String; 8] {
    let sorted = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        values
    };
    let median = |figure: fn(&Sample) -> Option<f64>, decimals| {
        let values = sorted(theirs.iter().filter_map(figure).collect());
        values.get(values.len() / 2).map_or("-".into(), |value| format!("{value:.decimals$}"))
    };
    let ratios =
        sorted(ours.iter().zip(theirs).map(|(a, b)| a.per_cpu_second / b.per_cpu_second).collect());
    let (name, ratio, range) = match tool {
        Tool::Throng => (load.name.into(), String::new(), String::new()),
        _ => (
            String::new(),
            format!("{:.2}", ratios[ratios.len() / 2]),
            format!("{:.2}-{:.2}", ratios[0], ratios[ratios.len() - 1]),
        ),
    };
    [
        name,
        tool.name().into(),
        median(|sample| Some(sample.per_second), 0),
        median(|sample| Some(sample.per_cpu_second), 0),
        ratio,
        range,
        median(|sample| Some(sample.peak_bytes as f64 / 1e6), 1),
        median(|sample| sample.p50_us, 0),
    ]
}
