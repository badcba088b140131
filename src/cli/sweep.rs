//! `throng sweep`: targets x cases x load levels x repeats.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Arg, ArgAction};
use indexmap::IndexMap;

use super::checkpoint::Checkpoint;
use super::compare::GateFlags;
use super::engine_flags::{EngineFlags, refuse_sharding};
use super::live::LiveFlags;
use super::load_flags::LoadFlags;
use super::outputs::{OutputFlags, Outputs};
use super::report::BaselineFlag;
use super::signals::Signals;
use super::targets::{TargetFlags, put_first, say_notes, target_named};
use super::{Exit, values};
use crate::plan::units::{parse_duration, parse_size};
use crate::render::jsonl::{self, RunTag};
use crate::render::printable;
use crate::render::progress::Heading;
use crate::results::StudyRun;
use crate::study::file::StudyFile;
use crate::study::{self, Local, Runner, Study, SweepEvent, parse_precision};

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// The servers to compare; the first is the baseline
    #[arg(value_name = "[NAME=]URL", conflicts_with = "study")]
    targets: Vec<String>,
    /// Passed to the script's init()
    #[arg(last = true)]
    #[arg(value_name = "SCRIPT_ARGS")]
    arguments: Vec<String>,
    #[command(flatten)]
    study: TargetFlags,
    /// Carry on from the runs that the same command saved
    #[arg(long)]
    resume: bool,
    /// A target's price a month, for the cost of a request; repeatable
    #[arg(long, value_name = "NAME=PRICE", value_parser = values::price)]
    price: Vec<(String, f64)>,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    flags: SweepFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

/// All of a sweep but its targets.
#[derive(clap::Args)]
#[command(
    mut_arg("shard", |arg| arg.hide(true)),
    mut_arg("start_at", |arg| arg.hide(true)),
    mut_arg("connections", |arg| levels(arg).help("Load levels, as connections in total: 10,100,1k")),
    mut_arg("rate", |arg| levels(arg).help("Load levels, as requests a second in total: 500,1k,2k [default: no limit]")),
    mut_arg("warmup", |arg| arg.help("Load before each run [default: a fifth of it, at most 2s]"))
)]
pub struct SweepFlags {
    /// Print the plan and its length, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Runs for each target, case and level [default: 3 with -d or -n, or else as many as needed]
    #[arg(long, value_name = "N", value_parser = parse_size, help_heading = "Load")]
    repeats: Option<usize>,
    /// Add rounds to each row until its interval is within this, such as 2% [default: 3%, without -d, -n and --repeats]
    #[arg(long, value_name = "PERCENT", value_parser = parse_precision, help_heading = "Load")]
    precision: Option<f64>,
    /// The most that the whole sweep may take [default: 36s a row; 3m a row with --precision or --max-regression]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Load")]
    budget: Option<Duration>,
    #[command(flatten)]
    baseline: BaselineFlag,
    #[command(flatten)]
    load: LoadFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    live: LiveFlags,
}

fn levels(arg: Arg) -> Arg {
    arg.action(ArgAction::Append).value_delimiter(',').value_name("N,...")
}

pub fn main(args: Args) -> Result<Exit> {
    let (mut study, file) = args.study.load(&args.targets)?;
    study.max_regression.extend(&args.gate.max_regression);
    for (name, price) in &args.price {
        target_named(&mut study, "--price", name)?.price = Some(*price);
    }
    let inputs = args.engine.input_files().map(PathBuf::from).collect();
    let mut outputs = args.flags.apply(&mut study, file, &args.arguments, inputs)?;
    let mut runner = args.engine.runner(&study.base, &study.connections)?;
    let checkpoint =
        Checkpoint::new(&outputs, &study.outline(study.schedule().len(), study.goal()?)?);
    let is_read = args.resume || !args.flags.dry_run;
    let earlier = if is_read { checkpoint.earlier_runs(args.resume)? } else { Vec::new() };
    args.flags.run_on(&mut *runner, &study, earlier, checkpoint, &mut outputs)
}

