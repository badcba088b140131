//! The runs of one target, case and load level, as one point.

use super::pooled::Pooled;
use super::samples::{self, BLOCKS, Figure, UNPAIRED_BLOCKS};
use super::statistics::{estimate, mean, widened};
use super::{contention, group_by, has, sequence, sum, usage};
use crate::metrics::Summary;
use crate::results::WarningCode::{GeneratorBound, GeneratorPaused, NoisyMachine, Unsettled};
use crate::results::{
    Estimate, FileError, Point, Record, RequirementCheck, RunResult, ServerUsage, StepFigures,
    StepResult, StudyRun, Warning, WarningCode,
};

/// These are about the machine. They hold for a row only if over a tenth of its runs had them.
const OCCASIONAL: [WarningCode; 4] = [GeneratorBound, GeneratorPaused, NoisyMachine, Unsettled];

pub fn has_died(record: &Record) -> bool {
    record.ok_per_sec().is_none() || has(record.warnings(), WarningCode::TargetDied)
}

/// `runs` is not empty. `if_dead` are the verdicts on a run that died.
pub fn pool<'a>(
    runs: &[&'a StudyRun],
    if_dead: &[RequirementCheck],
    is_one_sweep: bool,
) -> Result<Pooled<'a>, FileError> {
    let mut row = Pooled::new(Point::default(), runs.into(), is_one_sweep);
    let records: Vec<&Record> = row.records().collect();
    let whole: Vec<&RunResult> = records.iter().filter_map(|record| record.whole()).collect();
    let measured = || runs.iter().filter(|run| run.record.ok_per_sec().is_some());
    let sum = match whole[..] {
        _ if measured().any(|run| run.record.whole().is_none()) => None,
        [] => None,
        [only] => Some(only.clone()),
        _ => Some(sum::add_up(&whole)?),
    };
    let errors = (records.iter().filter_map(|record| record.errors()))
        .reduce(|a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1)));
    let blocks = if row.has_short_runs() { UNPAIRED_BLOCKS } else { BLOCKS };
    let cut_off_share = mean(&Vec::from_iter(runs.iter().filter_map(|run| cut_off_share(run))));
    row.point = Point {
        target: runs[0].target.clone(),
        case: runs[0].case.clone(),
        level: records[0].level(),
        runs: measured().map(|run| run.count()).sum(),
        ok_per_sec: match row.samples.is_empty() {
            true => estimate(&row.repeats(Figure::Throughput)),
            false => {
                let rate = samples::throughput(&Vec::from_iter(&row.samples), blocks);
                Estimate { high: widened(rate.mean, rate.high, 1.0, cut_off_share), ..rate }
            }
        },
        latency_ms: sum.as_ref().map_or_else(|| median_latency(&records), |sum| sum.latency_ms),
        errors: errors.map(|(errors, _)| errors),
        error_share: (errors.filter(|(_, ended)| *ended > 0))
            .map(|(errors, ended)| errors as f64 / ended as f64),
        cut_off_share,
        server: server(&whole, row.runs_made()),
        warnings: warnings(&row, &whole),
        steps: sum
            .iter()
            .flat_map(|sum| &sum.steps)
            .map(|(name, it)| (name.clone(), step(it)))
            .collect(),
        ..Point::default()
    };
    row.point.requirements = match sum.filter(|_| !row.samples.is_empty()) {
        None => requirements(&records, if_dead),
        Some(mut sum) => {
            let outage = sequence::outage(&row.samples, &sum).filter(|it| !row.has(it.code));
            row.point.warnings.extend(outage.into_iter().chain(sequence::carry_over(&row)));
            sum.warnings = row.point.warnings.clone();
            if records.iter().any(|run| has_died(run)) {
                if_dead.into()
            } else {
                sum::check_as(&whole, &sum)
            }
        }
    };
    Ok(row)
}

fn step(StepResult { ok_per_sec, latency_ms, requests, .. }: &StepResult) -> StepFigures {
    StepFigures {
        ok_per_sec: *ok_per_sec,
        latency_ms: *latency_ms,
        errors: requests.errors(),
        error_share: requests.error_share(),
    }
}

