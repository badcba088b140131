//! Merges what the workers hand over into one result.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::mem::take;
use std::time::Duration;

use crate::net::Negotiated;
use crate::plan::{IoDriver, Plan};
use crate::proto::{ConnectError, Opened};
use crate::results::{
    Connections, Distribution, Generator, Http2, Interval, RunResult, ShardRecord, Stalls,
    StepResult, Tally, Tls, WorkerLoad,
};
use crate::workload::WorkloadError;

/// From a worker to the coordinator.
pub enum Report {
    CannotStart(io::Error),
    /// Its connections are open, or its first could not be.
    Ready(Result<(), ConnectError>),
    /// The timeline may know now when measuring begins.
    Drained,
    Interval {
        worker: usize,
        index: usize,
        share: Box<IntervalShare>,
    },
    Finished {
        worker: usize,
        totals: Box<WorkerTotals>,
    },
}

/// What one worker, or several, measured in an interval.
#[derive(Default)]
pub struct IntervalShare {
    pub length: Duration,
    pub tally: Tally,
    pub totals: WorkerTotals,
}

/// What only the whole run's result shows.
#[derive(Default)]
pub struct WorkerTotals {
    pub elapsed: Duration,
    /// What ended after the deadline.
    pub late: Tally,
    /// By the step's index.
    pub steps: BTreeMap<usize, Tally>,
    pub connections: Connections,
    pub stalls: Stalls,
    pub load: WorkerLoad,
    pub requests_per_sec: Distribution,
    pub streams: Option<u64>,
    pub error: Option<WorkloadError>,
    connect: Distribution,
    handshake: Distribution,
    resumed: u64,
    negotiated: Option<Negotiated>,
}

impl WorkerTotals {
    pub fn opened(&mut self, opened: Opened, nanos: u64) {
        self.connections.opened += 1;
        self.connect.record(nanos, 1);
        if let Some((negotiated, nanos)) = opened.handshake {
            self.handshake.record(nanos, 1);
            self.resumed += u64::from(negotiated.resumed);
            self.negotiated = Some(negotiated);
        }
    }

    /// Takes what goes out with each interval, so that a worker that gets stuck later cannot lose it.
    pub fn take_settled(&mut self) -> Self {
        Self {
            connections: take(&mut self.connections),
            requests_per_sec: take(&mut self.requests_per_sec),
            streams: self.streams,
            connect: take(&mut self.connect),
            handshake: take(&mut self.handshake),
            resumed: take(&mut self.resumed),
            negotiated: self.negotiated,
            ..Self::default()
        }
    }

    fn merge(&mut self, other: Self) {
        self.elapsed = self.elapsed.max(other.elapsed);
        self.late.merge(&other.late);
        for (index, step) in &other.steps {
            self.steps.entry(*index).or_default().merge(step);
        }
        self.connections += other.connections;
        self.stalls += other.stalls;
        self.requests_per_sec.merge(&other.requests_per_sec);
        self.streams = self.streams.into_iter().chain(other.streams).min();
        self.error = self.error.take().or(other.error);
        self.connect.merge(&other.connect);
        self.handshake.merge(&other.handshake);
        self.resumed += other.resumed;
        self.negotiated = self.negotiated.or(other.negotiated);
    }
}

pub struct Collector {
    /// Per worker, the intervals that it has handed over; `None` once it has finished.
    handed_over: Vec<Option<usize>>,
    /// Intervals that some worker has yet to add to. They follow those in `intervals`.
    open: VecDeque<IntervalShare>,
    intervals: Vec<Interval>,
    tally: Tally,
    /// What came with the closed intervals.
    settled: WorkerTotals,
    loads: Vec<WorkerLoad>,
    /// In a shard, what merging will need.
    shard: Option<ShardRecord>,
    pub totals: WorkerTotals,
}

impl Collector {
    pub fn new(workers: usize, shard: Option<ShardRecord>) -> Self {
        Self {
            handed_over: vec![Some(0); workers],
            open: VecDeque::new(),
            intervals: Vec::new(),
            tally: Tally::default(),
            settled: WorkerTotals::default(),
            loads: vec![WorkerLoad::default(); workers],
            shard,
            totals: WorkerTotals::default(),
        }
    }

