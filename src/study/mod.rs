//! Many runs: a [`sweep`] over targets, cases and load levels, a [`search`] for the highest
//! rate, and a way to [`compare`] saved results.
//!
//! ```
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use throng::study::{Local, Study, Target, sweep};
//!
//! let server = throng::demo::Server::start(0)?;
//! let mut study = Study::new(vec![Target::new("demo", server.url().parse()?)])?;
//! study.connections = vec![2, 8];
//! study.repeats = 1;
//! study.base.duration = Some(std::time::Duration::from_millis(200));
//!
//! let result = sweep(&study, Vec::new(), &mut Local, &throng::Stop::default(), &mut |_| {})?;
//! assert_eq!(result.points.len(), 2);
//! # Ok(())
//! # }
//! ```

mod bracket;
mod compare;
mod design;
pub(crate) mod file;
mod goal;
mod lengths;
mod process;
mod rounds;
mod runner;
mod runs;
mod search;
mod servers;
mod settling;
mod sweep;

pub use crate::analysis::RegressionLimit;
pub use compare::{Saved, compare};
pub use design::{Case, Slot, Study, Target};
pub(crate) use goal::parse_precision;
pub use runner::{Local, Runner};
pub use runs::SweepEvent;
pub use search::{Search, search};
pub use sweep::sweep;

use crate::engine::RunError;
use crate::plan::PlanError;
use crate::results::FileError;
use crate::watch::WatchError;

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
    /// A process cannot be watched.
    #[error(transparent)]
    Watch(#[from] WatchError),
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

fn invalid<T>(message: impl Into<String>) -> Result<T, StudyError> {
    Err(StudyError::Invalid(message.into()))
}
