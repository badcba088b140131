//! 95% intervals: by resampling for runs made in rounds, and Student's or Welch's for any others.
//!
//! The unit is the run: requests within one are far from independent, so they give no interval.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use crate::results::{Estimate, Ratio};

/// The least relative error of a ratio. Counts are whole and runs end in mid-request, so repeats
/// that agree exactly still show nothing finer.
pub const RESOLUTION: f64 = 0.002;

/// How many standard errors the interval reaches to each side.
fn reach(freedom: f64) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(0.975))
}

/// How far the interval of a figure reaches to each side. `figure` gives it for any list of the
/// `units`, which are drawn with replacement. The draws are seeded, so a file always reads the same.
///
/// The resamples' spread is widened as Student's interval is, since their own percentiles would
/// cover far too seldom with few units.
pub fn resampled_margin(units: usize, figure: impl Fn(&[usize]) -> f64) -> Option<f64> {
    const RESAMPLES: usize = 400;
    // Neighbouring rounds share some noise, and a sweep stops when its interval is narrow. In
    // simulations, the two bring Student's coverage down to 90%. With very few units his interval
    // is too wide for either to matter, and with many, most units are blocks of several rounds.
    let allowance = match units {
        ..6 => 1.0,
        6..20 => 1.3,
        _ => 1.15,
    };
    let count = units as f64;
    let reach = allowance * reach(count - 1.0)? * (count / (count - 1.0)).sqrt();
    let (mut random, mut picks) = (fastrand::Rng::with_seed(1), vec![0; units]);
    let resample = |_| {
        picks.fill_with(|| random.usize(..units));
        // One that holds only empty rounds has no logarithm.
        Some(figure(&picks)).filter(|value| value.is_finite())
    };
    let values: Vec<f64> = (0..RESAMPLES).filter_map(resample).collect();
    Some(if values.len() > 1 { reach * values.std_dev() } else { 0.0 })
}

/// Moves the `end` of an interval away from its `value`, upwards or with a `sign` of -1 downwards,
/// for a count that lacks up to the share `cut_off`. That error is independent of the noise, so on a
/// log scale the two add in quadrature.
pub fn widened(
    value: Option<f64>,
    end: Option<f64>,
    sign: f64,
    cut_off: Option<f64>,
) -> Option<f64> {
    match (value, end, cut_off) {
        (Some(value), Some(end), Some(share)) if value > 0.0 && share > 0.0 => {
            Some(value * (sign * (end / value).ln().hypot((1.0 - share).ln())).exp())
        }
        _ => end,
    }
}

/// By how much to widen an interval before acting on it while rounds are still being added.
///
/// Whoever looks again and again, and stops at the first narrow interval, stops on a lucky one.
pub fn caution(rounds: usize) -> f64 {
    1.0 + 4.0 / rounds as f64
}

/// The same before a verdict, since every look is another chance of a false one. It makes a 95%
/// interval one of about 99.9%.
pub fn verdict_caution(rounds: usize) -> f64 {
    1.7 * caution(rounds)
}

/// The factor by which a line through the values' logarithms rises from the first to the last, if
/// the values follow that line far too closely for chance.
pub fn trend(values: &[f64]) -> Option<f64> {
    const STANDARD_ERRORS: f64 = 6.0;
    let logs: Vec<f64> = values.iter().map(|value| value.ln()).collect();
    let places: Vec<f64> = (0..logs.len()).map(|place| place as f64).collect();
    let slope = (&places).covariance(&logs) / (&places).variance();
    let explained = slope * slope * (&places).variance();
    let count = logs.len() as f64;
    let is_clear =
        explained * (count - 2.0) > STANDARD_ERRORS.powi(2) * ((&logs).variance() - explained);
    is_clear.then(|| (slope * (count - 1.0)).exp())
}

/// The values are summed first, so that the mean of one value is that value.
pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// The variance of the mean, and its degrees of freedom.
fn uncertainty(values: &[f64]) -> Option<(f64, f64)> {
    let count = values.len() as f64;
    (count > 1.0).then(|| (values.variance() / count, count - 1.0))
}

/// Student's interval, cut off at zero since these are rates.
pub fn estimate(rates: &[f64]) -> Estimate {
    let mean = mean(rates);
    let half =
        uncertainty(rates).and_then(|(variance, freedom)| Some(reach(freedom)? * variance.sqrt()));
    Estimate {
        mean,
        low: mean.zip(half).map(|(mean, half)| (mean - half).max(0.0)),
        high: mean.zip(half).map(|(mean, half)| mean + half),
    }
}

