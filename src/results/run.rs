//! The result of one run: where measuring and reporting meet.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ByteCounts, Connections, EncodedHistogram, Environment, Errors, Generator, Kind, Merged,
    PlanSummary, Rejection, Requests, RequirementCheck, SCHEMA_VERSION, ServerUsage, ShardRecord,
    Stalls, StepResult, Summary, Tally, Warning,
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
    /// Whether an error in a script ended the run early.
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
    /// From a request's start, or under a rate from when it was due, to its last byte.
    pub latency_ms: Summary,
    /// From a request's real send to its last byte.
    pub service_ms: Summary,
    /// The time to open a connection, handshakes included.
    pub connect_ms: Summary,
    /// What tells a stall from a slow server.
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

impl RunResult {
    /// A result with every figure that follows from a tally over `elapsed_s` seconds.
    pub fn from_tally(plan: PlanSummary, tally: &Tally, elapsed_s: f64) -> Self {
        let per_sec = |count: u64| (elapsed_s > 0.0).then(|| count as f64 / elapsed_s);
        let latency_ms = tally.latency.summary();
        Self {
            schema_version: SCHEMA_VERSION,
            elapsed_s,
            requests_per_sec: per_sec(tally.requests.completed),
            ok_per_sec: per_sec(tally.requests.ok),
            requests: tally.requests,
            status: tally.status.clone(),
            not_ok: tally.not_ok.clone(),
            errors: tally.errors.clone(),
            bytes: tally.bytes,
            latency_ms,
            service_ms: if plan.rate.is_some() { tally.service.summary() } else { latency_ms },
            histograms: Histograms {
                latency_ns: tally.latency.encode(),
                service_ns: tally.service.encode(),
                ..Histograms::default()
            },
            plan,
            ..Self::default()
        }
    }

    /// Whether at least one request was ok and every requirement held.
    pub fn passed(&self) -> bool {
        self.requests.ok > 0 && self.requirements.iter().all(|check| check.passed)
    }
}

/// What TLS negotiated.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tls {
    /// Such as `TLSv1.3`.
    pub version: String,
    /// The cipher suite's IANA name.
    pub cipher: String,
    /// Whether the server's certificate was verified.
    pub verified: bool,
    /// Handshakes that completed.
    pub handshakes: u64,
    /// Of those, how many resumed an earlier session.
    pub resumed: u64,
    /// The time of the handshake alone.
    pub handshake_ms: Summary,
}

/// What HTTP/2 negotiated.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Http2 {
    /// Streams used per connection: those asked for, or the server's limit if that is lower.
    pub streams: u64,
}

/// One second of a run; the last may be shorter. A request counts in the second that it ended in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    /// Since measuring began.
    pub start_s: f64,
    /// The interval's length.
    pub duration_s: f64,
    /// Requests that got a whole response.
    pub completed: u64,
    /// Of those, how many passed.
    pub ok: u64,
    /// Those that got a response, by status.
    #[serde(default)]
    pub status: BTreeMap<u16, u64>,
    /// Requests that ended in an error.
    pub failed: u64,
    /// Bytes moved.
    pub bytes: ByteCounts,
    /// The latency of the requests that ended here.
    pub latency_ms: Summary,
}

/// The histograms behind the figures. One without samples is null.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Histograms {
    /// Behind `latency_ms`.
    pub latency_ns: Option<EncodedHistogram>,
    /// Behind `service_ms`. Null without a rate, where it would equal `latency_ns`.
    pub service_ns: Option<EncodedHistogram>,
    /// Behind `connect_ms`.
    pub connect_ns: Option<EncodedHistogram>,
    /// Behind `tls.handshake_ms`.
    pub handshake_ns: Option<EncodedHistogram>,
    /// Each thread's completed requests a second, sampled every 100 ms: the `Req/Sec` row.
    pub thread_requests_per_sec: Option<EncodedHistogram>,
}
