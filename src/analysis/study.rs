//! From a study's runs to its points and summaries.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};

use super::point::{Pooled, compare, pool};
use super::{group_by, targets};
use crate::results::{
    FileError, Level, Point, RequirementCheck, StudyResult, StudyRun, Verdict, Warning, WarningCode,
};

/// Works out the points, summaries, costs and warnings of a study from its runs and prices.
pub fn conclude(study: &mut StudyResult) -> Result<(), FileError> {
    let by_target = group_by(&study.runs, |run| &run.target);
    let names: Vec<&str> = by_target.iter().map(|runs| runs[0].target.as_str()).collect();
    let mut points = Vec::new();
    let mut summaries = Vec::new();
    let order: HashMap<&str, usize> = names.iter().copied().zip(0..).collect();
    let if_dead = unmet(&study.runs);
    for runs in group_by(&study.runs, |run| &run.case) {
        let mut series = (group_by(runs, |run| &run.target).iter())
            .map(|runs| series(runs, &if_dead))
            .collect::<Result<Vec<_>, _>>()?;
        series.sort_by_key(|series| order[series[0].point.target.as_str()]);
        compare_to_baseline(&mut series, names[0]);
        mark_unequal_keepalive(&mut series);

        let series: Vec<Vec<Point>> = (series.into_iter())
            .map(|series| series.into_iter().map(|pooled| pooled.point).collect())
            .collect();
        summaries.extend(series.iter().map(|points| targets::summarise(points, &study.prices)));
        let mut case: Vec<Point> = series.into_iter().flatten().collect();
        case.sort_by(|a, b| rising(&a.level, &b.level));
        points.extend(case);
    }
    study.costs = targets::costs(&names, &summaries, &study.prices);
    study.warnings =
        mixed_tools(&study.runs).into_iter().chain(keepalive_warning(&points)).collect();
    (study.points, study.targets) = (points, summaries);
    Ok(())
}

/// Each requirement that any run was held to, as failed for want of a figure.
fn unmet(runs: &[StudyRun]) -> Vec<RequirementCheck> {
    let checks = runs.iter().filter_map(|run| run.record.whole()).flat_map(|run| &run.requirements);
    (group_by(checks, |check| &check.requirement).iter())
        .map(|same| RequirementCheck { measured: None, passed: false, ..same[0].clone() })
        .collect()
}

fn rising(a: &Level, b: &Level) -> Ordering {
    (a.rate, a.connections).partial_cmp(&(b.rate, b.connections)).unwrap_or(Ordering::Equal)
}

fn key(level: Level) -> (Option<u64>, Option<u64>) {
    (level.connections, level.rate.map(f64::to_bits))
}

/// One target's points in one case, by rising load.
fn series(runs: &[&StudyRun], if_dead: &[RequirementCheck]) -> Result<Vec<Pooled>, FileError> {
    let levels = group_by(runs.iter().copied(), |run| key(run.record.level()));
    let mut series =
        levels.iter().map(|runs| pool(runs, if_dead)).collect::<Result<Vec<_>, _>>()?;
    series.sort_by(|a, b| rising(&a.point.level, &b.point.level));
    Ok(series)
}

/// A point is held against the baseline's at the same level. Two targets of one point each are
/// compared whatever their levels, since some tools do not record theirs.
fn compare_to_baseline(series: &mut [Vec<Pooled>], baseline_name: &str) {
    let Some((baseline, others)) =
        series.split_first_mut().filter(|(first, _)| first[0].point.target == baseline_name)
    else {
        return;
    };
    for Pooled { point, .. } in baseline.iter_mut() {
        point.verdict = Verdict::Baseline;
        point.ratio.value = point.ok_per_sec.mean.filter(|mean| *mean > 0.0).map(|_| 1.0);
    }
    for series in others {
        let one_each = series.len() == 1 && baseline.len() == 1;
        for candidate in series {
            let level = candidate.point.level;
            let Some(base) = baseline.iter().find(|base| one_each || base.point.level == level)
            else {
                continue;
            };
            (candidate.point.ratio, candidate.point.verdict) = compare(candidate, base);
            let theirs = base.point.level;
            if level != theirs && level.connections.and(theirs.connections).is_some() {
                let message = "its load level is not the baseline's; run both at the same one";
                candidate.point.warnings.push(Warning::new(WarningCode::UnlikeRuns, message));
            }
        }
    }
}

fn mark_unequal_keepalive(series: &mut [Vec<Pooled>]) {
    for level in group_by(series.iter_mut().flatten(), |pooled| key(pooled.point.level)) {
        let Some(keeper) = level.iter().find(|pooled| pooled.kept_alive == Some(true)) else {
            continue;
        };
        let message = format!(
            "it opened a connection for most requests and {} kept them alive, so the ratio includes connecting; \
             turn keep-alive on in both servers, or use --no-keepalive",
            keeper.point.target
        );
        for pooled in level.into_iter().filter(|pooled| pooled.kept_alive == Some(false)) {
            pooled.point.warnings.push(Warning::new(WarningCode::UnequalKeepalive, &message));
        }
    }
}

/// It weakens the comparison as a whole, so the study carries it too.
fn keepalive_warning(points: &[Point]) -> Option<Warning> {
    points.iter().find_map(|point| {
        let Warning { code, message } =
            point.warnings.iter().find(|warning| warning.code == WarningCode::UnequalKeepalive)?;
        Some(Warning::new(*code, format!("{}: {message}", point.target)))
    })
}

fn mixed_tools(runs: &[StudyRun]) -> Option<Warning> {
    let tools: BTreeSet<_> = runs.iter().map(|run| run.record.tool()).collect();
    let names: Vec<String> = tools.iter().map(ToString::to_string).collect();
    let message = format!(
        "the runs come from different tools ({}), which differ in their own speed and in what they \
         count as latency and as an error; for a fair ratio, measure every target with one tool",
        names.join(", ")
    );
    (tools.len() > 1).then(|| Warning::new(WarningCode::MixedTools, message))
}
