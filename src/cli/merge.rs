//! `throng merge SHARD...`: the shards of one run, as one result.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use indexmap::IndexSet;

use super::Exit;
use super::outputs::OutputFlags;
use super::report::LARGEST_RESULT;
use crate::analysis;
use crate::cluster::result_in_log;
use crate::plan::Requirement;
use crate::plan::text_file::read_text;
use crate::results::{self, Document, FileError, MergeError, RunResult, parallel};

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// The JSON results of runs with --shard, or the logs of a cluster's pods
    #[arg(value_name = "SHARD", required = true)]
    files: Vec<PathBuf>,
    /// Merge even if shards are missing or ended early, and mark the result
    #[arg(long)]
    partial: bool,
    /// A threshold for the whole run, repeatable: 'p99<50ms'. If one fails, exit 3
    #[arg(long, value_name = "EXPR")]
    require: Vec<Requirement>,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn main(args: Args) -> Result<Exit> {
    let mut outputs =
        args.output.open_for_run(&Vec::from_iter(args.files.iter().map(PathBuf::as_path)))?;
    let mut shards = Vec::with_capacity(args.files.len());
    for outcome in parallel::map(&args.files, |path| read(path)) {
        match outcome {
            Ok(shard) => shards.push(shard),
            // This is what a killed shard leaves, and it counts as missing.
            Err(error)
                if args.partial && matches!(error.downcast_ref(), Some(FileError::CutShort)) => {}
            Err(error) => return Err(error),
        }
    }
    let result = results::merge(&shards, args.partial).map_err(|error| match error {
        MergeError::Missing { .. } | MergeError::EndedEarly(..) => {
            anyhow!("{error}, or add --partial")
        }
        other => other.into(),
    })?;

    // What the shards were held to one by one, the whole run is held to as well.
    let earlier = shards.iter().flat_map(|(_, run)| &run.requirements).filter(|it| !it.implied);
    let texts: IndexSet<String> = (earlier.map(|check| check.requirement.clone()))
        .chain(args.require.iter().map(ToString::to_string))
        .collect();
    let requirements: Vec<Requirement> = (texts.iter().map(|text| text.parse()))
        .collect::<Result<_, _>>()
        .context("a shard's --require")?;
    let result = analysis::judge(result, &requirements);

    let passed = result.passed();
    outputs.write(&Document::Run(result.into()))?;
    Ok(Exit::judging(passed))
}

fn read(path: &Path) -> Result<(String, RunResult)> {
    let name = path.display().to_string();
    let text = read_text(path, LARGEST_RESULT)?;
    let run = RunResult::from_json(&text)
        .or_else(|error| result_in_log(&text).ok_or(error))
        .context(name.clone())?;
    Ok((name, run))
}