    pub fn add_interval(&mut self, worker: usize, index: usize, share: IntervalShare) {
        self.handed_over[worker] = Some(index + 1);
        let place = index - self.intervals.len();
        if self.open.len() <= place {
            self.open.resize_with(place + 1, Default::default);
        }
        let sum = &mut self.open[place];
        sum.length = share.length.max(sum.length);
        sum.tally.merge(&share.tally);
        sum.totals.merge(share.totals);
    }

    pub fn add_totals(&mut self, worker: usize, totals: WorkerTotals) {
        self.handed_over[worker] = None;
        self.loads[worker] = totals.load;
        self.totals.merge(totals);
    }

    /// Stops waiting for the workers that have not finished. What they still hold is lost, so the
    /// result shrinks to the intervals that all have handed over.
    pub fn give_up(&mut self) {
        self.handed_over.fill(None);
        self.open.clear();
        self.loads.clear();
        let elapsed = Duration::from_secs_f64(
            self.intervals.iter().map(|interval| interval.duration_s).sum(),
        );
        self.totals =
            WorkerTotals { elapsed, error: self.totals.error.take(), ..WorkerTotals::default() };
    }

    pub fn is_complete(&self) -> bool {
        self.handed_over.iter().all(Option::is_none)
    }

    /// Closes the next interval, if every worker has added to it.
    pub fn close_interval(&mut self) -> Option<&Interval> {
        let index = self.intervals.len();
        if self.handed_over.iter().flatten().any(|count| *count <= index) {
            return None;
        }
        let IntervalShare { length, tally, totals } = self.open.pop_front()?;
        self.settled.merge(totals);
        self.tally.merge(&tally);
        if let Some(shard) = &mut self.shard {
            shard.interval_latency_ns.push(tally.latency.encode());
        }
        Some(self.intervals.push_mut(Interval {
            start_s: index as f64,
            duration_s: length.as_secs_f64(),
            completed: tally.requests.completed,
            ok: tally.requests.ok,
            failed: tally.requests.failed,
            bytes: tally.bytes,
            latency_ms: tally.latency.summary(),
            status: tally.status,
        }))
    }

    pub fn into_result(mut self, plan: &Plan, io: IoDriver) -> RunResult {
        let mut totals = self.totals;
        totals.merge(self.settled);
        self.tally.merge(&totals.late);
        let requests = &mut self.tally.requests;
        // The same as the workers' own count, unless one was given up on.
        requests.unfinished = requests.started - requests.completed - requests.failed;
        let due = super::gate::schedule(plan)
            .map_or(0, |mut schedule| schedule.due_before(totals.elapsed));
        requests.unsent =
            due.min(plan.own_requests().unwrap_or(u64::MAX)).saturating_sub(requests.started);

        let mut result =
            RunResult::from_tally(plan.into(), &self.tally, totals.elapsed.as_secs_f64());
        result.url = plan.target.to_string();
        result.label = plan.label.clone().unwrap_or_else(|| result.url.clone());
        result.connections =
            Connections { requested: plan.own_connections() as u64, ..totals.connections };
        result.connect_ms = totals.connect.summary();
        result.stalls = totals.stalls;
        result.scheduled_s =
            (super::gate::schedule(plan).zip(plan.own_requests())).map(|(mut schedule, count)| {
                schedule.due(count).min(plan.duration.unwrap_or(Duration::MAX)).as_secs_f64()
            });
        result.tls = totals.negotiated.map(|negotiated| Tls {
            version: negotiated.version(),
            cipher: negotiated.cipher(),
            verified: !plan.tls.insecure,
            handshakes: totals.handshake.count(),
            resumed: totals.resumed,
            handshake_ms: totals.handshake.summary(),
        });
        result.http2 =
            totals.streams.filter(|_| plan.client.has_streams()).map(|streams| Http2 { streams });
        result.generator = Generator::new(Some(io), self.loads, result.requests.completed);
        for (index, name) in
            plan.scenario().iter().flat_map(|scenario| scenario.step_names()).enumerate()
        {
            let tally = totals.steps.remove(&index).unwrap_or_default();
            result.steps.insert(name.into(), StepResult::from_tally(&tally, result.elapsed_s));
        }
        result.intervals = self.intervals;
        result.shard = self.shard;
        result.histograms.connect_ns = totals.connect.encode();
        result.histograms.handshake_ns = totals.handshake.encode();
        result.histograms.thread_requests_per_sec = totals.requests_per_sec.encode();
        result
    }
}
