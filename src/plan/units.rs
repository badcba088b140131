//! Counts and times as people type them.

use std::time::Duration;

use super::PlanError;

/// Splits `5k` into `5` and 1000.
fn split_scale(text: &str) -> (&str, u64) {
    let power = text.chars().last().and_then(|last| "kmgtp".find(last.to_ascii_lowercase()));
    match power {
        Some(power) => (&text[..text.len() - 1], 1000u64.pow(power as u32 + 1)),
        None => (text, 1),
    }
}

/// Parses a whole number with an optional suffix: `100`, `10k`, `1.5M`.
pub fn parse_count(text: &str) -> Result<u64, PlanError> {
    let (digits, scale) = split_scale(text);
    let exact = digits.parse::<u64>().ok().map(|n| n.saturating_mul(scale));
    let scaled = || parse_number(text).ok().filter(|n| (n - n.round()).abs() < 1e-6);
    exact
        .or_else(|| scaled().map(|n| n.round() as u64))
        .ok_or_else(|| PlanError::new("give a whole number, such as 100 or 10k"))
}

/// [`parse_count`], for things that are held in memory.
pub fn parse_size(text: &str) -> Result<usize, PlanError> {
    parse_count(text).map(|count| count.try_into().unwrap_or(usize::MAX))
}

/// Parses a number that is not negative, with an optional suffix: `0.5`, `2.5k`.
pub fn parse_number(text: &str) -> Result<f64, PlanError> {
    let (digits, scale) = split_scale(text);
    digits
        .parse::<f64>()
        .ok()
        .map(|n| n * scale as f64)
        .filter(|n| n.is_finite() && n.is_sign_positive())
        .ok_or_else(|| PlanError::new("give a number, such as 0.5, 100 or 10k"))
}

/// Parses a time: `30` (seconds), `30s`, `500ms`, `1.5s`, `2m`, `1m30s`. Letter case is ignored.
pub fn parse_duration(text: &str) -> Result<Duration, PlanError> {
    let zero = if text.starts_with('.') { "0" } else { "" };
    match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // The text is put in lower case first: wrk's `2M` is two minutes, humantime's is two
        // months.
        Err(_) => humantime::parse_duration(&format!("{zero}{}", text.to_ascii_lowercase())).ok(),
    }
    .ok_or_else(|| PlanError::new("give a time, such as 30s, 500ms, 2m or 1m30s"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_take_wrks_suffixes() {
        for (text, count) in
            [("010", 10), ("1k", 1000), ("1K", 1000), ("1m", 1_000_000), ("1.5k", 1500)]
        {
            assert_eq!(parse_count(text), Ok(count), "{text}");
        }
        for text in ["", "k", "-1", "1.5", "1kb", "nan", "inf", "ten", "é"] {
            assert!(parse_count(text).is_err(), "{text}");
        }
    }

    #[test]
    fn times_take_wrks_forms_and_finer_ones() {
        let cases = [
            ("30", 30_000),
            ("30S", 30_000),
            ("2M", 120_000),
            ("1h", 3_600_000),
            ("500ms", 500),
            ("1.5s", 1500),
            ("0.25", 250),
            (".5s", 500),
            ("1m30s", 90_000),
        ];
        for (text, millis) in cases {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "s", "-1", "5x", "nan", "1e99"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
