//! What is concluded about one run.

use super::requirements::check;
use super::warnings::warnings;
use crate::plan::Requirement;
use crate::results::RunResult;

/// Adds the warnings that its figures give, and then the verdicts, which depend on those.
pub fn judge(mut run: RunResult, requirements: &[Requirement]) -> RunResult {
    run.warnings.extend(warnings(&run));
    run.requirements = check(requirements, &run);
    run
}
