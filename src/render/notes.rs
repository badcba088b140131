//! What is said about a run on stderr.

use super::printable;
use super::units::significant;
use crate::results::{RequirementCheck, RunResult, Warning};

/// One line.
pub(super) enum Note {
    Failed(String),
    /// It weakens the figures.
    Doubt(String),
    Passed(String),
}

impl Note {
    pub fn of_warning(place: &str, warning: &Warning) -> Self {
        Self::Doubt(format!("warning[{}]: {place}{}", warning.code, warning.message))
    }

    pub fn of_check(check: &RequirementCheck, place: &str) -> Self {
        let measured = match (check.measured, check.unit.as_str()) {
            (None, _) => "the run has no such figure".into(),
            (Some(value), unit) => format!("measured {} {unit}", exact_enough(value)),
        };
        let kind = if check.passed { Self::Passed } else { Self::Failed };
        let implied = if check.implied { "implied; " } else { "" };
        let voided = check.voided_by.as_ref().map(|why| format!(", but {why}")).unwrap_or_default();
        kind(format!("{} ({implied}{measured}{voided}){place}", check.requirement))
    }

    pub fn text(&self) -> String {
        printable(&match self {
            Self::Failed(text) => format!("FAIL: {text}"),
            Self::Doubt(text) => text.clone(),
            Self::Passed(text) => format!("pass: {text}"),
        })
    }
}

pub(super) fn lines(notes: &[Note]) -> String {
    notes.iter().map(|note| note.text() + "\n").collect()
}

/// One line for each warning and each requirement. A healthy run without requirements has none.
pub fn notes(run: &RunResult) -> String {
    lines(&of_run(run))
}

pub(super) fn of_run(run: &RunResult) -> Vec<Note> {
    let ended_early = [(run.interrupted, "interrupted"), (run.aborted, "aborted")];
    let ended_early = (ended_early.into_iter().filter(|(applies, _)| *applies)).map(|(_, how)| {
        Note::Doubt(format!(
            "{how}: the figures cover the {}s that ran",
            significant(run.elapsed_s)
        ))
    });
    let warnings = run.warnings.iter().map(|warning| Note::of_warning("", warning));
    let checks = run.requirements.iter().map(|check| Note::of_check(check, ""));
    ended_early.chain(warnings).chain(checks).collect()
}

/// Prints enough digits that a near miss does not look like the threshold itself.
fn exact_enough(value: f64) -> String {
    if value < 1.0 { significant(value) } else { ((value * 1000.0).round() / 1000.0).to_string() }
}
