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
use super::values::as_paths;
use crate::Plan;
use crate::render::progress::StudyProgress;
use crate::results::Document;
use crate::study::{self, Search};

#[derive(clap::Args)]
#[command(
    args_override_self = true,
    mut_arg("shard", |arg| arg.hide(true)),
    mut_arg("start_at", |arg| arg.hide(true)),
    mut_arg("connections", |arg| arg.default_value(None).help("Connections in total [default: enough for each rate]")),
    mut_arg("rate", |arg| arg.help("The first rate to try, or LOW..HIGH to stay between two [default: 100, less for a slow server]")),
    mut_arg("duration", |arg| arg.help("How long each step measures [default: 5s, longer if response times are slow or vary]")),
    mut_arg("warmup", |arg| arg.help("Load before each step [default: a fifth of it, at most 2s]")),
    mut_arg("requests", |arg| arg.hide(true)),
    mut_arg("requirements", |arg| arg.help("What a rate must meet, repeatable: 'p99<50ms', 'errors<1%'"))
)]
pub struct Args {
    /// The server to load; localhost:8080 means http://
    url: String,
    /// Passed to the script's init()
    #[arg(value_name = "SCRIPT_ARGS")]
    arguments: Vec<String>,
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
    let given = args.load.plan(Some(&args.url), &args.arguments)?;
    let mut search = Search::new(Plan { label: args.subject.label, rate: None, ..given.clone() });
    search.connections = args.load.has("connections").then_some(given.connections);
    search.warmup = args.load.has("warmup").then_some(given.warmup);
    search.watch = args.subject.trees;
    given.rate.into_iter().for_each(|rate| search.set_rates(rate));
    refuse_sharding(&search.base)?;
    let mut runner = args.engine.runner(&search.base, search.connections.as_slice())?;
    let mut inputs = search.base.input_files();
    inputs.extend(args.engine.input_files().map(Into::into));
    let mut outputs = args.output.open(&as_paths(&inputs))?;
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
