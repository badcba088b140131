//! `throng report FILE`: a saved run, through the same code as a live one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::Exit;
use super::outputs::OutputFlags;
use crate::RunResult;
use crate::results::FileError;

#[derive(clap::Args)]
pub struct Args {
    /// A result saved with -o FILE.json or --json
    file: PathBuf,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn main(args: Args) -> Result<Exit> {
    let run = read(&args.file)?;
    let written = args.output.open(&[&args.file])?.write(&run);
    written.map_err(|error| {
        if error.is::<FileError>() { error.context(args.file.display().to_string()) } else { error }
    })?;
    Ok(Exit::Done)
}

fn read(path: &Path) -> Result<RunResult> {
    let text = std::fs::read_to_string(path).map_err(|error| {
        anyhow!("cannot read {}: {error}; give a file saved with -o FILE.json", path.display())
    })?;
    RunResult::from_json(&text).with_context(|| path.display().to_string())
}
