//! wrk2's percentile block, and HdrHistogram's spectrum within it.

use super::wrk_units::nanos;
use crate::metrics::{Distribution, SpectrumStep};

pub const RECORDED: &str = "Recorded Latency";
pub const UNCORRECTED: &str =
    "Uncorrected Latency (measured without taking delayed starts into account)";

pub fn block(title: &str, samples: &Distribution) -> String {
    let mut text = format!("  Latency Distribution (HdrHistogram - {title})\n");
    for rank in [50.0, 75.0, 90.0, 99.0, 99.9, 99.99, 99.999, 100.0] {
        text += &format!(
            "{rank:7.3}%{}\n",
            nanos(samples.percentile(rank).unwrap_or(0) as f64).cell(10)
        );
    }
    format!("{text}\n  Detailed Percentile spectrum:\n{}{:-<58}\n", spectrum(samples), "")
}

/// HdrHistogram's percentile distribution, in milliseconds.
pub fn spectrum(samples: &Distribution) -> String {
    let millis = |nanos: Option<f64>| nanos.unwrap_or(0.0) / 1e6;
    let mut text = String::from("       Value   Percentile   TotalCount 1/(1-Percentile)\n\n");
    for SpectrumStep { fraction, value, count } in samples.spectrum() {
        let value = millis(Some(value as f64));
        text +=
            &format!("{value:12.3} {fraction:12.6} {count:12} {:12.2}\n", 1.0 / (1.0 - fraction));
    }
    let (mean, stdev, max) = (
        millis(samples.mean()),
        millis(samples.stdev()),
        millis(samples.max().map(|max| max as f64)),
    );
    let (buckets, sub_buckets) = samples.buckets();
    text += &format!("#[Mean    = {mean:12.3}, StdDeviation   = {stdev:12.3}]\n");
    text += &format!("#[Max     = {max:12.3}, Total count    = {:12}]\n", samples.count());
    text + &format!("#[Buckets = {buckets:12}, SubBuckets     = {sub_buckets:12}]\n")
}
