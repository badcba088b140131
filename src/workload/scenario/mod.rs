//! Virtual users that run a scenario. Each has its own cookies, variables and data rows.

mod checks;
mod cookies;
mod decompress;
mod dry_run;
mod pointer;
mod request;
mod user;
mod values;

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use url::Url;

use super::encoder::RequestEncoder;
use super::{Source, SourceSeed, User, Workload, WorkloadError};
use crate::plan::{Placeholder, Plan, Scenario, Shard, Template};
use crate::results::{PlayedRequest, Warning, WarningCode};
use dry_run::Transcript;
use user::VirtualUser;

/// What all the users of a run share.
pub struct Shared {
    scenario: Arc<Scenario>,
    encoder: RequestEncoder,
    /// What every step sends: `Host`, and the headers of `-H`.
    headers: Vec<(String, Template)>,
    /// The URL's own path, which the steps' paths continue.
    base: String,
    /// The server as cookies and redirects see it: by its `Host` header.
    site: Url,
    seed: u64,
    /// For the order of rows, which every shard must see alike.
    common_seed: u64,
    shard: Shard,
    /// By data file, how many rows have been asked for in turn, by users or by iterations.
    rows_taken: Vec<AtomicU64>,
    /// In a dry run, what was sent and received.
    transcript: Option<Mutex<Transcript>>,
}

impl Shared {
    pub fn new(plan: &Plan, scenario: Arc<Scenario>) -> Result<Self, WorkloadError> {
        let host = plan.request.header("host").filter(|host| !host.contains("{{"));
        let host = host.unwrap_or(plan.target.authority());
        let site = Url::parse(&format!("{}://{host}/", plan.target.scheme())).map_err(|error| {
            WorkloadError(format!("cookies need a valid Host ({error}): check the URL and -H"))
        })?;
        let encoder = RequestEncoder::new(plan);
        let (headers, _) = (scenario.common_headers(&encoder.headers))
            .map_err(|error| WorkloadError(error.to_string()))?;
        Ok(Self {
            headers,
            encoder,
            base: plan.target.base_path().into(),
            site,
            seed: plan.seed.unwrap_or_default(),
            common_seed: plan.common_seed,
            shard: plan.part(),
            rows_taken: scenario.data.iter().map(|_| AtomicU64::new(0)).collect(),
            transcript: plan.dry_run.then(Mutex::default),
            scenario,
        })
    }

    fn is_secret(&self, placeholder: &Placeholder) -> bool {
        self.scenario.is_secret(placeholder, &self.headers)
    }
}

impl Workload for Arc<Shared> {
    fn source(&mut self) -> Result<Box<dyn SourceSeed>, WorkloadError> {
        Ok(Box::new(self.clone()))
    }

    fn played(&self) -> Vec<PlayedRequest> {
        dry_run::played(self)
    }

    fn warnings(&self) -> Vec<Warning> {
        let files = self.scenario.data.iter().zip(&self.rows_taken);
        let reused = files.filter_map(|(data, taken)| {
            let (name, rows, taken) = (&data.name, data.rows.count() as u64, taken.load(Relaxed));
            let (rows, takers) = match data.per_iteration {
                true => (self.shard.share(rows), "iterations"),
                false => (rows, "users"),
            };
            let message = format!(
                "data {name} had {rows} rows for {taken} {takers}, so rows were used again; add rows if caches or locks could favour or slow a repeated one"
            );
            (taken > rows).then(|| Warning::new(WarningCode::RowsReused, message))
        });
        reused.collect()
    }
}

impl SourceSeed for Arc<Shared> {
    fn start(self: Box<Self>) -> Rc<dyn Source> {
        Rc::new(*self)
    }
}

impl Source for Arc<Shared> {
    fn user(self: Rc<Self>, number: usize) -> Box<dyn User> {
        Box::new(VirtualUser::new(Arc::clone(&*self), number as u64))
    }

    fn depth(&self) -> u64 {
        1
    }
}
