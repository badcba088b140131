//! The finding that a report leads with.

use super::cells::{latency, rate, ratio};
use super::overview::{Overview, cpu_per_request, error_share, peak_memory};
use super::sentences::{
    at_level, findings, listed, on_connections, place, place_among, unlike_replies,
};
use super::units::{counted, grouped, mebibytes, millis, percent, time_span};
use crate::analysis::ranking::{Place, Ranking, Reason};
use crate::analysis::{group_by, has, is_held_back};
use crate::results::{
    Level, Point, RunResult, Speed, StudyResult, TargetSummary, Verdict, WarningCode,
};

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

fn at_least(is_bound: bool, rate: f64) -> String {
    format!("{}{}", if is_bound { "at least " } else { "" }, grouped(rate))
}

/// Sorts the summaries with the highest peak first.
fn ranked<'a>(summaries: impl IntoIterator<Item = &'a TargetSummary>) -> Vec<&'a TargetSummary> {
    let mut ranked: Vec<_> = summaries.into_iter().collect();
    ranked.sort_by(|a, b| peak(b).total_cmp(&peak(a)));
    ranked
}

pub fn of_study(study: &StudyResult, overview: Option<&Overview>) -> String {
    // A target whose runs all died has no peak, which is not a peak of 0.
    let (measured, dead): (Vec<_>, Vec<_>) =
        study.targets.iter().partition(|summary| summary.peak_ok_per_sec.is_some());
    let dead: Vec<String> = dead
        .iter()
        .map(|of| place(&of.target, &of.case, Level::default()) + &on_connections(of.connections))
        .collect();
    let mut finding = of_ranked(study, ranked(measured), overview);
    let unlike = study.points.iter().filter_map(|point| Some((point, unlike_replies(point)?)));
    for own in group_by(unlike, |(point, _)| &point.target) {
        let (point, how) = own[0];
        let name = place(&point.target, &point.case, Level::default());
        finding += &format!(" {name} cannot be ranked: {how}.");
    }
    let unranked = overview.iter().flat_map(|overview| &overview.overall.unranked);
    for left_out in unranked.filter(|left_out| left_out.reason == Reason::Died) {
        let name = place(left_out.target, left_out.case, Level::default());
        if !dead.contains(&name) {
            finding += &format!(" {name} cannot be ranked: it died under load.");
        }
    }
    match dead.is_empty() {
        true => finding.trim_start().into(),
        false => format!("{finding} Every run of {} died.", dead.join(", ")),
    }
}

fn of_ranked(study: &StudyResult, all: Vec<&TargetSummary>, overview: Option<&Overview>) -> String {
    match all[..] {
        [only] => findings(only, &study.points),
        [] => "No run gave figures.".into(),
        [best, ..] if peak(best) <= 0.0 => "No request got an ok response.".into(),
        [best, ..] if all.iter().all(|it| (&it.target, &it.case) == (&best.target, &best.case)) => {
            findings(best, &study.points)
        }
        [best, .., worst] if all.iter().all(|other| other.target == best.target) => format!(
            "{} peaks at {} ok requests a second in the case {}, and at {} in {}.",
            best.target,
            at_least(best.peak_is_bound, peak(best)),
            best.case,
            at_least(worst.peak_is_bound, peak(worst)),
            worst.case
        ),
        _ => match overview {
            None => "No two targets ran the same case.".into(),
            Some(overview) if overview.cases.len() > 1 => over_cases(overview),
            Some(overview @ Overview { overall, cases, .. }) => {
                let places = overall.places.iter().map(|place| place.target);
                let others = overall.unranked.iter().filter(|of| of.reason == Reason::NoneOk);
                let names: Vec<&str> = places.chain(others.map(|of| of.target)).collect();
                let verdict = against_baseline(study, cases[0].0, &names);
                of_case(overall) + &verdict.unwrap_or_default() + &cost(overview)
            }
        },
    }
}