impl SweepFlags {
    /// Lays the flags that were given over the study's own settings, and opens the outputs.
    pub fn apply(
        &self,
        study: &mut Study,
        file: Option<StudyFile>,
        script_args: &[String],
        mut inputs: Vec<PathBuf>,
    ) -> Result<Outputs> {
        let flags = self.load.settings(script_args, study.base.source.script.is_some())?;
        let own = [
            self.repeats.and(Some("repeats")),
            self.precision.and(Some("precision")),
            self.budget.and(Some("budget")),
            // A file has no key for this, so advice names the flag.
            Some("resume"),
        ];
        let typed = flags.keys().cloned().chain(own.into_iter().flatten().map(Into::into));
        study.base.typed_flags = file.is_some().then(|| typed.collect());
        study.set_flags(&flags)?;
        study.repeats = self.repeats.unwrap_or(study.repeats);
        study.chooses_repeats = self.repeats.is_none() && (file.is_none() || study.chooses_repeats);
        study.precision = self.precision.or(study.precision);
        study.budget = self.budget.or(study.budget);
        refuse_sharding(&study.base)?;
        file.as_ref().map_or_else(|| study.validate(), |file| file.validate(study))?;
        put_first(study, self.baseline.name())?;
        say_notes(study);
        inputs.extend(file.into_iter().flat_map(|file| file.inputs).chain(study.input_files()));
        self.output.open(&values::as_paths(&inputs))
    }

    pub fn has_rates(&self) -> bool {
        self.load.has("rate")
    }

    pub fn run(
        &self,
        study: &Study,
        earlier: Vec<StudyRun>,
        checkpoint: Checkpoint,
        outputs: &mut Outputs,
    ) -> Result<Exit> {
        self.run_on(&mut Local, study, earlier, checkpoint, outputs)
    }

    fn run_on(
        &self,
        runner: &mut dyn Runner,
        study: &Study,
        earlier: Vec<StudyRun>,
        mut checkpoint: Checkpoint,
        outputs: &mut Outputs,
    ) -> Result<Exit> {
        let (to_make, goal) = (study.remaining(&earlier)?.len(), study.goal()?);
        if self.dry_run {
            return outputs.print_outline(&study.outline(to_make, goal)?).map(|()| Exit::Done);
        }
        outputs.earlier_lines = jsonl::study_lines(&earlier);
        let live = self.live.start(outputs)?;
        let signals = Signals::install()?;
        signals.set_graceful(true);
        let runs = goal.is_none().then_some(earlier.len() + to_make);
        live.begin(RunTag::OnlyRun, Heading::of_wait("waiting for the servers"));
        // The first death tells the cause, and later ones follow from it.
        let mut last_words = IndexMap::new();
        let result = study::sweep(
            study,
            earlier,
            &mut live.following(runner),
            &signals.stop,
            &mut |event| match event {
                SweepEvent::Starting { slot, done, left } => {
                    let (target, case) = (slot.target.name.clone(), slot.case.name.clone());
                    let tag = RunTag::Study { run: done, target, case, level: slot.level() };
                    live.begin(tag, Heading::of_sweep(slot, done, runs, left));
                }
                SweepEvent::Died { target, output } => {
                    last_words.entry(target.to_owned()).or_insert_with(|| output.to_vec());
                }
                SweepEvent::Added(so_far) => checkpoint.save(so_far),
            },
        );
        drop(live);
        for (target, output) in last_words.iter().filter(|(_, output)| !output.is_empty()) {
            super::say(&format!("target {} died. Its last output:\n", printable(target)));
            output.iter().for_each(|line| super::quote(line));
        }
        let outcome = checkpoint.close(result?, outputs)?;
        Ok(signals.exit().unwrap_or(outcome.into()))
    }
}
