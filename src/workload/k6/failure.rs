//! Why a test ended badly.

/// The reasons that k6 tells apart. Each is its exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    Thresholds = 99,
    SetupTimeout = 100,
    TeardownTimeout = 101,
    Options = 104,
    Signal = 105,
    Exception = 107,
    Aborted = 108,
    MarkedFailed = 110,
    Other = 255,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub reason: Reason,
    /// Its secrets are masked.
    pub message: String,
}

impl Reason {
    pub fn because(self, message: impl ToString) -> Failure {
        Failure { reason: self, message: message.to_string() }
    }
}
