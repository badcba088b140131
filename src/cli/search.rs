//! `throng search`: the highest rate that meets the requirements.

use std::cell::RefCell;

use anyhow::Result;

use super::Exit;
use super::engine_flags::{EngineFlags, refuse_sharding};
use super::load_flags::LoadFlags;
use super::observed::Observed;
use super::outputs::OutputFlags;
use super::run::SubjectFlags;
use super::signals::Signals;
use crate::Plan;
use crate::plan::Rate;
use crate::plan::units::parse_count;
use crate::render::progress::StudyProgress;
use crate::results::Document;
use crate::study::{self, Search};

#[derive(clap::Args)]
#[command(
    args_override_self = true,
    mut_arg("shard", |arg| arg.hide(true)),
    mut_arg("start_at", |arg| arg.hide(true)),
    mut_arg("duration", |arg| arg.help("How long each step measures [default: 5s, or 20 response times]")),
    mut_arg("warmup", |arg| arg.help("Load before each step [default: a fifth of it, at most 2s]")),
    mut_arg("requests", |arg| arg.hide(true)),
    mut_arg("require", |arg| arg.help("What a rate must meet, repeatable: 'p99<50ms', 'errors<1%'"))
)]
pub struct Args {
    /// The server to load; localhost:8080 means http://
    url: String,
    /// Passed to the script's init()
    script_args: Vec<String>,
    /// Connections in total [default: enough for each rate]
    #[arg(short, long, value_name = "N", value_parser = parse_count, help_heading = "Load")]
    connections: Option<u64>,
    /// The first rate to try, or LOW..HIGH to stay between two [default: 100]
    #[arg(short = 'R', long, value_name = "N", help_heading = "Load")]
    rate: Option<Rate>,
    #[command(flatten)]
    load: LoadFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    subject: SubjectFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

pub fn main(args: Args) -> Result<Exit> {
    let base = Plan { label: args.subject.label, ..args.load.plan(&args.url, &args.script_args)? };
    let mut search = Search::new(base);
    search.connections = args.connections.map(|count| count as usize);
    search.warmup = args.load.shape.warmup;
    search.watch = args.subject.trees;
    args.rate.into_iter().for_each(|rate| search.set_rates(rate));
    refuse_sharding(&search.base)?;
    let mut runner = args.engine.runner(&search.base, search.connections.as_slice())?;
    let mut inputs = args.load.input_files(&search.base);
    inputs.extend(args.engine.input_files());
    let mut outputs = args.output.open(&inputs)?;
    outputs.keep_stdout_whole()?;

    let signals = Signals::install()?;
    // An engine has things to remove from its first probe on.
    signals.set_graceful(args.engine.cluster()?.is_some());
    let progress = StudyProgress::of_search(outputs.allows_live_view());
    let shared = RefCell::new(&mut outputs);
    let on_interval = &mut |interval: &_| {
        progress.show_interval(interval);
        shared.borrow_mut().interval(interval);
    };
    let runner = &mut Observed { runner: &mut *runner, on_interval };
    let result = study::search(&search, runner, &signals.stop, &mut |steps, rate| {
        if steps.is_empty() {
            signals.set_graceful(true);
        }
        shared.borrow_mut().begin_step(steps.len(), rate);
        progress.show_step(steps, rate);
    });
    drop(progress);
    let result = result?;
    let passed = result.confirmed;
    if result.steps.is_empty() {
        outputs.spare_files();
    }
    outputs.write(&Document::Search(result.into()))?;
    Ok(signals.exit().unwrap_or(Exit::judging(passed)))
}
