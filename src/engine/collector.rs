//! Adds what the workers hand over to one snapshot of the whole run.

use std::time::{Duration, SystemTime};

use super::recorder::count_unsent;
use crate::metrics::{EncodedHistogram, SecondMerger, Snapshot, Timing};
use crate::pace::Schedule;
use crate::plan::Plan;
use crate::results::Interval;
use crate::run::Event;

pub struct Collector {
    pub seconds: SecondMerger,
    /// The seconds that every worker has added to.
    pub total: Snapshot,
    step_names: Vec<String>,
    /// What finished workers had left.
    pub rest: Snapshot,
    pub intervals: Vec<Interval>,
    /// In a shard, the latency of each interval, which merging needs.
    pub interval_latencies: Option<Vec<Option<EncodedHistogram>>>,
    /// The first and the last second in which requests failed since the server last answered.
    failing: Option<(Duration, Duration)>,
}

impl Collector {
    pub fn new(plan: &Plan, steps: &[&str]) -> Self {
        Self {
            seconds: SecondMerger::new(plan.workers()),
            total: Snapshot::default(),
            step_names: steps.iter().map(ToString::to_string).collect(),
            rest: Snapshot::default(),
            intervals: Vec::new(),
            interval_latencies: plan.shard.map(|_| Vec::new()),
            failing: None,
        }
    }

    /// Closes each second that every worker has added to, and shows it to the observer.
    /// Workers know neither when measuring `began` by the time of day, nor the names of the steps.
    pub fn close_seconds(&mut self, began: SystemTime, observer: &mut dyn FnMut(Event<'_>)) {
        while let Some(mut second) = self.seconds.pop() {
            (second.began, second.step_names) = (Some(began), self.step_names.clone());
            self.total.merge(&second);
            if let Some(latencies) = &mut self.interval_latencies {
                latencies.push(second.tally.timings[Timing::Latency].encode());
            }
            let (requests, end) = (second.tally.requests, self.total.elapsed());
            if requests.completed > 0 {
                self.failing = None;
            } else if requests.failed > 0 {
                self.failing = Some((self.failing.map_or(end, |(first, _)| first), end));
            }
            observer(Event::Snapshot(&second));
            observer(Event::Interval(self.intervals.push_mut(Interval::from(&second))));
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.total.elapsed()
    }

    /// For how long requests have been failing without any reply in between.
    pub fn failing_for(&self) -> Duration {
        self.failing.map_or(Duration::ZERO, |(first, last)| last - first)
    }

    /// The whole run. If a worker was lost, it ends with the last second that all had handed over.
    pub fn take_total(&mut self, plan: &Plan, is_whole: bool) -> Snapshot {
        let mut total = std::mem::take(&mut self.total);
        if is_whole {
            total.merge(&self.rest);
        }
        let requests = &mut total.tally.requests;
        // This is the workers' own count, unless one of them was lost or panicked.
        requests.unfinished = requests.started - requests.completed - requests.failed;
        let started = requests.started;
        if let Some(mut schedule) = Schedule::measured(plan) {
            let limit = plan.own_requests().unwrap_or(u64::MAX);
            let due = schedule.due_before(total.elapsed()).min(limit);
            count_unsent(plan, &mut total, &mut schedule, started..due);
        }
        total.connections.requested = plan.own_connections() as u64;
        total.tls.iter_mut().for_each(|tls| tls.verified = !plan.tls.insecure);
        total
    }
}
