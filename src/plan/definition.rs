//! The settings of a run.
//!
//! Each setting is declared once, as a field of the plan or of one of its groups. That makes it a
//! flag, a key in study files and in results, a part of a shard's job and of a report's command,
//! and something that runs must share to be pooled. Its comment is the flag's help.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use clap::{Args, Command, FromArgMatches};
use serde::Serialize;

use super::cores::Cores;
use super::io_driver::IoDriver;
use super::shard::{parse_moment, parse_shard, unix_seconds};
use super::source::{Cache, Loaded};
use super::stage::{Profile, Stage, stage_ends};
use super::units::{parse_count, parse_duration, parse_size};
use super::{
    Arrivals, Client, Contents, PlanError, Rate, RequestSpec, Requirement, Route, Scenario, Shard,
    Source, Target, TlsOptions, Workload, as_text,
};

/// One run: the target, the request and the shape of the load.
#[derive(Debug, Clone, Args, Serialize)]
#[command(next_help_heading = "Load")]
#[non_exhaustive]
pub struct Plan {
    /// The URL under load.
    #[arg(skip = "localhost".parse::<Target>().expect("it is a host"))]
    #[serde(skip)]
    pub target: Target,
    /// The run's name in tables. The default is the URL.
    #[arg(skip)]
    #[serde(skip)]
    pub label: Option<String>,
    /// Connections in total; 1k is 1000
    #[arg(short, long, value_name = "N", value_parser = parse_size, default_value = "10")]
    pub connections: usize,
    /// Requests a second in total: 200, 0.5, or a ramp such as 100..5000. By default, no limit
    #[arg(short = 'R', long, value_name = "N")]
    #[serde(serialize_with = "as_text::displayed")]
    pub rate: Option<Rate>,
    /// How long to measure: 30s, 2m, 500ms. By default 10s, or with -n no limit
    #[arg(short, long, value_name = "TIME", value_parser = parse_duration)]
    #[serde(serialize_with = "as_text::time")]
    pub duration: Option<Duration>,
    /// Start exactly this many requests in total; with -d, whichever ends first
    #[arg(short = 'n', long, value_name = "N", value_parser = parse_count)]
    pub requests: Option<u64>,
    /// Go to a number of users (30s:200) or a rate (30s:500/s), from 0 or the stage before; repeatable
    #[arg(long = "stage", value_name = "TIME:LEVEL", value_delimiter = ',')]
    #[serde(rename = "stage")]
    pub stages: Vec<Stage>,
    /// Worker threads, never more than connections
    #[arg(short, long, value_name = "N", value_parser = parse_size, default_value = "2")]
    pub threads: usize,
    /// Run the worker threads on these cores, such as 0-3, and no more threads than cores
    #[arg(long, value_name = "CORES")]
    pub pin: Option<Cores>,
    /// Give a request up after this long, body included
    #[arg(short = 'T', long, value_name = "TIME", value_parser = parse_duration, default_value = "30s")]
    #[serde(serialize_with = "as_text::time")]
    pub timeout: Duration,
    /// Load that is sent first and left out of every figure
    #[arg(long, value_name = "TIME", value_parser = parse_duration, default_value = "0s", hide_default_value = true)]
    #[serde(serialize_with = "as_text::time")]
    pub warmup: Duration,
    /// Gaps between requests under -R: fixed, or exp for Poisson arrivals
    #[arg(short = 'D', long = "dist", value_name = "KIND", default_value = "fixed")]
    #[serde(rename = "dist")]
    pub arrivals: Arrivals,
    /// Repeat the random choices of an earlier run
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// The request, or the defaults that a script starts from.
    #[command(flatten)]
    #[serde(flatten)]
    pub request: RequestSpec,
    /// The body, and the files that make requests vary.
    #[command(flatten)]
    #[serde(flatten)]
    pub source: Source,
    /// The protocol and the client that speaks it.
    #[command(flatten)]
    #[serde(flatten, serialize_with = "Client::serialize_flags")]
    pub client: Client,
    /// HTTP/1.1 requests written together
    #[arg(long, value_name = "N", value_parser = parse_size, default_value = "1", help_heading = "Protocol")]
    pub pipeline: usize,
    /// Of requests written together, time only the last
    #[arg(short = 'B', long = "batch_latency", alias = "batch-latency", help_heading = "Protocol")]
    pub batch_latency: bool,
    /// HTTP/2 streams per connection
    #[arg(long, value_name = "N", value_parser = parse_size, default_value = "1", help_heading = "Protocol")]
    pub streams: usize,
    /// Close each connection after this many requests, and open another
    #[arg(long, value_name = "N", value_parser = parse_count, help_heading = "Protocol")]
    pub requests_per_connection: Option<u64>,
    /// The I/O driver: auto, uring or portable
    // With the type's whole path, clap takes `None` for a value: that of `auto`.
    #[arg(long, value_name = "NAME", value_parser = IoDriver::parser(), default_value = "auto", help_heading = "Protocol")]
    pub io: std::option::Option<IoDriver>,
    /// Where connections go, when that is not the URL's host.
    #[command(flatten)]
    #[serde(flatten)]
    pub route: Route,
    /// How `https://` is verified and negotiated.
    #[command(flatten)]
    #[serde(flatten)]
    pub tls: TlsOptions,
    /// A threshold, repeatable: 'p99<50ms', 'errors<1%', 'rps>1000'. If one fails, exit 3
    #[arg(long = "require", value_name = "EXPR", help_heading = "Pass or fail")]
    #[serde(skip)]
    pub requirements: Vec<Requirement>,
    /// End the run as soon as a requirement can no longer hold
    #[arg(long, help_heading = "Pass or fail")]
    #[serde(skip)]
    pub abort_on_fail: bool,
    /// Send share I of N, counted from 0; auto takes it from mpirun, srun or an indexed Job
    #[arg(long, value_name = "I/N", value_parser = parse_shard, help_heading = "Several machines")]
    #[serde(skip)]
    pub shard: Option<Shard>,
    /// Connect, and begin the load at this moment: seconds since 1970, or 2030-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_moment, help_heading = "Several machines")]
    #[serde(skip)]
    pub start_at: Option<SystemTime>,
    /// Where requests come from. [`load`](Self::load) sets this and the next two from `source`.
    #[arg(skip)]
    #[serde(skip)]
    pub(crate) workload: Workload,
    #[arg(skip)]
    #[serde(skip)]
    pub(crate) contents: Option<Contents>,
    #[arg(skip)]
    #[serde(skip)]
    pub(crate) cache: Option<Cache>,
    /// The keys of the only flags that an error may name, or `None` for a plain command line.
    #[arg(skip = Some(Vec::new()))]
    #[serde(skip)]
    pub(crate) typed_flags: Option<Vec<String>>,
    /// This seeds the random choices that all shards must make alike. A run sets it from `seed`.
    #[arg(skip)]
    #[serde(skip)]
    pub(crate) common_seed: u64,
    /// The run takes one user through the scenario, and keeps what was sent and received.
    #[arg(skip)]
    #[serde(skip)]
    pub(crate) dry_run: bool,
    /// A k6 script names its own servers, and `target` is not used.
    #[arg(skip)]
    #[serde(skip)]
    pub(crate) has_no_target: bool,
    #[arg(skip)]
    #[serde(skip)]
    pub(crate) tracing: Tracing,
}

