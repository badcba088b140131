//! The progress line. It is drawn only on a terminal, and leaves nothing behind.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::units::{millis, or_missing, significant};
use crate::results::{Interval, PlanSummary};

pub struct Progress {
    bar: ProgressBar,
    plan: PlanSummary,
    ended: u64,
    errors: u64,
}

impl Progress {
    const STEPS: u64 = 1000;

    pub fn new(plan: PlanSummary) -> Self {
        let style =
            ProgressStyle::with_template("  [{bar:20}] {wide_msg}").expect("the template is valid");
        let bar = ProgressBar::new(Self::STEPS)
            .with_style(style.progress_chars("=> "))
            .with_finish(ProgressFinish::AndClear);
        bar.set_message(if plan.warmup_s > 0.0 { "warming up" } else { "starting" });
        Self { bar, plan, ended: 0, errors: 0 }
    }

    pub fn show(&mut self, interval: &Interval) {
        self.ended += interval.completed + interval.failed;
        self.errors += interval.completed - interval.ok + interval.failed;
        let elapsed = interval.start_s + interval.duration_s;
        let by_time = self.plan.duration_s.map_or(0.0, |duration| elapsed / duration);
        let by_count =
            self.plan.requests.map_or(0.0, |requests| self.ended as f64 / requests as f64);
        self.bar.set_position((by_time.max(by_count) * Self::STEPS as f64) as u64);
        self.bar.set_message(format!(
            "{elapsed:.0}s  {} req/s  p99 {}  errors {}",
            significant(interval.completed as f64 / interval.duration_s),
            or_missing(interval.latency_ms.p99, millis),
            self.errors
        ));
    }
}
