//! All that was measured over some time. Threads, seconds and shards add up by the same merge.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::activity::Activity;
use super::counts::{ByteCounts, Connections, Http2, Stalls, Tls, WorkerLoad};
use super::distribution::Distribution;
use super::script::ScriptMetrics;
use super::tally::Tally;

/// What one thread, one shard or a whole run measured, in one second or in many.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// The part of the measured time that it covers. What ended after the deadline has none.
    pub span: Option<Range<Duration>>,
    /// The time of day from which `span` counts.
    pub began: Option<SystemTime>,
    /// All requests.
    pub tally: Tally,
    /// The requests of each step of a scenario, by the step's index.
    pub steps: BTreeMap<usize, Tally>,
    /// The names of the steps, in order.
    pub step_names: Vec<String>,
    /// The requests of each stage, by its index.
    pub stages: BTreeMap<usize, Tally>,
    /// The requests of each address, if connections are spread over several.
    pub addresses: BTreeMap<SocketAddr, Tally>,
    /// The users at the end of each second, times its length. See [`users`](Self::users).
    pub user_seconds: f64,
    /// What a k6 script measured.
    pub script: ScriptMetrics,
    /// Bytes moved.
    pub bytes: ByteCounts,
    /// What became of the connections.
    pub connections: Connections,
    /// The figures that distinguish a stall from a slow server.
    pub stalls: Stalls,
    /// Whether the server was answering.
    pub activity: Activity,
    /// The service times of the requests that were timed and were not ok. They are few, so the ok
    /// ones are found by taking these away, and a request costs no second sample.
    pub not_ok_service: Distribution,
    /// Each thread's completed requests a second, sampled every tick.
    pub thread_rates: Distribution,
    /// What TLS negotiated.
    pub tls: Option<Tls>,
    /// What HTTP/2 negotiated.
    pub http2: Option<Http2>,
    /// How busy each worker thread was. A worker tells this at its deadline.
    pub workers: Vec<WorkerLoad>,
}

impl Snapshot {
    /// Adds what was measured at the same time elsewhere, or at another time.
    pub fn merge(&mut self, other: &Self) {
        let spans = self.span.take().into_iter().chain(other.span.clone());
        self.span = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        self.began = self.began.into_iter().chain(other.began).min();
        if self.step_names.is_empty() {
            self.step_names.clone_from(&other.step_names);
        }
        self.tally.merge(&other.tally);
        merge_parts(&mut self.steps, &other.steps);
        merge_parts(&mut self.stages, &other.stages);
        merge_parts(&mut self.addresses, &other.addresses);
        self.user_seconds += other.user_seconds;
        self.script.merge(&other.script);
        self.bytes += other.bytes;
        self.connections += other.connections;
        self.stalls += other.stalls;
        self.activity.merge(&other.activity);
        self.not_ok_service.merge(&other.not_ok_service);
        self.thread_rates.merge(&other.thread_rates);
        self.tls = self.tls.take().into_iter().chain(other.tls.clone()).reduce(Tls::merged);
        self.http2 = self.http2.into_iter().chain(other.http2).min_by_key(|http2| http2.streams);
        self.workers.extend(&other.workers);
    }

    /// The length of [`span`](Self::span).
    pub fn elapsed(&self) -> Duration {
        self.span.as_ref().map_or(Duration::ZERO, |span| span.end - span.start)
    }

    /// How many users were running. Over several seconds it is their mean.
    pub fn users(&self) -> u64 {
        (self.user_seconds / self.elapsed().as_secs_f64()).round() as u64
    }
}

fn merge_parts<K: Ord + Copy>(ours: &mut BTreeMap<K, Tally>, theirs: &BTreeMap<K, Tally>) {
    theirs.iter().for_each(|(key, tally)| ours.entry(*key).or_default().merge(tally));
}

/// Merges the seconds of several threads or shards, each of which hands them over in order.
#[derive(Debug)]
pub struct SecondMerger {
    /// For each source, how many seconds it has handed over. `None` once it has no more.
    handed_over: Vec<Option<usize>>,
    /// The seconds that some source has yet to add to. They follow the `closed` ones.
    open: VecDeque<Snapshot>,
    closed: usize,
}

impl SecondMerger {
    /// Waits for the seconds of `sources` threads or shards.
    pub fn new(sources: usize) -> Self {
        Self { handed_over: vec![Some(0); sources], open: VecDeque::new(), closed: 0 }
    }

    /// Takes the next second of `source`.
    pub fn add(&mut self, source: usize, second: Snapshot) {
        let Some(count) = &mut self.handed_over[source] else { return };
        match self.open.get_mut(*count - self.closed) {
            Some(sum) => sum.merge(&second),
            None => self.open.push_back(second),
        }
        *count += 1;
    }

    /// Waits no longer for `source`.
    pub fn end(&mut self, source: usize) {
        self.handed_over[source] = None;
    }

    /// Whether `source` may hand over more.
    pub fn awaits(&self, source: usize) -> bool {
        self.handed_over[source].is_some()
    }

    /// The next second, once every source has added to it or has ended.
    pub fn pop(&mut self) -> Option<Snapshot> {
        if self.handed_over.iter().flatten().any(|count| *count <= self.closed) {
            return None;
        }
        self.open.pop_front().inspect(|_| self.closed += 1)
    }
}
