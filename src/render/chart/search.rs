//! The charts of a search: its steps by rate.

use super::{Axis, BLUE, Chart, Dot, ERROR_SHARE, LATENCY, OK_RATE, ORANGE, PURPLE, Scale, Series};
use crate::analysis::group_by;
use crate::render::units::{grouped, millis};
use crate::results::{
    DEFAULT_CASE, RunResult, SearchResult, SearchesResult, TargetSearch, Verdict,
};

const ASKED: &str = "Requests a second asked for";
const RING: &str = "A ring marks the highest rate that passed.";

fn dots(search: &SearchResult, figure: fn(&RunResult) -> Dot) -> Vec<Dot> {
    let answer = search.steps.iter().rposition(|step| Some(step.rate) == search.max_rate);
    let steps = search.steps.iter().zip(&search.runs).enumerate();
    let mut dots = Vec::from_iter(steps.map(|(index, (step, run))| {
        let result = if step.passed { "passed" } else { "failed" };
        let place = format!("step {} at {} a second {result}", index + 1, grouped(step.rate));
        Dot { marked: answer == Some(index), ..figure(run).at(step.rate, place) }
    }));
    dots.sort_by(|a, b| a.x.total_cmp(&b.x));
    dots
}

pub fn charts(search: &SearchResult) -> Vec<Chart> {
    let line = |name, colour, figure: fn(&RunResult) -> Dot| {
        Series::new(name, colour, dots(search, figure))
    };
    let chart = |title, y, series| {
        Chart::lines(title, Axis::new(ASKED, Scale::Linear), y, series)
            .noting(if search.max_rate.is_some() { RING } else { "" })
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

/// For each case, the targets' highest rates, and then each one's latency over its steps.
pub fn side_by_side(result: &SearchesResult) -> Vec<Chart> {
    let name = |row: &TargetSearch| match row.verdict {
        Verdict::Unlike => format!("{} (unlike)", row.target),
        _ => row.target.clone(),
    };
    let bar = |(colour, row): (usize, &&TargetSearch)| {
        Series::new(&name(row), colour, vec![Dot::new(row.search.max_rate, grouped)])
    };
    let line = |(colour, row): (usize, &&TargetSearch)| {
        Series::new(
            &name(row),
            colour,
            dots(&row.search, |run| Dot::new(run.latency_ms.p99, millis)),
        )
    };
    let of_case = |rows: Vec<&TargetSearch>| {
        let case = if rows[0].case == DEFAULT_CASE {
            String::new()
        } else {
            format!("{}: ", rows[0].case)
        };
        let bars = rows.iter().enumerate().map(bar).collect();
        let lines = rows.iter().enumerate().map(line).collect();
        let x = Axis::new(ASKED, Scale::Linear);
        [
            Chart::bars("Highest rate", Axis::new("Requests a second", Scale::Linear), bars),
            Chart::lines("p99 against rate", x, LATENCY, lines).noting(RING),
        ]
        .map(|chart| chart.under(&case))
    };
    group_by(&result.searches, |row| &row.case).into_iter().flat_map(of_case).collect()
}
