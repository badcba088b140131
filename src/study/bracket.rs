//! What the steps of a search have shown so far, and which rate to try next.

use std::ops::RangeInclusive;

/// The lowest failing rate is at most this many times the answer.
const PRECISION: f64 = 1.05;
/// The least that a rate changes. It stays within `PRECISION` when it is rounded.
const NUDGE: f64 = 1.04;
pub const STRIDE: f64 = 4.0;

/// The last step at a rate, which overrules any before it.
#[derive(Debug, Clone, Copy)]
pub struct Trial {
    /// Its place among the steps.
    pub index: usize,
    pub rate: f64,
    pub passed: bool,
    /// It was only long enough to tell a heavy overload.
    pub is_short: bool,
    /// The verdict of the step before it at this rate.
    pub earlier: Option<bool>,
    /// The rate that the server kept up, if its queue grew.
    pub served: Option<f64>,
}

impl Trial {
    /// What this failure says of the limit. A rate that has also passed is close to it.
    fn capacity(self) -> Option<f64> {
        self.served.or((self.earlier == Some(true)).then_some(self.rate))
    }
}

/// The lowest rate that failed, and the highest that passed below it.
#[derive(Debug, Clone, Copy)]
pub struct Bracket {
    pub passing: Option<Trial>,
    pub failing: Option<Trial>,
}

impl Bracket {
    pub fn of(trials: impl Iterator<Item = Trial> + Clone) -> Self {
        let by_rate = |a: &Trial, b: &Trial| a.rate.total_cmp(&b.rate);
        let failing = trials.clone().filter(|trial| !trial.passed).min_by(by_rate);
        let is_below = |trial: &Trial| failing.is_none_or(|failing| trial.rate < failing.rate);
        Self { passing: trials.filter(is_below).max_by(by_rate), failing }
    }

    /// `None` when the search is over. `steps` is how many were made.
    pub fn next_rate(self, start: f64, range: &RangeInclusive<f64>, steps: usize) -> Option<f64> {
        let (floor, ceiling) = (*range.start(), *range.end());
        let rate = match (self.passing, self.failing) {
            (None, None) => return Some(start),
            // Half of what the server kept up shows how it answers while nothing queues.
            (None, Some(high)) if high.rate > floor => {
                high.served.map_or(high.rate / STRIDE, |served| served / 2.0)
            }
            (Some(low), None) if low.rate < ceiling => low.rate * STRIDE,
            (Some(low), Some(high)) if high.rate > PRECISION * low.rate => between(low, high),
            _ => return self.unconfirmed(steps),
        };
        let three_digits: f64 = format!("{rate:.2e}").parse().unwrap_or(rate);
        Some(three_digits.max(floor).min(ceiling))
    }

    /// Whether a short step at `rate` will do, because its verdict is not likely to be close.
    pub fn is_far_from_limit(self, rate: f64) -> bool {
        const WIDE: f64 = 1.5;
        match (self.passing, self.failing) {
            (None, _) => true,
            (Some(low), None) => rate > low.rate,
            (Some(low), Some(high)) => high.capacity().is_none() && high.rate > WIDE * low.rate,
        }
    }

    /// One pause can fail a step, and luck can pass one. So each end needs a second step, unless it
    /// failed on a queue that grew throughout a full one. The answer's step is the last.
    fn unconfirmed(self, steps: usize) -> Option<f64> {
        let failing = (self.failing)
            .filter(|high| high.earlier.is_none() && (high.is_short || high.served.is_none()));
        let passing = self.passing.filter(|low| low.earlier != Some(true) || low.index + 1 < steps);
        failing.or(passing).map(|trial| trial.rate)
    }
}

/// What an overloaded server kept up is its capacity, unless overload slows it. So the search goes
/// just below that, and from there upwards ever faster. With nothing to go by, it halves the gap.
fn between(low: Trial, high: Trial) -> f64 {
    const JUST_BELOW: f64 = 0.99;
    let middle = (low.rate * high.rate).sqrt();
    match high.capacity().map(|capacity| JUST_BELOW * capacity) {
        None => middle,
        Some(guess) if guess > NUDGE * low.rate => guess.min(high.rate / NUDGE),
        Some(guess) if low.is_short && low.earlier.is_none() && low.rate > NUDGE * guess => {
            low.rate
        }
        Some(guess) => middle.min(low.rate * NUDGE * (low.rate / guess / NUDGE).max(1.0).powi(2)),
    }
}
