//! A study's findings in plain words.

use super::units::{counted, grouped, in_words, millis, significant};
use crate::analysis::has;
use crate::metrics::Summary;
use crate::results::{DEFAULT_CASE, Level, Load, Point, TargetSummary, Verdict, WarningCode};

pub fn load(load: Load) -> String {
    match load {
        Load::Connections(count) => counted(count, "connection"),
        Load::Rate(rate) => format!("a rate of {}", grouped(rate)),
    }
}

/// Such as `a, b and c`. A long list ends in a count.
pub fn listed(names: &[&str]) -> String {
    const MOST: usize = 5;
    match names {
        [] | [_] => names.concat(),
        [rest @ .., last] if names.len() <= MOST => format!("{} and {last}", rest.join(", ")),
        _ => format!("{} and {} more", names[..MOST - 1].join(", "), names.len() + 1 - MOST),
    }
}

/// Such as `fpm (hello) at 100 connections`.
pub fn place(target: &str, case: &str, level: Level) -> String {
    let case = if case == DEFAULT_CASE { String::new() } else { format!(" ({case})") };
    format!("{target}{case}{}", at_level(level))
}

/// As [`place`], with the connections too if only they tell it from another of `points`.
pub fn place_among(point: &Point, points: &[Point]) -> String {
    let Point { target, case, level, .. } = point;
    let is_twin = |other: &Point| {
        (&other.target, &other.case, other.level.rate) == (target, case, level.rate)
            && other.level.connections != level.connections
    };
    let count = level.connections.filter(|_| level.rate.is_some() && points.iter().any(is_twin));
    place(target, case, *level) + &on_connections(count)
}

pub fn on_connections(count: Option<u64>) -> String {
    count.map(|count| format!(" on {}", load(Load::Connections(count)))).unwrap_or_default()
}

/// Such as ` at 100 connections`, or nothing if the level is not known.
pub fn at_level(level: Level) -> String {
    let at = rate_of(level).map(|rate| format!("a rate of {rate}"));
    let at = at.or(level.connections.map(|count| load(Load::Connections(count))));
    at.map(|at| format!(" at {at}")).unwrap_or_default()
}

/// Such as `500`, or `0..200` for a ramp.
pub fn rate_of(level: Level) -> Option<String> {
    let end = level.rate_end.map(|end| format!("..{}", grouped(end))).unwrap_or_default();
    Some(grouped(level.rate?) + &end)
}

/// Whether a point is one of those that a summary is of.
pub fn covers(summary: &TargetSummary, point: &Point) -> bool {
    (&summary.target, &summary.case) == (&point.target, &point.case)
        && summary.connections.is_none_or(|count| point.level.connections == Some(count))
}

/// `all` are the study's points.
pub fn findings(summary: &TargetSummary, all: &[Point]) -> String {
    let points = &Vec::from_iter(all.iter().filter(|point| covers(summary, point)));
    let name = summary.target.clone() + &on_connections(summary.connections);
    let (peak, per_day) = match summary.peak_ok_per_sec.zip(summary.peak_ok_per_day) {
        None => return format!("{name} gave no figures: every run died."),
        Some((0.0, _)) => return format!("{name} answered no request with an ok response."),
        Some((peak, per_day)) => (grouped(peak), in_words(per_day)),
    };
    let verb = if points.len() > 1 { "peaks at" } else { "serves" };
    let or_more = if summary.peak_is_bound { " or more: throng was the limit" } else { "" };
    let mut text = format!("{name} {verb} {peak} ok requests a second ({per_day} a day){or_more}.");
    if let Some(warning) = points.iter().find_map(|point| unlike_replies(point)) {
        return format!("{text} But {warning}.");
    }
    let paced = points.iter().rfind(|point| point.level.rate.is_some());
    if let Some(Point {
        level, latency_ms: Summary { p50: Some(p50), p99: Some(p99), .. }, ..
    }) = paced
    {
        let is_twin = |other: &&Point| other.level.rate == level.rate && other.level != *level;
        text += &format!(
            " Its p50 is {} and its p99 {}{}{}.",
            millis(*p50),
            millis(*p99),
            at_level(*level),
            on_connections(level.connections.filter(|_| points.iter().any(is_twin)))
        );
    }
    match summary.knee.filter(|_| points.len() > 1).map(load) {
        Some(knee) if summary.knee_above.is_some() => text += &knee_between(summary, &knee, points),
        Some(knee) if summary.still_rising => {
            text += &format!(" It is still rising at {knee}, so its knee is there or beyond.");
        }
        Some(knee) if summary.flat_from_the_start => {
            text += &format!(" Its knee is at {knee} or below: it has 90% of that from the start.");
        }
        Some(knee) => text += &format!(" Its knee is at {knee}, where it reaches 90% of that."),
        None => {}
    }
    text += &match summary.first_errors {
        Some(level) => format!(" Errors begin at {}.", load(level)),
        None if points.iter().all(|point| point.errors == Some(0)) => " No errors.".into(),
        None => String::new(),
    };
    let has_unserved = |point: &&&Point| has(&point.warnings, WarningCode::UnservedConnections);
    if let Some(count) = points.iter().find(has_unserved).and_then(|point| point.level.connections)
    {
        text += &format!(" At {}, some got no response.", load(Load::Connections(count)));
    }
    if let Some(cost) = summary.cost_per_million {
        text += &format!(" A million requests cost {}.", significant(cost));
    }
    text
}

/// How the ok replies of an `unlike` point differ from the baseline's, without the advice.
pub fn unlike_replies(point: &Point) -> Option<&str> {
    let warning = point.warnings.iter().find(|warning| warning.code == WarningCode::RepliesDiffer);
    warning.filter(|_| point.verdict == Verdict::Unlike)?.message.split(';').next()
}

fn knee_between(summary: &TargetSummary, knee: &str, points: &[&Point]) -> String {
    let p50_at = |wanted: Option<Load>| {
        let is_there = |point: &&&Point| match wanted {
            Some(Load::Rate(rate)) => point.level.rate == Some(rate),
            other => point.level.connections.map(Load::Connections) == other,
        };
        points.iter().find(is_there)?.latency_ms.p50
    };
    let below = match summary.knee_above {
        Some(Load::Connections(count)) => grouped(count as f64),
        other => other.map(load).unwrap_or_default(),
    };
    let why = match p50_at(summary.knee_above).zip(p50_at(summary.knee)) {
        Some((from, to)) if to > 1.1 * from => {
            format!("latency rose there, from {} to {}", millis(from), millis(to))
        }
        _ => "ok requests fell behind the load there".into(),
    };
    format!(" Its knee is between {below} and {}: {why}.", knee.trim_start_matches("a rate of "))
}
