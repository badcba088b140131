//! `throng sweep`: targets x cases x load levels x repeats.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use indexmap::IndexMap;

use super::checkpoint::Checkpoint;
use super::compare::GateFlags;
use super::engine_flags::{EngineFlags, refuse_sharding};
use super::load_flags::LoadFlags;
use super::observed::Observed;
use super::outputs::{OutputFlags, Outputs};
use super::signals::Signals;
use super::{Exit, values};
use crate::plan::units::parse_count;
use crate::plan::{self, Plan, REDACTED, Rate, Workload};
use crate::render::printable;
use crate::render::progress::StudyProgress;
use crate::results::StudyRun;
use crate::study::{self, Local, Runner, Study, SweepEvent, Target};

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// The servers to compare; the first is the baseline
    #[arg(value_name = "[NAME=]URL", conflicts_with = "study")]
    targets: Vec<String>,
    /// Passed to the script's init()
    #[arg(last = true)]
    script_args: Vec<String>,
    /// Take targets, cases and settings from this TOML file. Flags override its settings
    #[arg(long, value_name = "FILE")]
    study: Option<PathBuf>,
    /// Carry on from the runs that the same command saved
    #[arg(long)]
    resume: bool,
    /// Report the CPU and memory of this process tree, for one target or for all; repeatable
    #[arg(long, value_name = "[TARGET=]PID|NAME")]
    watch: Vec<String>,
    /// A target's price a month, for the cost of a request; repeatable
    #[arg(long, value_name = "NAME=PRICE", value_parser = values::price)]
    price: Vec<(String, f64)>,
    #[command(flatten)]
    gate: GateFlags,
    /// The name of a single target, as NAME= gives it
    #[arg(long, value_name = "NAME", conflicts_with = "study", hide = true)]
    label: Option<String>,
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
    mut_arg("warmup", |arg| arg.help("Load before each run [default: a fifth of it, at most 2s]"))
)]
pub struct SweepFlags {
    /// Print the plan and its length, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Load levels, as connections in total: 10,100,1k [default: 10]
    #[arg(short, long, value_name = "N,...", value_parser = parse_count, value_delimiter = ',', help_heading = "Load")]
    connections: Vec<u64>,
    /// Load levels, as requests a second in total: 500,1k,2k [default: no limit]
    #[arg(short = 'R', long, value_name = "N,...", value_delimiter = ',', help_heading = "Load")]
    rate: Vec<Rate>,
    /// Runs for each target, case and level [default: 3]
    #[arg(long, value_name = "N", value_parser = parse_count, help_heading = "Load")]
    repeats: Option<u64>,
    #[command(flatten)]
    load: LoadFlags,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn main(args: Args) -> Result<Exit> {
    let (mut study, mut inputs) = match &args.study {
        Some(path) => study::file::load(path)?,
        None => (Study::new(args.targets()?)?, Vec::new()),
    };
    study.max_regression.extend(&args.gate.max_regression);
    for (name, price) in &args.price {
        target_named(&mut study, "--price", name)?.price = Some(*price);
    }
    for argument in &args.watch {
        let (name, tree) = values::named(argument);
        let tree = tree.parse().context("--watch")?;
        match name {
            Some(name) => target_named(&mut study, "--watch", name)?.watch.push(tree),
            None => {
                study.targets.iter_mut().for_each(|target| target.watch.push(Clone::clone(&tree)))
            }
        }
    }
    inputs.extend(args.engine.input_files().map(PathBuf::from));
    let mut outputs = args.flags.apply(&mut study, &args.script_args, &inputs)?;
    let mut runner = args.engine.runner(&study.base, &study.connections)?;
    let checkpoint = Checkpoint::new(&outputs, &study.outline(study.schedule().len())?);
    let is_read = args.resume || !args.flags.dry_run;
    let earlier = if is_read { checkpoint.earlier_runs(args.resume)? } else { Vec::new() };
    args.flags.run_on(&mut *runner, &study, earlier, checkpoint, &mut outputs)
}

fn target_named<'a>(study: &'a mut Study, flag: &str, name: &str) -> Result<&'a mut Target> {
    (study.targets.iter_mut().find(|target| target.name == name))
        .ok_or_else(|| anyhow!("{flag} {name}: no target has that name; name one with NAME=URL"))
}

