//! What a k6 script measures: its counters, gauges, rates and trends, and its checks.

use std::collections::BTreeMap;
use std::str::FromStr;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::distribution::{Distribution, EncodedHistogram};

/// A trend keeps this many distinct values as they are, so that whole numbers stay whole.
const MOST_EXACT: usize = 256;
/// Histograms hold whole numbers, so a trend's values go in as millionths.
const SCALE: f64 = 1e6;
const LARGEST_SCALED: f64 = 4e18;

/// How a metric sums its samples up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MetricKind {
    /// Their sum.
    #[default]
    Counter,
    /// The last one.
    Gauge,
    /// The share that is not zero.
    Rate,
    /// Their distribution.
    Trend,
}

/// What a metric's values are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    /// Plain numbers.
    #[default]
    Default,
    /// Milliseconds.
    Time,
    /// Bytes.
    Data,
}

/// A figure of a metric, as thresholds and summaries name it.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Statistic {
    Count,
    Rate,
    Value,
    Avg,
    Min,
    Max,
    Percentile(f64),
}

impl FromStr for Statistic {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let rank = name.strip_prefix("p(").and_then(|it| it.strip_suffix(')')?.trim().parse().ok());
        Ok(match (name, rank) {
            ("count", _) => Self::Count,
            ("rate", _) => Self::Rate,
            ("value", _) => Self::Value,
            ("avg", _) => Self::Avg,
            ("min", _) => Self::Min,
            ("max", _) => Self::Max,
            ("med", _) => Self::Percentile(50.0),
            (_, Some(rank @ 0.0..=100.0)) => Self::Percentile(rank),
            _ => {
                return Err(format!(
                    "{name} is no figure: use avg, min, med, max, p(95), count, rate or value"
                ));
            }
        })
    }
}

/// The samples of one metric, in constant memory.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Metric {
    /// How it sums its samples up.
    #[serde(rename = "type")]
    pub kind: MetricKind,
    /// What its values are.
    pub contains: Quantity,
    /// The number of samples.
    pub samples: u64,
    /// How many of them were not zero.
    pub nonzero: u64,
    sum: f64,
    min: f64,
    max: f64,
    /// A gauge's last value, after the reading of the monotonic clock at which it was set.
    last: (u64, f64),
    /// A trend's first distinct values with their counts, in rising order.
    exact: Vec<(f64, u64)>,
    /// Its other values, in millionths.
    #[schemars(with = "Option<EncodedHistogram>")]
    positive: Distribution,
    #[schemars(with = "Option<EncodedHistogram>")]
    negative: Distribution,
}

impl Metric {
    /// A metric without samples.
    pub fn new(kind: MetricKind, contains: Quantity) -> Self {
        Self { kind, contains, ..Self::default() }
    }

    /// Adds a finite value. `now` is asked only of a gauge.
    #[inline]
    pub fn add(&mut self, value: f64, now: impl FnOnce() -> u64) {
        self.widen(value, value);
        self.samples += 1;
        self.nonzero += u64::from(value != 0.0);
        self.sum += value;
        match self.kind {
            MetricKind::Gauge => self.last = (now(), value),
            MetricKind::Trend => self.record(value, 1),
            _ => {}
        }
    }

    #[inline]
    fn widen(&mut self, min: f64, max: f64) {
        (self.min, self.max) = match self.samples {
            0 => (min, max),
            _ => (self.min.min(min), self.max.max(max)),
        };
    }

    fn record(&mut self, value: f64, count: u64) {
        if self.exact.len() < MOST_EXACT {
            return match self.exact.binary_search_by(|(kept, _)| kept.total_cmp(&value)) {
                Ok(place) => self.exact[place].1 += count,
                Err(place) => self.exact.insert(place, (value, count)),
            };
        }
        let side = if value < 0.0 { &mut self.negative } else { &mut self.positive };
        side.record((value.abs() * SCALE).min(LARGEST_SCALED) as u64, count);
    }

    /// Adds all of another's samples.
    pub fn merge(&mut self, other: &Self) {
        (self.kind, self.contains) = (other.kind, other.contains);
        if other.samples > 0 {
            self.widen(other.min, other.max);
        }
        self.samples += other.samples;
        self.nonzero += other.nonzero;
        self.sum += other.sum;
        self.last = std::cmp::max_by_key(self.last, other.last, |(at, _)| *at);
        other.exact.iter().for_each(|(value, count)| self.record(*value, *count));
        self.positive.merge(&other.positive);
        self.negative.merge(&other.negative);
    }

