//! HdrHistogram's percentile distribution, as its own `outputPercentileDistribution` prints it.

use super::wrk2;
use crate::metrics::Distribution;
use crate::results::{FileError, RunResult};

/// A run's latency in milliseconds, for HdrHistogram's plotter and the tools that follow it.
pub fn hgrm(run: &RunResult) -> Result<String, FileError> {
    let samples = Distribution::decode(&run.histograms.latency_ns)?;
    let mut text = String::from("       Value     Percentile TotalCount 1/(1-Percentile)\n\n");
    for step in samples.spectrum() {
        let (millis, fraction) = (step.value as f64 / 1e6, step.fraction);
        text += &format!("{millis:12.3} {fraction:2.12} {:10}", step.count);
        text += &if fraction < 1.0 {
            format!(" {:14.2}\n", 1.0 / (1.0 - fraction))
        } else {
            "\n".into()
        };
    }
    // wrk2 has the same totals. Its rows round the far percentiles to 1, and end in `inf`.
    text.extend(
        wrk2::spectrum(&samples).split_inclusive('\n').filter(|line| line.starts_with('#')),
    );
    Ok(text)
}