impl Args {
    fn targets(&self) -> Result<Vec<Target>> {
        if self.label.is_some() && self.targets.len() > 1 {
            bail!("--label names one target: name several with NAME=URL");
        }
        let mut masked = HashSet::new();
        let target = |(argument, number): (&String, usize)| {
            let (name, url) = values::named(argument);
            if !url.contains(':') && (url.ends_with(".toml") || url.ends_with(".json")) {
                bail!(
                    "target {number} is a file, not a URL: use --study FILE.toml, or -o FILE.json --resume"
                );
            }
            let url: plan::Target = url.parse().with_context(|| format!("target {number}"))?;
            let shown = url.to_string();
            let unnamed = shown.trim_start_matches("http://").trim_end_matches('/');
            // URLs that differ only in a masked part would have one name.
            let is_taken = unnamed.contains(REDACTED) && !masked.insert(unnamed.to_owned());
            let unnamed = if is_taken { format!("{unnamed} ({number})") } else { unnamed.into() };
            Ok(Target::new(name.or(self.label.as_deref()).unwrap_or(&unnamed), url))
        };
        self.targets.iter().zip(1..).map(target).collect()
    }
}

impl SweepFlags {
    /// Lays the flags that were given over the study's own settings, and opens the outputs.
    pub fn apply(
        &self,
        study: &mut Study,
        script_args: &[String],
        inputs: &[PathBuf],
    ) -> Result<Outputs> {
        let (own, given) = (study.base.clone(), &self.load.shape);
        let flags = self.load.plan(&own.target.unmasked(), script_args)?;
        let length =
            if given.duration.is_some() || given.requests.is_some() { &flags } else { &own };
        study.base = Plan {
            duration: length.duration,
            requests: length.requests,
            threads: given.threads.map_or(own.threads, |_| flags.threads),
            timeout: given.timeout.unwrap_or(own.timeout),
            requirements: [&own.requirements[..], &flags.requirements[..]].concat(),
            ..flags
        };
        study.warmup = given.warmup.or(study.warmup);
        study.repeats = self.repeats.map_or(study.repeats, |repeats| repeats as usize);
        if !self.connections.is_empty() {
            study.connections = self.connections.iter().map(|count| *count as usize).collect();
        }
        if !self.rate.is_empty() {
            study.rates = self.rate.clone();
        }
        refuse_sharding(&study.base)?;
        study.validate()?;
        let mut all: Vec<&Path> = self.load.input_files(&study.base);
        all.extend(inputs.iter().map(PathBuf::as_path));
        all.extend(study.cases.iter().flat_map(|case| &case.workload).flat_map(Workload::files));
        self.output.open(&all)
    }

    pub fn has_rates(&self) -> bool {
        !self.rate.is_empty()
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
        let to_make = study.remaining(&earlier)?.len();
        if self.dry_run {
            return outputs.print_outline(&study.outline(to_make)?).map(|()| Exit::Done);
        }
        outputs.keep_stdout_whole()?;
        let signals = Signals::install()?;
        signals.set_graceful(true);
        let progress = StudyProgress::of_sweep(earlier.len() + to_make, outputs.allows_live_view());
        let shared = RefCell::new(&mut *outputs);
        let on_interval = &mut |interval: &_| {
            progress.show_interval(interval);
            shared.borrow_mut().interval(interval);
        };
        let runner = &mut Observed { runner, on_interval };
        // The first death tells the cause, and later ones follow from it.
        let mut last_words = IndexMap::new();
        let result =
            study::sweep(study, earlier, runner, &signals.stop, &mut |event| match event {
                SweepEvent::Starting { slot, done, left } => {
                    shared.borrow_mut().begin_run(
                        done,
                        &slot.target.name,
                        &slot.case.name,
                        slot.level(),
                    );
                    progress.show_run(done, left, &slot.target.name, &slot.case.name, slot.level());
                }
                SweepEvent::Died { target, output } => {
                    last_words.entry(target.to_owned()).or_insert_with(|| output.to_vec());
                }
                SweepEvent::Added(so_far) => checkpoint.save(so_far),
            });
        drop(progress);
        for (target, output) in last_words.iter().filter(|(_, output)| !output.is_empty()) {
            super::say(&format!("target {} died. Its last output:\n", printable(target)));
            output.iter().for_each(|line| super::quote(line));
        }
        let outcome = checkpoint.close(result?, outputs)?;
        Ok(signals.exit().unwrap_or(outcome.into()))
    }
}
