//! The result of one run: where measuring and reporting meet.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Environment, Generator, Interval, Kind, Merged, PlanSummary, RequirementCheck, SCHEMA_VERSION,
    ServerUsage, ShardRecord, StageResult, StepResult, Warning,
};
use crate::metrics::{
    BadHistogram, ByteCounts, Check, Connections, Distribution, Errors, Histograms, Http2, Metric,
    Rejection, Requests, ScriptMetrics, Snapshot, Stalls, Summaries, Tally, Timing, Tls,
};

/// Everything that one run measured. A figure that does not exist is null.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RunResult {
    /// The version of this format.
    pub schema_version: u32,
    /// Always `run`.
    pub kind: Kind,
    /// The run's name in tables.
    pub label: String,
    /// The URL, with its secrets masked.
    pub url: String,
    /// When measuring began, in RFC 3339.
    pub started_at: String,
    /// Whether a signal ended the run early.
    pub interrupted: bool,
    /// Whether an error, `--abort-on-fail`, or a server that stopped answering under `-n` ended the run early.
    pub aborted: bool,
    /// What was asked for.
    pub plan: PlanSummary,
    /// The measured time.
    pub elapsed_s: f64,
    /// With a rate and a count, the time that the schedule gives the run.
    pub scheduled_s: Option<f64>,
    /// Completed requests a second, of any status.
    pub requests_per_sec: Option<f64>,
    /// Ok requests a second.
    pub ok_per_sec: Option<f64>,
    /// Requests by outcome.
    pub requests: Requests,
    /// Completed requests by status.
    pub status: BTreeMap<u16, u64>,
    /// Completed requests that were not ok, by reason.
    pub not_ok: BTreeMap<Rejection, u64>,
    /// Failed requests by kind and cause.
    pub errors: Errors,
    /// HTTP bytes with headers, inside TLS.
    pub bytes: ByteCounts,
    /// What became of the connections.
    pub connections: Connections,
    /// The figures of each timing. They can be read as fields of the result: `result.latency_ms`.
    #[serde(flatten)]
    pub timings: Summaries,
    /// The figures that distinguish a stall from a slow server.
    pub stalls: Stalls,
    /// What TLS negotiated. Null for `http://`.
    pub tls: Option<Tls>,
    /// What HTTP/2 negotiated. Null for HTTP/1.1.
    pub http2: Option<Http2>,
    /// Reasons to doubt the figures.
    pub warnings: Vec<Warning>,
    /// The verdict on each requirement.
    pub requirements: Vec<RequirementCheck>,
    /// A scenario's steps by name.
    pub steps: IndexMap<String, StepResult>,
    /// The stages, in order.
    #[serde(default)]
    pub stages: Vec<StageResult>,
    /// The requests that each address got, if connections were spread over several.
    #[serde(default)]
    pub addresses: BTreeMap<SocketAddr, StepResult>,
    /// A k6 script's checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    /// A k6 script's metrics by name, k6's own included.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, MetricResult>,
    /// The processes that were watched.
    pub server: Vec<ServerUsage>,
    /// throng itself, and what the run cost it.
    pub generator: Generator,
    /// The generator's machine.
    pub environment: Environment,
    /// The run, second by second.
    pub intervals: Vec<Interval>,
    /// Every sample.
    pub histograms: Histograms,
    /// Only in the result of one shard.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<ShardRecord>,
    /// Only in a result that was merged from shards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged: Option<Merged>,
}

/// One metric of a k6 script.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MetricResult {
    /// Its figures, by k6's names.
    pub values: IndexMap<String, f64>,
    /// Its type, and what the figures are made from.
    #[serde(flatten)]
    pub metric: Metric,
}

impl MetricResult {
    /// The metrics that have samples, which were taken over `seconds`.
    pub(crate) fn all(measured: &ScriptMetrics, seconds: f64) -> BTreeMap<String, Self> {
        let result = |(name, metric): (&String, &Metric)| {
            let values = metric.figures(&ScriptMetrics::TREND_STATS, seconds);
            (name.clone(), Self { values, metric: metric.clone() })
        };
        measured.metrics.iter().filter(|(_, metric)| metric.samples > 0).map(result).collect()
    }
}

