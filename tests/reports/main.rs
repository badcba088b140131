//! HTML, Markdown, CSV, hgrm and JSON lines, and what the terminal shows.

#[path = "../support/mod.rs"]
mod support;

mod browser;
mod charts;
mod formats;
mod hostile_text;
mod junit;
mod live;
mod outside;
mod pages;
mod ranking;
mod samples;
mod snapshots;
mod studies;
mod terminal;

use serde_json::Value;
use support::Command;

/// A sweep keeps its runs in the state folder. Tests use one inside `target/`.
fn throng(flags: &str) -> Command {
    support::throng(flags).env("XDG_STATE_HOME", env!("CARGO_TARGET_TMPDIR"))
}

/// What `throng report` prints for a file.
fn report(flags: &str, file: &str) -> String {
    throng("report").args(flags.split_whitespace()).arg(file).run().exits(0).stdout.clone()
}

/// A result that 0.1.0 saved.
fn fixture(name: &str) -> String {
    format!("{}/tests/fixtures/0.1.0/{name}.json", env!("CARGO_MANIFEST_DIR"))
}

fn between<'a>(text: &'a str, start: &str, end: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).map(move |rest| rest.split(end).next().unwrap())
}

/// The data of the first chart with this title.
fn chart(page: &str, title: &str) -> Value {
    let figure = between(page, &format!("<b>{title}</b>"), "</figure>").next();
    let figure = figure.unwrap_or_else(|| panic!("no chart {title}"));
    serde_json::from_str(between(figure, "application/json\">", "</script>").next().unwrap())
        .unwrap()
}

/// Each row, with the header's names as keys.
fn csv_rows(text: &str) -> Vec<std::collections::HashMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}
