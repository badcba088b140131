//! What a server's CPU time means for a run, and whether others took CPU from it.

use crate::results::{RunResult, ServerUsage, Warning, WarningCode};

/// Adds the figures that set `cpu_s` against the run.
pub fn with_shares(usage: ServerUsage, run: &RunResult) -> ServerUsage {
    let ok = run.requests.ok;
    let computing = (ok > 0).then(|| usage.cpu_s * 1000.0 / ok as f64);
    ServerUsage {
        cpu_share: (run.elapsed_s > 0.0).then(|| usage.cpu_s / run.elapsed_s),
        cpu_ms_per_request: computing,
        blocking_coefficient: (computing.filter(|ms| *ms > 0.0).zip(run.service_ms.mean))
            .map(|(computing, whole)| (whole - computing).max(0.0) / computing),
        ..usage
    }
}

/// `others_s` is the machine's CPU time that went to neither throng nor a watched process.
pub fn noise(others_s: f64, run: &RunResult) -> Option<Warning> {
    /// The kernel counts CPU time in steps of 10 ms, which a shorter run would magnify.
    const SHORTEST_S: f64 = 0.4;
    const LEAST_CORES: f64 = 0.3;
    const LEAST_OF_MACHINE: f64 = 0.1;
    let cores = others_s / run.elapsed_s;
    let machine = run.environment.cpus.unwrap_or(1) as f64;
    let message = format!(
        "other processes used {:.0}% of a core; stop them, add --watch for any that are part of \
         the server, or compare by CPU per request",
        cores * 100.0
    );
    (run.elapsed_s >= SHORTEST_S && cores >= LEAST_CORES.max(LEAST_OF_MACHINE * machine))
        .then(|| Warning::new(WarningCode::NoisyMachine, message))
}
