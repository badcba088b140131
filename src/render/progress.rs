//! The progress line. It is drawn only on a terminal, and leaves nothing behind.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::printable;
use super::sentences::place;
use super::units::{clock, grouped, millis, or_missing, significant};
use crate::results::{Interval, Level, PlanSummary, Step};

fn bar(length: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(length)
        .with_style(style.progress_chars("=> "))
        .with_finish(ProgressFinish::AndClear)
}

/// The line of a sweep or a search, which changes between runs.
pub struct StudyProgress(ProgressBar);

impl StudyProgress {
    pub fn of_sweep(runs: usize, _shown: bool) -> Self {
        let bar = bar(runs as u64, "  [{bar:20}] {wide_msg}");
        bar.set_message("waiting for the servers");
        Self(bar)
    }

    pub fn of_search(_shown: bool) -> Self {
        Self(bar(0, "  {wide_msg}"))
    }

    pub fn show_run(
        &self,
        done: usize,
        left: Option<Duration>,
        target: &str,
        case: &str,
        level: Level,
    ) {
        let left = left.map(|left| format!(", {} left", clock(left))).unwrap_or_default();
        let runs = self.0.length().unwrap_or_default();
        let place = printable(&place(target, case, level));
        self.0.set_position(done as u64);
        self.0.set_message(format!("run {} of {runs}{left}: {place}", done + 1));
    }

    pub fn show_interval(&self, _interval: &Interval) {
        self.0.tick();
    }

    pub fn show_step(&self, steps: &[Step], rate: f64) {
        let last = steps.last().map(|step| {
            format!(" ({} {})", grouped(step.rate), if step.passed { "passed" } else { "failed" })
        });
        let (step, rate, last) = (steps.len() + 1, grouped(rate), last.unwrap_or_default());
        self.0.set_message(format!("step {step}: trying {rate} a second{last}"));
    }
}

pub struct Progress {
    bar: ProgressBar,
    plan: PlanSummary,
    ended: u64,
    errors: u64,
}

impl Progress {
    const STEPS: u64 = 1000;

    pub fn new(plan: PlanSummary) -> Self {
        let bar = bar(Self::STEPS, "  [{bar:20}] {wide_msg}");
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
