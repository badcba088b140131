//! What a sweep is about to do. Commands are not shown: they may hold secrets.

use std::time::Duration;

use super::block::{self, Block};
use super::table::Table;
use super::units::{clock, counted, grouped};
use crate::results::{Level, Outline, OutlineEntry};

const CHOSEN: &str = "Each run: as short as the servers allow, after a warm-up";

/// Such as `24 runs, about 4m 48s`, or with a goal `at most 4m 48s`.
pub fn length(outline: &Outline) -> String {
    if let Some(goal) = outline.goal {
        return format!("at most {}", clock(Duration::from_secs_f64(goal.budget_s)));
    }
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
    let repeats = match outline.goal.map(|goal| goal.precision) {
        None => outline.repeats.to_string(),
        Some(None) => "until --max-regression is decided".into(),
        Some(Some(share)) => format!("until each interval is within {:.1}%", 100.0 * share),
    };
    let lines = [
        list("Connections", |level| level.connections.map(|count| count as f64)),
        list("Requests a second", |level| level.rate),
        Some(format!("Repeats: {repeats}, with the targets taking turns")),
        if outline.chooses_length { Some(CHOSEN.into()) } else { each },
        Some(format!("In all: {}", length(outline))),
    ];
    let lines = Block::Sentences(lines.into_iter().flatten().collect());
    block::to_text(&[Block::Table(table.without_blank_columns()), lines])
}
