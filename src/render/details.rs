//! The tables of `--details`.

use super::histogram;
use super::table::Table;
use super::units::{json_name, millis, or_missing, per_second, percent, significant};
use crate::metrics::{Distribution, ErrorKind, Summary, Timing};
use crate::results::{FileError, RunResult, StepResult};

/// Every table that has rows.
pub fn tables(run: &RunResult) -> Result<Vec<Table>, FileError> {
    let histogram = histogram::table(&Distribution::decode(&run.histograms.latency_ns)?);
    let mut tables = essentials(run);
    tables.extend(with_rows([histogram, connections(run), generator(run)]));
    Ok(tables)
}

/// The tables that a page or a Markdown file has without `--details`.
pub fn essentials(run: &RunResult) -> Vec<Table> {
    let tables =
        [outcomes, steps, stages, addresses, step_outcomes, statuses, error_causes, percentiles];
    with_rows(tables.map(|table| table(run)))
}

fn with_rows(tables: impl IntoIterator<Item = Table>) -> Vec<Table> {
    tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
}

pub fn status_name(status: u16) -> String {
    let reason = http::StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason());
    reason.map_or_else(|| status.to_string(), |reason| format!("{status} {reason}"))
}

fn share(count: u64, whole: u64) -> String {
    or_missing((whole > 0).then(|| count as f64 / whole as f64), percent)
}

fn outcomes(run: &RunResult) -> Table {
    let requests = run.requests;
    let mut table = Table::new(1, ["Requests", "Count", "Of started", "Per second"]);
    let always = [
        ("started", requests.started),
        ("ok", requests.ok),
        ("not ok", requests.not_ok()),
        ("failed", requests.failed),
        ("unfinished", requests.unfinished),
    ];
    let if_any = [("unsent", requests.unsent), ("resent", requests.resent)];
    for (name, count) in
        always.into_iter().chain(if_any.into_iter().filter(|(_, count)| *count > 0))
    {
        let per_sec = per_second(count, run.elapsed_s);
        table.push([
            name.into(),
            count.to_string(),
            share(count, requests.started),
            or_missing(per_sec, significant),
        ]);
    }
    table
}

/// What the rows of a run's `steps` are.
fn step_heading(run: &RunResult) -> &'static str {
    if run.plan.urls.is_some() { "URL" } else { "Step" }
}

/// The tables that split the run into parts. They show without `--details`.
pub fn parts(run: &RunResult) -> Vec<Table> {
    with_rows([steps, stages, addresses].map(|table| table(run)))
}

fn steps(run: &RunResult) -> Table {
    part_table(step_heading(run), run.steps.iter().map(|(name, step)| (name.clone(), step)))
}

fn stages(run: &RunResult) -> Table {
    let ran = run.stages.iter().filter(|stage| stage.duration_s > 0.0);
    part_table("Stage", ran.map(|stage| (stage.stage.clone(), &stage.figures)))
}

fn addresses(run: &RunResult) -> Table {
    part_table("Address", run.addresses.iter().map(|(address, part)| (address.to_string(), part)))
}

fn part_table<'a>(title: &str, parts: impl Iterator<Item = (String, &'a StepResult)>) -> Table {
    let headings = ["Started", "Ok", "Errors", "Ok/s", "p50", "p95", "p99", "Max", "TTFB p99"];
    let mut table = Table::new(1, [title].into_iter().chain(headings));
    for (name, step) in parts {
        let (requests, latency) = (step.requests, step.latency_ms);
        let counts =
            [requests.started, requests.ok, requests.errors()].map(|count| count.to_string());
        let times = [latency.p50, latency.p95, latency.p99, latency.max, step.ttfb_ms.p99]
            .map(|time| or_missing(time, millis));
        table.push(
            [name]
                .into_iter()
                .chain(counts)
                .chain([or_missing(step.ok_per_sec, significant)])
                .chain(times),
        );
    }
    table
}

