//! What is said about a study on stderr.

use super::notes::Note;
use super::sentences::{listed, place_among};
use super::units::counted;
use crate::analysis::{group_by, has};
use crate::results::{
    Outcome, Point, RegressionCheck, RequirementCheck, StudyResult, Warning, WarningCode,
};

pub fn notes(study: &StudyResult) -> Vec<Note> {
    let unfinished = study.planned_runs.filter(|_| study.interrupted).map(|planned| {
        // A sweep that adds rounds as it needs them has no plan beyond the runs that it has made.
        Note::Doubt(match study.runs_made() {
            made if made < planned => {
                format!("interrupted: the figures cover {made} of {planned} runs")
            }
            made => format!("interrupted: the figures cover {}", counted(made as u64, "run")),
        })
    });
    let general = study.warnings.iter().map(|warning| Note::of_warning("", warning));
    let marked = (study.points.iter())
        .flat_map(|point| point.warnings.iter().map(move |warning| (point, warning)))
        .filter(|(_, warning)| !has(&study.warnings, warning.code));
    // Each target has its own story of these, so they fold only within a target.
    let is_own = |code| {
        use WarningCode::{RepliesDiffer, TargetDied, UnlikeRuns};
        matches!(code, RepliesDiffer | TargetDied | UnlikeRuns)
    };
    let marked = group_by(marked, |(point, warning)| {
        (warning.code, is_own(warning.code).then_some(&point.target))
    });
    let marked = marked.iter().map(|same| folded(same, &study.points));
    let regression = study.regression.iter().flat_map(|check| regression(check, &study.points));
    let notes = unfinished.into_iter().chain(general).chain(marked);
    notes.chain(requirements(study)).chain(regression).collect()
}

/// One warning for all the rows that have it, with the first row's figures.
fn folded(rows: &[(&Point, &Warning)], points: &[Point]) -> Note {
    let (point, warning) = rows[0];
    let targets = group_by(rows, |(point, _)| &point.target);
    let targets: Vec<&str> = targets.iter().map(|own| own[0].0.target.as_str()).collect();
    let (first, count) = (place_among(point, points), rows.len() as u64);
    let place = match (count, targets.len()) {
        (1, _) => format!("{first}: "),
        (_, 1) => format!("{first} and {}: ", counted(count - 1, "more row")),
        _ => format!(
            "{}, in {count} rows of {}. For {first}: ",
            warning.code.meaning(),
            listed(&targets)
        ),
    };
    Note::of_warning(&place, warning)
}

fn requirements(StudyResult { points, interrupted, .. }: &StudyResult) -> Vec<Note> {
    let checks =
        points.iter().flat_map(|point| point.requirements.iter().map(move |check| (point, check)));
    let mut lines = Vec::new();
    for same in group_by(checks, |(_, check)| &check.requirement) {
        let failed = || same.iter().filter(|(_, check)| !check.passed);
        lines.extend(failed().map(|(point, check)| failure(point, check, points)));
        if failed().next().is_none() {
            let requirement = &same[0].1.requirement;
            lines.push(match interrupted {
                true => note(Outcome::Undecided, format!("{requirement} (in every row so far)")),
                false => note(Outcome::Pass, format!("{requirement} (in every row)")),
            });
        }
    }
    lines
}

fn failure(point: &Point, check: &RequirementCheck, points: &[Point]) -> Note {
    let place = format!(" for {}", place_among(point, points));
    if check.measured.is_none() && has(&point.warnings, WarningCode::TargetDied) {
        return Note::Failed(format!("{} (a run died){place}", check.requirement));
    }
    Note::of_check(check, &place)
}

fn note(outcome: Outcome, text: String) -> Note {
    match outcome {
        Outcome::Pass => Note::Passed(text),
        Outcome::Undecided => Note::Doubt(format!("undecided: {text}")),
        Outcome::Fail => Note::Failed(text),
    }
}

/// One line if it passed, and otherwise one for each finding that kept it from passing.
fn regression(gate: &RegressionCheck, points: &[Point]) -> Vec<Note> {
    let all = match gate.limits.join(", ") {
        limits if limits.is_empty() => format!("{}%", (gate.limit * 1e6).round() / 1e4),
        limits => limits,
    };
    let mut notes = Vec::new();
    for point in points {
        for check in point.regression.iter().filter(|check| check.outcome != Outcome::Pass) {
            let (limit, place) = (check.limit.as_ref().unwrap_or(&all), place_among(point, points));
            notes.push(note(
                check.outcome,
                format!("--max-regression {limit} ({place} {})", check.reason),
            ));
        }
    }
    if notes.is_empty() {
        // A file from 0.1.0 has the points that did not pass, and no reasons.
        let marked = if gate.regressed.is_empty() { &gate.doubtful } else { &gate.regressed };
        let places = marked.iter().filter_map(|index| points.get(*index));
        let places: String =
            places.map(|point| format!(" ({})", place_among(point, points))).collect();
        notes.push(note(gate.outcome(), format!("--max-regression {all}{places}")));
    }
    notes
}
