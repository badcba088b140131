//! When a sweep adds rounds of its own accord, and for how long.

use std::time::Duration;

use super::{Slot, Study, StudyError, invalid, lengths};
use crate::plan::Plan;
use crate::plan::units::parse_number;
use crate::results::Goal;

const DEFAULT_PRECISION: f64 = 0.03;
/// What a row may take by default: three runs of the default length, with their warm-ups.
const ROW_TIME: Duration = Duration::from_secs(36);
/// Someone who asks for a precision or a verdict gets this many times as long to reach it.
const WHEN_ASKED: u32 = 5;
/// A row of short runs needs this much for a pilot run and a few rounds.
const LEAST_ROW_TIME: Duration = Duration::from_millis(1500);

/// Reads a percentage such as `2%` as a share.
pub fn parse_precision(text: &str) -> Result<f64, &'static str> {
    let percent = text.strip_suffix('%').and_then(|number| parse_number(number.trim()).ok());
    let percent = percent.filter(|percent| *percent > 0.0 && *percent < 100.0);
    percent.map(|percent| percent / 100.0).ok_or("give a percentage below 100%, such as 2%")
}

impl Study {
    /// Whether throng is to choose the length of this plan's runs.
    pub(super) fn chooses_length(&self, plan: &Plan) -> bool {
        self.chooses_repeats && lengths::is_open(plan)
    }

    /// What it aims at, unless it makes just its `repeats`. It fails if the budget is too small.
    pub fn goal(&self) -> Result<Option<Goal>, StudyError> {
        let plan = |slot: &Slot| self.plan(slot);
        let plans = self.round(0).iter().map(plan).collect::<Result<Vec<_>, _>>()?;
        let is_gated = !self.max_regression.is_empty();
        let is_asked = self.precision.is_some() || is_gated && self.chooses_repeats;
        if !is_asked && self.budget.is_none() && !plans.iter().all(|it| self.chooses_length(it)) {
            return Ok(None);
        }
        let given = |plan: &Plan| {
            let repeats = if self.chooses_repeats { 1 } else { self.repeats as u32 };
            plan.length().unwrap_or_default().saturating_mul(repeats)
        };
        let least = |plan| if self.chooses_length(plan) { LEAST_ROW_TIME } else { given(plan) };
        let sum =
            |times: Vec<Duration>| times.into_iter().fold(Duration::ZERO, Duration::saturating_add);
        let least = sum(plans.iter().map(least).collect());
        if self.budget.is_some_and(|budget| budget < least) {
            return invalid(self.base.reword(&format!(
                "--budget is too short for these runs, which take at least {:.0}s: raise it, or ask for fewer or shorter ones",
                least.as_secs_f64().ceil()
            )));
        }
        let usual = |plan: &Plan| {
            let three_runs = plan.length().unwrap_or_default().saturating_mul(3);
            let time = if self.chooses_length(plan) { ROW_TIME } else { three_runs.max(ROW_TIME) };
            time.max(given(plan)).saturating_mul(if is_asked { WHEN_ASKED } else { 1 })
        };
        Ok(Some(Goal {
            precision: self.precision.or((!is_gated).then_some(DEFAULT_PRECISION)),
            budget_s: self.budget.unwrap_or(sum(plans.iter().map(usual).collect())).as_secs_f64(),
        }))
    }
}
