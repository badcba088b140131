//! A request rate: steady or a ramp.

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PlanError;
use super::units::parse_number;

const LOWEST: f64 = 0.001;
const HIGHEST: f64 = 1e9;

/// Requests a second in total: `200`, `0.5`, or a ramp such as `100..5000`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rate {
    start: f64,
    end: f64,
}

impl Rate {
    /// A rate that holds for the whole run.
    pub fn steady(per_sec: f64) -> Result<Self, PlanError> {
        Self::ramp(per_sec, per_sec)
    }

    /// A rate that moves in a straight line over the run. One end may be zero.
    pub fn ramp(start: f64, end: f64) -> Result<Self, PlanError> {
        let in_range = |rate: f64| rate == 0.0 || (LOWEST..=HIGHEST).contains(&rate);
        if in_range(start) && in_range(end) && start + end > 0.0 {
            Ok(Self { start, end })
        } else {
            Err(PlanError::new("give a rate from 0.001 to 1G a second"))
        }
    }

    /// Requests a second at the start of the run.
    pub fn start(self) -> f64 {
        self.start
    }

    /// Requests a second at the end of the run.
    pub fn end(self) -> f64 {
        self.end
    }

    /// Whether the rate changes over the run.
    pub fn is_ramp(self) -> bool {
        self.start != self.end
    }
}

impl FromStr for Rate {
    type Err = PlanError;

    fn from_str(text: &str) -> Result<Self, PlanError> {
        let (start, end) = text.split_once("..").unwrap_or((text, text));
        match (parse_number(start), parse_number(end)) {
            (Ok(start), Ok(end)) => Self::ramp(start, end),
            _ => Err(PlanError::new("give requests a second, such as 200, 0.5 or 100..5000")),
        }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { start, end } = self;
        if self.is_ramp() { write!(f, "{start}..{end}") } else { write!(f, "{start}") }
    }
}

/// How requests are spaced at a given rate.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema, ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Arrivals {
    /// Equal gaps.
    #[default]
    #[value(name = "fixed", alias = "even")]
    Even,
    /// Exponentially distributed gaps, as from independent users.
    #[value(name = "exp", alias = "poisson")]
    Poisson,
}
