//! The targets of a sweep or a search: from the command line, or from a study file.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use indexmap::IndexSet;

use super::{say, values};
use crate::plan::{self, REDACTED};
use crate::results::baseline_among;
use crate::study::file::StudyFile;
use crate::study::{Study, Target};

#[derive(clap::Args)]
pub struct TargetFlags {
    /// Take targets, cases and settings from this TOML file. Flags override its settings
    #[arg(long, value_name = "FILE")]
    study: Vec<PathBuf>,
    /// Report the CPU and memory of this process tree or of ssh://HOST/NAME, for one target or for all; repeatable
    #[arg(long, value_name = "[TARGET=]PID|NAME")]
    watch: Vec<String>,
    /// The name of a single target, as NAME= gives it
    #[arg(long, value_name = "NAME", conflicts_with = "study", hide = true)]
    label: Option<String>,
}

impl TargetFlags {
    /// The study of the file, or of `arguments`, which are each `[NAME=]URL`.
    pub fn load(&self, arguments: &[String]) -> Result<(Study, Option<StudyFile>)> {
        let (mut study, file) = match &self.study[..] {
            [] if arguments.is_empty() => bail!("no target given: add NAME=URL, or --study FILE"),
            [] => (Study::new(self.targets(arguments)?)?, None),
            [path] => StudyFile::load(path).map(|(study, file)| (study, Some(file)))?,
            _ => bail!("--study is given twice, and takes one file: drop one"),
        };
        for argument in &self.watch {
            // The name of a matrix's target holds `=` too.
            let is_its = |target: &&Target| argument.starts_with(&format!("{}=", target.name));
            let (name, tree) = match study.targets.iter().find(is_its) {
                Some(target) => {
                    (Some(&argument[..target.name.len()]), &argument[target.name.len() + 1..])
                }
                None => values::named(argument),
            };
            let tree = tree.parse().context("--watch")?;
            match name {
                Some(name) => target_named(&mut study, "--watch", name)?.watch.push(tree),
                None => study.targets.iter_mut().for_each(|it| it.watch.push(Clone::clone(&tree))),
            }
        }
        Ok((study, file))
    }

    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    fn targets(&self, arguments: &[String]) -> Result<Vec<Target>> {
        if self.label.is_some() && arguments.len() > 1 {
            bail!("--label names one target: name several with NAME=URL");
        }
        let mut masked = HashSet::new();
        let target = |(argument, number): (&String, usize)| {
            let (name, url) = values::named(argument);
            if !url.contains(':') && (url.ends_with(".toml") || url.ends_with(".json")) {
                bail!(
                    "target {number} is a file, not a URL: use --study FILE.toml, or -o FILE.json --resume"
                );
            }
            let url: plan::Target = url.parse().with_context(|| format!("target {number}"))?;
            let shown = url.to_string();
            let unnamed = shown.trim_start_matches("http://").trim_end_matches('/');
            // URLs that differ only in a masked part would have one name.
            let is_taken = unnamed.contains(REDACTED) && !masked.insert(unnamed.to_owned());
            let unnamed = if is_taken { format!("{unnamed} ({number})") } else { unnamed.into() };
            Ok(Target::new(name.or(self.label.as_deref()).unwrap_or(&unnamed), url))
        };
        arguments.iter().zip(1..).map(target).collect()
    }
}

pub fn target_named<'a>(study: &'a mut Study, flag: &str, name: &str) -> Result<&'a mut Target> {
    (study.targets.iter_mut().find(|target| target.name == name))
        .ok_or_else(|| anyhow!("{flag} {name}: no target has that name; name one with NAME=URL"))
}

/// Says what the study's workloads have to tell before any load, each thing once.
pub fn say_notes(study: &Study) {
    let notes = IndexSet::<_>::from_iter(study.first_plans().filter_map(|it| it.workload.note()));
    notes.iter().for_each(|note| say(&format!("note: {note}\n")));
}

/// Makes the target that `--baseline` names the first.
pub fn put_first(study: &mut Study, baseline: Option<&str>) -> Result<()> {
    if let Some(name) = baseline {
        let names = study.targets.iter().map(|target| target.name.as_str());
        let place = baseline_among(names, name).map_err(anyhow::Error::msg)?;
        study.targets[..=place].rotate_right(1);
    }
    Ok(())
}
