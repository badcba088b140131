//! A study's report: for each case a table and the findings, then the costs.

use super::block::Block;
use super::cells::{latency, outcome, parameter, parameter_names, rate, ratio};
use super::chart::look::Colours;
use super::chart::study::charts;
use super::sentences::{findings, rate_of};
use super::table::Table;
use super::units::{counted, grouped, json_name, or_missing, percent, significant};
use super::{TextOptions, server};
use crate::analysis::{group_by, has};
use crate::metrics::Summary;
use crate::results::{Cost, DEFAULT_CASE, Point, Speed, StudyResult, Verdict, WarningCode};

const BAR_WIDTH: usize = 8;
/// This many charts fill one row of a page.
const CHARTS_SHOWN: usize = 3;
/// Longer tables would push all else off the page, so they start folded.
const ROWS_SHOWN: usize = 12;

/// A page has room for the ratios of latency, which a terminal shows on request.
pub fn blocks(study: &StudyResult, options: TextOptions, is_page: bool) -> Vec<Block> {
    let (mut blocks, colours) = (Vec::new(), Colours::of(study));
    let cases = group_by(&study.points, |point| &point.case);
    for points in &cases {
        let case = &points[0].case;
        if case != DEFAULT_CASE {
            blocks.push(Block::Heading(format!("Case: {case}")));
        }
        let mut charts = charts(study, points, &colours);
        let more_charts = charts.split_off(charts.len().min(CHARTS_SHOWN));
        blocks.push(Block::Charts(charts));
        let start_of_details = blocks.len();
        let mut marks: Vec<WarningCode> =
            points.iter().flat_map(|point| &point.warnings).map(|warning| warning.code).collect();
        marks.sort();
        marks.dedup();
        let footnotes =
            (1..).zip(&marks).map(|(mark, code)| format!("[{mark}] {} ({code})", code.meaning()));
        blocks.push(Block::Table(throughput(study, points, &marks)));
        blocks.push(Block::Sentences(footnotes.collect()));
        blocks.extend([Block::Table(steps(study, points))].into_iter().filter(Block::has_content));
        if options.details || options.latency {
            blocks.push(Block::Table(latencies(study, points)));
        }
        if is_page || options.details || options.latency || study.regression.is_some() {
            blocks.extend(against_baseline(study, points).map(Block::Table));
        }
        blocks.extend(servers(study, points).map(Block::Table));
        let summaries = study.targets.iter().filter(|summary| summary.case == *case);
        let findings = summaries.map(|summary| findings(summary, &study.points));
        blocks.push(Block::Sentences(findings.collect()));
        if cases.len() > 1 || points.len() > ROWS_SHOWN {
            let details = blocks.split_off(start_of_details);
            blocks.push(Block::Folded("Every row", details));
        }
        blocks.push(Block::Folded("More charts", vec![Block::Charts(more_charts)]));
    }
    if cases.len() > 1 && !study.costs.is_empty() {
        blocks.push(Block::Heading("Costs".into()));
    }
    blocks.extend(costs(&study.costs).map(Block::Table));
    blocks.push(Block::Sentences(legend(study)));
    blocks
}

/// A table that starts each row with the point's target, its place in a matrix, and its load.
fn by_point<'a>(
    study: &'a StudyResult,
    header: impl IntoIterator<Item = &'a str>,
    rows: Vec<(&Point, Vec<String>)>,
) -> Table {
    let keys = parameter_names(study);
    let names = ["Target"].into_iter().chain(keys.iter().copied()).chain(["Conns", "Rate"]);
    let mut table = Table::new(1 + keys.len(), names.chain(header));
    let has_rates = rows.iter().any(|(point, _)| point.level.rate.is_some());
    for (point @ Point { target, level, .. }, cells) in rows {
        let name = study.matrix.get(target).map_or(target, |variant| &variant.of);
        let names = [name.clone()].into_iter().chain(keys.iter().map(|key| parameter(point, key)));
        let connections = or_missing(level.connections, |count| grouped(count as f64));
        let rate = if has_rates { or_missing(rate_of(*level), |rate| rate) } else { String::new() };
        table.push(names.chain([connections, rate]).chain(cells));
    }
    table.without_blank_columns()
}

fn steps(study: &StudyResult, points: &[&Point]) -> Table {
    // A `once` step that stayed in every warm-up has no figures, which is not a rate of 0.
    let is_measured = |name: &String| {
        points.iter().filter_map(|point| point.steps.get(name)).any(|it| it.error_share.is_some())
    };
    let rows = points.iter().flat_map(|point| {
        point.steps.iter().filter(|(name, _)| is_measured(name)).map(move |(name, step)| {
            let Summary { p50, p95, p99, .. } = step.latency_ms;
            let mut cells = vec![name.clone(), or_missing(step.ok_per_sec, grouped)];
            cells.extend([p50, p95, p99].map(latency));
            cells.push(or_missing(step.error_share, percent));
            (*point, cells)
        })
    });
    by_point(study, ["Step", "Ok/s", "p50", "p95", "p99", "Errors"], rows.collect())
}

