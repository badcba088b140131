//! What is said about a run on stderr.

use super::printable;
use super::units::significant;
use crate::results::{RequirementCheck, RunResult, Warning};

/// How the line of a requirement starts.
pub const PASS: &str = "pass:";
pub const FAIL: &str = "FAIL:";

/// One line for each warning and each requirement. A healthy run without requirements has none.
pub fn notes(run: &RunResult) -> String {
    let ended_early =
        [(run.interrupted, "interrupted"), (run.aborted, "aborted by a script error")];
    let ended_early = (ended_early.into_iter().filter(|(applies, _)| *applies)).map(|(_, how)| {
        format!("{how}: the figures cover the {}s that ran", significant(run.elapsed_s))
    });
    let warnings = run.warnings.iter().map(|warning| warning_line("", warning));
    lines(ended_early.chain(warnings).chain(run.requirements.iter().map(check_line)))
}

pub(super) fn lines(lines: impl Iterator<Item = String>) -> String {
    lines.map(|line| printable(&line) + "\n").collect()
}

pub(super) fn warning_line(place: &str, warning: &Warning) -> String {
    format!("warning[{}]: {place}{}", warning.code, warning.message)
}

pub(super) fn check_line(check: &RequirementCheck) -> String {
    let measured = match (check.measured, check.unit.as_str()) {
        (None, _) => "the run has no such figure".into(),
        (Some(value), unit) => format!("measured {} {unit}", exact_enough(value)),
    };
    format!("{} {} ({measured})", if check.passed { PASS } else { FAIL }, check.requirement)
}

/// With enough digits that a near miss does not look like the threshold itself.
fn exact_enough(value: f64) -> String {
    if value < 1.0 { significant(value) } else { ((value * 1000.0).round() / 1000.0).to_string() }
}
