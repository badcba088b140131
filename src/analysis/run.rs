//! What is concluded about one run.

use super::requirements::check;
use super::warnings::warnings;
use crate::plan::Requirement;
use crate::results::{RunResult, WarningCode};

/// Adds the warnings that its figures give, and then the verdicts, which depend on all warnings.
/// It is the last thing that is done to a result.
pub fn judge(mut run: RunResult, requirements: &[Requirement]) -> RunResult {
    let mut found = warnings(&run);
    // Shards have judged their own figures, but knew nothing of the server's machine.
    found.retain(|warning| run.merged.is_none() || warning.code == WarningCode::NoisyMachine);
    run.warnings.extend(found);
    run.requirements = check(requirements, &run);
    run
}
