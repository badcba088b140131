//! A stage as the engine's workload.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::failure::Reason;
use super::samples::{BuiltIn, Samples};
use super::sources::locked;
use super::stage::{Job, Stage, Worker};
use super::user::ScriptUser;
use crate::metrics::{ByteCounts, Snapshot};
use crate::results::{Warning, WarningCode};
use crate::workload::user::{Users, Workload, WorkloadError};

impl Workload for Arc<Stage> {
    fn users(&mut self) -> Result<Users, WorkloadError> {
        let samples = Arc::new(Mutex::new(Samples::new(&self.options.selections)));
        let (stage, own) = (self.clone(), samples.clone());
        let users = Users::sharing(|| Worker::new(stage, own), ScriptUser::new);
        let stage = self.clone();
        let take = move |bytes: ByteCounts| {
            let (mut samples, counts) = (locked(&samples), &stage.counts);
            let mut add = |metric: BuiltIn, value: u64| {
                if value > 0 {
                    samples.add(metric as usize, value as f64, &|_, _| false);
                }
            };
            add(BuiltIn::DataSent, bytes.written);
            add(BuiltIn::DataReceived, bytes.read);
            if let active @ 1.. = counts.active.load(Relaxed) {
                add(BuiltIn::Users, active);
                add(BuiltIn::MostUsers, counts.made.load(Relaxed));
            }
            samples.take()
        };
        Ok(Users { take_metrics: Some(Box::new(take)), ..users })
    }

    /// As k6 does, it looks at thresholds from the second second on.
    fn reason_to_end(&self, so_far: &Snapshot) -> Option<WorkloadError> {
        let elapsed = so_far.elapsed();
        let watched = self.options.thresholds.iter().filter(|threshold| {
            let metric = so_far.script.metrics.get(&threshold.series);
            let is_due = threshold.aborts_after.is_some_and(|delay| elapsed >= delay);
            is_due && self.job == Job::Scenarios && metric.is_some_and(|it| it.samples > 0)
        });
        for threshold in watched.filter(|_| elapsed.as_secs() >= 2) {
            if !threshold.judge(&so_far.script, elapsed.as_secs_f64()).1 {
                let (series, source) = (&threshold.series, &threshold.source);
                let why = format!(
                    "the threshold '{source}' on {series} was crossed, and has abortOnFail"
                );
                self.fail(Reason::Thresholds, why);
            }
        }
        self.failure.get().map(|failure| WorkloadError(failure.message.clone()))
    }

    fn stuck(&self) -> Option<WorkloadError> {
        Some(WorkloadError(format!(
            "{}: a call did not return, so the figures stop at the last whole second before it",
            self.script.name()
        )))
    }

    fn end(&self) -> Vec<Warning> {
        let (threw, all) = (self.counts.threw.load(Relaxed), self.counts.completed.load(Relaxed));
        let message = format!(
            "{threw} of {all} iterations ended in an exception, so the load is not what the script describes; mend the lines that its warnings name"
        );
        Vec::from_iter((threw > 0).then(|| Warning::new(WarningCode::ScriptExceptions, message)))
    }
}
