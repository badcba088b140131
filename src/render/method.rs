//! How a result was measured: the commands, the machine and the versions.

use indexmap::IndexSet;

use super::block::Block;
use super::command;
use super::table::Table;
use super::units::{counted, json_name};
use crate::plan::REDACTED;
use crate::results::{Document, RunResult};

pub fn blocks(document: &Document) -> Vec<Block> {
    let (commands, runs): (Vec<String>, Vec<&RunResult>) = match document {
        Document::Run(run) => (vec![command::of_run(run)], vec![run]),
        Document::Study(study) => (
            command::of_study(study),
            study.runs.iter().filter_map(|run| run.record.whole()).collect(),
        ),
        Document::Searches(all) => {
            let each = || all.searches.iter().map(|row| &row.search);
            (
                each().filter_map(command::of_search).collect(),
                each().flat_map(|it| &it.runs).collect(),
            )
        }
        Document::Search(search) => {
            (command::of_search(search).into_iter().collect(), search.runs.iter().collect())
        }
    };
    let note = match runs.is_empty() {
        true => "No run recorded its settings or its machine.".into(),
        false => format!(
            "Rebuilt from the saved settings. Secrets and bodies read {REDACTED}. A script's \
             arguments and a study's start commands are not saved."
        ),
    };
    vec![
        Block::Heading("How it was measured".into()),
        Block::Commands(commands),
        Block::Sentences(vec![note]),
        Block::Table(setup(&runs)),
    ]
}

/// Where runs differ, a row lists each value.
fn setup(runs: &[&RunResult]) -> Table {
    let mut table = Table::new(2, ["Setup", ""]);
    let mut row = |name: &str, value: &dyn Fn(&RunResult) -> Option<String>| {
        let values =
            Vec::from_iter(IndexSet::<_>::from_iter(runs.iter().filter_map(|run| value(run))));
        if !values.is_empty() {
            table.push([name, &values.join("; ")]);
        }
    };
    let first = runs.iter().map(|run| &run.started_at).min();
    row("Started", &|_| first.cloned());
    row("Generator", &|run| Some(format!("throng {}", run.generator.version)));
    row("I/O driver", &|run| run.generator.io.map(json_name));
    row("System", &|RunResult { environment: machine, .. }| {
        Some(format!("{} {} on {}", machine.os, machine.kernel, machine.arch))
    });
    row("Processor", &|run| run.environment.cpu_model.clone());
    row("Cores for throng", &|run| run.environment.cpus.map(|cores| counted(cores, "core")));
    row("TLS", &|run| run.tls.as_ref().map(|tls| format!("{} {}", tls.version, tls.cipher)));
    row("Report by", &|_| Some(concat!("throng ", env!("CARGO_PKG_VERSION")).into()));
    table
}
