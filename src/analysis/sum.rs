//! Runs that followed each other, as one run.

use super::requirements::check;
use super::warnings::warnings;
use super::{contention, group_by, has, usage};
use crate::metrics::{Connections, Snapshot, WorkerLoad};
use crate::plan::Requirement;
use crate::results::WarningCode::{
    ErrorResponses, FailedRequests, GeneratorBound, NoisyMachine, Outage, RateMissed, TargetDied,
    UnservedConnections,
};
use crate::results::{
    FileError, Generator, Interval, Record, RequirementCheck, RunResult, StudyRun, Turn, Warning,
    WarningCode,
};

/// These are about shares or totals, of which one short run says little. The sum is judged anew.
const OF_THE_SUM: [WarningCode; 6] =
    [GeneratorBound, NoisyMachine, ErrorResponses, FailedRequests, RateMissed, UnservedConnections];

/// The figures of `runs`, which is not empty, without warnings or intervals.
pub fn add_up(runs: &[&RunResult]) -> Result<RunResult, FileError> {
    let (first, mut total, mut workers) = (runs[0], Snapshot::default(), Vec::new());
    for run in runs {
        total.merge(&run.to_snapshot(total.elapsed())?);
        workers.resize(workers.len().max(run.generator.workers.len()), WorkerLoad::default());
        for (sum, load) in workers.iter_mut().zip(&run.generator.workers) {
            sum.cpu_s += load.cpu_s;
            sum.cpu_wait_s = load.cpu_wait_s.map(|wait| wait + sum.cpu_wait_s.unwrap_or(0.0));
            sum.paused_s += load.paused_s;
            sum.longest_pause_s = sum.longest_pause_s.max(load.longest_pause_s);
        }
    }
    // Each run opens its connections anew, and a pause can keep all of one run's waiting.
    let each = || runs.iter().map(|run| run.connections);
    let reconnects = each().map(|it| it.opened.saturating_sub(it.requested));
    total.connections = Connections {
        requested: first.connections.requested,
        opened: reconnects.fold(first.connections.requested, u64::saturating_add),
        served: each().map(|it| it.served).max().unwrap_or(0),
        starved: each().map(|it| it.starved).min().unwrap_or(0),
    };
    total.workers = workers;
    let steps: Vec<&str> = first.steps.keys().map(String::as_str).collect();
    Ok(RunResult {
        label: first.label.clone(),
        url: first.url.clone(),
        started_at: first.started_at.clone(),
        interrupted: runs.iter().any(|run| run.interrupted),
        aborted: runs.iter().any(|run| run.aborted),
        generator: Generator::new(first.generator.io, &total),
        environment: contention::usual_environment(runs),
        server: usage::pool(runs),
        ..RunResult::from_snapshot(first.plan.clone(), &total, &steps)
    })
}

/// Holds a sum to the requirements that its `parts` were given.
pub fn check_as(parts: &[&RunResult], sum: &RunResult) -> Vec<RequirementCheck> {
    let given = parts[0].requirements.iter().filter(|check| !check.implied);
    let given: Vec<Requirement> = given.filter_map(|it| it.requirement.parse().ok()).collect();
    check(&given, sum)
}

/// Replaces each row's short runs by their sum, so that hundreds of them make a small file. One in
/// which the server died or was out stays apart.
pub fn sum_short_runs(runs: &mut Vec<StudyRun>) -> Result<(), FileError> {
    let is_part = |run: &StudyRun| {
        let crashed = [TargetDied, Outage].iter().any(|code| has(run.record.warnings(), *code));
        !run.short_runs().is_empty() && run.record.whole().is_some() && !crashed
    };
    let rows = group_by(std::mem::take(runs).into_iter().enumerate(), |(place, run)| {
        let apart = (!is_part(run)).then_some(*place);
        (run.target.clone(), run.case.clone(), run.record.level().key(), apart)
    });
    for row in rows {
        let mut parts: Vec<StudyRun> = row.into_iter().map(|(_, run)| run).collect();
        runs.push(if parts.len() == 1 { parts.remove(0) } else { sum(&parts)? });
    }
    Ok(())
}

fn sum(parts: &[StudyRun]) -> Result<StudyRun, FileError> {
    let runs: Vec<&RunResult> = parts.iter().filter_map(|part| part.record.whole()).collect();
    let mut run = add_up(&runs)?;
    run.intervals = intervals(parts)?;
    let is_of_the_sum = |warning: &Warning| OF_THE_SUM.contains(&warning.code);
    let kept =
        (runs.iter().flat_map(|run| &run.warnings)).filter(|warning| !is_of_the_sum(warning));
    let kept = group_by(kept, |warning| warning.code).into_iter().map(|same| same[0].clone());
    let judged = warnings(&run).into_iter().filter(is_of_the_sum);
    run.warnings = judged.chain(kept).collect();
    run.requirements = check_as(&runs, &run);
    let turns = || parts.iter().flat_map(|part| &part.turn);
    let turn = turns().next().map(|first| Turn {
        took_s: turns().map(|turn| turn.took_s).sum(),
        short_runs: turns().flat_map(|turn| turn.short_runs.clone()).collect(),
        ..*first
    });
    let StudyRun { target, case, .. } = &parts[0];
    Ok(StudyRun { turn, ..StudyRun::new(target, case, Record::Whole(run.into())) })
}

/// The parts' intervals back to back. Runs under a second share one, until it is a second long.
fn intervals(parts: &[StudyRun]) -> Result<Vec<Interval>, FileError> {
    let (mut intervals, mut second) = (Vec::new(), Snapshot::default());
    let runs = Vec::from_iter(parts.iter().filter_map(|part| part.record.whole()));
    for (place, run) in runs.iter().enumerate() {
        if run.elapsed_s >= 1.0 || parts[place].count() > 1 {
            intervals.extend(run.intervals.iter().cloned());
        } else {
            second.merge(&run.to_snapshot(second.elapsed())?);
        }
        if second.elapsed().as_secs() >= 1 || place + 1 == runs.len() && second.span.is_some() {
            let users = run.intervals.last().and_then(|last| last.users);
            intervals.push(Interval { users, ..Interval::from(&std::mem::take(&mut second)) });
        }
    }
    let mut start_s = 0.0;
    for interval in &mut intervals {
        interval.start_s = start_s;
        start_s += interval.duration_s;
    }
    Ok(intervals)
}
