//! The figures of each stage of a run.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::steps::StepResult;
use crate::metrics::{Snapshot, Tally};
use crate::plan::{Stage, stage_ends};

/// One `--stage`, with the requests that were sent in it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StageResult {
    /// The stage as its flag takes it, such as `30s:200`.
    pub stage: String,
    /// Since measuring began.
    pub start_s: f64,
    /// How much of it ran.
    pub duration_s: f64,
    /// The same figures as a step has.
    #[serde(flatten)]
    pub figures: StepResult,
}

impl StageResult {
    pub(super) fn all(stages: &[Stage], snapshot: &Snapshot) -> Vec<Self> {
        let no_requests = Tally::default();
        let figures = |(index, (stage, end)): (usize, (&Stage, Duration))| {
            let start = end - stage.length;
            let duration_s = end.min(snapshot.elapsed()).saturating_sub(start).as_secs_f64();
            let tally = snapshot.stages.get(&index).unwrap_or(&no_requests);
            Self {
                stage: stage.to_string(),
                start_s: start.as_secs_f64(),
                duration_s,
                figures: StepResult::from_tally(tally, duration_s),
            }
        };
        stages.iter().zip(stage_ends(stages)).enumerate().map(figures).collect()
    }
}
