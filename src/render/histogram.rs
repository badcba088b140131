//! The latency histogram of `--details`.

use super::table::Table;
use super::units::{millis, percent};
use crate::metrics::Distribution;

const ROWS: i32 = 12;
const BAR_WIDTH: usize = 40;

pub fn table(samples: &Distribution) -> Table {
    let mut table = Table::new(0, ["Latency up to", "Count", "Share"]);
    let Some((min, max)) = samples.min().zip(samples.max()) else { return table };
    let mut values = samples.values().peekable();
    let mut counts = Vec::new();
    for edge in edges(min, max) {
        let within = std::iter::from_fn(|| values.next_if(|(value, _)| *value <= edge));
        let count: u64 = within.map(|(_, count)| count).sum();
        let share = percent(count as f64 / samples.count() as f64);
        table.push([millis(edge as f64 / 1e6), count.to_string(), share]);
        counts.push(count as f64);
    }
    table.with_bars("Share", BAR_WIDTH, &counts)
}

/// Evenly spaced on a log scale, so that one slow request does not put all others in one row.
/// Each is rounded up to two digits, so that it is printed exactly.
fn edges(min: u64, max: u64) -> Vec<u64> {
    let rounded_up = |nanos: u64| {
        let unit = 10u64.pow(nanos.max(10).ilog10() - 1);
        nanos.div_ceil(unit).saturating_mul(unit)
    };
    let least = min.max(1) as f64;
    let step = (max as f64 / least).powf(1.0 / f64::from(ROWS));
    let inner = (1..ROWS).map(|row| ((least * step.powi(row)) as u64).clamp(min, max.max(min)));
    let mut edges: Vec<u64> = inner.chain([max]).map(rounded_up).collect();
    edges.dedup();
    edges
}
