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
mod error;
mod factors;
pub(crate) mod file;
mod goal;
mod lengths;
mod process;
mod rounds;
mod run_rules;
mod runs;
mod search;
mod searches;
mod servers;
mod settling;
mod sweep;

pub use crate::analysis::RegressionLimit;
pub use crate::run::{Local, Runner};
pub use compare::{Saved, compare};
pub use design::Study;
pub use error::StudyError;
use error::invalid;
pub use factors::{Case, Slot, Target};
pub(crate) use goal::parse_precision;
pub use runs::SweepEvent;
pub use search::{Search, search};
pub use searches::search_each;
pub use sweep::sweep;
