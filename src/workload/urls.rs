//! Each request of a list in turn. The plan gives what an entry leaves out.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use http::Method;

use super::encoder::RequestEncoder;
use super::{Batch, Halt, Source, SourceSeed, User, Workload, WorkloadError};
use crate::plan::{Plan, Shard, UrlList};

pub struct UrlCycle {
    list: Arc<UrlList>,
    /// The URL's own path, which the list's paths continue.
    base: String,
    encoder: RequestEncoder,
    method: Method,
    body: Option<Bytes>,
    /// `-H` gave a `Content-Type`.
    has_type: bool,
    depth: u64,
    shard: Shard,
    /// Shared by the workers, so that every entry gets its turn before any gets another.
    next: AtomicU64,
}

impl UrlCycle {
    pub fn new(plan: &Plan, list: Arc<UrlList>) -> Self {
        Self {
            list,
            base: plan.target.base_path().into(),
            encoder: RequestEncoder::new(plan),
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
    fn source(&mut self) -> Result<Box<dyn SourceSeed>, WorkloadError> {
        Ok(Box::new(self.clone()))
    }
}

impl SourceSeed for Arc<UrlCycle> {
    fn start(self: Box<Self>) -> Rc<dyn Source> {
        Rc::new(*self)
    }
}

impl Source for Arc<UrlCycle> {
    fn user(self: Rc<Self>, _: usize) -> Box<dyn User> {
        Box::new(Arc::clone(&*self))
    }

    fn depth(&self) -> u64 {
        self.depth
    }
}

impl User for Arc<UrlCycle> {
    fn next(&mut self) -> Result<Rc<Batch>, Halt> {
        const USUAL_HEAD: usize = 256;
        let first =
            self.shard.number_in_batches(self.next.fetch_add(self.depth, Relaxed), self.depth);
        let mut wire = Vec::with_capacity(USUAL_HEAD);
        let parts = (first..first + self.depth).map(|number| {
            let (path, is_whole, own) = self.list.entry(number);
            // The entry's own kind of body yields to a -H, as it does in siege.
            let own_headers = &own.headers[usize::from(own.implies_type && self.has_type)..];
            let base = if is_whole { "" } else { &self.base };
            self.encoder.write(
                &mut wire,
                own.method.as_ref().unwrap_or(&self.method),
                [base.as_bytes(), path],
                own_headers,
                own.body.as_deref().or(self.body.as_deref()),
            )
        });
        Ok(Rc::new(Batch { parts: parts.collect(), wire: wire.into(), ..Batch::default() }))
    }
}
