//! From a study's runs to its points and summaries.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::point::pool;
use super::pooled::Pooled;
use super::regression::{self, RegressionLimit};
use super::samples::Figure;
use super::{comparison, group_by, has, likeness, sequence, sum, targets, usage};
use crate::results::{
    FileError, Level, Point, RequirementCheck, StudyResult, StudyRun, Verdict, Warning, WarningCode,
};

/// Works out the points, summaries, costs and warnings of a study from its runs and prices, and
/// holds it to `limits`.
pub fn conclude(study: &mut StudyResult, limits: &[RegressionLimit]) -> Result<(), FileError> {
    sum::sum_short_runs(&mut study.runs)?;
    let (limits, is_one_sweep) = (regression::with_implied(limits), study.planned_runs.is_some());
    let by_target = group_by(&study.runs, |run| &run.target);
    let names: Vec<&str> = by_target.iter().map(|runs| runs[0].target.as_str()).collect();
    let mut points = Vec::new();
    let mut summaries = Vec::new();
    let order: HashMap<&str, usize> = names.iter().copied().zip(0..).collect();
    let if_dead = unmet(&study.runs);
    for runs in group_by(&study.runs, |run| &run.case) {
        let mut series = (group_by(runs, |run| &run.target).iter())
            .map(|runs| series(runs, &if_dead, is_one_sweep))
            .collect::<Result<Vec<_>, _>>()?;
        series.sort_by_key(|series| order[series[0].point.target.as_str()]);
        mark_unequal_keepalive(&mut series);
        compare_to_baseline(&mut series, &names, &limits, study);

        let mut case = Vec::new();
        for own in series {
            let mut own = Vec::from_iter(own.into_iter().map(|pooled| pooled.point));
            if let Some(variant) = study.matrix.get(&own[0].target) {
                own.iter_mut().for_each(|point| point.parameters = variant.parameters.clone());
            }
            let is_grid = targets::is_grid(&own, is_one_sweep);
            let count = |point: &Point| point.level.connections.filter(|_| is_grid);
            for mut line in group_by(own, count) {
                usage::take_below_knee(&mut line);
                summaries.push(targets::summarise(&line, count(&line[0]), &study.prices));
                case.extend(line);
            }
        }
        case.sort_by(|a, b| rising(&a.level, &b.level));
        points.extend(case);
    }
    study.costs = targets::costs(&names, &summaries, &study.prices);
    // A study that is concluded again, against another baseline, has them already.
    let concluded = [WarningCode::MixedTools, WarningCode::UnequalKeepalive];
    study.warnings.retain(|warning| !concluded.contains(&warning.code));
    study.warnings.extend(mixed_tools(&study.runs).into_iter().chain(keepalive_warning(&points)));
    study.regression = regression::summarise(&points, &limits);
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
    (a.rate, a.rate_end, a.connections)
        .partial_cmp(&(b.rate, b.rate_end, b.connections))
        .unwrap_or(Ordering::Equal)
}

/// One target's points in one case, by rising load.
fn series<'a>(
    runs: &[&'a StudyRun],
    if_dead: &[RequirementCheck],
    is_one_sweep: bool,
) -> Result<Vec<Pooled<'a>>, FileError> {
    let levels = group_by(runs.iter().copied(), |run| run.record.level().key());
    let mut series = levels
        .iter()
        .map(|runs| pool(runs, if_dead, is_one_sweep))
        .collect::<Result<Vec<_>, _>>()?;
    series.sort_by(|a, b| rising(&a.point.level, &b.point.level));
    Ok(series)
}

/// `series` are those of one case, and `names` the study's targets, each with the baseline first.
fn compare_to_baseline(
    series: &mut [Vec<Pooled>],
    names: &[&str],
    limits: &[RegressionLimit],
    study: &StudyResult,
) {
    let is_unfinished = study.interrupted || has(&study.warnings, WarningCode::PartialResult);
    let has_baseline = series[0][0].point.target == names[0];
    let (baseline, others) = series.split_at_mut(usize::from(has_baseline));
    let baseline = baseline.first_mut().map_or(&mut [][..], Vec::as_mut_slice);
    baseline.iter_mut().for_each(|row| row.point.warnings.extend(sequence::trend(row, None)));
    let mut met = HashSet::new();
    for own in others {
        let has_one_level = own.len() == 1;
        for row in own {
            let place = counterpart(baseline, row, has_one_level);
            met.insert((place, row.point.target.clone()));
            let base = place.map(|place| &baseline[place]);
            row.point.warnings.extend(sequence::trend(row, base));
            if let Some(base) = base {
                compare(row, base, study.planned_runs.is_some());
            }
            row.point.regression = regression::judge(row, base, limits, is_unfinished);
        }
    }
    for (place, Pooled { point, .. }) in baseline.iter_mut().enumerate() {
        point.verdict = Verdict::Baseline;
        point.ratio.value = point.ok_per_sec.mean.filter(|mean| *mean > 0.0).map(|_| 1.0);
        let absent =
            names[1..].iter().filter(|name| !met.contains(&(Some(place), name.to_string())));
        if !limits.is_empty() {
            point.regression = absent.map(|name| regression::missing(name)).collect();
        }
    }
}

/// A point is held against the baseline's at the same level. Two targets of one point each are
/// compared whatever their levels, since some tools do not record theirs.
fn counterpart(baseline: &[Pooled], row: &Pooled, has_one_level: bool) -> Option<usize> {
    let one_each = has_one_level && baseline.len() == 1;
    baseline.iter().position(|base| one_each || base.point.level == row.point.level)
}

/// The targets of one sweep differ only as their user chose, so their settings are not in doubt.
fn compare(row: &mut Pooled, base: &Pooled, is_one_sweep: bool) {
    let settings = if is_one_sweep { None } else { likeness::settings(row, base) };
    let statuses = likeness::statuses(row, base);
    if statuses.is_some() {
        row.point.verdict = Verdict::Unlike;
    } else {
        (row.point.ratio_of, row.point.ratio, row.point.verdict) = comparison::speed(row, base);
        row.point.p50_ratio = comparison::latency(row, base, Figure::P50);
        row.point.p99_ratio = comparison::latency(row, base, Figure::P99);
    }
    let replies = statuses.or_else(|| likeness::sizes(row, base));
    for (code, message) in
        [(WarningCode::UnlikeRuns, settings), (WarningCode::RepliesDiffer, replies)]
    {
        row.point.warnings.extend(message.map(|message| Warning::new(code, message)));
    }
}

fn mark_unequal_keepalive(series: &mut [Vec<Pooled>]) {
    for level in group_by(series.iter_mut().flatten(), |pooled| pooled.point.level.key()) {
        let Some(keeper) = level.iter().find(|pooled| pooled.kept_alive() == Some(true)) else {
            continue;
        };
        let message = format!(
            "it opened a connection for most requests and {} kept them alive, so the ratio includes connecting; \
             turn keep-alive on in both servers, or use --no-keepalive",
            keeper.point.target
        );
        for pooled in level.into_iter().filter(|pooled| pooled.kept_alive() == Some(false)) {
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
