//! `throng report FILE...`: saved results, through the same code as a live one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Exit;
use super::outputs::OutputFlags;
use crate::analysis;
use crate::import::Found;
use crate::plan::text_file::read_text;
use crate::results::{Document, FileError};
use crate::study::{self, Saved};

/// Above what a run of the longest `-d` writes.
pub const LARGEST_RESULT: u64 = 4 << 30;

#[derive(clap::Args)]
pub struct Args {
    /// Results saved with -o FILE.json or --json. Several are set side by side, as by compare
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn main(args: Args) -> Result<Exit> {
    let paths: Vec<&Path> = args.files.iter().map(PathBuf::as_path).collect();
    let document = match paths[..] {
        [only] => concluded(only)?,
        _ => side_by_side(&paths)?,
    };
    let mut outputs = match document {
        Document::Run(_) => args.output.open_for_run(&paths)?,
        _ => args.output.open(&paths)?,
    };
    outputs.write(&document).map_err(|error| {
        if error.is::<FileError>() { error.context(paths[0].display().to_string()) } else { error }
    })?;
    Ok(Exit::Done)
}

/// A sweep that was killed has saved its runs and no conclusions.
fn concluded(path: &Path) -> Result<Document> {
    let mut document = read(path)?;
    if let Document::Study(study) = &mut document
        && study.points.is_empty()
    {
        study.interrupted = study.planned_runs > Some(study.runs.len());
        analysis::conclude(study, &[]).with_context(|| path.display().to_string())?;
    }
    Ok(document)
}

fn side_by_side(paths: &[&Path]) -> Result<Document> {
    let saved = |path: &&Path| {
        Ok(Saved { name: None, path: path.into(), found: vec![Found::Own(read(path)?)] })
    };
    let files = paths.iter().map(saved).collect::<Result<_>>()?;
    Ok(Document::Study(study::compare(files, &[], &[])?.into()))
}

pub fn read(path: &Path) -> Result<Document> {
    let text = read_text(path, LARGEST_RESULT)?;
    Document::from_json(&text).with_context(|| path.display().to_string())
}