/// Up to how much of a run's rate is lost with the requests in flight at its end.
///
/// One that only stood in a queue is no loss, since the server was busy with others. A run starts
/// with nothing in flight, so its quickest reply shows how long a request takes without a queue.
/// At a fixed rate that the server keeps up with there is no queue, so the median shows it.
fn cut_off_share(saved: &StudyRun) -> Option<f64> {
    let run = saved.record.whole()?;
    let requests = run.requests;
    let in_flight = requests.unfinished as f64 / requests.started.max(1) as f64;
    let unqueued_ms = if run.plan.rate.is_some() { run.latency_ms.p50 } else { run.latency_ms.min };
    let in_service = unqueued_ms? / 1000.0 / run.elapsed_s * saved.count() as f64;
    (requests.completed > 0).then(|| in_flight.min(in_service))
}

/// Percentiles cannot be averaged, so without samples to merge one run stands for all.
fn median_latency(records: &[&Record]) -> Summary {
    let mut measured: Vec<(f64, &Record)> =
        records.iter().filter_map(|record| Some((record.ok_per_sec()?, *record))).collect();
    measured.sort_by(|a, b| a.0.total_cmp(&b.0));
    let median = measured.get(measured.len().saturating_sub(1) / 2);
    median.map(|(_, record)| record.latency_ms()).unwrap_or_default()
}

/// A row's `cpu_s` is that of one run, of the `made` that `runs` stand for.
fn server(runs: &[&RunResult], made: usize) -> Vec<ServerUsage> {
    let mut pooled = usage::pool(runs);
    pooled.iter_mut().for_each(|tree| tree.cpu_s /= made as f64);
    pooled
}

fn warnings(row: &Pooled, whole: &[&RunResult]) -> Vec<Warning> {
    let all = row.records().flat_map(Record::warnings);
    let mut warnings: Vec<Warning> = group_by(all, |warning| warning.code)
        .iter()
        .filter_map(|same| among(row, same[0]))
        .collect();
    // Runs that are too short to be judged alone are judged together.
    let mut pooled = contention::warnings(whole);
    pooled.retain(|warning| !has(&warnings, warning.code));
    warnings.extend(pooled);
    if let [first, second, ..] = &group_by(row.records().filter_map(Record::url), |url| *url)[..] {
        let message = format!(
            "runs of {} and {} count as repeats of one target; if they are two, name each with NAME=FILE",
            first[0], second[0]
        );
        warnings.push(Warning::new(WarningCode::UnlikeRuns, message));
    }
    if whole.iter().any(|run| run.interrupted || run.aborted) {
        let message = "a run was cut short, and counts like the others; repeat it";
        warnings.push(Warning::new(WarningCode::UnlikeRuns, message));
    }
    warnings
}

/// A warning's figures are one run's, where the point's are those of all.
fn among(row: &Pooled, first: &Warning) -> Option<Warning> {
    let warned = row.runs.iter().filter(|run| has(run.record.warnings(), first.code));
    let place = match (warned.map(|run| run.count()).sum::<usize>(), row.runs_made()) {
        _ if row.runs.len() == 1 => String::new(),
        (warned, all) if OCCASIONAL.contains(&first.code) && 10 * warned <= all => return None,
        (1, all) => format!("in 1 of {all} runs, "),
        _ if row.has_short_runs() => String::new(),
        (warned, all) => format!("in {warned} of {all} runs; in the first, "),
    };
    Some(Warning::new(first.code, place + &first.message))
}

/// For runs that were not made in rounds: each requirement, from a run that failed it if one did.
fn requirements(records: &[&Record], if_dead: &[RequirementCheck]) -> Vec<RequirementCheck> {
    let checks = records.iter().flat_map(|record| match record.whole() {
        _ if has_died(record) => if_dead,
        whole => whole.map_or(&[][..], |run| &run.requirements),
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
        || has(&point.warnings, GeneratorPaused)
        || has(&point.warnings, GeneratorBound) && point.error_share.is_none_or(|share| share < 0.5)
}
