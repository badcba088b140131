//! The flags that make a [`Plan`]. Every command that sends load has them.

use std::ffi::OsString;
use std::net::IpAddr;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use http::Method;

use crate::plan::text_file::read_bytes;
use crate::plan::units::{parse_count, parse_duration};
use crate::plan::{
    Arrivals, Client, Endpoint, IoDriver, Plan, PlanError, Rate, RequestSpec, Requirement, Route,
    Scenario, Script, Shard, TlsOptions, UrlList, Workload, parse_method, parse_moment,
};

/// How hard one run pushes. A study takes lists of these in their place.
#[derive(Args, Clone)]
#[command(next_help_heading = "Load")]
pub struct LevelFlags {
    /// Connections in total; 1k is 1000 [default: 10]
    #[arg(short, long, value_name = "N", value_parser = parse_count, allow_negative_numbers = true)]
    connections: Option<u64>,
    /// Requests a second in total: 200, 0.5, or a ramp such as 100..5000 [default: no limit]
    #[arg(short = 'R', long, value_name = "N", allow_negative_numbers = true)]
    rate: Option<Rate>,
}

impl LevelFlags {
    pub fn apply(&self, plan: &mut Plan) {
        plan.connections = self.connections.map_or(plan.connections, |count| count as usize);
        plan.rate = self.rate.or(plan.rate);
    }
}

#[derive(Args, Clone)]
pub struct LoadFlags {
    #[command(flatten)]
    pub shape: ShapeFlags,
    #[command(flatten)]
    request: RequestFlags,
    #[command(flatten)]
    protocol: ProtocolFlags,
    #[command(flatten)]
    route: RouteFlags,
    #[command(flatten)]
    tls: TlsFlags,
    /// A threshold, repeatable: 'p99<50ms', 'errors<1%', 'rps>1000'. If one fails, exit 3
    #[arg(long, value_name = "EXPR", help_heading = "Pass or fail")]
    require: Vec<Requirement>,
    /// Send share I of N, counted from 0; auto takes it from mpirun, srun or an indexed Job
    #[arg(long, value_name = "I/N", value_parser = parse_shard, help_heading = "Several machines")]
    shard: Option<Shard>,
    /// Connect, and begin the load at this moment: seconds since 1970, or 2030-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_moment, help_heading = "Several machines")]
    start_at: Option<SystemTime>,
}

pub fn parse_shard(text: &str) -> Result<Shard, PlanError> {
    Shard::parse(text, |name| std::env::var(name).ok())
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Load")]
pub struct ShapeFlags {
    /// How long to measure: 30s, 2m, 500ms [default: 10s; none with -n]
    #[arg(short, long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    pub duration: Option<Duration>,
    /// Start exactly this many requests in total; with -d, whichever ends first
    #[arg(short = 'n', long, value_name = "N", value_parser = parse_count, allow_negative_numbers = true)]
    pub requests: Option<u64>,
    /// Worker threads, never more than connections [default: 2]
    #[arg(short, long, value_name = "N", value_parser = parse_count, allow_negative_numbers = true)]
    pub threads: Option<u64>,
    /// Give a request up after this long, body included [default: 30s]
    #[arg(short = 'T', long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    pub timeout: Option<Duration>,
    /// Load that is sent first and left out of every figure
    #[arg(long, value_name = "TIME", value_parser = parse_duration, allow_hyphen_values = true)]
    pub warmup: Option<Duration>,
    /// Gaps between requests under -R: fixed, or exp for Poisson arrivals
    #[arg(
        short = 'D',
        long,
        value_name = "KIND",
        default_value = "fixed",
        hide_possible_values = true
    )]
    dist: Dist,
    /// Repeat the random choices of an earlier run
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Request")]
struct RequestFlags {
    /// 'Name: value', repeatable. Only Host is sent otherwise
    // Parsed later: clap's errors would repeat a secret.
    #[arg(short = 'H', long, value_name = "HEADER")]
    header: Vec<String>,
    /// The method [default: GET; POST with a body]
    #[arg(short, long, value_parser = parse_method)]
    method: Option<Method>,
    /// The body
    #[arg(long, value_name = "TEXT", conflicts_with = "body_file", allow_hyphen_values = true)]
    body: Option<OsString>,
    /// The body, from a file
    #[arg(long, value_name = "FILE")]
    body_file: Option<PathBuf>,
    /// A wrk Lua script. Arguments after the URL go to its init()
    #[arg(short, long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Steps for each virtual user, in TOML. The URL is the base of their paths
    #[arg(long, value_name = "FILE", conflicts_with_all = ["script", "urls"])]
    scenario: Option<PathBuf>,
    /// Cycle through the URLs or paths in this file, one a line
    #[arg(long, value_name = "FILE", conflicts_with = "script")]
    urls: Option<PathBuf>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Protocol")]
struct ProtocolFlags {
    /// One connection per request
    #[arg(long, overrides_with = "keepalive")]
    no_keepalive: bool,
    /// ab's flag for what is the default here
    #[arg(short = 'k', hide = true)]
    keepalive: bool,
    /// HTTP/1.1 requests written together
    #[arg(long, value_name = "N", value_parser = parse_count, default_value = "1")]
    pipeline: u64,
    /// Of requests written together, time only the last
    #[arg(short = 'B', long = "batch_latency", alias = "batch-latency")]
    batch_latency: bool,
    /// HTTP/2: by ALPN for https, by prior knowledge for http
    #[arg(long)]
    http2: bool,
    /// HTTP/2 streams per connection
    #[arg(long, value_name = "N", value_parser = parse_count, default_value = "1")]
    streams: u64,
    /// The client: auto is the tuned one, hyper a second opinion
    #[arg(long, value_name = "NAME", default_value = "auto", hide_possible_values = true)]
    client: ClientName,
    /// The I/O driver: auto, uring or portable
    #[arg(long, value_name = "NAME", default_value = "auto", hide_possible_values = true)]
    io: DriverName,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Where to connect")]
struct RouteFlags {
    /// Connect to this socket file
    #[arg(long, value_name = "PATH")]
    unix_socket: Option<PathBuf>,
    /// Connect here; Host and the TLS name still come from the URL
    #[arg(long, value_name = "HOST:PORT")]
    connect_to: Option<Endpoint>,
    /// Go through this HTTP proxy. Proxy variables in the environment are ignored
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
    /// Source addresses, repeatable or with commas. Each adds a range of ports
    #[arg(long, value_name = "IP", value_delimiter = ',')]
    bind: Vec<IpAddr>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "TLS")]
struct TlsFlags {
    /// Trust the certificates in this PEM file, not the system's
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// Accept any certificate
    #[arg(long)]
    insecure: bool,
    /// Present this client certificate (PEM)
    #[arg(long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// Its private key, if that is in another file
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Make every handshake a full one
    #[arg(long)]
    no_resume: bool,
}

#[derive(ValueEnum, Clone, Copy)]
enum Dist {
    Fixed,
    Exp,
}

#[derive(ValueEnum, Clone, Copy)]
enum ClientName {
    Auto,
    Hyper,
}

#[derive(ValueEnum, Clone, Copy)]
enum DriverName {
    Auto,
    Uring,
    Portable,
}

impl LoadFlags {
    /// The server that the URLs of `--urls` name, for a command line without one.
    pub fn listed_server(&self) -> Result<Option<String>> {
        let list = self.request.urls.as_deref().map(UrlList::load).transpose()?;
        Ok(list.and_then(|list| list.server()).map(|server| server.unmasked()))
    }

