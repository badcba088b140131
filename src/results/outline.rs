//! What a sweep is about to do, without its secrets.

use serde::Serialize;

use super::{Goal, Level, PlanSummary};

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "kind", rename = "plan")]
pub struct Outline {
    /// The runs that are still to be made, besides the rounds that a goal adds.
    pub runs: usize,
    /// Their time with warm-ups, unless only a count ends them. With a goal, its budget.
    pub length_s: Option<f64>,
    pub goal: Option<Goal>,
    pub chooses_length: bool,
    pub repeats: usize,
    pub levels: Vec<Level>,
    pub targets: Vec<OutlineEntry>,
}

impl Outline {
    /// The text from which the sweep's state file is named. A sweep with an edited file or another
    /// driver must find
    /// the saved runs too, so that it is told why it cannot carry on from them.
    pub fn identity(&self) -> String {
        // A sweep may be resumed with more time.
        let length_s = self.length_s.filter(|_| self.goal.is_none());
        let mut outline = Self { goal: None, length_s, ..self.clone() };
        outline.targets.iter_mut().for_each(|entry| entry.plan = entry.plan.named_keys());
        serde_json::to_string(&outline).expect("every key is a string")
    }
}

/// One target in one case, with its plan at the first level.
#[derive(Debug, Clone, Serialize)]
pub struct OutlineEntry {
    pub target: String,
    pub case: String,
    pub url: String,
    pub start: bool,
    pub reset: bool,
    pub plan: PlanSummary,
}