/// Half the width of Welch's interval for a difference, from the [`uncertainty`] of each side.
fn welch((va, fa): (f64, f64), (vb, fb): (f64, f64)) -> Option<f64> {
    if va + vb == 0.0 {
        return Some(0.0);
    }
    Some(reach((va + vb).powi(2) / (va * va / fa + vb * vb / fb))? * (va + vb).sqrt())
}

/// The factor by which a ratio's interval reaches to each side, from relative uncertainties.
fn spread((va, fa): (f64, f64), (vb, fb): (f64, f64)) -> Option<f64> {
    let floor = RESOLUTION.powi(2) / 2.0;
    welch((va.max(floor), fa), (vb.max(floor), fb)).map(f64::exp)
}

/// Welch's interval on the logarithm of the ratio, whose variance is var(a)/a² + var(b)/b².
/// Swapping the two sides inverts it exactly.
pub fn ratio(rates: &[f64], baseline: &[f64]) -> Ratio {
    let Some((a, b)) = mean(rates).zip(mean(baseline)).filter(|(_, b)| *b > 0.0) else {
        return Ratio::default();
    };
    let factor = uncertainty(rates).zip(uncertainty(baseline)).and_then(|((va, fa), (vb, fb))| {
        if a == 0.0 { Some(1.0) } else { spread((va / (a * a), fa), (vb / (b * b), fb)) }
    });
    let value = a / b;
    Ratio {
        value: Some(value),
        low: factor.map(|factor| value / factor),
        high: factor.map(|factor| value * factor),
        bound: None,
    }
}

/// `value` is the ratio of two pooled times. Its interval is Welch's on the logarithms of the runs'
/// own times, since one stall multiplies a run's tail, and is widened to hold `value`.
pub fn time_ratio(value: f64, times: &[f64], baseline: &[f64]) -> Ratio {
    let [a, b] = [times, baseline].map(|side| side.iter().map(|ms| ms.ln()).collect::<Vec<_>>());
    let middle = mean(&a).zip(mean(&b)).map(|(a, b)| (a - b).exp());
    let interval = middle.zip(uncertainty(&a).zip(uncertainty(&b)).and_then(|(a, b)| spread(a, b)));
    Ratio {
        value: Some(value),
        low: interval.map(|(middle, factor)| value.min(middle / factor)),
        high: interval.map(|(middle, factor)| value.max(middle * factor)),
        bound: None,
    }
}

/// One mean less another, with Welch's interval.
pub fn difference(values: &[f64], baseline: &[f64]) -> Estimate {
    let mean = mean(values).zip(mean(baseline)).map(|(a, b)| a - b);
    let half = uncertainty(values).zip(uncertainty(baseline)).and_then(|(a, b)| welch(a, b));
    Estimate {
        mean,
        low: mean.zip(half).map(|(mean, half)| mean - half),
        high: mean.zip(half).map(|(mean, half)| mean + half),
    }
}

/// How many runs on each side narrow an interval from `runs` a side to `share` of its width, up to
/// `most`.
pub fn runs_to_narrow(runs: usize, share: f64, most: usize) -> Option<usize> {
    let width = |runs: usize| Some(reach(2.0 * runs as f64 - 2.0)? / (runs as f64).sqrt());
    let wanted = width(runs)? * share;
    (runs + 1..=most).find(|runs| width(*runs) <= Some(wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_of_three_runs_uses_students_t() {
        // t(0.975, 2) is 4.3027, and the standard error is 10 / sqrt(3).
        let Estimate { mean, low, high } = estimate(&[90.0, 100.0, 110.0]);
        assert_eq!(mean, Some(100.0));
        assert!((low.unwrap() - 75.159).abs() < 0.01 && (high.unwrap() - 124.841).abs() < 0.01);
    }

    #[test]
    fn swapping_the_sides_inverts_the_interval() {
        let (a, b) = ([90.0, 100.0, 113.0], [200.0, 205.0]);
        assert!((ratio(&a, &b).low.unwrap() * ratio(&b, &a).high.unwrap() - 1.0).abs() < 1e-9);
    }

    #[test]
    fn nothing_is_divided_by_zero() {
        assert_eq!(ratio(&[5.0, 6.0], &[0.0, 0.0]), Ratio::default());
        assert_eq!(ratio(&[0.0, 0.0], &[5.0, 6.0]).high, Some(0.0));
    }
}
