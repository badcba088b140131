//! A study's findings in plain words.

use super::units::{counted, grouped, in_words, significant};
use crate::analysis::has;
use crate::results::{DEFAULT_CASE, Level, Load, Point, TargetSummary, WarningCode};

pub fn load(load: Load) -> String {
    match load {
        Load::Connections(count) => counted(count, "connection"),
        Load::Rate(rate) => format!("a rate of {}", grouped(rate)),
    }
}

/// Such as `fpm (hello) at 100 connections`.
pub fn place(target: &str, case: &str, level: Level) -> String {
    let case = if case == DEFAULT_CASE { String::new() } else { format!(" ({case})") };
    format!("{target}{case}{}", at_level(level))
}

/// Such as ` at 100 connections`, or nothing if the level is not known.
pub fn at_level(level: Level) -> String {
    let at = level.rate.map(Load::Rate).or(level.connections.map(Load::Connections));
    at.map(|at| format!(" at {}", load(at))).unwrap_or_default()
}

/// `points` are the target's own in this case.
pub fn findings(summary: &TargetSummary, points: &[&Point]) -> String {
    let name = &summary.target;
    let (peak, per_day) = match summary.peak_ok_per_sec.zip(summary.peak_ok_per_day) {
        None => return format!("{name} gave no figures: every run died."),
        Some((0.0, _)) => return format!("{name} answered no request with an ok response."),
        Some((peak, per_day)) => (grouped(peak), in_words(per_day)),
    };
    let verb = if points.len() > 1 { "peaks at" } else { "serves" };
    let or_more = if summary.peak_is_bound { " or more: throng was the limit" } else { "" };
    let mut text = format!("{name} {verb} {peak} ok requests a second ({per_day} a day){or_more}.");
    match summary.knee.filter(|_| points.len() > 1).map(load) {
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

/// The footnote for a marked point.
pub fn footnote(code: WarningCode) -> String {
    let meaning = match code {
        WarningCode::GeneratorBound => "throng was the limit, so the server may be faster",
        WarningCode::ErrorResponses => "some responses were errors, which ok/s leaves out",
        WarningCode::FailedRequests => "some requests got no whole response",
        WarningCode::RateMissed => "the rate was not reached",
        WarningCode::StalledRequests => "some requests timed out or hung",
        WarningCode::UnservedConnections => "some connections never got a response",
        WarningCode::ClientLimit => "this machine ran out of ports, files or memory",
        WarningCode::Outage => "for a long time no request was ok",
        WarningCode::GeneratorPaused => "throng itself was paused",
        WarningCode::RepliesDiffer => "its replies are not like the baseline's",
        WarningCode::StreamLimit => "the server allowed fewer streams than were asked for",
        WarningCode::NoisyMachine => "other processes took CPU",
        WarningCode::LateStart => "the load began after the common start",
        WarningCode::ShardsApart => "the shards did not run at the same time",
        WarningCode::PartialResult => "some shards are missing or ended early",
        WarningCode::UnequalKeepalive => "it got no keep-alive, and another target did",
        WarningCode::TargetDied => "the run or its server died",
        WarningCode::Unsettled => "a server was still slow from the run before",
        WarningCode::MixedTools => "different tools made the runs",
        WarningCode::UnlikeRuns => "the runs differ in URL, load or length",
    };
    format!("{meaning} ({code})")
}
