//! What to run. A [`Plan`] is plain data, checked once by [`Plan::validate`].

mod client;
mod rate;
mod redact;
mod request;
mod requirement;
mod route;
mod scenario;
mod shard;
mod target;
pub(crate) mod text_file;
pub(crate) mod units;
mod url_list;
mod validate;
mod workload;

use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use client::Client;
pub use rate::{Arrivals, Rate};
pub(crate) use redact::{REDACTED, redact_header, redact_query, redact_random};
pub(crate) use request::parse_method;
pub use request::{Header, RequestSpec};
pub use requirement::{Comparison, Figure, Requirement};
pub use route::{Route, TlsOptions};
pub use scenario::Scenario;
pub(crate) use scenario::{Body, Escape, Extractor, Piece, Placeholder, Step, Template};
pub use shard::Shard;
pub(crate) use shard::{parse_moment, unix_seconds};
pub use target::{Endpoint, Target};
pub use url_list::UrlList;
pub use workload::{Script, Workload};

/// Input that cannot be run. The message is one line that names the cause and the fix.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PlanError(String);

impl PlanError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// One run: the target, the request and the shape of the load.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Plan {
    /// The URL under load.
    pub target: Target,
    /// The run's name in tables. The default is the URL.
    pub label: Option<String>,
    /// The request, or the defaults that a script starts from.
    pub request: RequestSpec,
    /// Where requests come from.
    pub workload: Workload,
    /// Connections in total.
    pub connections: usize,
    /// Worker threads. No more than one per connection are started.
    pub threads: usize,
    /// How long to measure. With neither this nor `requests`, ten seconds.
    pub duration: Option<Duration>,
    /// How many requests to start in total.
    pub requests: Option<u64>,
    /// Requests a second in total. Without it, each connection sends as soon as it is free.
    pub rate: Option<Rate>,
    /// How requests are spaced under `rate`.
    pub arrivals: Arrivals,
    /// Repeats the random choices of an earlier run.
    pub seed: Option<u64>,
    /// Load that is sent first and left out of every figure.
    pub warmup: Duration,
    /// When a request is given up, body included.
    pub timeout: Duration,
    /// HTTP/1.1 requests written together.
    pub pipeline: usize,
    /// Of requests written together, time only the last.
    pub batch_latency: bool,
    /// The protocol and the client that speaks it.
    pub client: Client,
    /// HTTP/2 streams per connection.
    pub streams: usize,
    /// The I/O driver. The default is the fastest that works here.
    pub io: Option<IoDriver>,
    /// Where connections go, when that is not the URL's host.
    pub route: Route,
    /// How `https://` is verified and negotiated.
    pub tls: TlsOptions,
    /// Thresholds that the result is judged by.
    pub requirements: Vec<Requirement>,
    /// Send only this share of the connections, rate and requests, which stay the whole run's.
    pub shard: Option<Shard>,
    /// When the load begins, warm-up included. Connections are opened before then.
    pub start_at: Option<SystemTime>,
    /// Behind the random choices that all shards must make alike. A run sets it from `seed`.
    pub(crate) common_seed: u64,
    /// Play the scenario once, and keep what was sent and received.
    pub(crate) dry_run: bool,
}

/// How sockets are driven.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IoDriver {
    /// Linux's io_uring.
    Uring,
    /// tokio's own driver: epoll or kqueue.
    Portable,
}

impl Plan {
    /// The length of a run that is given neither a duration nor a count.
    pub const DEFAULT_DURATION: Duration = Duration::from_secs(10);

    /// A plan with the command line's defaults. A URL without a scheme means `http://`.
    pub fn new(url: &str) -> Result<Self, PlanError> {
        Ok(Self {
            target: url.parse()?,
            label: None,
            request: RequestSpec::default(),
            workload: Workload::Fixed,
            connections: 10,
            threads: 2,
            duration: None,
            requests: None,
            rate: None,
            arrivals: Arrivals::Even,
            seed: None,
            warmup: Duration::ZERO,
            timeout: Duration::from_secs(30),
            pipeline: 1,
            batch_latency: false,
            client: Client::Tuned,
            streams: 1,
            io: None,
            route: Route::default(),
            tls: TlsOptions::default(),
            requirements: Vec::new(),
            shard: None,
            start_at: None,
            common_seed: 0,
            dry_run: false,
        })
    }

    /// How long the run measures, or `None` if only the request count ends it.
    pub fn time_limit(&self) -> Option<Duration> {
        match (self.duration, self.requests) {
            (None, None) => Some(Self::DEFAULT_DURATION),
            (duration, _) => duration,
        }
    }

    /// The plan that plays one user of this plan's scenario through each step once.
    pub fn rehearsal(&self) -> Result<Self, PlanError> {
        self.validate()?;
        self.scenario()
            .ok_or_else(|| PlanError::new("--dry-run plays a scenario: add --scenario FILE"))?;
        Ok(Self {
            connections: 1,
            streams: 1,
            duration: None,
            // The user halts long before this. It stands in for a deadline.
            requests: Some(u32::MAX.into()),
            rate: None,
            arrivals: Arrivals::Even,
            warmup: Duration::ZERO,
            shard: None,
            start_at: None,
            dry_run: true,
            ..self.clone()
        })
    }

    /// The same server, headers and route, with a fixed GET that has no body. A HEAD stays one.
    pub(crate) fn with_plain_get(&self) -> Self {
        let mut plan = Self { workload: Workload::Fixed, ..self.clone() };
        plan.request.body = None;
        plan.request.headers.retain(|header| !header.is("content-length"));
        plan.request.method.take_if(|method| *method != http::Method::HEAD);
        plan
    }

    pub(crate) fn scenario(&self) -> Option<&Scenario> {
        match &self.workload {
            Workload::Scenario(scenario) => Some(scenario),
            _ => None,
        }
    }

    /// Whether the run makes random choices, which its seed repeats.
    pub(crate) fn is_random(&self) -> bool {
        self.arrivals == Arrivals::Poisson || self.scenario().is_some()
    }

    /// The connections that get opened: one that could never carry a request is left out.
    pub(crate) fn connections_to_open(&self) -> usize {
        let batches = self.own_requests().map_or(u64::MAX, |n| n.div_ceil(self.pipeline as u64));
        batches.min(self.own_connections() as u64) as usize
    }

    /// The worker threads that get started.
    pub(crate) fn workers(&self) -> usize {
        self.threads.min(self.connections_to_open())
    }

    /// Whether requests go to the proxy with an absolute URL. Anything else needs a tunnel.
    pub(crate) fn proxy_forwards(&self) -> bool {
        self.route.proxy.is_some()
            && !self.target.is_tls()
            && !self.client.has_streams()
            && !matches!(self.workload, Workload::Script(_))
    }
}
