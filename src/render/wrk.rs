//! wrk's summary, column for column. Programs parse it, some by line number, so nothing is
//! added to a run that wrk could have made.

use super::units::per_second;
use super::wrk_units::{Scaled, banner_time, binary, metric, nanos, time};
use super::{TextOptions, printable, wrk2};
use crate::metrics::{Distribution, Rejection};
use crate::results::{FileError, PlanSummary, RunResult};

/// The two lines that are printed before the load starts.
pub fn banner(plan: &PlanSummary, url: &str) -> String {
    let length = match plan.duration_s {
        Some(seconds) => banner_time(seconds),
        None => format!("{} request", plan.requests.unwrap_or_default()),
    };
    format!(
        "Running {length} test @ {}\n  {} threads and {} connections\n",
        printable(url),
        plan.threads,
        plan.connections
    )
}

pub fn summary(run: &RunResult, options: TextOptions) -> Result<String, FileError> {
    let latency = Distribution::decode(&run.histograms.latency_ns)?;
    let mut text = String::from("  Thread Stats   Avg      Stdev     Max   +/- Stdev\n");
    text += &stats_row("Latency", &latency, nanos);
    text += &stats_row(
        "Req/Sec",
        &Distribution::decode(&run.histograms.thread_requests_per_sec)?,
        metric,
    );

    if run.plan.rate.is_some() && (options.latency || options.uncorrected) {
        text += &wrk2::block(wrk2::RECORDED, &latency);
        if options.uncorrected {
            text += "\n";
            text +=
                &wrk2::block(wrk2::UNCORRECTED, &Distribution::decode(&run.histograms.service_ns)?);
        }
    } else if options.latency || options.uncorrected {
        text += "  Latency Distribution\n";
        for rank in [50, 75, 90, 99] {
            text += &format!(
                "{rank:7}%{}\n",
                nanos(latency.percentile(rank.into()).unwrap_or(0) as f64).cell(10)
            );
        }
    }

    let (requests, errors, bytes) = (run.requests, &run.errors, run.bytes.read as f64);
    text += &format!(
        "  {} requests in {}, {}B read\n",
        requests.completed,
        time(run.elapsed_s * 1e6),
        binary(bytes)
    );
    if requests.failed > 0 {
        text += &format!(
            "  Socket errors: connect {}, read {}, write {}, timeout {}\n",
            errors.connect, errors.read, errors.write, errors.timeout
        );
    }
    let checks = failed_checks(run);
    let failed: u64 = checks.iter().map(|(_, count)| count).sum();
    if requests.not_ok() > failed {
        text += &format!("  Non-2xx or 3xx responses: {}\n", requests.not_ok() - failed);
    }
    if failed > 0 {
        let reasons = checks.iter().map(|(why, count)| format!("{}: {count}", why.describe()));
        text += &format!("  Failed checks: {failed} ({})\n", Vec::from_iter(reasons).join("; "));
    }
    text += &format!("Requests/sec: {:9.2}\n", run.requests_per_sec.unwrap_or(0.0));
    text += &format!(
        "Transfer/sec: {:>10}B\n",
        binary(per_second(run.bytes.read, run.elapsed_s).unwrap_or(0.0))
    );
    Ok(text)
}

/// The replies that are not ok for another reason than an error status.
fn failed_checks(run: &RunResult) -> Vec<(Rejection, u64)> {
    let wrong_below_400 = run.steps.values().map(|step| {
        let errors = step.status.range(400..).map(|(_, count)| count).sum();
        step.not_ok.get(&Rejection::Status).map_or(0, |count| count.saturating_sub(errors))
    });
    let mut counts = run.not_ok.clone();
    counts.insert(Rejection::Status, wrong_below_400.sum());
    counts.into_iter().filter(|(_, count)| *count > 0).collect()
}

/// Without samples wrk prints zeros and `-nan%`, which its readers expect.
fn stats_row(label: &str, samples: &Distribution, scale: fn(f64) -> Scaled) -> String {
    let cell = |value: Option<f64>, width| scale(value.unwrap_or(0.0)).cell(width);
    let within =
        samples.share_within_stdev().map_or("-nan".into(), |share| format!("{:.2}", share * 100.0));
    format!(
        "    {label:<10}{}{}{}{within:>8}%\n",
        cell(samples.mean(), 8),
        cell(samples.stdev(), 10),
        cell(samples.max().map(|max| max as f64), 9)
    )
}