impl RunResult {
    /// A result with every figure of a snapshot. `steps` names the snapshot's steps, in order.
    pub fn from_snapshot(plan: PlanSummary, snapshot: &Snapshot, steps: &[&str]) -> Self {
        let Snapshot { tally, .. } = snapshot;
        let elapsed_s = snapshot.elapsed().as_secs_f64();
        let per_sec = |count: u64| (elapsed_s > 0.0).then(|| count as f64 / elapsed_s);
        let mut timings = tally.timings.summaries();
        if plan.rate.is_none() {
            timings.service_ms = timings.latency_ms;
        }
        let service = if plan.rate.is_some() { Timing::Service } else { Timing::Latency };
        let median_ok = tally.timings[service].median_without(&snapshot.not_ok_service);
        let mut stalls = snapshot.stalls;
        // A snapshot that was read from shards' results has these figures and not their sources.
        stalls
            .longest_outage_ms
            .get_or_insert(snapshot.activity.longest_outage().as_millis() as f64);
        stalls.median_ok_ms = stalls.median_ok_ms.or(median_ok.map(|nanos| nanos as f64 / 1e6));
        let no_requests = Tally::default();
        let step = |(index, name): (usize, &&str)| {
            let tally = snapshot.steps.get(&index).unwrap_or(&no_requests);
            (name.to_string(), StepResult::from_tally(tally, elapsed_s))
        };
        Self {
            schema_version: SCHEMA_VERSION,
            stages: StageResult::all(&plan.stages(), snapshot),
            addresses: (snapshot.addresses.iter())
                .map(|(address, tally)| (*address, StepResult::from_tally(tally, elapsed_s)))
                .collect(),
            checks: snapshot.script.checks.clone(),
            metrics: MetricResult::all(&snapshot.script, elapsed_s),
            plan,
            elapsed_s,
            requests_per_sec: per_sec(tally.requests.completed),
            ok_per_sec: per_sec(tally.requests.ok),
            requests: tally.requests,
            status: tally.status.clone(),
            not_ok: tally.not_ok.clone(),
            errors: tally.errors.clone(),
            bytes: snapshot.bytes,
            connections: snapshot.connections,
            timings,
            stalls: Stalls {
                median_ok_ms: stalls.median_ok_ms.filter(|_| tally.requests.ok > 0),
                ..stalls
            },
            tls: (snapshot.tls.clone())
                .map(|tls| Tls { handshake_ms: tally.timings[Timing::Handshake].summary(), ..tls }),
            http2: snapshot.http2,
            steps: steps.iter().enumerate().map(step).collect(),
            generator: Generator::new(None, snapshot),
            histograms: tally.timings.encode(&snapshot.thread_rates),
            ..Self::default()
        }
    }

    /// The snapshot behind the figures, for a run that began `start` into a longer one.
    pub(crate) fn to_snapshot(&self, start: Duration) -> Result<Snapshot, BadHistogram> {
        fn tallies<'a, K: Ord>(
            parts: impl Iterator<Item = (K, &'a StepResult)>,
        ) -> Result<BTreeMap<K, Tally>, BadHistogram> {
            parts.map(|(key, part)| Ok((key, part.to_tally()?))).collect()
        }
        Ok(Snapshot {
            span: Some(start..start.saturating_add(seconds(self.elapsed_s))),
            tally: Tally {
                requests: self.requests,
                status: self.status.clone(),
                not_ok: self.not_ok.clone(),
                errors: self.errors.clone(),
                timings: self.histograms.decode()?,
                ..Tally::default()
            },
            steps: tallies(self.steps.values().enumerate())?,
            stages: tallies(self.stages.iter().map(|stage| &stage.figures).enumerate())?,
            addresses: tallies(self.addresses.iter().map(|(address, part)| (*address, part)))?,
            script: self.script_metrics(),
            bytes: self.bytes,
            connections: self.connections,
            stalls: self.stalls,
            thread_rates: Distribution::decode(&self.histograms.thread_requests_per_sec)?,
            tls: self.tls.clone(),
            http2: self.http2,
            workers: self.generator.workers.clone(),
            ..Snapshot::default()
        })
    }

    pub(crate) fn script_metrics(&self) -> ScriptMetrics {
        let metrics = self.metrics.iter().map(|(name, it)| (name.clone(), it.metric.clone()));
        ScriptMetrics { metrics: metrics.collect(), checks: self.checks.clone() }
    }

    /// How many requests one connection can have in flight.
    pub(crate) fn in_flight_per_connection(&self) -> u64 {
        self.plan.pipeline * self.http2.map_or(1, |http2| http2.streams)
    }

    /// The mean pause that a scenario or a script asked for, over all requests.
    pub fn think_ms_per_request(&self) -> f64 {
        let pauses = self.histograms.think_ns.as_ref();
        let total_ms = pauses.map_or(0.0, |pauses| pauses.mean * pauses.count as f64 / 1e6);
        total_ms / self.requests.started.max(1) as f64
    }

    /// Whether the run came to its end with at least one ok request, and every requirement held.
    pub fn passed(&self) -> bool {
        self.requests.ok > 0 && !self.aborted && self.requirements.iter().all(|check| check.passed)
    }
}

/// A time from a saved file, which may hold any number.
pub(super) fn seconds(saved: f64) -> Duration {
    Duration::try_from_secs_f64(saved).unwrap_or_default()
}

impl Deref for RunResult {
    type Target = Summaries;

    fn deref(&self) -> &Summaries {
        &self.timings
    }
}

impl DerefMut for RunResult {
    fn deref_mut(&mut self) -> &mut Summaries {
        &mut self.timings
    }
}