fn over_cases(overview: &Overview) -> String {
    let (ranking, count) = (&overview.overall, overview.cases.len());
    let leaders: Vec<&str> = ranking.leaders().iter().map(|place| place.target).collect();
    let against = |place: &Place, other: usize| {
        format!("{} as fast as {}", ratio(place.against[other]), ranking.places[other].target)
    };
    let held_back: Vec<&str> = (ranking.leaders().iter())
        .filter(|place| place.rows.iter().any(|row| is_held_back(row)))
        .map(|place| place.target)
        .collect();
    let mut finding = match ranking.winner() {
        Some(won) => {
            let mut margins = vec![against(won, 1)];
            margins.extend((overview.reference() > 1).then(|| against(won, overview.reference())));
            let margins = margins.join(", and ");
            format!(
                "{} is the fastest over {count} cases: {margins}.{}",
                won.target,
                cost(overview)
            )
        }
        None if ranking.places.len() < 2 => {
            format!("No two targets can be ranked in all {count} cases.")
        }
        None => {
            let why = match (ranking.is_tie(), &held_back[..]) {
                (true, _) => format!("{} tie for first place", listed(&leaders)),
                (false, []) => format!("these runs do not tell {} apart", listed(&leaders)),
                (false, _) => format!("throng was the limit for {}", listed(&held_back)),
            };
            let first = &ranking.places[0];
            let margin = (!leaders.contains(&ranking.places[overview.reference()].target))
                .then(|| format!(" {} is {}.", first.target, against(first, overview.reference())));
            format!(
                "No target was clearly ahead over {count} cases: {why}.{}",
                margin.unwrap_or_default()
            )
        }
    };
    let winners = overview.cases.iter().filter_map(|(_, ranking)| ranking.winner());
    for won in group_by(winners, |place| place.target) {
        let cases = overview.wins(won[0].target);
        let cases = if cases.len() == count { "every case".into() } else { listed(&cases) };
        finding += &format!(" {} wins {cases}.", won[0].target);
    }
    finding
}

/// What the winner uses, and what went wrong for it.
fn cost(Overview { study, overall, .. }: &Overview) -> String {
    let Some(won) = overall.winner() else { return String::new() };
    let cpu = cpu_per_request(won).map(|ms| format!("{} of CPU a request", millis(ms)));
    let memory = peak_memory(won).map(|bytes| format!("{} of memory", mebibytes(bytes)));
    let used = Vec::from_iter(cpu.into_iter().chain(memory)).join(" and ");
    let mut own = study.points.iter().filter(|point| point.target == won.target);
    let died = own.find(|point| has(&point.warnings, WarningCode::TargetDied));
    let sentences = [
        (!used.is_empty()).then(|| format!(" {} takes {used}.", won.target)),
        // The sentence on a fixed rate has given them.
        (error_share(won).filter(|_| !overall.is_paced || won.rows.len() > 1))
            .map(|share| format!(" {} has {} errors.", won.target, percent(share))),
        died.map(|point| format!(" {} died.", place_among(point, &study.points))),
    ];
    sentences.into_iter().flatten().collect()
}

/// The best two targets of a case. It is empty if no two can be ranked.
fn of_case(ranking: &Ranking) -> String {
    let [best, next, rest @ ..] = &ranking.places[..] else { return String::new() };
    let (first, second, at_best, at_next) = (best.target, next.target, best.rows[0], next.rows[0]);
    let leaders: Vec<&str> = ranking.leaders().iter().map(|place| place.target).collect();
    let lead = match (rest.len() + 2, leaders.len()) {
        (3.., 1) => format!("{first} leads {} targets. ", rest.len() + 2),
        (_, 2) if ranking.is_tie() => format!("{} tie. ", listed(&leaders)),
        (_, count) if ranking.is_tie() => format!("{count} targets tie for first place. "),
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
    let [a, b] = [at_best, at_next].map(|point| match ranking.is_tie() {
        true => rate(point.ok_per_sec),
        false => at_least(is_held_back(point), point.ok_per_sec.mean.unwrap_or_default()),
    });
    format!("{lead}{first} reached {a} ok requests a second and {second} reached {b}.")
}

/// The verdicts on the first of `ranked` that is not the baseline. Peaks alone prove nothing.
fn against_baseline(study: &StudyResult, case: &str, ranked: &[&str]) -> Option<String> {
    let baseline = &study.points.iter().find(|point| point.verdict == Verdict::Baseline)?.target;
    let name = ranked.iter().find(|name| *name != baseline)?;
    let is_own = |point: &&Point| point.target == *name && point.case == case;
    let own: Vec<&Point> = study.points.iter().filter(is_own).collect();
    let with = |verdict| own.iter().copied().filter(move |point| point.verdict == verdict);
    let (faster, slower) = (with(Verdict::Faster).count(), with(Verdict::Slower).count());
    let share = |count| match own.len() {
        1 => String::new(),
        all => format!(" at {count} of {all} loads"),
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
    let last = with(verdict).next_back().filter(|last| last.ratio.value.is_some());
    let example = last.map(|point @ Point { level, .. }| {
        let rate = level
            .rate
            .filter(|_| own.len() == 1 || own.iter().any(|other| other.level.rate != level.rate));
        let is_twin = |other: &&Point| other.level.rate == rate && other.level != *level;
        let count = level.connections.filter(|_| rate.is_some() && own.iter().any(is_twin));
        let at = at_level(Level { rate, ..*level }) + &on_connections(count);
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
