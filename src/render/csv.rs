//! One row for each point, with unrounded figures. One that does not exist is an empty cell.

use super::cells::{outcome, parameter, parameter_names};
use super::printable;
use super::sentences::covers;
use super::units::json_name;
use crate::results::{
    DEFAULT_CASE, Document, Estimate, Level, Point, RunResult, ServerUsage, Step, StudyResult,
    TargetSearch, Verdict,
};

/// Each cell with its column's name.
type Row = Vec<(String, String)>;

/// Any result as CSV: a row for a run, for each point of a study, or for each step of a search.
pub fn csv(document: &Document) -> String {
    let rows: Vec<Row> = match document {
        Document::Run(run) => vec![of_run(run, Row::new())],
        Document::Study(study) => {
            let watched = study.points.iter().map(|point| point.server.len()).max().unwrap_or(0);
            let parameters = parameter_names(study);
            let rows = study.points.iter().flat_map(with_steps).map(|(step, point)| {
                let mut more = comparison(&point, study, step);
                more.extend(parameters.iter().map(|name| {
                    let column = format!("matrix_{}", printable(name));
                    match point.parameters.get(*name).filter(|value| value.is_number()) {
                        None => words(&column, &parameter(&point, name)),
                        number => figure(&column, number),
                    }
                }));
                row(&point, more, watched)
            });
            rows.collect()
        }
        Document::Searches(all) => all.searches.iter().map(of_search).collect(),
        Document::Search(search) => search
            .steps
            .iter()
            .zip(&search.runs)
            .map(|(step, run)| of_run(run, result(step)))
            .collect(),
    };
    let blank = row(&Point::default(), Row::new(), 0);
    let header = rows.iter().max_by_key(|row| row.len()).unwrap_or(&blank);
    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut write = |cells: Vec<&str>| writer.write_record(cells).expect("rows are of one length");
    write(header.iter().map(|(name, _)| name.as_str()).collect());
    for row in &rows {
        let cell = |column| row.get(column).map_or("", |(_, cell): &(_, String)| cell.as_str());
        write((0..header.len()).map(cell).collect());
    }
    let bytes = writer.into_inner().expect("a vector takes every write");
    String::from_utf8(bytes).expect("every cell is text")
}

fn words(name: &str, text: &str) -> (String, String) {
    (name.into(), as_text(text))
}

/// A spreadsheet would run a cell that starts like a formula.
pub fn as_text(text: &str) -> String {
    let text = printable(text);
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{guard}{text}")
}

fn figure(name: &str, value: Option<impl ToString>) -> (String, String) {
    (name.into(), value.map(|value| value.to_string()).unwrap_or_default())
}

fn of_run(run: &RunResult, more: Row) -> Row {
    let point = Point {
        target: run.label.clone(),
        case: DEFAULT_CASE.into(),
        level: Level::from(&run.plan),
        runs: 1,
        ok_per_sec: Estimate { mean: run.ok_per_sec, ..Estimate::default() },
        latency_ms: run.latency_ms,
        errors: Some(run.requests.errors()),
        error_share: run.requests.error_share(),
        server: run.server.clone(),
        warnings: run.warnings.clone(),
        ..Point::default()
    };
    let mut cells = vec![
        figure("rate_end_per_sec", run.plan.rate_end),
        figure("elapsed_s", Some(run.elapsed_s)),
        figure("requests_per_sec", run.requests_per_sec),
        figure("completed_requests", Some(run.requests.completed)),
        figure("ok_requests", Some(run.requests.ok)),
        figure("ttfb_p50_ms", run.ttfb_ms.p50),
        figure("ttfb_p99_ms", run.ttfb_ms.p99),
    ];
    cells.extend(more);
    row(&point, cells, run.server.len())
}

/// The columns that every result has, then `more`, then those of `watched` processes.
fn row(point: &Point, more: Row, watched: usize) -> Row {
    let mut row = vec![
        words("target", &point.target),
        words("case", &point.case),
        figure("connections", point.level.connections),
        figure("rate_per_sec", point.level.rate),
        figure("runs", Some(point.runs)),
        figure("ok_per_sec", point.ok_per_sec.mean),
        figure("ok_per_sec_low", point.ok_per_sec.low),
        figure("ok_per_sec_high", point.ok_per_sec.high),
    ];
    row.extend(
        (point.latency_ms.figures().into_iter())
            .map(|(name, value)| figure(&format!("{}_ms", name.replace('.', "_")), value)),
    );
    let codes: Vec<String> =
        point.warnings.iter().map(|warning| warning.code.to_string()).collect();
    row.extend([
        figure("errors", point.errors),
        figure("errors_percent", point.error_share.map(|share| share * 100.0)),
        words("warnings", &codes.join(" ")),
    ]);
    row.extend(more);
    row.extend((0..watched).flat_map(|index| usage(index, point.server.get(index))));
    row
}

