//! Load that changes over a run, in straight lines.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Serialize, Serializer};

use super::error::PlanError;
use super::rate::Rate;
use super::units::{parse_duration, parse_number, parse_size};

/// A part of a run: `30s:200` goes to 200 users over 30 seconds, and `30s:500/s` to that rate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stage {
    /// How long it takes. A stage without length is a jump.
    pub length: Duration,
    /// The level at its end.
    pub level: f64,
    /// Whether the level is requests a second. Otherwise it is connections or users.
    pub is_rate: bool,
}

impl FromStr for Stage {
    type Err = PlanError;

    fn from_str(text: &str) -> Result<Self, PlanError> {
        let (length, level) = text.split_once(':').ok_or_else(|| {
            PlanError::new("give a time and a level: 30s:200 for users, or 30s:500/s for a rate")
        })?;
        let rate = level.trim().strip_suffix("/s");
        let level = match rate {
            Some(rate) => Rate::ramp(1.0, parse_number(rate)?)?.end(),
            None => parse_size(level.trim())? as f64,
        };
        Ok(Self { length: parse_duration(length.trim())?, level, is_rate: rate.is_some() })
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let length = humantime::format_duration(self.length).to_string().replace(' ', "");
        write!(f, "{length}:{}{}", self.level, if self.is_rate { "/s" } else { "" })
    }
}

impl Serialize for Stage {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

/// A rate, or a number of users, as a function of the time in seconds.
#[derive(Debug, Clone, PartialEq)]
pub struct Profile {
    /// The last one is level and has no end.
    lines: Vec<Line>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Line {
    start: f64,
    end: f64,
    level: f64,
    slope: f64,
    /// The area under the lines before it.
    area: f64,
}

impl Profile {
    /// The stages begin at zero.
    pub fn of_stages(stages: &[Stage]) -> Self {
        Self::starting_at(0.0, stages.iter().map(|stage| (stage.length, stage.level)))
    }

    /// A ramp reaches its end after `length`.
    pub fn of_rate(rate: Rate, length: Option<Duration>) -> Self {
        let ramp = length.filter(|_| rate.is_ramp()).map(|length| (length, rate.end()));
        Self::starting_at(rate.start(), ramp.into_iter())
    }

    fn starting_at(level: f64, stages: impl Iterator<Item = (Duration, f64)>) -> Self {
        let mut last = Line { start: 0.0, end: f64::INFINITY, level, slope: 0.0, area: 0.0 };
        let mut lines = Vec::new();
        for (length, level) in stages.map(|(length, level)| (length.as_secs_f64(), level)) {
            let end = last.start + length;
            if length > 0.0 {
                lines.push(Line { end, slope: (level - last.level) / length, ..last });
            }
            let area = last.area + length * (last.level + level) / 2.0;
            last = Line { start: end, level, area, ..last };
        }
        lines.push(last);
        Self { lines }
    }

    /// The level at `time`.
    pub fn at(&self, time: f64) -> f64 {
        let line = self.lines[self.lines.partition_point(|line| line.end <= time)];
        line.level + line.slope * (time - line.start)
    }

    /// The highest level.
    pub fn peak(&self) -> f64 {
        let end_of = |line: &Line| line.level + (line.slope * (line.end - line.start)).max(0.0);
        self.lines.iter().map(end_of).fold(0.0, f64::max)
    }

    /// When the area under the profile passes `area`, which for a rate is a number of requests.
    /// It is not finite if that never happens.
    #[inline]
    pub fn time_of_area(&self, area: f64) -> f64 {
        let line = self.lines[self.lines.partition_point(|line| line.area <= area) - 1];
        let rest = area - line.area;
        if rest == 0.0 {
            return line.start;
        }
        // Solves level·t + slope·t²/2 = rest, in the form that also holds for a slope of 0.
        let root = (line.level * line.level + 2.0 * line.slope * rest).max(0.0).sqrt();
        line.start + 2.0 * rest / (line.level + root)
    }

    /// The first time from `time` on at which the level is over `level`.
    pub fn next_over(&self, level: f64, time: f64) -> Option<f64> {
        let ahead = &self.lines[self.lines.partition_point(|line| line.end <= time)..];
        ahead.iter().find_map(|line| {
            let from = time.max(line.start);
            if line.level + line.slope * (from - line.start) > level {
                return Some(from);
            }
            let crossing = line.start + (level - line.level) / line.slope;
            (line.slope > 0.0 && crossing < line.end - 1e-9).then_some(crossing.max(from))
        })
    }
}

/// When each stage ends.
pub fn stage_ends(stages: &[Stage]) -> impl Iterator<Item = Duration> {
    stages.iter().scan(Duration::ZERO, |end, stage| {
        *end = end.saturating_add(stage.length);
        Some(*end)
    })
}
