//! A threshold such as `p99<50ms`.

use std::fmt;
use std::str::FromStr;

use super::PlanError;
use super::units::{parse_duration, parse_number};
use crate::metrics::Timing;

/// The timings that a requirement can name in place of the latency.
const TIMINGS: [(&str, Timing); 1] = [("ttfb", Timing::Ttfb)];

/// A threshold on one figure of a run: `p99<50ms`, `errors<1%`, `rps>1000`.
#[derive(Debug, Clone, PartialEq)]
pub struct Requirement {
    text: String,
    /// The scenario's step that it is about, as in `read.p99<50ms`, or `None` for the whole run.
    pub step: Option<String>,
    /// The time that a percentile, mean or maximum is taken of, as in `ttfb.p99<100ms`.
    pub timing: Timing,
    /// What is measured.
    pub figure: Figure,
    /// Which side of the threshold passes.
    pub comparison: Comparison,
    /// In the figure's own unit.
    pub threshold: f64,
}

/// A figure that a requirement can name.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Figure {
    /// A percentile from 0 to 100, in milliseconds.
    Percentile(f64),
    /// The mean, in milliseconds.
    Mean,
    /// The longest time, in milliseconds.
    Max,
    /// Requests that failed or were not ok, as a count.
    Errors,
    /// The same, as a percentage of the requests that ended.
    ErrorShare,
    /// Ok requests a second.
    Rps,
}

/// How a figure is held against its threshold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    /// `<`
    Below,
    /// `<=`
    AtMost,
    /// `>`
    Above,
    /// `>=`
    AtLeast,
    /// `=` or `==`
    Equal,
}

impl Requirement {
    /// Whether a measured value meets the requirement.
    pub fn holds_for(&self, value: f64) -> bool {
        match self.comparison {
            Comparison::Below => value < self.threshold,
            Comparison::AtMost => value <= self.threshold,
            Comparison::Above => value > self.threshold,
            Comparison::AtLeast => value >= self.threshold,
            Comparison::Equal => value == self.threshold,
        }
    }
}

impl FromStr for Requirement {
    type Err = PlanError;

    fn from_str(typed: &str) -> Result<Self, PlanError> {
        const OPERATORS: [(&str, Comparison); 6] = [
            ("<=", Comparison::AtMost),
            (">=", Comparison::AtLeast),
            ("==", Comparison::Equal),
            ("<", Comparison::Below),
            (">", Comparison::Above),
            ("=", Comparison::Equal),
        ];
        let text = typed.trim();
        let ((name, limit), comparison) = OPERATORS
            .into_iter()
            .find_map(|(operator, comparison)| Some((text.rsplit_once(operator)?, comparison)))
            .ok_or_else(|| {
                PlanError::new("give a figure, < or >, and a limit, in quotes: 'p99<50ms'")
            })?;
        let (name, limit) = (name.trim(), &limit.split_whitespace().collect::<String>());
        // A dot is followed by a digit within a percentile, and by a letter after a step's name.
        let dot = name
            .rmatch_indices('.')
            .map(|(at, _)| at)
            .find(|at| name[at + 1..].starts_with(char::is_alphabetic));
        let (step, name) = dot.map_or((None, name), |at| (Some(&name[..at]), &name[at + 1..]));
        let (figure, threshold) = match name.to_ascii_lowercase().as_str() {
            "rps" => (Figure::Rps, parse_number(limit)?),
            "errors" => match limit.strip_suffix('%') {
                Some(percent) => (Figure::ErrorShare, parse_number(percent)?),
                None => (Figure::Errors, parse_number(limit)?),
            },
            "mean" | "avg" => (Figure::Mean, parse_millis(limit)?),
            "max" => (Figure::Max, parse_millis(limit)?),
            other => (parse_percentile(other)?, parse_millis(limit)?),
        };
        let is_time = matches!(figure, Figure::Percentile(_) | Figure::Mean | Figure::Max);
        let (step, timing) =
            step.filter(|_| is_time).and_then(split_timing).unwrap_or((step, Timing::Latency));
        let step = step.map(String::from);
        Ok(Self { text: text.into(), step, timing, figure, comparison, threshold })
    }
}

/// Splits `read.ttfb` into the step and the timing.
fn split_timing(name: &str) -> Option<(Option<&str>, Timing)> {
    let (step, last) =
        name.rsplit_once('.').map_or((None, name), |(step, last)| (Some(step), last));
    let (_, timing) = TIMINGS.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(last))?;
    Some((step, timing))
}

fn parse_percentile(name: &str) -> Result<Figure, PlanError> {
    name.strip_prefix('p')
        .and_then(|rank| rank.replace('_', ".").parse().ok())
        .filter(|rank| (0.0..=100.0).contains(rank))
        .map(Figure::Percentile)
        .ok_or_else(|| {
            PlanError::new(
                "the figures are p50, p99.9 or any percentile, mean, max, errors and rps; ttfb.p99 is of the time to the first byte",
            )
        })
}

/// A bare number is refused: it could mean seconds, as in `-d`, or milliseconds, as in the JSON.
fn parse_millis(limit: &str) -> Result<f64, PlanError> {
    if limit.parse::<f64>().is_ok() {
        return Err(PlanError::new("give the latency a unit, such as 50ms or 2s"));
    }
    Ok(parse_duration(limit)?.as_nanos() as f64 / 1e6)
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_figure_parses_in_its_own_unit() {
        for (text, figure, threshold) in [
            ("p99<50ms", Figure::Percentile(99.0), 50.0),
            ("P99.9 <= 1.5s", Figure::Percentile(99.9), 1500.0),
            ("p99_9<200us", Figure::Percentile(99.9), 0.2),
            ("mean<1s", Figure::Mean, 1000.0),
            ("errors<0.5%", Figure::ErrorShare, 0.5),
            ("errors=0", Figure::Errors, 0.0),
            ("rps>10k", Figure::Rps, 10_000.0),
        ] {
            let requirement: Requirement = text.parse().unwrap();
            assert_eq!((requirement.figure, requirement.threshold), (figure, threshold));
        }
    }

    #[test]
    fn a_step_is_named_before_the_figure() {
        for (text, step) in [
            ("read.p99.9<5ms", Some("read")),
            ("GET /a.json.errors<1%", Some("GET /a.json")),
            ("p99.9<5ms", None),
        ] {
            assert_eq!(text.parse::<Requirement>().unwrap().step.as_deref(), step);
        }
    }

    #[test]
    fn typos_are_refused() {
        for text in [
            "p99",
            "p99<50",
            "p999<1s",
            "pnan<1s",
            "rsp>1",
            "rps>1%",
            "errors<",
            "<1s",
            "p99<1s<2s",
        ] {
            assert!(text.parse::<Requirement>().is_err(), "{text}");
        }
    }
}
