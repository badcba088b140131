//! What is said about a study on stderr.

use super::notes::Note;
use super::sentences::place;
use super::units::counted;
use crate::analysis::{group_by, has};
use crate::results::{Point, RegressionCheck, RequirementCheck, StudyResult, WarningCode};

fn place_of(point: &Point) -> String {
    place(&point.target, &point.case, point.level)
}

/// A target's warning of one kind is given once, for the first point that has it.
pub fn notes(study: &StudyResult) -> Vec<Note> {
    let unfinished = study.planned_runs.filter(|_| study.interrupted).map(|planned| {
        Note::Doubt(format!(
            "interrupted: the figures cover {} of {planned} runs",
            study.runs.len()
        ))
    });
    let general = study.warnings.iter().map(|warning| Note::of_warning("", warning));
    let marked = (study.points.iter())
        .flat_map(|point| point.warnings.iter().map(move |warning| (point, warning)))
        .filter(|(_, warning)| !has(&study.warnings, warning.code));
    let marked = group_by(marked, |(point, warning)| (&point.target, warning.code as u8));
    let marked = marked.iter().map(|same| {
        let (point, warning) = same[0];
        let more = match same.len() as u64 - 1 {
            0 => String::new(),
            more => format!(" and {}", counted(more, "more row")),
        };
        Note::of_warning(&format!("{}{more}: ", place_of(point)), warning)
    });
    let regression = study.regression.iter().flat_map(|check| regression(check, &study.points));
    let notes = unfinished.into_iter().chain(general).chain(marked);
    notes.chain(requirements(&study.points)).chain(regression).collect()
}

fn requirements(points: &[Point]) -> Vec<Note> {
    let checks =
        points.iter().flat_map(|point| point.requirements.iter().map(move |check| (point, check)));
    let mut lines = Vec::new();
    for same in group_by(checks, |(_, check)| &check.requirement) {
        let failed = || same.iter().filter(|(_, check)| !check.passed);
        lines.extend(failed().map(|(point, check)| failure(point, check)));
        if failed().next().is_none() {
            lines.push(Note::Passed(format!("{} (in every run)", same[0].1.requirement)));
        }
    }
    lines
}

fn failure(point: &Point, check: &RequirementCheck) -> Note {
    let place = format!(" for {}", place_of(point));
    if check.measured.is_none() && has(&point.warnings, WarningCode::TargetDied) {
        return Note::Failed(format!("{} (a run died){place}", check.requirement));
    }
    Note::of_check(check, &place)
}

fn regression(check: &RegressionCheck, points: &[Point]) -> Vec<Note> {
    let limit = format!("--max-regression {}%", (check.limit * 1e6).round() / 1e4);
    let slowdown = |index: &usize| {
        let point = points.get(*index)?;
        Some(match point.ratio.value {
            Some(ratio) => format!("{} is {:.1}% slower", place_of(point), (1.0 - ratio) * 100.0),
            None => format!("{} died", place_of(point)),
        })
    };
    let doubtful = check.doubtful.iter().filter_map(slowdown).map(|slowdown| {
        Note::Doubt(format!(
            "note: {slowdown}, but these runs cannot tell that from noise; give each side more runs"
        ))
    });
    let failed = check
        .regressed
        .iter()
        .filter_map(slowdown)
        .map(|why| Note::Failed(format!("{limit} ({why})")));
    doubtful
        .chain(failed)
        .chain(check.regressed.is_empty().then(|| Note::Passed(limit.clone())))
        .collect()
}
