//! The finding that a report leads with.

use super::sentences::{at_level, findings, place};
use super::study::ratio;
use super::units::{counted, grouped, millis, percent, time_span};
use crate::analysis::group_by;
use crate::results::{Level, Point, RunResult, StudyResult, TargetSummary, Verdict};

pub fn of_run(run: &RunResult) -> String {
    let (name, requests) = (&run.label, run.requests);
    if requests.ok == 0 {
        let outcomes = [
            (requests.not_ok(), "got an error response"),
            (requests.failed, "failed"),
            (requests.unfinished, "had no answer at the end"),
        ];
        let outcomes = (outcomes.iter().filter(|(count, _)| *count > 0))
            .map(|(count, what)| format!(", {} {what}", grouped(*count as f64)));
        return format!(
            "{name} answered no request with an ok response: {} started{}.",
            grouped(requests.started as f64),
            outcomes.collect::<String>()
        );
    }
    // Quick error responses pull the percentiles down, so those must not pass for the ok requests'.
    let half =
        if requests.not_ok() > 0 { "with half of all responses, errors included," } else { "half" };
    let latency = (run.latency_ms.p50.zip(run.latency_ms.p99)).map(|(p50, p99)| {
        format!(", {half} within {} and 99% within {}", millis(p50), millis(p99))
    });
    let errors = match requests.error_share().filter(|share| *share > 0.0) {
        Some(share) => format!("{} of requests failed or were not ok.", percent(share)),
        None => "No errors.".into(),
    };
    format!(
        "{name} served {} ok requests a second for {} on {}{}. {errors}",
        grouped(run.ok_per_sec.unwrap_or_default()),
        time_span(run.elapsed_s),
        counted(run.plan.connections, "connection"),
        latency.unwrap_or_default(),
    )
}

fn peak(summary: &TargetSummary) -> f64 {
    summary.peak_ok_per_sec.unwrap_or_default()
}

fn peak_in_words(summary: &TargetSummary) -> String {
    let at_least = if summary.peak_is_bound { "at least " } else { "" };
    format!("{at_least}{}", grouped(peak(summary)))
}

/// Highest peak first.
fn ranked<'a>(summaries: impl IntoIterator<Item = &'a TargetSummary>) -> Vec<&'a TargetSummary> {
    let mut ranked: Vec<_> = summaries.into_iter().collect();
    ranked.sort_by(|a, b| peak(b).total_cmp(&peak(a)));
    ranked
}

pub fn of_study(study: &StudyResult) -> String {
    // A target whose runs all died has no peak, which is not a peak of 0.
    let (measured, dead): (Vec<_>, Vec<_>) =
        study.targets.iter().partition(|summary| summary.peak_ok_per_sec.is_some());
    let dead: Vec<String> = dead
        .iter()
        .map(|summary| place(&summary.target, &summary.case, Level::default()))
        .collect();
    let finding = of_ranked(study, ranked(measured));
    match dead.is_empty() {
        true => finding,
        false => format!("{finding} Every run of {} died.", dead.join(", ")),
    }
}

fn of_ranked(study: &StudyResult, all: Vec<&TargetSummary>) -> String {
    let cases = group_by(all.iter().copied(), |summary| &summary.case);
    match all[..] {
        [only] => {
            let is_own = |point: &&Point| point.target == only.target && point.case == only.case;
            findings(only, &study.points.iter().filter(is_own).collect::<Vec<_>>())
        }
        [] => "No run gave figures.".into(),
        [best, ..] if peak(best) <= 0.0 => "No request got an ok response.".into(),
        [best, .., worst] if all.iter().all(|other| other.target == best.target) => format!(
            "{} peaks at {} ok requests a second in the case {}, and at {} in {}.",
            best.target,
            peak_in_words(best),
            best.case,
            peak_in_words(worst),
            worst.case
        ),
        [best, next, ..] if cases.len() == 1 => format!(
            "{} reached {} ok requests a second{} and {} {} {}.{}",
            best.target,
            peak_in_words(best),
            if all.len() > 2 {
                format!(", the most of {} targets,", all.len())
            } else {
                String::new()
            },
            next.target,
            if all.len() > 2 { "came next with" } else { "reached" },
            peak_in_words(next),
            against_baseline(study, &all).unwrap_or_default()
        ),
        _ => {
            let winners = cases.iter().filter_map(|case| match case[..] {
                [best, next, ..] if peak(best) > peak(next) => Some(best),
                _ => None,
            });
            let mut wins = group_by(winners, |summary| &summary.target);
            wins.sort_by_key(|won| std::cmp::Reverse(won.len()));
            if wins.is_empty() {
                return format!(
                    "No target had a higher peak than the rest in any of {} cases.",
                    cases.len()
                );
            }
            let by_wins: Vec<_> = wins.iter().map(|won| won[0]).chain(all).collect();
            format!(
                "{} had the highest peak in {} of {} cases.{}",
                wins[0][0].target,
                wins[0].len(),
                cases.len(),
                against_baseline(study, &by_wins).unwrap_or_default()
            )
        }
    }
}

/// The verdicts on the first of `ranked` that is not the baseline. Peaks alone prove nothing.
fn against_baseline(study: &StudyResult, ranked: &[&TargetSummary]) -> Option<String> {
    let baseline = &study.points.iter().find(|point| point.verdict == Verdict::Baseline)?.target;
    let name = &ranked.iter().find(|summary| summary.target != *baseline)?.target;
    let own: Vec<&Point> = study.points.iter().filter(|point| point.target == *name).collect();
    let with = |verdict| own.iter().copied().filter(move |point| point.verdict == verdict);
    let (faster, slower) = (with(Verdict::Faster).count(), with(Verdict::Slower).count());
    let is_one_case = own.iter().all(|point| point.case == own[0].case);
    let share = |count| match own.len() {
        1 => String::new(),
        all => format!(" at {count} of {all} {}", if is_one_case { "loads" } else { "points" }),
    };
    let (verdict, word, count) = match (faster, slower) {
        (0, 0) if own.iter().all(|point| point.runs < 2) => {
            return Some(" Without repeats, that difference cannot be told from noise.".into());
        }
        (0, 0) => return Some(format!(" These runs cannot tell {name} from {baseline}.")),
        (_, 0) => (Verdict::Faster, "faster", faster),
        (0, _) => (Verdict::Slower, "slower", slower),
        _ => {
            let share = share(faster);
            return Some(format!(
                " {name} is faster than {baseline}{share}, and slower at {slower}."
            ));
        }
    };
    let last = with(verdict).next_back().filter(|last| is_one_case && last.ratio.value.is_some());
    let example = last.map(|point @ Point { level, .. }| {
        let rate = level
            .rate
            .filter(|_| own.len() == 1 || own.iter().any(|other| other.level.rate != level.rate));
        format!(": {}{}", ratio(point), at_level(Level { rate, ..*level }))
    });
    Some(format!(
        " {name} is {word} than {baseline}{}{}.",
        share(count),
        example.unwrap_or_default()
    ))
}
