//! `throng compare`: saved results, side by side.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::outputs::OutputFlags;
use super::report::LARGEST_RESULT;
use super::{Exit, values};
use crate::import;
use crate::plan::text_file::read_lossy;
use crate::results::Document;
use crate::study::{self, Saved};

#[derive(clap::Args)]
pub struct Args {
    /// Saved results; the first is the baseline. A name given twice adds runs to that target
    #[arg(value_name = "[NAME=]FILE", required = true)]
    files: Vec<String>,
    /// Exit 3 if a target is slower than the baseline by more than this, and beyond noise
    #[arg(long, value_name = "PERCENT", value_parser = values::percentage)]
    max_regression: Option<f64>,
    /// A target's price a month, for the cost of a request; repeatable
    #[arg(long, value_name = "NAME=PRICE", value_parser = values::price)]
    price: Vec<(String, f64)>,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn main(args: Args) -> Result<Exit> {
    let files = args.files.iter().map(|argument| read(argument)).collect::<Result<Vec<_>>>()?;
    let paths: Vec<&Path> = files.iter().map(|file| file.path.as_path()).collect();
    let mut outputs = args.output.open(&paths)?;
    let result = study::compare(files, &args.price, args.max_regression)?;
    let passed = result.regression.as_ref().is_none_or(|check| check.regressed.is_empty());
    outputs.write(&Document::Study(result.into()))?;
    Ok(Exit::judging(passed))
}

fn read(argument: &str) -> Result<Saved> {
    let (name, path) =
        if Path::new(argument).exists() { (None, argument) } else { values::named(argument) };
    // Prose between reports may be in any encoding.
    let (text, _) = read_lossy(Path::new(path), LARGEST_RESULT)?;
    let found = import::read(&text).with_context(|| path.to_owned())?;
    Ok(Saved { name: name.map(Into::into), path: PathBuf::from(path), found })
}
