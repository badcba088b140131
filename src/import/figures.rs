//! What the readers share: from a tool's counts and times to a run's figures.

use std::collections::BTreeMap;

use crate::metrics::Summary;
use crate::plan::Target;
use crate::results::{PartialRequests, PartialRun};

/// A run, or the name of the figure that could not be read.
pub type Reading = Result<PartialRun, &'static str>;

/// A pattern that ignores letter case, compiled once.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(&format!("(?i){}", $source)).expect("the pattern is valid")
        });
        &*PATTERN
    }};
}
pub(super) use pattern;

/// Reads a time such as `1.5ms`, `0.02 secs` or Go's `1m2.5s`. The tools print zero for a time that
/// they do not have, or cannot resolve.
pub fn millis(time: &str) -> Option<f64> {
    let parts = pattern!(r"([\d.,]+) ?([a-zµμ]+)").captures_iter(time).map(|part| {
        let number: f64 = part[1].parse().ok()?;
        match part[2].to_lowercase().as_str() {
            "ns" => Some(number / 1e6),
            "us" | "µs" | "μs" => Some(number / 1000.0),
            "ms" => Some(number),
            "s" | "sec" | "secs" => Some(number * 1000.0),
            "m" | "min" => Some(number * 60_000.0),
            "h" => Some(number * 3_600_000.0),
            _ => None,
        }
    });
    parts.sum::<Option<f64>>().filter(|millis| *millis > 0.0)
}

/// A timing that holds only percentiles. `at` is given a rank such as 99.9.
pub fn percentiles(at: impl Fn(f64) -> Option<f64>) -> Summary {
    let [p50, p75, p90, p95, p99, p99_9, p99_99] =
        [50.0, 75.0, 90.0, 95.0, 99.0, 99.9, 99.99].map(at);
    Summary { p50, p75, p90, p95, p99, p99_9, p99_99, ..Summary::default() }
}

pub fn sum(counts: impl IntoIterator<Item = u64>) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}

/// Sets the counts from the replies by status, since a tool's own "ok" may include status 500.
pub fn count(
    run: &mut PartialRun,
    status: BTreeMap<u16, u64>,
    failed: u64,
    unfinished: Option<u64>,
) {
    let completed = sum(status.values().copied());
    run.requests = PartialRequests {
        started: unfinished.map(|unfinished| sum([completed, failed, unfinished])),
        completed: Some(completed),
        ok: Some(sum(status.range(..400).map(|(_, count)| *count))),
        failed: Some(failed),
        unfinished,
        unsent: None,
    };
    run.status = Some(status);
}

/// A URL that does not parse cannot be masked, and is dropped.
pub fn masked_url(url: &str) -> Option<String> {
    url.parse::<Target>().ok().map(|url| url.to_string())
}
