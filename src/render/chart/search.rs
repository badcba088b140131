//! The charts of a search: its steps by rate.

use super::{Axis, BLUE, Chart, Dot, ERROR_SHARE, LATENCY, OK_RATE, ORANGE, PURPLE, Scale, Series};
use crate::render::units::{grouped, millis};
use crate::results::{RunResult, SearchResult};

pub fn charts(search: &SearchResult) -> Vec<Chart> {
    let answer = search.steps.iter().rposition(|step| Some(step.rate) == search.max_rate);
    let line = |name, colour, figure: fn(&RunResult) -> Dot| {
        let steps = search.steps.iter().zip(&search.runs).enumerate();
        let mut dots: Vec<Dot> = (steps.map(|(index, (step, run))| {
            let result = if step.passed { "passed" } else { "failed" };
            let place = format!("step {} at {} a second {result}", index + 1, grouped(step.rate));
            Dot { marked: answer == Some(index), ..figure(run).at(step.rate, place) }
        }))
        .collect();
        dots.sort_by(|a, b| a.x.total_cmp(&b.x));
        Series::new(name, colour, dots)
    };
    let chart = |title, y, series| {
        Chart::lines(title, Axis::new("Requests a second asked for", Scale::Linear), y, series)
            .noting(if answer.is_some() {
                "A ring marks the highest rate that passed."
            } else {
                ""
            })
    };
    let latency = vec![
        line("p50", BLUE, |run| Dot::new(run.latency_ms.p50, millis)),
        line("p99", ORANGE, |run| Dot::new(run.latency_ms.p99, millis)),
    ];
    let ok = line("ok", BLUE, |run| Dot::new(run.ok_per_sec, grouped));
    let errors = line("errors", PURPLE, |run| Dot::of_share(run.requests.error_share()));
    vec![
        chart("Latency against rate", LATENCY, latency),
        chart("Throughput against rate", OK_RATE, vec![ok]),
        chart("Errors against rate", ERROR_SHARE, vec![errors]),
    ]
}