/// The point, and then each step of its scenario as a point that is compared with nothing.
fn with_steps(point: &Point) -> impl Iterator<Item = (Option<&str>, Point)> {
    let steps = point.steps.iter().map(|(name, step)| {
        let own = Point {
            target: point.target.clone(),
            case: point.case.clone(),
            parameters: point.parameters.clone(),
            level: point.level,
            runs: point.runs,
            ok_per_sec: Estimate { mean: step.ok_per_sec, ..Estimate::default() },
            latency_ms: step.latency_ms,
            errors: Some(step.errors),
            error_share: step.error_share,
            ..Point::default()
        };
        (Some(name.as_str()), own)
    });
    [(None, point.clone())].into_iter().chain(steps)
}

fn comparison(point: &Point, study: &StudyResult, step: Option<&str>) -> Row {
    let is_compared = point.ratio.value.is_some() && point.verdict != Verdict::Baseline;
    let summary = study.targets.iter().find(|summary| covers(summary, point) && step.is_none());
    vec![
        figure("ratio", point.ratio.value),
        figure("ratio_low", point.ratio.low),
        figure("ratio_high", point.ratio.high),
        figure("ratio_bound", point.ratio.bound.map(json_name)),
        figure("verdict", step.is_none().then(|| json_name(point.verdict))),
        figure("price_per_month", study.prices.get(&point.target)),
        figure("cost_per_million_at_peak", summary.and_then(|summary| summary.cost_per_million)),
        figure("ratio_of", is_compared.then(|| json_name(point.ratio_of))),
        figure("p50_ratio", point.p50_ratio.value),
        figure("p50_ratio_low", point.p50_ratio.low),
        figure("p50_ratio_high", point.p50_ratio.high),
        figure("p99_ratio", point.p99_ratio.value),
        figure("p99_ratio_low", point.p99_ratio.low),
        figure("p99_ratio_high", point.p99_ratio.high),
        figure("rate_end_per_sec", point.level.rate_end),
        figure("regression", point.regression_outcome().map(outcome)),
        words("step", step.unwrap_or_default()),
        words("version", study.versions.get(&point.target).map_or("", String::as_str)),
    ]
}

fn of_search(row: &TargetSearch) -> Row {
    let (search, latency) = (&row.search, row.search.answer().map(|run| run.latency_ms));
    let parameters = serde_json::to_string(&row.parameters).expect("every key is a string");
    vec![
        words("target", &row.target),
        words("case", &row.case),
        words("parameters", if row.parameters.is_empty() { "" } else { &parameters }),
        figure("max_rate", search.max_rate),
        figure("failing_rate", search.failing_rate),
        figure("confirmed", Some(search.confirmed)),
        figure("limited_by", search.limited_by.map(json_name)),
        figure("p50_ms", latency.and_then(|latency| latency.p50)),
        figure("p99_ms", latency.and_then(|latency| latency.p99)),
        figure("ratio", row.ratio.value),
        figure("ratio_low", row.ratio.low),
        figure("ratio_high", row.ratio.high),
        words("verdict", &json_name(row.verdict)),
    ]
}

fn result(step: &Step) -> Row {
    vec![figure("passed", Some(step.passed)), words("failures", &step.failures.join("; "))]
}

fn usage(index: usize, usage: Option<&ServerUsage>) -> [(String, String); 6] {
    let number = if index == 0 { String::new() } else { (index + 1).to_string() };
    let name = |column: &str| format!("server{number}_{column}");
    [
        words(&name("name"), usage.map_or("", |of| &of.name)),
        figure(&name("cpu_percent"), usage.and_then(|of| Some(of.cpu_share? * 100.0))),
        figure(&name("cpu_ms_per_request"), usage.and_then(|of| of.cpu_ms_per_request)),
        figure(&name("peak_memory_bytes"), usage.and_then(|of| of.peak_memory_bytes)),
        figure(&name("memory_per_worker_bytes"), usage.and_then(|of| of.memory_per_worker_bytes)),
        figure(&name("processes"), usage.map(|of| of.processes)),
    ]
}
