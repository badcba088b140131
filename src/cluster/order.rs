//! A plan in the form in which it travels. It holds every secret, so it has no `Debug`.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::bundle::Bundle;
use crate::engine::RunError;
use crate::plan::text_file::read_bytes;
use crate::plan::{
    Arrivals, Client, Header, IoDriver, Plan, PlanError, Rate, RequestSpec, Route, Scenario,
    Script, TlsOptions, UrlList, Workload, parse_method,
};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub version: String,
    pub terms: Terms,
    pub bundle: Bundle,
}

/// The plan, with paths in the shard's folder.
#[derive(Serialize, Deserialize)]
pub struct Terms {
    /// Without it, the shard reports that it is ready and waits for an instruction.
    pub start_at: Option<SystemTime>,
    url: String,
    method: Option<String>,
    headers: Vec<(String, String)>,
    body: Option<PathBuf>,
    no_keepalive: bool,
    workload: Work,
    connections: usize,
    threads: usize,
    duration: Option<Duration>,
    requests: Option<u64>,
    rate: Option<(f64, f64)>,
    arrivals: Arrivals,
    seed: Option<u64>,
    warmup: Duration,
    timeout: Duration,
    pipeline: usize,
    batch_latency: bool,
    client: Client,
    streams: usize,
    io: Option<IoDriver>,
    unix_socket: Option<PathBuf>,
    connect_to: Option<String>,
    proxy: Option<String>,
    bind: Vec<IpAddr>,
    insecure: bool,
    cacert: Option<PathBuf>,
    cert: Option<PathBuf>,
    key: Option<PathBuf>,
    no_resume: bool,
}

#[derive(Serialize, Deserialize)]
enum Work {
    Fixed,
    Script(PathBuf, Vec<String>),
    Scenario(PathBuf),
    Urls(PathBuf),
}

impl Order {
    /// Reads the plan's files, and the `files` that its script needs.
    pub fn new(plan: &Plan, files: &[PathBuf]) -> Result<Self, RunError> {
        let Plan { request, route, tls, .. } = plan;
        let mut bundle = Bundle::default();
        files.iter().try_for_each(|path| bundle.add_in_place(path))?;
        let workload = match &plan.workload {
            Workload::Fixed => Work::Fixed,
            Workload::Script(script) => {
                Work::Script(bundle.add_file(&script.path)?, script.args.clone())
            }
            Workload::Scenario(scenario) => {
                Work::Scenario(bundle.add_scenario(scenario, &request.headers)?)
            }
            Workload::Urls(list) => Work::Urls(bundle.add_file(&list.path)?),
        };
        let body = request.body.as_ref().map(|body| bundle.add_bytes(body)).transpose()?;
        let mut carry =
            |path: &Option<PathBuf>| path.as_ref().map(|it| bundle.add_file(it)).transpose();
        let unix_socket = route.unix_socket.as_ref().map(std::path::absolute).transpose();
        let terms = Terms {
            start_at: None,
            url: plan.target.unmasked(),
            method: request.method.as_ref().map(ToString::to_string),
            headers: request
                .headers
                .iter()
                .map(|it| (it.name().into(), it.value().into()))
                .collect(),
            body,
            no_keepalive: request.no_keepalive,
            workload,
            connections: plan.connections,
            threads: plan.threads,
            duration: plan.duration,
            requests: plan.requests,
            rate: plan.rate.map(|rate| (rate.start(), rate.end())),
            arrivals: plan.arrivals,
            seed: plan.seed,
            warmup: plan.warmup,
            timeout: plan.timeout,
            pipeline: plan.pipeline,
            batch_latency: plan.batch_latency,
            client: plan.client,
            streams: plan.streams,
            io: plan.io,
            unix_socket: unix_socket.map_err(super::setup)?,
            connect_to: route.connect_to.as_ref().map(ToString::to_string),
            proxy: route.proxy.as_ref().map(|proxy| proxy.unmasked()),
            bind: route.bind.clone(),
            insecure: tls.insecure,
            cacert: carry(&tls.cacert)?,
            cert: carry(&tls.cert)?,
            key: carry(&tls.key)?,
            no_resume: tls.no_resume,
        };
        Ok(Self { version: VERSION.into(), terms, bundle })
    }
}

impl Terms {
    /// Reads the files from the current folder. Requirements are for the merged result alone.
    pub fn into_plan(self) -> Result<Plan, PlanError> {
        let headers = self.headers.iter().map(|(name, value)| Header::new(name, value));
        let body = self.body.map(|path| read_bytes(&path, RequestSpec::MAX_BODY as u64));
        // Every field is named, so that a new one cannot be left behind unnoticed.
        Ok(Plan {
            target: self.url.parse()?,
            label: None,
            request: RequestSpec {
                method: self.method.as_deref().map(parse_method).transpose()?,
                headers: headers.collect::<Result<_, _>>()?,
                body: body.transpose()?.map(Into::into),
                no_keepalive: self.no_keepalive,
            },
            workload: match self.workload {
                Work::Fixed => Workload::Fixed,
                Work::Script(path, args) => Workload::Script(Script { path, args }),
                Work::Scenario(path) => Workload::Scenario(Scenario::load(&path)?.into()),
                Work::Urls(path) => Workload::Urls(UrlList::load(&path)?.into()),
            },
            connections: self.connections,
            threads: self.threads,
            duration: self.duration,
            requests: self.requests,
            rate: self.rate.map(|(start, end)| Rate::ramp(start, end)).transpose()?,
            arrivals: self.arrivals,
            seed: self.seed,
            warmup: self.warmup,
            timeout: self.timeout,
            pipeline: self.pipeline,
            batch_latency: self.batch_latency,
            client: self.client,
            streams: self.streams,
            io: self.io,
            route: Route {
                unix_socket: self.unix_socket,
                connect_to: self.connect_to.as_deref().map(str::parse).transpose()?,
                proxy: self.proxy.as_deref().map(str::parse).transpose()?,
                bind: self.bind,
            },
            tls: TlsOptions {
                insecure: self.insecure,
                cacert: self.cacert,
                cert: self.cert,
                key: self.key,
                no_resume: self.no_resume,
            },
            requirements: Vec::new(),
            shard: None,
            start_at: self.start_at,
            common_seed: 0,
            dry_run: false,
        })
    }
}
