//! Samples in an HDR histogram, their summary, and the form in which they are saved.

use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Deserializer, Serializer, V2DeflateSerializer};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::summary::Summary;

const SIGNIFICANT_DIGITS: u8 = 3;
const NANOS_PER_MILLI: f64 = 1e6;
const GROWS: &str = "the histogram grows to any value";
/// A histogram takes about 200 KB, so up to this many samples are kept as they are. Otherwise each
/// second of each step of a scenario would cost its worker that much.
const FEW: usize = 256;

/// A saved histogram does not decode.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error("a histogram in it is damaged: copy the file again, or repeat the run")]
pub struct BadHistogram;

/// Samples to three significant digits, with the minimum, maximum and mean kept exactly.
///
/// Times are in nanoseconds.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(into = "Option<EncodedHistogram>", try_from = "Option<EncodedHistogram>")]
pub struct Distribution {
    /// Once it has been made, it holds every sample, and `few` is not looked at.
    histogram: OnceLock<Histogram<u64>>,
    /// Values with their counts.
    few: Vec<(u64, u64)>,
    count: u64,
    min: u64,
    max: u64,
    sum: u128,
}

impl Default for Distribution {
    fn default() -> Self {
        let (histogram, few) = Default::default();
        Self { histogram, few, count: 0, min: u64::MAX, max: 0, sum: 0 }
    }
}

impl Distribution {
    /// Adds `count` samples of `value`. `count` is at least 1.
    #[inline]
    pub fn record(&mut self, value: u64, count: u64) {
        match self.histogram.get_mut() {
            Some(histogram) => histogram.record_n(value, count).expect(GROWS),
            None => self.keep(value, count),
        }
        self.count += count;
        self.min = self.min.min(value);
        self.max = self.max.max(value);
        self.sum += u128::from(value) * u128::from(count);
    }

    #[cold]
    fn keep(&mut self, value: u64, count: u64) {
        self.few.push((value, count));
        if self.few.len() > FEW {
            self.histogram();
        }
    }

    fn histogram(&self) -> &Histogram<u64> {
        self.histogram.get_or_init(|| {
            let mut histogram = Histogram::new(SIGNIFICANT_DIGITS).expect("the precision is valid");
            for (value, count) in &self.few {
                histogram.record_n(*value, *count).expect(GROWS);
            }
            histogram
        })
    }

    /// Adds all of another distribution's samples.
    pub fn merge(&mut self, other: &Self) {
        let Some(theirs) = other.histogram.get() else {
            return other.few.iter().for_each(|(value, count)| self.record(*value, *count));
        };
        self.histogram();
        self.histogram.get_mut().expect("it has just been made").add(theirs).expect(GROWS);
        self.count = self.count.saturating_add(other.count);
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        self.sum = self.sum.saturating_add(other.sum);
    }

    /// The number of samples.
    pub fn count(&self) -> u64 {
        self.count
    }

    fn if_any<T>(&self, figure: impl FnOnce() -> T) -> Option<T> {
        (self.count > 0).then(figure)
    }

    /// The median of the samples that are left when `part`, which is among them, is taken away.
    pub(crate) fn median_without(&self, part: &Self) -> Option<u64> {
        let mut rest = self.histogram().clone();
        rest.subtract(part.histogram()).ok()?;
        (!rest.is_empty()).then(|| self.within_extremes(rest.value_at_quantile(0.5)))
    }

    /// The smallest sample.
    pub fn min(&self) -> Option<u64> {
        self.if_any(|| self.min)
    }

    /// The largest sample.
    pub fn max(&self) -> Option<u64> {
        self.if_any(|| self.max)
    }

    /// The mean.
    pub fn mean(&self) -> Option<f64> {
        self.if_any(|| self.sum as f64 / self.count() as f64)
    }

    /// The sample standard deviation, which divides by one less than the count.
    pub fn stdev(&self) -> Option<f64> {
        let count = self.count() as f64;
        self.if_any(|| self.histogram().stdev() * (count / (count - 1.0).max(1.0)).sqrt())
    }

    /// The smallest value that `rank` percent of the samples do not exceed.
    pub fn percentile(&self, rank: f64) -> Option<u64> {
        // In floating point, 99.9% of 1000 is a little over 999, and would be rounded up.
        let count = self.count() as f64;
        let position = (rank * count / 100.0 * (1.0 - 1e-14)).ceil();
        self.if_any(|| {
            self.within_extremes(
                self.histogram().value_at_quantile(((position - 0.5) / count).max(0.0)),
            )
        })
    }

    /// The share of samples, from 0 to 1, within one standard deviation of the mean.
    pub fn share_within_stdev(&self) -> Option<f64> {
        let (mean, stdev) = (self.mean()?, self.stdev()?);
        let (low, high) = ((mean - stdev).ceil() as u64, (mean + stdev) as u64);
        Some(self.histogram().count_between(low, high) as f64 / self.count() as f64)
    }

    /// Each distinct value with its count, in rising order.
    pub fn values(&self) -> impl Iterator<Item = (u64, u64)> {
        let recorded = self.histogram().iter_recorded();
        recorded.map(|step| (self.within_extremes(step.value_iterated_to()), step.count_at_value()))
    }

    /// Percentiles from 0 to 100, in five steps for each halving of the distance to 100.
    pub fn spectrum(&self) -> impl Iterator<Item = SpectrumStep> {
        // The iterator's own values can be one sample past those of `percentile`.
        self.histogram().iter_quantiles(5).filter_map(|step| {
            let fraction = step.quantile_iterated_to();
            let value = self.percentile(100.0 * fraction)?;
            Some(SpectrumStep { fraction, value, count: self.histogram().count_between(0, value) })
        })
    }

