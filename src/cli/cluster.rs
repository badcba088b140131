//! `throng cluster`: one run across machines, and the hidden command that each of them runs.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, anyhow};

use super::engine_flags::EngineFlags;
use super::live::LiveFlags;
use super::load_flags::LoadFlags;
use super::outputs::OutputFlags;
use super::run::{SubjectFlags, run_and_report};
use super::signals::Signals;
use super::tracing::Traces;
use super::values::as_paths;
use super::{Exit, say};
use crate::cluster::{Launcher, shard};
use crate::plan::{Shard, parse_shard};
use crate::watch::Tree;
use crate::{Plan, RunError};

#[derive(clap::Args)]
#[command(
    args_override_self = true,
    override_usage = "throng cluster --engine NAME --shards N [OPTIONS] -- RUN_ARGS",
    mut_arg("shard", |arg| arg.hide(true)),
    mut_arg("start_at", |arg| arg.hide(true))
)]
pub struct Args {
    /// The server to load, as the shards reach it
    url: Option<String>,
    /// Passed to the script's init()
    #[arg(value_name = "SCRIPT_ARGS")]
    arguments: Vec<String>,
    #[command(flatten)]
    engine: EngineFlags,
    /// Print the command or the manifest, and start nothing
    #[arg(long, help_heading = "Cluster")]
    dry_run: bool,
    #[command(flatten)]
    load: LoadFlags,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    live: LiveFlags,
    #[command(flatten)]
    subject: SubjectFlags,
}

/// The `--` before a cluster's RUN_ARGS is only for the eye: a flag means the same on either side.
pub fn without_separator(mut words: Vec<OsString>) -> Vec<OsString> {
    if words.get(1).is_some_and(|word| word == "cluster")
        && let Some(place) = words.iter().position(|word| word == "--")
    {
        words.remove(place);
    }
    words
}

pub fn main(args: Args) -> Result<Exit> {
    let cluster = (args.engine.cluster()?)
        .ok_or_else(|| anyhow!("name what starts the shards: add --engine mpi --shards 4, say"))?;
    let plan = args.load.plan(args.url.as_deref(), &args.arguments)?;
    let plan = Plan { label: args.subject.label, ..plan };
    cluster.validate(&plan)?;
    args.subject.trees.iter().try_for_each(Tree::check)?;
    let mut inputs = plan.input_files();
    inputs.extend(args.engine.input_files().map(PathBuf::from));
    let mut outputs = args.output.open_for_run(&as_paths(&inputs))?;
    if args.dry_run {
        outputs.print(&cluster.describe(&plan)?)?;
        say(match cluster.launcher {
            Launcher::Kubernetes { .. } => {
                "The plan and its files go in the Secrets that it mounts.\n"
            }
            _ => "The plan and its files go to its stdin.\n",
        });
        return Ok(Exit::Done);
    }
    run_and_report(
        Some(cluster),
        &plan,
        &args.subject.trees,
        &args.live,
        outputs,
        Traces::default(),
    )
}

#[derive(clap::Args)]
pub struct ShardArgs {
    #[arg(value_parser = parse_shard)]
    shard: Shard,
    /// The folder in which the order is mounted [default: read it from stdin]
    #[arg(long, value_name = "FOLDER")]
    order: Option<PathBuf>,
    /// The order has been unpacked into the current folder
    #[arg(long)]
    unpacked: bool,
}

pub fn shard_main(args: ShardArgs) -> Result<Exit> {
    if !args.unpacked {
        return Err(shard::unpack(args.shard, args.order.as_deref()).into());
    }
    let signals = Signals::install()?;
    signals.set_graceful(true);
    match shard::run(args.shard, &signals.stop) {
        Ok(()) => Ok(Exit::Done),
        Err(RunError::Interrupted) => {
            say("stopped before the end of the run\n");
            Ok(signals.exit().unwrap_or(Exit::Done))
        }
        Err(error) => Err(error.into()),
    }
}
