//! The error of a sweep, a search or a comparison.

use crate::plan::PlanError;
use crate::results::FileError;
use crate::run::RunError;

/// Why a study could not go on. Each message is one line that names the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StudyError {
    /// The study is not valid.
    #[error("{0}")]
    Invalid(String),
    /// One of its plans is not valid.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// A run could not be made.
    #[error(transparent)]
    Run(#[from] RunError),

    /// A saved run is damaged.
    #[error(transparent)]
    File(#[from] FileError),
    /// A target cannot be started, reset or reached.
    #[error("target {target}: {reason}")]
    Target {
        /// Its name.
        target: String,
        /// What went wrong.
        reason: String,
        /// The last lines that its command printed.
        output: Vec<String>,
    },
}

pub(super) fn invalid<T>(message: impl Into<String>) -> Result<T, StudyError> {
    Err(StudyError::Invalid(message.into()))
}
