//! A row's figures round by round, and their intervals.
//!
//! A figure is that of the pooled counts or histograms. Its interval comes from resampling whole
//! rounds, the same ones on both sides of a ratio, so that what the machine did to both cancels.

use std::collections::BTreeMap;

use super::statistics::{RESOLUTION, resampled_margin};
use crate::metrics::{Distribution, Summary};
use crate::results::{Estimate, Ratio, Sample};

/// Neighbouring rounds are resampled together, since a server's slow spell can last for several.
pub const BLOCKS: usize = 20;
/// Without a second side to cancel the machine's drift, only long stretches are independent.
pub const UNPAIRED_BLOCKS: usize = 6;
const LEAST_MARGIN: f64 = 2.0 * RESOLUTION;

/// What is compared.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Figure {
    Throughput,
    /// The share of requests that failed or were not ok.
    Errors,
    MeanLatency,
    Percentile(f64),
}

impl Figure {
    pub const P50: Self = Self::Percentile(50.0);
    pub const P99: Self = Self::Percentile(99.0);

    /// One of the names of [`Summary::figures`].
    pub fn of_latency(name: &str) -> Option<Self> {
        match name {
            "mean" => Some(Self::MeanLatency),
            "max" => Some(Self::Percentile(100.0)),
            _ => name.strip_prefix('p')?.parse().ok().map(Self::Percentile),
        }
    }

    pub fn in_summary(self, latency: Summary) -> Option<f64> {
        let figures = latency.figures();
        figures.iter().find(|(name, _)| Self::of_latency(name) == Some(self))?.1
    }
}

/// One side's samples in blocks of neighbours, ready to give a figure for any mix of the blocks.
enum Blocks {
    /// Each block's numerator and denominator.
    Quotient(Vec<f64>, Vec<f64>),
    /// Each latency in rising order, with each block's count of samples up to it.
    Percentile(f64, Vec<(u64, Vec<f64>)>),
}

impl Blocks {
    fn new(samples: &[&Sample], count: usize, figure: Figure) -> Self {
        let edge = |block| block * samples.len() / count;
        let blocks = || (0..count).map(|block| &samples[edge(block)..edge(block + 1)]);
        let sums = |part: fn(&Sample) -> f64| {
            blocks().map(|block| block.iter().map(|sample| part(sample)).sum()).collect()
        };
        match figure {
            Figure::Throughput => Self::Quotient(sums(|it| it.ok as f64), sums(|it| it.elapsed_s)),
            Figure::Errors => Self::Quotient(
                sums(|it| it.errors as f64),
                sums(|it| it.errors as f64 + it.ok as f64),
            ),
            Figure::MeanLatency => Self::Quotient(
                sums(|it| it.latency_ns.as_ref().map_or(0.0, |all| all.mean * all.count as f64)),
                sums(|it| it.latency_ns.as_ref().map_or(0.0, |all| all.count as f64)),
            ),
            Figure::Percentile(rank) => {
                let mut counts: BTreeMap<u64, Vec<f64>> = BTreeMap::new();
                for (place, block) in blocks().enumerate() {
                    let mut merged = Distribution::default();
                    let saved = block.iter().flat_map(|it| Distribution::decode(&it.latency_ns));
                    saved.for_each(|latencies| merged.merge(&latencies));
                    for (value, more) in merged.values() {
                        counts.entry(value).or_insert_with(|| vec![0.0; count])[place] +=
                            more as f64;
                    }
                }
                let mut so_far = vec![0.0; count];
                let steps = counts.into_iter().map(|(value, counts)| {
                    so_far.iter_mut().zip(counts).for_each(|(sum, more)| *sum += more);
                    (value, so_far.clone())
                });
                Self::Percentile(rank, steps.collect())
            }
        }
    }

    /// The figure of the blocks that `picks` lists. It is not a number if they have no samples.
    fn figure(&self, picks: &[usize]) -> f64 {
        let sum = |parts: &[f64]| picks.iter().map(|block| parts[*block]).sum::<f64>();
        match self {
            Self::Quotient(top, bottom) => sum(top) / sum(bottom),
            Self::Percentile(rank, steps) => {
                let all = steps.last().map_or(0.0, |(_, counts)| sum(counts));
                let wanted = (all * rank / 100.0).max(1.0);
                let place = steps.partition_point(|(_, counts)| sum(counts) < wanted);
                steps.get(place).map_or(f64::NAN, |(value, _)| *value as f64)
            }
        }
    }
}

