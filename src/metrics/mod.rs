//! What is measured: counters and named histograms, in a [`Snapshot`] that merges exactly.

mod activity;
mod counts;
mod distribution;
mod failure;
mod row;
mod script;
mod snapshot;
mod summary;
mod tally;
mod timing;

pub use activity::{Activity, TICK, Tick};
pub use counts::{ByteCounts, Connections, Errors, Http2, Requests, Stalls, Tls, WorkerLoad};
pub use distribution::{BadHistogram, Distribution, EncodedHistogram, SpectrumStep};
pub use failure::{Cause, ErrorKind, Rejection};
pub use row::{Outcome, Row};
pub use script::{Check, Metric, MetricKind, Quantity, ScriptMetrics, Statistic};
pub use snapshot::{SecondMerger, Snapshot};
pub use summary::Summary;
pub use tally::Tally;
pub use timing::{Histograms, Summaries, Timing, Timings};
