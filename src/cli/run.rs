//! `throng URL`: one run.

use std::path::Path;

use anyhow::{Result, bail};

use super::Exit;
use super::load_flags::{LevelFlags, LoadFlags};
use super::outputs::OutputFlags;
use super::signals::Signals;
use crate::render::{self, progress::Progress};
use crate::results::PlanSummary;
use crate::{Event, Plan};

#[derive(clap::Args)]
pub struct Args {
    /// The server to load; localhost:8080 means http://
    url: Option<String>,
    /// Passed to the script's init()
    script_args: Vec<String>,
    /// wrk's flag: print the version, and go on if there is a URL
    #[arg(short = 'v', hide = true)]
    print_version: bool,
    #[command(flatten)]
    flags: RunFlags,
}

/// All of a run but its URL.
#[derive(clap::Args)]
pub struct RunFlags {
    #[command(flatten)]
    level: LevelFlags,
    #[command(flatten)]
    load: LoadFlags,
    #[command(flatten)]
    output: OutputFlags,
    /// The run's name in tables [default: the URL]
    #[arg(long, value_name = "NAME", help_heading = "Output")]
    label: Option<String>,
}

pub fn main(args: Args) -> Result<Exit> {
    let version = concat!("throng ", env!("CARGO_PKG_VERSION"), "\n");
    if args.print_version {
        args.flags.output.open(&[])?.banner(version);
    }
    match args.url {
        Some(url) => args.flags.run(&url, &args.script_args),
        None if args.print_version => Ok(Exit::Done),
        None => bail!("no URL given: add one, such as http://localhost:8080/"),
    }
}

impl RunFlags {
    pub fn run(&self, url: &str, script_args: &[String]) -> Result<Exit> {
        let mut plan = Plan { label: self.label.clone(), ..self.load.plan(url, script_args)? };
        self.level.apply(&mut plan);
        plan.validate()?;
        let inputs: Vec<&Path> = self.load.input_files();
        let mut outputs = self.output.open(&inputs)?;
        outputs.keep_stdout_whole()?;

        let signals = Signals::install()?;
        let mut progress = None;
        let finished = crate::run_with(&plan, &signals.stop, |event| match event {
            Event::Starting => {
                signals.set_graceful(true);
                let summary = PlanSummary::from(&plan);
                outputs.banner(&render::banner(&summary, &plan.target.to_string()));
                progress = Some(Progress::new(summary));
            }
            Event::Interval(interval) => {
                progress.iter_mut().for_each(|progress| progress.show(interval))
            }
            _ => {}
        });
        drop(progress);
        let finished = finished?;
        outputs.write(&finished.result)?;
        signals.set_graceful(false);
        let concluded = finished.conclude();
        signals.exit().map_or_else(|| Ok(Exit::judging(concluded?.passed())), Ok)
    }
}