fn throughput(study: &StudyResult, points: &[&Point], marks: &[WarningCode]) -> Table {
    let is_alone = points.iter().all(|point| point.verdict == Verdict::Baseline);
    let row = |point: &Point| {
        let Summary { p50, p95, p99, .. } = point.latency_ms;
        let is_marked = |code: &WarningCode| has(&point.warnings, *code);
        let own_marks: Vec<String> = ((1..).zip(marks).filter(|(_, code)| is_marked(code)))
            .map(|(mark, _): (u32, _)| mark.to_string())
            .collect();
        let mut cells = vec![rate(point.ok_per_sec), latency(p50), latency(p95), latency(p99)];
        cells.push(or_missing(point.error_share, percent));
        cells.extend(if is_alone {
            Default::default()
        } else {
            [ratio(point.ratio), json_name(point.verdict)]
        });
        cells.push(if own_marks.is_empty() {
            String::new()
        } else {
            format!("[{}]", own_marks.join(","))
        });
        cells
    };
    let header = ["Ok/s", "p50", "p95", "p99", "Errors", "Ratio", "Verdict", ""];
    let rates: Vec<f64> = points.iter().map(|point| point.ok_per_sec.mean.unwrap_or(0.0)).collect();
    by_point(study, header, points.iter().map(|point| (*point, row(point))).collect())
        .with_bars("Ok/s", BAR_WIDTH, &rates)
}

fn against_baseline(study: &StudyResult, points: &[&Point]) -> Option<Table> {
    let row = |point: &Point| {
        let gate = point.regression_outcome().map_or("", outcome);
        (point.p50_ratio.value.is_some() || !gate.is_empty())
            .then(|| vec![ratio(point.p50_ratio), ratio(point.p99_ratio), gate.into()])
    };
    let rows: Vec<_> = points.iter().filter_map(|point| Some((*point, row(point)?))).collect();
    (!rows.is_empty())
        .then(|| by_point(study, ["p50 / baseline's", "p99 / baseline's", "Gate"], rows))
}

fn latencies(study: &StudyResult, points: &[&Point]) -> Table {
    const SHOWN: [&str; 7] = ["min", "p50", "p75", "p90", "p99.9", "max", "mean"];
    let row = |point: &Point| {
        let figures =
            point.latency_ms.figures().into_iter().filter(|(name, _)| SHOWN.contains(name));
        [point.runs.to_string()]
            .into_iter()
            .chain(figures.map(|(_, value)| latency(value)))
            .collect()
    };
    by_point(
        study,
        ["Runs"].into_iter().chain(SHOWN),
        points.iter().map(|point| (*point, row(point))).collect(),
    )
}

fn servers(study: &StudyResult, points: &[&Point]) -> Option<Table> {
    let usages =
        || points.iter().flat_map(|point| point.server.iter().map(move |usage| (*point, usage)));
    let needs_names = usages().any(|(point, usage)| usage.name != point.target);
    let rows: Vec<_> = usages()
        .map(|(point, usage)| {
            let name = if needs_names { usage.name.clone() } else { String::new() };
            (point, [name].into_iter().chain(server::cells(usage)).collect())
        })
        .collect();
    (!rows.is_empty()).then(|| by_point(study, ["Watched"].into_iter().chain(server::HEADER), rows))
}

fn costs(costs: &[Cost]) -> Option<Table> {
    let mut table = Table::new(1, ["Target", "Price a month", "Sum of peak ok/s", "Price / sum"]);
    for cost in costs {
        table.push([
            cost.target.clone(),
            format!("{:.2}", cost.price),
            or_missing(cost.summed_ok_per_sec, grouped),
            or_missing(cost.price_per_rate, significant),
        ]);
    }
    (!costs.is_empty()).then_some(table)
}

fn legend(study: &StudyResult) -> Vec<String> {
    let runs = || study.points.iter().map(|point| point.runs).filter(|runs| *runs > 0);
    let mut lines = vec![match runs().min().zip(runs().max()) {
        None => "No run gave figures.".into(),
        Some((_, 1)) => "With one run for each row there are no intervals, so no verdict.".into(),
        Some((least, most)) => {
            let from = if least < most { format!("{least} to ") } else { String::new() };
            let runs = counted(most as u64, "run");
            let is_paired = study.planned_runs.is_some()
                && study.runs.iter().all(|run| run.turn.is_some())
                && study.points.iter().any(|point| point.verdict != Verdict::Baseline);
            let paired = if is_paired { ", compared round by round" } else { "" };
            format!("Each row pools {from}{runs}{paired}. ± and (low-high) are 95% intervals.")
        }
    }];
    if study.points.iter().any(|point| point.ratio_of == Speed::P50) {
        let paced = || study.points.iter().filter(|point| point.level.rate.is_some());
        let by_errors =
            paced().any(|point| point.ratio_of != Speed::P50 && point.p50_ratio.value.is_some());
        let or = if by_errors { " Where ok requests fell short, it may compare ok/s." } else { "" };
        lines.push(format!(
            "At a fixed rate the ratio is the baseline's p50 over the row's, so below 1 is slower.{or}"
        ));
    }
    let most_cut_off =
        study.points.iter().filter_map(|point| point.cut_off_share).fold(0.0, f64::max);
    if most_cut_off > 0.1 {
        lines.push(format!(
            "Ok/s may be low by up to {:.0}%, since a request takes that share of a run: lengthen -d.",
            most_cut_off * 100.0
        ));
    }
    if has(&study.warnings, WarningCode::MixedTools) {
        lines.push("Different tools made these runs, so the ratios compare the tools too.".into());
    }
    lines
}