    /// A figure over `seconds`. Without samples it is zero, as in k6.
    pub fn figure(&self, statistic: Statistic, seconds: f64) -> f64 {
        let per = |total: f64, parts: f64| if parts > 0.0 { total / parts } else { 0.0 };
        match (statistic, self.kind) {
            (Statistic::Count, MetricKind::Counter) => self.sum,
            (Statistic::Count, _) => self.samples as f64,
            (Statistic::Rate, MetricKind::Counter) => per(self.sum, seconds),
            (Statistic::Rate, _) => per(self.nonzero as f64, self.samples as f64),
            (Statistic::Value, _) => self.last.1,
            (Statistic::Avg, _) => per(self.sum, self.samples as f64),
            (Statistic::Min, _) => self.min,
            (Statistic::Max, _) => self.max,
            (Statistic::Percentile(rank), _) => self.percentile(rank),
        }
    }

    /// As in k6, it lies on the line between the two nearest samples.
    fn percentile(&self, rank: f64) -> f64 {
        let scaled = |sign: f64| move |(value, count)| (sign * value as f64 / SCALE, count);
        let mut values = self.exact.clone();
        values.extend(self.positive.values().map(scaled(1.0)));
        values.extend(self.negative.values().map(scaled(-1.0)));
        values.sort_by(|a, b| a.0.total_cmp(&b.0));
        let sample = |index: f64| {
            let mut passed = 0;
            let found = values.iter().find(|(_, count)| {
                passed += count;
                passed > index as u64
            });
            found.map_or(0.0, |(value, _)| value.max(self.min).min(self.max))
        };
        let index = rank / 100.0 * self.samples.saturating_sub(1) as f64;
        let (below, above) = (sample(index.floor()), sample(index.ceil()));
        below + (above - below) * index.fract()
    }

    /// The figures that k6's summary gives for a metric of this kind.
    pub fn figures(&self, trend_stats: &[&str], seconds: f64) -> IndexMap<String, f64> {
        let names = match self.kind {
            MetricKind::Counter => &["count", "rate"],
            MetricKind::Gauge => &["value", "min", "max"][..],
            MetricKind::Rate => &["rate"],
            MetricKind::Trend => trend_stats,
        };
        let figure =
            |name: &&str| Some((name.to_string(), self.figure(name.parse().ok()?, seconds)));
        let mut figures: IndexMap<_, _> = names.iter().filter_map(figure).collect();
        if self.kind == MetricKind::Rate {
            figures.insert("passes".into(), self.nonzero as f64);
            figures.insert("fails".into(), self.samples.saturating_sub(self.nonzero) as f64);
        }
        figures
    }
}

/// How one of a script's checks fared.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    /// Its groups, each after `::`.
    pub group: String,
    /// Its name, with secrets masked.
    pub name: String,
    /// How often it held.
    pub passes: u64,
    /// How often it did not.
    pub fails: u64,
}

/// All that a k6 script measured.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ScriptMetrics {
    /// The metrics by name. A part that a threshold selects has its tags in braces.
    pub metrics: BTreeMap<String, Metric>,
    /// The checks, in the order in which they were first made.
    pub checks: Vec<Check>,
}

impl ScriptMetrics {
    /// The figures of a trend unless a script chooses others.
    pub const TREND_STATS: [&str; 6] = ["avg", "min", "med", "max", "p(90)", "p(95)"];

    /// Adds what was measured elsewhere, or at another time.
    pub fn merge(&mut self, other: &Self) {
        for (name, metric) in &other.metrics {
            self.metrics.entry(name.clone()).or_default().merge(metric);
        }
        let mut checks = IndexMap::<_, (u64, u64)>::new();
        for Check { group, name, passes, fails } in
            self.checks.drain(..).chain(other.checks.clone())
        {
            let sums = checks.entry((group, name)).or_default();
            *sums = (sums.0 + passes, sums.1 + fails);
        }
        let check = |((group, name), (passes, fails))| Check { group, name, passes, fails };
        self.checks.extend(checks.into_iter().map(check));
    }
}

#[test]
fn a_trends_percentiles_interpolate_and_survive_a_merge() {
    let trend = |values: &mut dyn Iterator<Item = i32>| {
        let mut metric = Metric::new(MetricKind::Trend, Quantity::Default);
        values.for_each(|value| metric.add(value.into(), || 0));
        metric
    };
    assert_eq!(trend(&mut [4, 1, 3, 2].into_iter()).percentile(50.0), 2.5);
    assert_eq!(trend(&mut [200, 200, 200, 900].into_iter()).percentile(60.0), 200.0);
    let mut whole = trend(&mut (-5000..0));
    whole.merge(&trend(&mut (0..=5000)));
    for (rank, expected) in [(0.0, -5000.0), (10.0, -4000.0), (95.0, 4500.0), (100.0, 5000.0)] {
        assert!((whole.percentile(rank) - expected).abs() <= 5.0, "p({rank})");
    }
}
