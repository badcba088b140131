//! `throng compare`: saved results, side by side.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::outputs::OutputFlags;
use super::report::{BaselineFlag, LARGEST_RESULT};
use super::{Exit, values};
use crate::import;
use crate::plan::text_file::read_lossy;
use crate::render::printable;
use crate::results::Document;
use crate::study::{self, RegressionLimit, Saved};

#[derive(clap::Args)]
pub struct Args {
    /// Saved results; the first is the baseline. A name given twice adds runs to that target
    #[arg(value_name = "[NAME=]FILE", required = true)]
    files: Vec<String>,
    #[command(flatten)]
    baseline: BaselineFlag,
    #[command(flatten)]
    gate: GateFlags,
    /// A target's price a month, for the cost of a request; repeatable
    #[arg(long, value_name = "NAME=PRICE", value_parser = values::price)]
    price: Vec<(String, f64)>,
    #[command(flatten)]
    output: OutputFlags,
}

#[derive(clap::Args)]
pub struct GateFlags {
    /// Exit 3 if a target is worse than the baseline by more than this, and 4 if the runs cannot
    /// tell: 5% (throughput; with -R, p50), p99=10% or errors=0.1%; repeatable
    #[arg(long, value_name = "[FIGURE=]PERCENT")]
    pub max_regression: Vec<RegressionLimit>,
}

pub fn main(args: Args) -> Result<Exit> {
    let files = args.files.iter().map(|argument| read(argument)).collect::<Result<Vec<_>>>()?;
    let paths: Vec<&Path> = files.iter().map(|file| file.path.as_path()).collect();
    let mut outputs = args.output.open(&paths)?;
    let result =
        study::compare(files, args.baseline.name(), &args.price, &args.gate.max_regression)?;
    let exit = result.regression.as_ref().map_or(Exit::Done, |check| check.outcome().into());
    outputs.write(&Document::Study(result.into()))?;
    Ok(exit)
}

fn read(argument: &str) -> Result<Saved> {
    let (name, path) =
        if Path::new(argument).exists() { (None, argument) } else { values::named(argument) };
    // Prose between reports may be in any encoding.
    let (text, _) = read_lossy(Path::new(path), LARGEST_RESULT)?;
    let import::Imported { found, skipped } =
        import::read(&text).with_context(|| path.to_owned())?;
    for error in skipped {
        super::say(&format!("note: {}: a report is left out: {error}\n", printable(path)));
    }
    Ok(Saved { name: name.map(Into::into), path: PathBuf::from(path), found })
}
