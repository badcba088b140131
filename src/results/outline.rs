//! What a sweep is about to do, without its secrets.

use serde::Serialize;

use super::{Level, PlanSummary};

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename = "plan")]
pub struct Outline {
    /// Those still to make.
    pub runs: usize,
    /// Their time with warm-ups, unless only a count ends them.
    pub length_s: Option<f64>,
    pub repeats: usize,
    pub levels: Vec<Level>,
    pub targets: Vec<OutlineEntry>,
}

/// One target in one case, with its plan at the first level.
#[derive(Debug, Serialize)]
pub struct OutlineEntry {
    pub target: String,
    pub case: String,
    pub url: String,
    pub start: bool,
    pub reset: bool,
    pub plan: PlanSummary,
}
