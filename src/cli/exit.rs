//! The outcomes that have an exit code.

use crate::results::Outcome;

/// How the program ends when nothing stopped it from running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done,
    /// No request was ok, or a requirement failed.
    NotPassed,
    /// A gate has too little to go on, or a sweep could not make all its runs.
    Undecided,
    Signal(u8),
}

impl Exit {
    pub fn judging(passed: bool) -> Self {
        if passed { Self::Done } else { Self::NotPassed }
    }
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Pass => Self::Done,
            Outcome::Undecided => Self::Undecided,
            Outcome::Fail => Self::NotPassed,
        }
    }
}
