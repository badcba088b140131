//! The usual figures of a distribution of times.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Figures in milliseconds. Without samples, each is null.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    /// The fastest sample.
    pub min: Option<f64>,
    /// The mean.
    pub mean: Option<f64>,
    /// The sample standard deviation.
    pub stdev: Option<f64>,
    /// The median.
    pub p50: Option<f64>,
    /// The 75th percentile.
    pub p75: Option<f64>,
    /// The 90th percentile.
    pub p90: Option<f64>,
    /// The 95th percentile.
    pub p95: Option<f64>,
    /// The 99th percentile.
    pub p99: Option<f64>,
    /// The 99.9th percentile.
    pub p99_9: Option<f64>,
    /// The 99.99th percentile.
    pub p99_99: Option<f64>,
    /// The slowest sample.
    pub max: Option<f64>,
}

impl Summary {
    /// Each figure with its name, in the order of a table.
    pub fn figures(&self) -> [(&'static str, Option<f64>); 11] {
        [
            ("min", self.min),
            ("p50", self.p50),
            ("p75", self.p75),
            ("p90", self.p90),
            ("p95", self.p95),
            ("p99", self.p99),
            ("p99.9", self.p99_9),
            ("p99.99", self.p99_99),
            ("max", self.max),
            ("mean", self.mean),
            ("stdev", self.stdev),
        ]
    }
}