fn step_outcomes(run: &RunResult) -> Table {
    let mut table = Table::new(2, [step_heading(run), "Outcome", "Count"]);
    for (name, step) in &run.steps {
        let statuses =
            step.status.iter().map(|(status, count)| (format!("status {status}"), count));
        let not_ok = step
            .not_ok
            .iter()
            .map(|(reason, count)| (format!("not ok: {}", reason.describe()), count));
        let failed = step
            .errors
            .causes
            .iter()
            .map(|(cause, count)| (format!("failed: {}", cause.describe()), count));
        for (outcome, count) in statuses.chain(not_ok).chain(failed) {
            table.push([name.clone(), outcome, count.to_string()]);
        }
    }
    table
}

fn statuses(run: &RunResult) -> Table {
    let mut table = Table::new(1, ["Status", "Count", "Of completed"]);
    for (status, count) in &run.status {
        table.push([
            status_name(*status),
            count.to_string(),
            share(*count, run.requests.completed),
        ]);
    }
    table
}

fn error_causes(run: &RunResult) -> Table {
    let mut table = Table::new(2, ["Error", "Cause", "Count"]);
    for (cause, count) in &run.errors.causes {
        let kind = match cause.kind() {
            ErrorKind::Connect => "connect",
            ErrorKind::Write => "write",
            ErrorKind::Read => "read",
            ErrorKind::Timeout => "timeout",
        };
        table.push([kind, cause.describe(), &count.to_string()]);
    }
    table
}

fn percentiles(run: &RunResult) -> Table {
    let is_shown = |(timing, _, summary): &(Timing, &str, Summary)| match timing {
        Timing::Latency => true,
        Timing::Service => run.plan.rate.is_some(),
        _ => summary.max.is_some(),
    };
    let columns: Vec<(&str, Summary)> = (run.timings.all().into_iter().filter(is_shown))
        .map(|(_, title, summary)| (title, summary))
        .chain(run.tls.as_ref().map(|tls| ("TLS handshake", tls.handshake_ms)))
        .collect();
    let mut table =
        Table::new(1, std::iter::once("Percentile").chain(columns.iter().map(|(name, _)| *name)));
    for (row, (name, _)) in run.latency_ms.figures().into_iter().enumerate() {
        let cells = columns.iter().map(|(_, summary)| or_missing(summary.figures()[row].1, millis));
        table.push(std::iter::once(name.to_owned()).chain(cells));
    }
    table
}

fn connections(run: &RunResult) -> Table {
    let counts = run.connections;
    let mut table = Table::new(1, ["Connections", ""]);
    for (name, count) in
        [("requested", counts.requested), ("opened", counts.opened), ("served", counts.served)]
    {
        table.push([name, &count.to_string()]);
    }
    if let Some(http2) = run.http2 {
        table.push(["HTTP/2 streams on each", &http2.streams.to_string()]);
    }
    if let Some(tls) = &run.tls {
        table.push(["TLS version", &tls.version]);
        table.push(["TLS cipher", &tls.cipher]);
        tls.group.iter().for_each(|group| table.push(["TLS key exchange", group]));
        table.push(["TLS sessions resumed", &format!("{} of {}", tls.resumed, tls.handshakes)]);
        table.push(["certificate verified", if tls.verified { "yes" } else { "no" }]);
    }
    table
}

fn generator(run: &RunResult) -> Table {
    let generator = &run.generator;
    let mut table = Table::new(1, ["Generator", ""]);
    let busiest = generator
        .workers
        .iter()
        .map(|load| load.cpu_s)
        .reduce(f64::max)
        .filter(|_| run.elapsed_s > 0.0);
    table.push(["I/O driver".into(), or_missing(generator.io, json_name)]);
    table.push(["CPU time".into(), millis(generator.cpu_s * 1000.0)]);
    table.push([
        "CPU per request".into(),
        or_missing(generator.cpu_us_per_request, |micros| millis(micros / 1000.0)),
    ]);
    table.push([
        "CPU of the busiest thread".into(),
        or_missing(busiest, |cpu_s| percent(cpu_s / run.elapsed_s)),
    ]);
    table
}
