//! An HTTP load generator. Describe a run in a [`Plan`], and [`run`] gives its [`RunResult`].
//!
//! ```
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let server = throng::demo::Server::start(0)?;
//!
//! let mut plan = throng::Plan::new(&server.url())?;
//! plan.connections = 20;
//! plan.requests = Some(200);
//!
//! let result = throng::run(&plan)?;
//! assert_eq!(result.requests.ok, 200);
//! println!("p99: {:?} ms", result.latency_ms.p99);
//! # Ok(())
//! # }
//! ```
//!
//! [`study`] makes many runs: sweeps, searches and comparisons. [`cluster`] spreads a run over
//! several machines.
//!
//! A run starts threads of its own and blocks the caller. From async code, call it through
//! `tokio::task::spawn_blocking`.
#![warn(missing_docs)]

mod analysis;
#[doc(hidden)]
pub mod cli;
pub mod cluster;
pub mod demo;
mod engine;
pub mod import;
mod message;
pub mod metrics;
mod net;
mod pace;
pub mod plan;
mod proto;
pub mod render;
pub mod results;
mod run;
pub mod study;
pub mod watch;
mod workload;

pub use plan::Plan;
pub use results::RunResult;
pub use run::{Event, Finished, RunError, Stop, run, run_on, run_with};

/// For the benchmarks in `benches/` and the fuzz tests. Not part of the API.
#[doc(hidden)]
pub mod internals {
    pub use crate::message::Reply;
    pub use crate::proto::h1::Decoder;
}