/// The figure of each of at most `blocks` stretches of the samples. Times are in nanoseconds.
pub fn stretches(samples: &[&Sample], blocks: usize, figure: Figure) -> Vec<f64> {
    let count = samples.len().min(blocks);
    let blocks = Blocks::new(samples, count, figure);
    (0..count).map(|block| blocks.figure(&[block])).filter(|value| value.is_finite()).collect()
}

/// Ok requests a second, with an interval on the log scale.
pub fn throughput(samples: &[&Sample], blocks: usize) -> Estimate {
    let count = samples.len().min(blocks);
    let blocks = Blocks::new(samples, count, Figure::Throughput);
    let mean = blocks.figure(&Vec::from_iter(0..count));
    let factor = resampled_margin(count, |picks| blocks.figure(picks).ln()).map(f64::exp);
    Estimate {
        mean: Some(mean).filter(|mean| mean.is_finite()),
        low: factor.map(|factor| mean / factor),
        high: factor.map(|factor| mean * factor),
    }
}

/// The samples of two rows in the rounds that both have.
pub struct Pairs<'a>(Vec<&'a Sample>, Vec<&'a Sample>);

impl<'a> FromIterator<(&'a Sample, &'a Sample)> for Pairs<'a> {
    fn from_iter<T: IntoIterator<Item = (&'a Sample, &'a Sample)>>(pairs: T) -> Self {
        let (ours, theirs) = pairs.into_iter().unzip();
        Self(ours, theirs)
    }
}

impl<'a> Pairs<'a> {
    /// Both lists are in the order of their rounds.
    pub fn new(ours: &'a [Sample], theirs: &'a [Sample]) -> Self {
        let pair = |sample: &'a Sample| {
            let place = theirs.binary_search_by_key(&sample.round, |other| other.round).ok()?;
            Some((sample, &theirs[place]))
        };
        ours.iter().filter_map(pair).collect()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// What `relate` makes of the two sides' figures, and the margin of that on a `scale`.
    fn compare(
        &self,
        figure: Figure,
        relate: fn(f64, f64) -> f64,
        scale: fn(f64) -> f64,
    ) -> (f64, Option<f64>) {
        let count = self.count().min(BLOCKS);
        let [ours, theirs] = [&self.0, &self.1].map(|side| Blocks::new(side, count, figure));
        let value = |picks: &[usize]| relate(ours.figure(picks), theirs.figure(picks));
        (value(&Vec::from_iter(0..count)), resampled_margin(count, |picks| scale(value(picks))))
    }

    pub fn ratio(&self, figure: Figure) -> Ratio {
        let (value, margin) = self.compare(figure, |ours, theirs| ours / theirs, f64::ln);
        let factor = margin.map(|margin| margin.max(LEAST_MARGIN).exp());
        let value = Some(value).filter(|value| value.is_finite());
        let end = |power| value.zip(factor).map(|(value, factor)| value * factor.powi(power));
        Ratio { value, low: end(-1), high: end(1), bound: None }
    }

    pub fn difference(&self, figure: Figure) -> Estimate {
        let (value, margin) = self.compare(figure, |ours, theirs| ours - theirs, |value| value);
        let mean = Some(value).filter(|value| value.is_finite());
        let end = |sign: f64| mean.zip(margin).map(|(mean, margin)| mean + sign * margin);
        Estimate { mean, low: end(-1.0), high: end(1.0) }
    }

    /// The ratio in each of `blocks` stretches, if every stretch has one.
    pub fn stretches(&self, blocks: usize, figure: Figure) -> Vec<f64> {
        let [ours, theirs] = [&self.0, &self.1].map(|side| stretches(side, blocks, figure));
        let is_whole = ours.len() == blocks && theirs.len() == blocks;
        ours.iter().zip(theirs).filter(|_| is_whole).map(|(ours, theirs)| ours / theirs).collect()
    }
}
