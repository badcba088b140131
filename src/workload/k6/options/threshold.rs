//! A condition on a metric, or on the part of it that has certain tags.

use std::time::Duration;

use serde_json::Value;

use super::fields::{Fields, Mistake, Tags, duration, switch, text};
use crate::metrics::{MetricKind, ScriptMetrics, Statistic};

/// Whether a figure is within its limit.
type Comparison = fn(&f64, &f64) -> bool;

/// Longer signs come before those that they start with.
const COMPARISONS: [(&str, Comparison); 7] = [
    ("<=", f64::le),
    (">=", f64::ge),
    ("===", f64::eq),
    ("==", f64::eq),
    ("!=", f64::ne),
    ("<", f64::lt),
    (">", f64::gt),
];

/// The engine counts these, and knows no tags.
const BYTE_COUNTS: [&str; 2] = ["data_sent", "data_received"];

/// A key of `thresholds`. It is measured and shown even if it has no condition.
pub struct Selection {
    /// The metric with its tags, as the script wrote it.
    pub written: String,
    /// Its name in results, where secrets are masked.
    pub series: String,
    pub metric: String,
    pub tags: Tags,
}

impl Selection {
    pub fn read_all(all: &Fields) -> Result<Vec<Self>, Mistake> {
        let mut selections = Vec::new();
        for key in all.0.keys() {
            let selection = Self::read(key).map_err(|why| Mistake::new(key, why))?;
            if selection.tags.is_empty() || !BYTE_COUNTS.contains(&selection.metric.as_str()) {
                selections.push(selection);
            }
        }
        Ok(selections)
    }

    fn read(key: &str) -> Result<Self, String> {
        let (metric, tags) = match key.split_once('{') {
            None => (key, Tags::new()),
            Some((metric, rest)) => {
                (metric, selector(rest).ok_or("give tags as in http_reqs{status:200}")?)
            }
        };
        Ok(Self { written: key.into(), series: key.into(), metric: metric.into(), tags })
    }
}

pub struct Threshold {
    /// The `series` of its [`Selection`].
    pub series: String,
    pub metric: String,
    pub tags: Tags,
    /// The condition, as the script wrote it.
    pub source: String,
    pub statistic: Statistic,
    holds: Comparison,
    limit: f64,
    /// With `abortOnFail`, how long the test runs before it can be ended.
    pub aborts_after: Option<Duration>,
}

impl Threshold {
    pub fn read_all(all: Fields) -> Result<Vec<Self>, Mistake> {
        let mut thresholds = Vec::new();
        for (series, conditions) in all.0 {
            let Value::Array(conditions) = conditions else {
                return Err(Mistake::new(&series, "give an array of thresholds"));
            };
            for condition in conditions {
                let threshold = Self::read(&series, condition);
                thresholds.push(threshold.map_err(|why| Mistake::new(&series, why))?);
            }
        }
        Ok(thresholds)
    }

    fn read(series: &str, condition: Value) -> Result<Self, String> {
        let read_object = |mut fields: Fields| {
            let delay = fields.take("delayAbortEval", duration)?.unwrap_or_default();
            let aborts = fields.take("abortOnFail", switch)?.unwrap_or(false);
            Ok((fields.require("threshold", text)?, aborts.then_some(delay)))
        };
        let (source, aborts_after) = match condition {
            Value::String(source) => (source, None),
            other => read_object(Fields::of(other)?).map_err(|it: Mistake| it.message)?,
        };
        let parts = COMPARISONS.iter().find_map(|(sign, holds)| {
            let (figure, limit) = source.split_once(sign)?;
            Some((figure.trim(), *holds, limit.trim().parse().ok()?))
        });
        let (figure, holds, limit) =
            parts.ok_or_else(|| format!("'{source}' is not a threshold such as 'p(95)<200'"))?;
        let Selection { series, metric, tags, .. } = Selection::read(series)?;
        let statistic = figure.parse::<Statistic>()?;
        Ok(Self { series, metric, tags, source, statistic, holds, limit, aborts_after })
    }

    /// Whether the script has this metric, and the metric has this figure.
    pub fn check(&self, declared: &ScriptMetrics) -> Result<(), Mistake> {
        use Statistic::*;
        let kind = declared.metrics.get(&self.metric).map(|metric| metric.kind);
        let problem = match (kind, self.statistic) {
            (None, _) => "the script has no such metric",
            _ if BYTE_COUNTS.contains(&self.metric.as_str()) && !self.tags.is_empty() => {
                "throng counts bytes without tags; drop them"
            }
            (Some(MetricKind::Counter), Count | Rate)
            | (Some(MetricKind::Gauge), Value)
            | (Some(MetricKind::Rate), Rate)
            | (Some(MetricKind::Trend), Avg | Min | Max | Percentile(_)) => return Ok(()),
            (Some(MetricKind::Counter), _) => "a counter has count and rate",
            (Some(MetricKind::Gauge), _) => "a gauge has value",
            (Some(MetricKind::Rate), _) => "a rate has rate",
            (Some(MetricKind::Trend), _) => "a trend has avg, min, med, max and p(N)",
        };
        Err(Mistake::new(&self.series, format!("the threshold '{}': {problem}", self.source)))
    }

    /// The figure, and whether it is within the limit. A rate without samples passes, as in k6.
    pub fn judge(&self, measured: &ScriptMetrics, seconds: f64) -> (f64, bool) {
        let metric = measured.metrics.get(&self.series);
        let figure = metric.map_or(0.0, |metric| metric.figure(self.statistic, seconds));
        let is_void = metric.is_some_and(|it| it.kind == MetricKind::Rate && it.samples == 0);
        (figure, is_void || (self.holds)(&figure, &self.limit))
    }
}

/// Reads `status:200,name:a}`.
fn selector(text: &str) -> Option<Tags> {
    let bare = |part: &str| part.trim().trim_matches(['"', '\'']).to_owned();
    let tag = |pair: &str| pair.split_once(':').map(|(name, value)| (bare(name), bare(value)));
    text.strip_suffix('}')?.split(',').map(tag).collect()
}
