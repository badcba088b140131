//! The two keys that every result file begins with.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The version of the format that this build writes, and the newest that it reads.
pub const SCHEMA_VERSION: u32 = 1;

/// What a result file holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// One run.
    #[default]
    Run,
    /// A sweep or a comparison.
    Study,
    /// A search for the highest rate.
    Search,
    /// A search of each of several targets.
    Searches,
}
