//! What all the users of a scenario share.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::origin::Origin;
use crate::message::Mask;
use crate::plan::{Placeholder, Plan, PlanError, Scenario, Shard, Step};
use crate::results::Exchange;
use crate::workload::user::WorkloadError;

pub struct Shared {
    pub scenario: Arc<Scenario>,
    /// The run's own server comes first.
    pub origins: Vec<Origin>,
    /// The origin of each of the scenario's servers.
    origin_of_server: Vec<usize>,
    /// The URL's own path, which the steps' paths continue.
    pub base: String,
    /// The users' first requests are spread over this time.
    pub stagger: Duration,
    pub seed: u64,
    /// This seeds the order of rows, which every shard must see alike.
    pub common_seed: u64,
    pub shard: Shard,
    /// By data file, how many rows have been asked for in turn, by users or by iterations.
    pub rows_taken: Vec<AtomicU64>,
    /// In a dry run, what was sent and received.
    pub transcript: Option<Mutex<Transcript>>,
}

impl Shared {
    pub fn new(plan: &Plan, scenario: Arc<Scenario>) -> Result<Self, WorkloadError> {
        let invalid = |error: PlanError| WorkloadError(error.to_string());
        let mut origins = vec![Origin::own(plan, &scenario).map_err(invalid)?];
        let mut origin_of_server = Vec::new();
        for server in &scenario.servers {
            let other = Origin::other(plan, &scenario, server).map_err(invalid)?;
            let is_own = origins[0].is_same(&other);
            origin_of_server.push(if is_own { 0 } else { origins.len() });
            origins.extend((!is_own).then_some(other));
        }
        Ok(Self {
            origins,
            origin_of_server,
            base: plan.target.base_path().into(),
            stagger: stagger(plan, &scenario),
            seed: plan.seed.unwrap_or_default(),
            common_seed: plan.common_seed,
            shard: plan.part(),
            rows_taken: scenario.data.iter().map(|_| AtomicU64::new(0)).collect(),
            transcript: plan.dry_run.then(Mutex::default),
            scenario,
        })
    }

    #[inline]
    pub fn origin_of(&self, step: &Step) -> usize {
        step.server.map_or(0, |server| self.origin_of_server[server])
    }

    /// In a dry run, what has been sent and received.
    #[inline]
    pub fn transcript(&self) -> Option<MutexGuard<'_, Transcript>> {
        Some(self.transcript.as_ref()?.lock().expect("there is one user"))
    }

    pub fn is_secret(&self, placeholder: &Placeholder) -> bool {
        self.scenario.is_secret(placeholder, &self.origins[0].headers)
    }
}

/// Users who began together and think alike would send together for the whole run.
fn stagger(plan: &Plan, scenario: &Scenario) -> Duration {
    let users = (plan.connections * plan.streams) as u64;
    let nobody_thinks = plan.dry_run || plan.requests.is_some_and(|requests| requests <= users);
    // A rate spaces the requests by itself.
    if nobody_thinks || plan.is_paced() {
        return Duration::ZERO;
    }
    let length = plan.length().unwrap_or(Duration::MAX);
    scenario.think_per_iteration().min(length)
}

#[derive(Default)]
pub struct Transcript {
    pub exchanges: Vec<Exchange>,
    pub mask: Mask,
}
