//! `throng report FILE...`: saved results, through the same code as a live one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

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
    baseline: BaselineFlag,
    #[command(flatten)]
    output: OutputFlags,
}

#[derive(clap::Args)]
pub struct BaselineFlag {
    /// The target that the others are compared with [default: the first]
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
}

impl BaselineFlag {
    pub fn name(&self) -> Option<&str> {
        self.baseline.as_deref()
    }
}

pub fn main(args: Args) -> Result<Exit> {
    let paths: Vec<&Path> = args.files.iter().map(PathBuf::as_path).collect();
    let document = match paths[..] {
        [only] => concluded(only, args.baseline.name())?,
        _ => side_by_side(&paths, args.baseline.name())?,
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

/// A sweep that was killed has saved its runs and no conclusions. Another baseline needs new ones.
fn concluded(path: &Path, baseline: Option<&str>) -> Result<Document> {
    let mut document = read(path)?;
    match (&mut document, baseline) {
        (Document::Study(study), _) if study.points.is_empty() || baseline.is_some() => {
            study.interrupted = study.lacks_runs();
            if let Some(name) = baseline {
                study.put_first(name).map_err(anyhow::Error::msg)?;
            }
            let limits = study.regression.iter().flat_map(|gate| &gate.limits);
            let limits = Vec::from_iter(limits.filter_map(|limit| limit.parse().ok()));
            analysis::conclude(study, &limits).with_context(|| path.display().to_string())?;
        }
        (_, Some(_)) => bail!("--baseline: {} has only one target; drop the flag", path.display()),
        _ => {}
    }
    Ok(document)
}

fn side_by_side(paths: &[&Path], baseline: Option<&str>) -> Result<Document> {
    let saved = |path: &&Path| {
        Ok(Saved { name: None, path: path.into(), found: vec![Found::Own(read(path)?)] })
    };
    let files = paths.iter().map(saved).collect::<Result<_>>()?;
    Ok(Document::Study(study::compare(files, baseline, &[], &[])?.into()))
}

pub fn read(path: &Path) -> Result<Document> {
    let text = read_text(path, LARGEST_RESULT)?;
    Document::from_json(&text).with_context(|| path.display().to_string())
}