    /// The histogram's buckets, and the sub-buckets in each.
    pub fn buckets(&self) -> (u8, u32) {
        (
            self.histogram().buckets(),
            (2 * 10u32.pow(self.histogram().sigfig().into())).next_power_of_two(),
        )
    }

    /// A bucket's top may lie past every sample in it.
    fn within_extremes(&self, value: u64) -> u64 {
        value.max(self.min).min(self.max)
    }

    /// The usual figures, for samples that are times.
    pub fn summary(&self) -> Summary {
        let millis = |nanos: Option<f64>| nanos.map(|nanos| nanos.round() / NANOS_PER_MILLI);
        let exact = |nanos: Option<u64>| millis(nanos.map(|nanos| nanos as f64));
        let at = |rank| exact(self.percentile(rank));
        Summary {
            min: exact(self.min()),
            mean: millis(self.mean()),
            stdev: millis(self.stdev()),
            p50: at(50.0),
            p75: at(75.0),
            p90: at(90.0),
            p95: at(95.0),
            p99: at(99.0),
            p99_9: at(99.9),
            p99_99: at(99.99),
            max: exact(self.max()),
        }
    }

    /// The form that a result holds, or `None` without samples.
    pub fn encode(&self) -> Option<EncodedHistogram> {
        let mut bytes = Vec::new();
        let (min, max, mean) = (self.min()?, self.max()?, self.mean()?);
        V2DeflateSerializer::new()
            .serialize(self.histogram(), &mut bytes)
            .expect("counts fit, and a vector takes every write");
        Some(EncodedHistogram {
            count: self.count(),
            min,
            max,
            mean,
            hdr: BASE64_STANDARD.encode(bytes),
        })
    }

    /// The samples that [`encode`](Self::encode) saved.
    pub fn decode(encoded: &Option<EncodedHistogram>) -> Result<Self, BadHistogram> {
        let Some(EncodedHistogram { count, min, max, mean, hdr }) = encoded else {
            return Ok(Self::default());
        };
        let bytes = BASE64_STANDARD.decode(hdr).map_err(|_| BadHistogram)?;
        let mut histogram: Histogram<u64> =
            Deserializer::new().deserialize(&mut bytes.as_slice()).map_err(|_| BadHistogram)?;
        if histogram.len() != *count {
            return Err(BadHistogram);
        }
        histogram.auto(true);
        let sum = (mean * *count as f64).round() as u128;
        let (histogram, few) = (histogram.into(), Vec::new());
        Ok(Self { histogram, few, count: *count, min: *min, max: *max, sum })
    }
}

impl PartialEq for Distribution {
    fn eq(&self, other: &Self) -> bool {
        self.encode() == other.encode()
    }
}

impl From<Distribution> for Option<EncodedHistogram> {
    fn from(distribution: Distribution) -> Self {
        distribution.encode()
    }
}

impl TryFrom<Option<EncodedHistogram>> for Distribution {
    type Error = BadHistogram;

    fn try_from(encoded: Option<EncodedHistogram>) -> Result<Self, BadHistogram> {
        Self::decode(&encoded)
    }
}

/// One step of [`Distribution::spectrum`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SpectrumStep {
    /// The percentile, from 0 to 1.
    pub fraction: f64,
    /// The value there.
    pub value: u64,
    /// The samples up to that value.
    pub count: u64,
}

/// A histogram as a result holds it. It stays compressed until it is needed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EncodedHistogram {
    /// The number of samples.
    pub count: u64,
    /// The exact smallest sample.
    pub min: u64,
    /// The exact largest sample.
    pub max: u64,
    /// The exact mean.
    pub mean: f64,
    /// HdrHistogram's compressed V2 encoding, in base64.
    pub hdr: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(samples: impl IntoIterator<Item = u64>) -> Distribution {
        let mut distribution = Distribution::default();
        samples.into_iter().for_each(|sample| distribution.record(sample, 1));
        distribution
    }

    #[test]
    fn no_samples_give_no_figures() {
        assert_eq!(of([]).summary(), Summary::default());
        assert_eq!(of([]).encode(), None);
    }

    #[test]
    fn one_sample_is_every_figure() {
        let summary = of([123_456_789]).summary();
        assert_eq!([summary.min, summary.mean, summary.p50, summary.max], [Some(123.456789); 4]);
        assert_eq!(summary.stdev, Some(0.0));
    }

    #[test]
    fn a_percentile_is_the_sample_at_its_rank() {
        let thousand = of(1..=1000);
        let ranks = [0.0, 0.1, 29.0, 50.0, 57.0, 99.0, 99.9, 99.99, 100.0];
        assert_eq!(
            ranks.map(|rank| thousand.percentile(rank).unwrap()),
            [1, 1, 290, 500, 570, 990, 999, 1000, 1000]
        );
    }

    #[test]
    fn merging_saved_parts_equals_recording_everything() {
        let mut random = fastrand::Rng::with_seed(1);
        let samples: Vec<u64> =
            (0..5000).map(|_| random.u64(1..1 << 34) >> random.u32(0..16)).collect();
        let mut merged = Distribution::default();
        for part in samples.chunks(700) {
            merged.merge(&Distribution::decode(&of(part.iter().copied()).encode()).unwrap());
        }
        assert_eq!(merged.summary(), of(samples).summary());
    }
}
