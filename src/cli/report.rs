//! `throng report FILE`: a saved result, through the same code as a live one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::Exit;
use super::outputs::OutputFlags;
use crate::analysis;
use crate::results::{Document, FileError};

#[derive(clap::Args)]
pub struct Args {
    /// A result saved with -o FILE.json or --json
    file: PathBuf,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn main(args: Args) -> Result<Exit> {
    let mut document = read(&args.file)?;
    // A sweep that was killed has saved its runs and no conclusions.
    if let Document::Study(study) = &mut document
        && study.points.is_empty()
    {
        analysis::conclude(study).with_context(|| args.file.display().to_string())?;
    }
    let written = args.output.open(&[&args.file])?.write(&document);
    written.map_err(|error| {
        if error.is::<FileError>() { error.context(args.file.display().to_string()) } else { error }
    })?;
    Ok(Exit::Done)
}

pub fn read(path: &Path) -> Result<Document> {
    let text = std::fs::read_to_string(path).map_err(|error| {
        anyhow!("cannot read {}: {error}; give a file saved with -o FILE.json", path.display())
    })?;
    Document::from_json(&text).with_context(|| path.display().to_string())
}
