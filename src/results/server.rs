//! What a watched server used during a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One watched process tree.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServerUsage {
    /// The name or process id that was watched.
    pub name: String,
}
