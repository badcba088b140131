//! What all the users of a scenario share.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard};

use url::Url;

use crate::message::Mask;
use crate::plan::{Placeholder, Plan, Scenario, Shard, Template};
use crate::results::PlayedRequest;
use crate::workload::defaults::RequestDefaults;
use crate::workload::user::WorkloadError;

pub struct Shared {
    pub scenario: Arc<Scenario>,
    pub defaults: RequestDefaults,
    /// What every step sends: `Host`, and the headers of `-H`.
    pub headers: Vec<(String, Template)>,
    /// The URL's own path, which the steps' paths continue.
    pub base: String,
    /// The server as cookies and redirects see it: by its `Host` header.
    pub site: Url,
    pub seed: u64,
    /// For the order of rows, which every shard must see alike.
    pub common_seed: u64,
    pub shard: Shard,
    /// By data file, how many rows have been asked for in turn, by users or by iterations.
    pub rows_taken: Vec<AtomicU64>,
    /// In a dry run, what was sent and received.
    pub transcript: Option<Mutex<Transcript>>,
}

impl Shared {
    pub fn new(plan: &Plan, scenario: Arc<Scenario>) -> Result<Self, WorkloadError> {
        let host = plan.request.header("host").filter(|host| !host.contains("{{"));
        let host = host.unwrap_or(plan.target.authority());
        let site = Url::parse(&format!("{}://{host}/", plan.target.scheme())).map_err(|error| {
            WorkloadError(format!("cookies need a valid Host ({error}): check the URL and -H"))
        })?;
        let defaults = RequestDefaults::new(plan);
        let (headers, _) = (scenario.common_headers(&defaults.headers))
            .map_err(|error| WorkloadError(error.to_string()))?;
        Ok(Self {
            headers,
            defaults,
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

    /// In a dry run, what has been sent and received.
    #[inline]
    pub fn transcript(&self) -> Option<MutexGuard<'_, Transcript>> {
        Some(self.transcript.as_ref()?.lock().expect("there is one user"))
    }

    pub fn is_secret(&self, placeholder: &Placeholder) -> bool {
        self.scenario.is_secret(placeholder, &self.headers)
    }
}

#[derive(Default)]
pub struct Transcript {
    pub played: Vec<PlayedRequest>,
    pub mask: Mask,
}
