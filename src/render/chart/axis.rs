//! An axis: what it measures, and the range and ticks that it gets for some values.

use serde::Serialize;

use crate::render::units::grouped;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Axis<'a> {
    /// The title includes the unit, unless the scale picks one.
    pub title: &'a str,
    pub scale: Scale,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scale {
    /// The axis starts at zero.
    Linear,
    /// The axis runs from zero to at most 100.
    Percent,
    /// The axis is logarithmic if a linear scale would flatten the lower lines.
    LogIfWide,
    /// The axis is linear or logarithmic, whichever spaces the values more evenly.
    Levels,
    /// Values are 1 / (1 - percentile).
    Percentile,
    /// Values are seconds.
    Time,
}

/// An axis as it is drawn.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Range {
    pub title: String,
    pub is_log: bool,
    pub min: f64,
    pub max: f64,
    pub ticks: Vec<(f64, String)>,
}

impl<'a> Axis<'a> {
    pub const fn new(title: &'a str, scale: Scale) -> Self {
        Self { title, scale }
    }

    pub fn range(self, values: impl Iterator<Item = f64>) -> Range {
        const WIDE: f64 = 20.0;
        let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        let least = values.first().copied().unwrap_or_default();
        let most = values.last().copied().filter(|most| *most > 0.0).unwrap_or(1.0);
        let range =
            |unit: &str, min: f64, max, ticks: Vec<f64>, label: &dyn Fn(f64) -> String| Range {
                title: format!("{}{unit}", self.title),
                is_log: min > 0.0,
                min,
                max,
                ticks: ticks.into_iter().map(|tick| (tick, label(tick))).collect(),
            };
        let tick_label = |value| tick_label(value, most);
        match self.scale {
            Scale::LogIfWide if least > 0.0 && most > least * WIDE => {
                let (min, max) = (least / 1.3, most * 1.3);
                let steps: &[f64] = if max / min > 150.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
                let ticks = round_numbers(min, steps).take_while(|tick| *tick <= max).take(40);
                range(", log scale", min, max, ticks.collect(), &tick_label)
            }
            Scale::Levels if least > 0.0 && !is_nearer_even(&values) => {
                let margin = (most / least).powf(0.1).max(1.01);
                range("", least / margin, most * margin, spaced_out(&values), &tick_label)
            }
            Scale::Levels => {
                range("", 0.0, most * 1.06, multiples(linear_step(most), most), &tick_label)
            }
            Scale::Percentile => {
                let powers = (1..10).map(|power| 10_f64.powi(power));
                let ticks = [1.0].into_iter().chain((most < 1e4).then_some(2.0)).chain(powers);
                let label =
                    |one_in: f64| format!("{}%", ((1.0 - 1.0 / one_in) * 1e9).round() / 1e7);
                range("", 1.0, most.max(2.0), ticks.filter(|tick| *tick <= most).collect(), &label)
            }
            Scale::Time => {
                let (unit, name) = match most {
                    ..=240.0 => (1.0, " (s)"),
                    ..=14_400.0 => (60.0, " (min)"),
                    _ => (3600.0, " (h)"),
                };
                let ticks = multiples(linear_step(most / unit) * unit, most);
                range(name, 0.0, most, ticks, &|seconds| self::tick_label(seconds / unit, 0.0))
            }
            Scale::Linear | Scale::Percent | Scale::LogIfWide => {
                let step = linear_step(most);
                let limit = if self.scale == Scale::Percent { 100.0 } else { f64::MAX };
                let max = ((most * 1.02 / step).ceil() * step).min(limit);
                range("", 0.0, max, multiples(step, max), &tick_label)
            }
        }
    }
}

impl Range {
    fn scaled(&self, value: f64) -> f64 {
        if self.is_log { value.ln() } else { value }
    }

    /// How far along the axis a value lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let [min, max, value] = [self.min, self.max, value].map(|value| self.scaled(value));
        (value - min) / (max - min)
    }

    /// The value that lies this share of the axis further on.
    pub fn moved(&self, value: f64, share: f64) -> f64 {
        let by = share * (self.scaled(self.max) - self.scaled(self.min));
        if self.is_log { value * by.exp() } else { value + by }
    }
}

/// Each of `steps` times each power of ten, from `least` on.
fn round_numbers(least: f64, steps: &[f64]) -> impl Iterator<Item = f64> {
    let powers = least.log10().floor().max(-308.0) as i32..=308;
    let all = powers.flat_map(move |power| steps.iter().map(move |step| step * 10_f64.powi(power)));
    all.filter(move |number| *number >= least)
}

fn linear_step(most: f64) -> f64 {
    round_numbers(most / 5.5, &[1.0, 2.0, 5.0]).next().unwrap_or(most)
}

fn multiples(step: f64, most: f64) -> Vec<f64> {
    (0..12).map(|n| f64::from(n) * step).take_while(|tick| *tick <= most * 1.000_001).collect()
}

/// Makes a label that is short enough for a phone: `0.5`, `2,000`, `20k`, `1.5M`.
fn tick_label(value: f64, most: f64) -> String {
    let (value, unit) = match value {
        1e6.. => (value / 1e6, "M"),
        1e3.. if most >= 5e3 && value % 100.0 == 0.0 => (value / 1e3, "k"),
        _ => (value, ""),
    };
    let text = grouped(value);
    let is_fraction = text.contains('.');
    format!(
        "{}{unit}",
        if is_fraction { text.trim_end_matches('0').trim_end_matches('.') } else { &text }
    )
}

/// Whether levels go more like 100, 200, 300 than like 10, 100, 1000.
fn is_nearer_even(levels: &[f64]) -> bool {
    let [first, _, .., last] = levels[..] else { return false };
    let middle = levels.len() / 2;
    let share = middle as f64 / (levels.len() - 1) as f64;
    let off_by = |scaled: fn(f64) -> f64| {
        ((scaled(levels[middle]) - scaled(first)) / (scaled(last) - scaled(first)) - share).abs()
    };
    off_by(|level| level) < off_by(f64::ln)
}

/// Keeps the levels whose labels have room on a log axis.
fn spaced_out(levels: &[f64]) -> Vec<f64> {
    let gap = (levels[levels.len() - 1] / levels[0]).powf(1.0 / 8.0);
    let mut kept = levels.to_vec();
    kept.dedup_by(|level, before| *level < *before * gap);
    kept
}
