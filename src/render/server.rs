//! The table of watched processes.

use super::table::Table;
use super::units::{grouped, mebibytes, millis, or_missing};
use crate::results::{RunResult, ServerUsage};

pub fn of_run(run: &RunResult) -> Table {
    let mut table = Table::new(1, ["Watched", "CPU time"].into_iter().chain(HEADER));
    for usage in &run.server {
        table.push(
            [usage.name.clone(), format!("{:.2}s", usage.cpu_s)].into_iter().chain(cells(usage)),
        );
    }
    table
}

pub const HEADER: [&str; 6] =
    ["CPU", "CPU/request", "Wait/CPU", "Peak PSS", "Processes", "PSS/worker"];

pub fn cells(usage: &ServerUsage) -> [String; 6] {
    let processes = match usage.processes_seen > usage.processes {
        true => format!("{} of {}", usage.processes, usage.processes_seen),
        false => usage.processes.to_string(),
    };
    [
        or_missing(usage.cpu_share, |share| format!("{:.0}%", share * 100.0)),
        or_missing(usage.cpu_ms_per_request, millis),
        or_missing(usage.blocking_coefficient, grouped),
        or_missing(usage.peak_memory_bytes, mebibytes),
        processes,
        or_missing(usage.memory_per_worker_bytes, mebibytes),
    ]
}
