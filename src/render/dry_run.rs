//! What a sweep is about to do. Commands are not shown: they may hold secrets.

use std::time::Duration;

use super::block::{self, Block};
use super::table::Table;
use super::units::{clock, counted, grouped};
use crate::results::{Level, Outline, OutlineEntry};

/// Such as `24 runs, about 4m 48s`.
pub fn length(outline: &Outline) -> String {
    let time = outline
        .length_s
        .map(|seconds| format!(", about {}", clock(Duration::from_secs_f64(seconds))));
    counted(outline.runs as u64, "run") + &time.unwrap_or_default()
}

pub fn text(outline: &Outline) -> String {
    let mut table = Table::new(4, ["Target", "Case", "Request", "Commands"]);
    for entry in &outline.targets {
        let commands = [(entry.start, "start"), (entry.reset, "reset")];
        let commands: Vec<_> =
            commands.iter().filter(|(has, _)| *has).map(|(_, name)| *name).collect();
        let sender = [&entry.plan.script, &entry.plan.scenario, &entry.plan.urls]
            .into_iter()
            .flatten()
            .next()
            .unwrap_or(&entry.plan.method);
        table.push([
            &entry.target,
            &entry.case,
            &format!("{sender} {}", entry.url),
            &commands.join(", "),
        ]);
    }
    let list = |name: &str, figure: fn(&Level) -> Option<f64>| {
        let mut values: Vec<String> =
            outline.levels.iter().filter_map(figure).map(grouped).collect();
        values.dedup();
        (!values.is_empty()).then(|| format!("{name}: {}", values.join(" / ")))
    };
    let each = outline.targets.first().map(|OutlineEntry { plan, .. }| {
        let limits = [
            plan.duration_s.map(|s| format!("{s}s")),
            plan.requests.map(|n| counted(n, "request")),
        ];
        let limits: Vec<String> = limits.into_iter().flatten().collect();
        format!("Each run: {} after a warm-up of {}s", limits.join(" or "), plan.warmup_s)
    });
    let lines = [
        list("Connections", |level| level.connections.map(|count| count as f64)),
        list("Requests a second", |level| level.rate),
        Some(format!("Repeats: {}, with the targets taking turns", outline.repeats)),
        each,
        Some(format!("In all: {}", length(outline))),
    ];
    let lines = Block::Sentences(lines.into_iter().flatten().collect());
    block::to_text(&[Block::Table(table.without_blank_columns()), lines])
}
