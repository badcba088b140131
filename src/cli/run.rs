//! `throng URL`: one run.

use anyhow::Result;

use super::live::LiveFlags;
use super::load_flags::LoadFlags;
use super::outputs::{OutputFlags, Outputs};
use super::signals::Signals;
use super::tracing::{Traces, TracingFlags};
use super::values::as_paths;
use super::{Exit, say};
use crate::Plan;
use crate::cluster::Cluster;
use crate::plan::Tracing;
use crate::render::{self, jsonl::RunTag, progress::Heading};
use crate::results::Document;
use crate::run::{Event, Local, RunError, Runner, Stop, run_on};
use crate::watch::Tree;

#[derive(clap::Args)]
pub struct Args {
    /// The server to load; localhost:8080 means http://
    url: Option<String>,
    /// Passed to the script's init()
    #[arg(value_name = "SCRIPT_ARGS")]
    arguments: Vec<String>,
    /// wrk's flag: print the version, and go on if there is a URL
    #[arg(short = 'v', hide = true)]
    print_version: bool,
    #[command(flatten)]
    flags: RunFlags,
}

/// All of a run but its URL.
#[derive(clap::Args)]
struct RunFlags {
    #[command(flatten)]
    load: LoadFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    live: LiveFlags,
    #[command(flatten)]
    subject: SubjectFlags,
    /// Play one user of the scenario once, and show each request and reply
    #[arg(long, help_heading = "Request", conflicts_with_all = ["json", "format", "output", "samples", "log_requests"])]
    dry_run: bool,
    /// Send one request, and show it and its whole reply
    #[arg(long, help_heading = "Single requests", conflicts_with_all = ["json", "format", "output", "dry_run", "samples", "log_requests"])]
    debug: bool,
    #[command(flatten)]
    tracing: TracingFlags,
}

/// The one server of a run or a search.
#[derive(clap::Args)]
#[command(next_help_heading = "Server")]
pub struct SubjectFlags {
    /// Its name in tables [default: the URL]
    #[arg(long, value_name = "NAME")]
    pub label: Option<String>,
    /// Report the CPU and memory of this process and its descendants, or of ssh://HOST/NAME; repeatable
    #[arg(long = "watch", value_name = "PID|NAME")]
    pub trees: Vec<Tree>,
}

pub fn main(args: Args) -> Result<Exit> {
    let version = concat!("throng ", env!("CARGO_PKG_VERSION"), "\n");
    if args.print_version {
        args.flags.output.open_for_run(&[])?.banner(version);
    }
    if args.print_version && args.url.is_none() && !args.flags.load.has("urls") {
        return Ok(Exit::Done);
    }
    args.flags.run(args.url.as_deref(), &args.arguments)
}

impl RunFlags {
    fn run(&self, url: Option<&str>, script_args: &[String]) -> Result<Exit> {
        let mut plan =
            Plan { label: self.subject.label.clone(), ..self.load.plan(url, script_args)? };
        plan.validate()?;
        self.subject.trees.iter().try_for_each(Tree::check)?;
        let mut outputs = self.output.open_for_run(&as_paths(&plan.input_files()))?;
        if self.dry_run {
            return dry_run(&plan, &mut outputs);
        }
        if self.debug {
            return debug(&plan, &mut outputs);
        }
        let taken = [plan.input_files(), self.output.paths().into()].concat();
        let traces = self.tracing.open(&mut plan, &as_paths(&taken))?;
        run_and_report(None, &plan, &self.subject.trees, &self.live, outputs, traces)
    }
}

/// Makes one run, here or on a cluster, and writes its result.
pub fn run_and_report(
    mut cluster: Option<Cluster>,
    plan: &Plan,
    watched: &[Tree],
    live: &LiveFlags,
    mut outputs: Outputs,
    mut traces: Traces,
) -> Result<Exit> {
    let (live, is_local) = (live.start(&mut outputs)?, cluster.is_none());
    let signals = Signals::install()?;
    // A launcher has things to remove from its start on.
    signals.set_graceful(!is_local);
    let runner: &mut dyn Runner =
        if let Some(cluster) = &mut cluster { cluster } else { &mut Local };
    let outcome = run_on(&mut live.following(runner), plan, watched, &signals.stop, |event| {
        traces.observe(event);
        if let Event::Starting = event {
            signals.set_graceful(true);
            // A cluster's threads are known only from its result.
            if is_local {
                outputs.banner_of_run(render::banner(&plan.into(), &plan.target.to_string()));
            }
            live.begin(RunTag::OnlyRun, Heading::of_run(plan.into()));
        }
    });
    drop(live);
    if let (Err(RunError::Interrupted), Some(exit)) = (&outcome, signals.exit()) {
        say("interrupted: the shards were stopped, and there is no result\n");
        return Ok(exit);
    }
    let finished = outcome?;
    if finished.result.elapsed_s == 0.0 {
        outputs.spare_files();
    }
    let written = outputs.write(&Document::Run(Box::new(finished.result.clone())));
    signals.set_graceful(false);
    traces.finish(&finished).and(written)?;
    let concluded = finished.conclude();
    signals.exit().map_or_else(|| Ok(Exit::judging(concluded?.passed())), Ok)
}

fn dry_run(plan: &Plan, outputs: &mut Outputs) -> Result<Exit> {
    let finished = crate::run_with(&plan.for_dry_run()?, &Stop::default(), |_| {})?;
    outputs.print(&render::exchanges::dry_run(&finished.exchanges()))?;
    Ok(Exit::judging(finished.result.requests.errors() == 0))
}

fn debug(plan: &Plan, outputs: &mut Outputs) -> Result<Exit> {
    let once = Plan { tracing: Tracing::DEBUG, ..plan.one_request() };
    let finished = crate::run_with(&once, &Stop::default(), |_| {})?;
    let Some(sample) = finished.samples.first() else {
        // Only a script can have ended without a request.
        return Ok(Exit::judging(finished.conclude()?.passed()));
    };
    outputs.print(&render::exchanges::debug(&finished.result, sample))?;
    Ok(Exit::judging(finished.result.requests.errors() == 0))
}
