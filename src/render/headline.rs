//! The finding that a report leads with.

use super::sentences::{at_level, findings, place, unlike_replies};
use super::study::{latency, rate, ratio};
use super::units::{counted, grouped, millis, percent, time_span};
use crate::analysis::{Ranking, group_by, rank};
use crate::results::{Level, Point, RunResult, Speed, StudyResult, TargetSummary, Verdict};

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
    let mut finding = of_ranked(study, ranked(measured));
    let unlike = study.points.iter().filter_map(|point| Some((point, unlike_replies(point)?)));
    for own in group_by(unlike, |(point, _)| &point.target) {
        let (point, how) = own[0];
        let name = place(&point.target, &point.case, Level::default());
        finding += &format!(" {name} cannot be ranked: {how}.");
    }
    match dead.is_empty() {
        true => finding.trim_start().into(),
        false => format!("{finding} Every run of {} died.", dead.join(", ")),
    }
}

fn of_ranked(study: &StudyResult, all: Vec<&TargetSummary>) -> String {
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
        _ => {
            let cases = group_by(all, |summary| &summary.case);
            let rankings: Vec<Ranking> = cases.iter().map(|case| rank(study, case)).collect();
            let mut wins = group_by(rankings.iter().filter_map(Ranking::winner), |won| &won.target);
            wins.sort_by_key(|won| std::cmp::Reverse(won.len()));
            let finding = match (&rankings[..], wins.first()) {
                ([only], _) => of_case(only),
                (_, None) => {
                    format!("No target was clearly ahead in any of {} cases.", cases.len())
                }
                (_, Some(won)) => {
                    let is_paced = rankings.iter().all(|ranking| ranking.is_paced);
                    let what = if is_paced { "was the quickest" } else { "had the highest peak" };
                    format!("{} {what} in {} of {} cases.", won[0].target, won.len(), cases.len())
                }
            };
            let places = rankings.iter().flat_map(|ranking| &ranking.places).map(|(own, _)| *own);
            let by_wins: Vec<_> = wins.iter().map(|won| won[0]).chain(places).collect();
            finding + &against_baseline(study, &by_wins).unwrap_or_default()
        }
    }
}

/// The best two targets of a case. It is empty if no two can be ranked.
fn of_case(ranking: &Ranking) -> String {
    let [(best, at_best), (next, at_next), ref rest @ ..] = ranking.places[..] else {
        return String::new();
    };
    let (first, second) = (&best.target, &next.target);
    let lead = match (rest.len() + 2, ranking.leaders) {
        (3.., 1) => format!("{first} leads {} targets. ", rest.len() + 2),
        (_, 2) if ranking.is_tie => format!("{first} and {second} tie. "),
        (_, count) if ranking.is_tie => format!("{count} targets tie for first place. "),
        _ => String::new(),
    };
    if ranking.is_paced {
        let p50 = |point: &Point| match point.error_share.filter(|share| *share > 0.0) {
            Some(share) => {
                format!("{} with {} errors", latency(point.latency_ms.p50), percent(share))
            }
            None => latency(point.latency_ms.p50),
        };
        return format!(
            "{lead}The median latency{} is {} for {first} and {} for {second}.",
            at_level(at_best.level),
            p50(at_best),
            p50(at_next)
        );
    }
    let [a, b] = match ranking.is_tie {
        true => [at_best, at_next].map(|point| rate(point.ok_per_sec)),
        false => [best, next].map(peak_in_words),
    };
    format!("{lead}{first} reached {a} ok requests a second and {second} reached {b}.")
}

/// The verdicts on the first of `ranked` that is not the baseline. Peaks alone prove nothing.
fn against_baseline(study: &StudyResult, ranked: &[&TargetSummary]) -> Option<String> {
    let baseline = &study.points.iter().find(|point| point.verdict == Verdict::Baseline)?.target;
    let name = &ranked.iter().find(|summary| summary.target != *baseline)?.target;
    let is_own = |point: &&Point| point.target == *name && point.verdict != Verdict::Unlike;
    let own: Vec<&Point> = study.points.iter().filter(is_own).collect();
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
        let at = at_level(Level { rate, ..*level });
        match point.ratio_of {
            Speed::OkPerSec => format!(": {}{at}", ratio(point.ratio)),
            Speed::P50 => format!(": its p50 is {} as long{at}", ratio(point.p50_ratio)),
        }
    });
    Some(format!(
        " {name} is {word} than {baseline}{}{}.",
        share(count),
        example.unwrap_or_default()
    ))
}