    /// Files that a result must not replace.
    pub fn input_files<'a>(&'a self, plan: &'a Plan) -> Vec<&'a Path> {
        let Self { request, tls, .. } = self;
        let named = [&request.body_file, &tls.cacert, &tls.cert, &tls.key];
        named.into_iter().filter_map(Option::as_deref).chain(plan.workload.files()).collect()
    }

    /// Reads the body's file too. The plan is not validated yet.
    pub fn plan(&self, url: &str, script_args: &[String]) -> Result<Plan> {
        let Self { shape, request, protocol, route, tls, require, shard, start_at } = self.clone();
        if request.script.is_none() && !script_args.is_empty() {
            // Not repeated: this is what a header with a token looks like without its quotes.
            bail!(
                "there is more than one URL: put quotes around values with spaces; only a script (-s) takes more arguments"
            );
        }
        let defaults = Plan::new(url)?;
        Ok(Plan {
            threads: shape.threads.map_or(defaults.threads, |count| count as usize),
            duration: shape.duration,
            requests: shape.requests,
            timeout: shape.timeout.unwrap_or(defaults.timeout),
            warmup: shape.warmup.unwrap_or_default(),
            arrivals: match shape.dist {
                Dist::Fixed => Arrivals::Even,
                Dist::Exp => Arrivals::Poisson,
            },
            seed: shape.seed,
            request: RequestSpec {
                method: request.method,
                headers: request
                    .header
                    .iter()
                    .map(|line| line.parse())
                    .collect::<Result<_, _>>()
                    .context("-H")?,
                body: match &request.body_file {
                    Some(path) => Some(
                        read_bytes(path, RequestSpec::MAX_BODY as u64)
                            .context("--body-file")?
                            .into(),
                    ),
                    None => request.body.map(|body| body.into_vec().into()),
                },
                no_keepalive: protocol.no_keepalive,
            },
            workload: match (request.script, request.scenario, request.urls) {
                (Some(path), ..) => Workload::Script(Script { path, args: script_args.to_vec() }),
                (_, Some(path), _) => Workload::Scenario(Scenario::load(&path)?.into()),
                (.., Some(path)) => Workload::Urls(UrlList::load(&path)?.into()),
                _ => Workload::Fixed,
            },
            pipeline: protocol.pipeline as usize,
            batch_latency: protocol.batch_latency,
            client: match protocol.client {
                ClientName::Auto if protocol.http2 => Client::Http2,
                ClientName::Hyper if protocol.http2 => Client::HyperHttp2,
                ClientName::Auto => Client::Tuned,
                ClientName::Hyper => Client::Hyper,
            },
            streams: protocol.streams as usize,
            io: match protocol.io {
                DriverName::Auto => None,
                DriverName::Uring => Some(IoDriver::Uring),
                DriverName::Portable => Some(IoDriver::Portable),
            },
            route: Route {
                unix_socket: route.unix_socket,
                connect_to: route.connect_to,
                proxy: route.proxy.map(|url| url.parse()).transpose().context("--proxy")?,
                bind: route.bind,
            },
            tls: TlsOptions {
                insecure: tls.insecure,
                cacert: tls.cacert,
                cert: tls.cert,
                key: tls.key,
                no_resume: tls.no_resume,
            },
            requirements: require,
            shard,
            start_at,
            ..defaults
        })
    }
}
