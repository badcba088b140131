//! The errors that the cluster's files share.

use crate::run::RunError;

pub fn setup(error: impl ToString) -> RunError {
    RunError::Setup(error.to_string())
}

/// Says why a launcher's program did not start.
pub fn cannot_start(program: &str, package: &str, error: &std::io::Error) -> RunError {
    setup(format!(
        "cannot start {program}: {}; install {package}, and put it on PATH",
        error.kind()
    ))
}
