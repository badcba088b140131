//! Each request of a list in turn. The plan gives what an entry leaves out.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use http::Method;

use super::defaults::RequestDefaults;
use super::user::{User, Users, Workload, WorkloadError};
use crate::message::{Batch, BatchWriter};
use crate::plan::{Plan, Shard, UrlList};

pub struct UrlCycle {
    list: Arc<UrlList>,
    /// The URL's own path, which the list's paths continue.
    base: String,
    defaults: RequestDefaults,
    method: Method,
    body: Option<Bytes>,
    /// `-H` gave a `Content-Type`.
    has_type: bool,
    depth: u64,
    steps: Vec<String>,
    shard: Shard,
    /// The workers share this counter, so that every entry gets its turn before any gets another.
    next: AtomicU64,
}

impl UrlCycle {
    pub fn new(plan: &Plan, list: Arc<UrlList>) -> Self {
        Self {
            steps: plan.workload.step_names(&plan.request.method(), plan.pipeline),
            list,
            base: plan.target.base_path().into(),
            defaults: RequestDefaults::new(plan),
            method: plan.request.method(),
            body: plan.request.body().cloned(),
            has_type: plan.request.header("content-type").is_some(),
            depth: plan.pipeline as u64,
            shard: plan.part(),
            next: AtomicU64::new(0),
        }
    }
}

impl Workload for Arc<UrlCycle> {
    fn users(&mut self) -> Result<Users, WorkloadError> {
        let cycle = self.clone();
        Ok(Users::sharing(|| cycle, |cycle, _| cycle.clone()))
    }

    fn steps(&self) -> Vec<&str> {
        self.steps.iter().map(String::as_str).collect()
    }
}

impl User for Arc<UrlCycle> {
    fn requests(&mut self) -> Option<Rc<Batch>> {
        const USUAL_HEAD: usize = 256;
        let first =
            self.shard.number_in_batches(self.next.fetch_add(self.depth, Relaxed), self.depth);
        let mut writer = BatchWriter::with_capacity(USUAL_HEAD, self.defaults.headers.len());
        let mut step = None;
        for number in first..first + self.depth {
            let (path, entry, own) = self.list.entry(number);
            step = (!self.steps.is_empty()).then_some(entry.step.into());
            // The entry's own kind of body yields to a -H, as it does in siege.
            let own_headers = &own.headers[usize::from(own.implies_type && self.has_type)..];
            let base = if entry.is_whole { "" } else { &self.base };
            self.defaults.write(
                &mut writer,
                own.method.as_ref().unwrap_or(&self.method),
                [base.as_bytes(), path],
                own_headers,
                own.body.as_deref().or(self.body.as_deref()),
            );
        }
        let mut batch = writer.finish();
        batch.step = step;
        Some(Rc::new(batch))
    }
}
