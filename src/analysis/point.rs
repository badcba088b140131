//! The repeats of one target, case and load level, as one point.

use super::statistics::{estimate, mean};
use super::{contention, group_by, has, usage};
use crate::results::{
    Distribution, FileError, Point, Record, RequirementCheck, RunResult, ServerUsage, StudyRun,
    Summary, Tool, Warning, WarningCode,
};

/// A point, with the runs behind it.
pub struct Pooled<'a> {
    pub point: Point,
    pub records: Vec<&'a Record>,
}

impl Pooled<'_> {
    /// One figure of each run that has it.
    pub fn each<T>(&self, figure: impl Fn(&Record) -> Option<T>) -> Vec<T> {
        self.records.iter().filter_map(|record| figure(record)).collect()
    }

    pub fn has(&self, code: WarningCode) -> bool {
        has(&self.point.warnings, code)
    }

    /// Whether the load had a fixed rate. wrk2's has one, which its report does not give.
    pub fn is_paced(&self) -> bool {
        self.point.level.rate.is_some() || self.records.iter().any(|run| run.tool() == Tool::Wrk2)
    }

    pub fn kept_alive(&self) -> Option<bool> {
        self.each(Record::kept_alive).into_iter().min()
    }
}

/// `runs` is not empty. `if_dead` are the verdicts on a run that died.
pub fn pool<'a>(
    runs: &[&'a StudyRun],
    if_dead: &[RequirementCheck],
) -> Result<Pooled<'a>, FileError> {
    let records: Vec<&Record> = runs.iter().map(|run| &run.record).collect();
    let whole: Vec<&RunResult> = records.iter().filter_map(|record| record.whole()).collect();
    let rates: Vec<f64> = records.iter().filter_map(|record| record.ok_per_sec()).collect();
    let errors = (records.iter().filter_map(|record| record.errors()))
        .reduce(|a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1)));
    let point = Point {
        target: runs[0].target.clone(),
        case: runs[0].case.clone(),
        level: records[0].level(),
        runs: rates.len(),
        ok_per_sec: estimate(&rates),
        latency_ms: latency(&records)?,
        errors: errors.map(|(errors, _)| errors),
        error_share: (errors.filter(|(_, ended)| *ended > 0))
            .map(|(errors, ended)| errors as f64 / ended as f64),
        cut_off_share: mean(&whole.iter().filter_map(|run| cut_off_share(run)).collect::<Vec<_>>()),
        server: server(&whole),
        warnings: warnings(&records),
        requirements: requirements(&records, if_dead),
        ..Point::default()
    };
    Ok(Pooled { point, records })
}

/// About how much of a closed loop's rate is lost with the requests in flight at its end.
///
/// One that only stood in a queue is no loss, since the server was busy with others. A run starts
/// with nothing in flight, so its quickest reply shows how long a request takes without a queue.
fn cut_off_share(run: &RunResult) -> Option<f64> {
    let requests = run.requests;
    let in_flight = requests.unfinished as f64 / requests.started.max(1) as f64;
    let in_service = run.latency_ms.min? / 1000.0 / run.elapsed_s;
    (run.plan.rate.is_none() && requests.completed > 0).then(|| in_flight.min(in_service))
}

/// Percentiles cannot be averaged. Samples are merged, and without them one run stands for all.
fn latency(records: &[&Record]) -> Result<Summary, FileError> {
    let mut measured: Vec<(f64, &Record)> =
        records.iter().filter_map(|record| Some((record.ok_per_sec()?, *record))).collect();
    let whole: Option<Vec<&RunResult>> =
        measured.iter().map(|(_, record)| record.whole()).collect();
    if let Some(runs) = whole.filter(|runs| runs.len() > 1) {
        let mut merged = Distribution::default();
        for run in runs {
            merged.merge(&Distribution::decode(&run.histograms.latency_ns)?);
        }
        return Ok(merged.summary());
    }
    measured.sort_by(|a, b| a.0.total_cmp(&b.0));
    let median = measured.get(measured.len().saturating_sub(1) / 2);
    Ok(median.map(|(_, record)| record.latency_ms()).unwrap_or_default())
}

/// A row's `cpu_s` is that of one run.
fn server(runs: &[&RunResult]) -> Vec<ServerUsage> {
    let mut pooled = usage::pool(runs);
    for tree in &mut pooled {
        let watched = runs.iter().flat_map(|run| &run.server).filter(|it| it.name == tree.name);
        tree.cpu_s /= watched.count() as f64;
    }
    pooled
}

fn warnings(records: &[&Record]) -> Vec<Warning> {
    let all = records.iter().flat_map(|record| record.warnings());
    let mut warnings: Vec<Warning> = group_by(all, |warning| warning.code as u8)
        .iter()
        .map(|same| among(records, same[0]))
        .collect();
    // Runs that are too short to be judged alone are judged together.
    let mut pooled =
        contention::warnings(&Vec::from_iter(records.iter().filter_map(|run| run.whole())));
    pooled.retain(|warning| !has(&warnings, warning.code));
    warnings.extend(pooled);
    if let [first, second, ..] =
        &group_by(records.iter().filter_map(|run| run.url()), |url| *url)[..]
    {
        let message = format!(
            "runs of {} and {} count as repeats of one target; if they are two, name each with NAME=FILE",
            first[0], second[0]
        );
        warnings.push(Warning::new(WarningCode::UnlikeRuns, message));
    }
    if records.iter().filter_map(|run| run.whole()).any(|run| run.interrupted || run.aborted) {
        let message = "a run was cut short, and counts like the others; repeat it";
        warnings.push(Warning::new(WarningCode::UnlikeRuns, message));
    }
    warnings
}

/// A warning's figures are one run's, where the point's are those of all.
fn among(records: &[&Record], first: &Warning) -> Warning {
    let warned = records.iter().filter(|record| has(record.warnings(), first.code)).count();
    let place = match (warned, records.len()) {
        (_, 1) => String::new(),
        (1, all) => format!("in 1 of {all} runs, "),
        (warned, all) => format!("in {warned} of {all} runs; in the first, "),
    };
    Warning::new(first.code, place + &first.message)
}

fn requirements(records: &[&Record], if_dead: &[RequirementCheck]) -> Vec<RequirementCheck> {
    let checks = records.iter().flat_map(|record| {
        let died = record.ok_per_sec().is_none() || has(record.warnings(), WarningCode::TargetDied);
        if died { if_dead } else { record.whole().map_or(&[][..], |run| &run.requirements) }
    });
    group_by(checks, |check| &check.requirement)
        .iter()
        .map(|checks| (*checks.iter().find(|check| !check.passed).unwrap_or(&checks[0])).clone())
        .collect()
}

/// Whether the server might have answered more ok requests than throng could ask for. One that
/// keeps throng busy with errors would not.
pub fn is_held_back(point: &Point) -> bool {
    has(&point.warnings, WarningCode::ClientLimit)
        || has(&point.warnings, WarningCode::GeneratorPaused)
        || has(&point.warnings, WarningCode::GeneratorBound)
            && point.error_share.is_none_or(|share| share < 0.5)
}
