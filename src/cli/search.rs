//! `throng search`: the highest rate that meets the requirements.

use anyhow::Result;

use super::Exit;
use super::engine_flags::{EngineFlags, refuse_sharding};
use super::live::LiveFlags;
use super::load_flags::LoadFlags;
use super::outputs::OutputFlags;
use super::report::BaselineFlag;
use super::signals::Signals;
use super::targets::{TargetFlags, put_first, say_notes};
use super::values::{as_paths, named};
use crate::render::jsonl::RunTag;
use crate::render::progress::Heading;
use crate::results::{Document, Step, TargetSearch};
use crate::study::{self, Study};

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
    /// The servers to load; localhost:8080 means http://. The first is the baseline
    #[arg(value_name = "[NAME=]URL", conflicts_with = "study")]
    targets: Vec<String>,
    /// Passed to the script's init()
    #[arg(last = true, value_name = "SCRIPT_ARGS")]
    arguments: Vec<String>,
    #[command(flatten)]
    study: TargetFlags,
    #[command(flatten)]
    baseline: BaselineFlag,
    #[command(flatten)]
    load: LoadFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    live: LiveFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

pub fn main(mut args: Args) -> Result<Exit> {
    // As in a single run, what follows a script's URL is for the script.
    let is_plain_url = |target: &String| named(target).0.is_none();
    if args.load.has("script")
        && args.targets.first().is_some_and(is_plain_url)
        && args.arguments.is_empty()
    {
        args.arguments = args.targets.split_off(1);
    }
    let (mut study, file) = args.study.load(&args.targets)?;
    let flags = args.load.settings(&args.arguments, study.base.source.script.is_some())?;
    study.base.typed_flags = file.is_some().then(|| flags.keys().cloned().collect());
    study.set_flags(&flags)?;
    refuse_sharding(&study.base)?;
    file.iter().try_for_each(|file| file.check_each(&study, Study::check_search))?;
    put_first(&mut study, args.baseline.name())?;
    say_notes(&study);
    let mut runner = args.engine.runner(&study.base, &study.connections)?;
    let mut inputs = study.input_files();
    inputs.extend(file.into_iter().flat_map(|file| file.inputs));
    inputs.extend(args.engine.input_files().map(Into::into));
    let mut outputs = args.output.open(&as_paths(&inputs))?;
    let live = args.live.start(&mut outputs)?;

    let signals = Signals::install()?;
    // An engine has things to remove from its first probe on.
    signals.set_graceful(args.engine.cluster()?.is_some());
    live.begin(RunTag::OnlyRun, Heading::of_wait("starting"));
    let mut runner = live.following(&mut *runner);
    let show_step = |of: Option<&TargetSearch>, steps: &[Step], rate| {
        signals.set_graceful(true);
        live.begin(RunTag::of_step(of, steps.len(), rate), Heading::of_step(of, steps, rate));
    };
    let (document, passed, is_measured) = if let [target] = &args.targets[..] {
        let mut search = study.search(&study.targets[0], &study.cases[0])?;
        search.base.label = named(target).0.or(args.study.label()).map(Into::into);
        let observer = &mut |steps: &[Step], rate| show_step(None, steps, rate);
        let result = study::search(&search, &mut runner, &signals.stop, observer)?;
        let is_measured = !result.steps.is_empty();
        let passed = result.confirmed;
        (Document::Search(result.into()), passed, is_measured)
    } else {
        // The servers that it starts must be stopped.
        signals.set_graceful(true);
        let observer =
            &mut |of: &TargetSearch, steps: &[Step], rate| show_step(Some(of), steps, rate);
        let result = study::search_each(&study, &mut runner, &signals.stop, observer)?;
        let is_measured = result.searches.iter().any(|row| !row.search.steps.is_empty());
        let passed = result.searches.iter().all(|row| row.search.confirmed);
        (Document::Searches(result.into()), passed, is_measured)
    };
    drop(runner);
    drop(live);
    if !is_measured {
        outputs.spare_files();
    }
    outputs.write(&document)?;
    Ok(signals.exit().unwrap_or(Exit::judging(passed)))
}