/// What a run keeps of single requests. It changes neither the load nor the result.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Tracing {
    /// A row for each.
    pub rows: bool,
    /// A few that failed, and the slowest.
    pub samples: bool,
    /// Those have their whole replies, even if they were ok.
    pub whole_replies: bool,
}

impl Tracing {
    pub const DEBUG: Self = Self { rows: false, samples: true, whole_replies: true };
}

impl Plan {
    /// The length of a run that is given neither a duration nor a count.
    pub const DEFAULT_DURATION: Duration = Duration::from_secs(10);

    /// A plan with the command line's defaults. A URL without a scheme means `http://`.
    pub fn new(url: &str) -> Result<Self, PlanError> {
        static DEFAULTS: LazyLock<Plan> = LazyLock::new(|| {
            let nothing = Plan::augment_args(Command::new("plan")).get_matches_from(["plan"]);
            Plan::from_arg_matches(&nothing).expect("every setting has a default")
        });
        Ok(Self { target: url.parse()?, ..DEFAULTS.clone() })
    }

    /// Reads the files that `source` names, unless the plan that this one was made from has.
    pub(crate) fn load(mut self) -> Result<Self, PlanError> {
        let loaded = self.source.load(self.cache.get_or_insert_default());
        let Loaded { workload, body, contents } = loaded.map_err(|why| self.error(why))?;
        (self.workload, self.request.body, self.contents) = (workload, body, contents);
        self.connections = self.peak_users().unwrap_or(self.connections);
        Ok(self)
    }

    /// How long the run measures, or `None` if only the request count ends it.
    pub fn time_limit(&self) -> Option<Duration> {
        match (self.duration, self.requests) {
            (None, None) => stage_ends(&self.stages).last().or(Some(Self::DEFAULT_DURATION)),
            (duration, _) => duration,
        }
    }

    /// The time limit together with the warm-up.
    pub(crate) fn length(&self) -> Option<Duration> {
        Some(self.time_limit()?.saturating_add(self.warmup))
    }

