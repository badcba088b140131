//! The calling thread's use of the CPU.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

#[derive(Debug, Clone, Copy, Default)]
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

    /// The time spent running, and the time spent waiting for a core where the system tells it.
    pub fn seconds_since(self, earlier: Self) -> (f64, Option<f64>) {
        let waiting = self.waiting.zip(earlier.waiting).map(|(now, then)| now.saturating_sub(then));
        ((self.running - earlier.running).as_secs_f64(), waiting.map(|time| time.as_secs_f64()))
    }
}
