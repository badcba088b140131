//! The calling thread's use of the CPU.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::results::WorkerLoad;

#[derive(Debug, Clone, Copy)]
pub struct CpuReading {
    running: Duration,
    waiting: Option<Duration>,
}

impl CpuReading {
    pub fn now() -> Self {
        let running =
            clock_gettime(ClockId::ThreadCPUTime).try_into().expect("CPU time is not negative");
        // The second field is the time spent on a run queue (sched-stats.rst in Linux's documentation).
        let waiting = std::fs::read_to_string("/proc/thread-self/schedstat")
            .ok()
            .and_then(|fields| fields.split(' ').nth(1)?.parse().ok())
            .map(Duration::from_nanos);
        Self { running, waiting }
    }

    pub fn since(self, earlier: Self) -> WorkerLoad {
        WorkerLoad {
            cpu_s: (self.running - earlier.running).as_secs_f64(),
            cpu_wait_s: self
                .waiting
                .zip(earlier.waiting)
                .map(|(now, then)| now.saturating_sub(then).as_secs_f64()),
        }
    }
}