    /// The rate over time. Without one the run is a closed loop.
    pub(crate) fn rate_profile(&self) -> Option<Profile> {
        let ramp = self.rate.map(|rate| Profile::of_rate(rate, self.time_limit()));
        ramp.or(self
            .stages
            .first()
            .filter(|it| it.is_rate)
            .map(|_| Profile::of_stages(&self.stages)))
    }

    pub(crate) fn is_paced(&self) -> bool {
        self.rate_profile().is_some()
    }

    /// The connections or users over time, if stages set them.
    pub(crate) fn user_profile(&self) -> Option<Profile> {
        self.stages.first().filter(|it| !it.is_rate).map(|_| Profile::of_stages(&self.stages))
    }

    pub(crate) fn peak_users(&self) -> Option<usize> {
        self.user_profile().map(|users| users.peak().round() as usize)
    }

    /// The plan that takes one user of this plan's scenario through each step once.
    pub fn for_dry_run(&self) -> Result<Self, PlanError> {
        self.validate()?;
        (self.source.scenario.as_ref())
            .ok_or_else(|| self.error("--dry-run plays a scenario: add --scenario FILE"))?;
        if self.is_k6() {
            return Err(self.error("--dry-run plays TOML: for a k6 script, use throng run -i 1"));
        }
        // The user halts long before this count. It stands in for a deadline.
        Ok(Self { requests: Some(u32::MAX.into()), dry_run: true, ..self.one_request() })
    }

    /// The same request, sent once and at once.
    pub(crate) fn one_request(&self) -> Self {
        Self {
            connections: 1,
            streams: 1,
            pipeline: 1,
            duration: None,
            requests: Some(1),
            rate: None,
            stages: Vec::new(),
            arrivals: Arrivals::Even,
            warmup: Duration::ZERO,
            shard: None,
            start_at: None,
            ..self.clone()
        }
    }

    /// The same server, headers and route, with a fixed GET that has no body. A HEAD stays one.
    pub(crate) fn with_plain_get(&self) -> Self {
        let mut plan = Self { source: Source::default(), ..self.clone() };
        plan.request.headers.retain(|header| !header.is("content-length"));
        plan.request.method.take_if(|method| *method != http::Method::HEAD);
        plan.load().expect("it names no file")
    }

    pub(crate) fn scenario(&self) -> Option<&Scenario> {
        match &self.workload {
            Workload::Scenario(scenario) => Some(scenario),
            _ => None,
        }
    }

    pub(crate) fn is_k6(&self) -> bool {
        matches!(self.workload, Workload::K6(_))
    }

    pub(crate) fn has_target(&self) -> bool {
        !self.has_no_target
    }

    /// Whether the run makes random choices, which its seed repeats.
    pub(crate) fn is_random(&self) -> bool {
        self.arrivals == Arrivals::Poisson || self.source.scenario.is_some()
    }

    /// The connections that get opened: one that could never carry a request is left out.
    pub(crate) fn connections_to_open(&self) -> usize {
        let batches = self.own_requests().map_or(u64::MAX, |n| n.div_ceil(self.pipeline as u64));
        batches.min(self.own_connections() as u64) as usize
    }

    /// The worker threads that get started.
    pub(crate) fn workers(&self) -> usize {
        let cores = self.pin.as_ref().map_or(usize::MAX, Cores::count);
        self.threads.min(cores).min(self.connections_to_open())
    }

    /// Whether requests go to the proxy with an absolute URL. Anything else needs a tunnel.
    pub(crate) fn proxy_forwards(&self) -> bool {
        self.route.proxy.is_some()
            && !self.target.is_tls()
            && !self.client.has_streams()
            && !matches!(self.workload, Workload::Script(_))
    }

    /// This machine's part, which is everything unless the run is split.
    pub(crate) fn part(&self) -> Shard {
        self.shard.unwrap_or(Shard::WHOLE)
    }

    pub(crate) fn own_connections(&self) -> usize {
        self.part().share(self.connections as u64) as usize
    }

    pub(crate) fn own_requests(&self) -> Option<u64> {
        self.requests.map(|total| self.part().share_in_batches(total, self.pipeline as u64))
    }

    /// The seed that every shard knows without asking another.
    fn agreed_seed(&self) -> Option<u64> {
        let start = self.start_at.filter(|_| self.shard.is_some());
        self.seed.or(start.map(|start| (unix_seconds(start) * 1e3) as u64))
    }

    /// Settles the seeds, if the run makes random choices.
    pub(crate) fn seeded(&self) -> Self {
        let agreed = self.agreed_seed();
        // The seed is small enough to survive programs that read JSON numbers as doubles.
        let own = agreed.unwrap_or_else(|| fastrand::u32(..).into());
        Self {
            seed: if self.is_random() { Some(own) } else { self.seed },
            common_seed: if self.shard.is_some() { agreed.unwrap_or(0) } else { own },
            ..self.clone()
        }
    }
}
