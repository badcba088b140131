//! Everything that is counted per request, for one thread and interval or for a whole run.

use std::collections::BTreeMap;

use super::{ByteCounts, Cause, Distribution, Errors, Rejection, Requests};

/// Counts and samples that merge exactly.
#[derive(Debug, Clone, Default)]
pub struct Tally {
    /// Requests by outcome.
    pub requests: Requests,
    /// Completed requests by status.
    pub status: BTreeMap<u16, u64>,
    /// Completed requests that were not ok, by reason.
    pub not_ok: BTreeMap<Rejection, u64>,
    /// Failed requests by cause.
    pub errors: Errors,
    /// Bytes moved.
    pub bytes: ByteCounts,
    /// From when a request was due to its last byte.
    pub latency: Distribution,
    /// From the real send. Empty without a rate, where it would equal `latency`.
    pub service: Distribution,
}

impl Tally {
    /// Counts a completed request.
    #[inline]
    pub fn complete(&mut self, status: u16, verdict: Result<(), Rejection>) {
        self.requests.completed += 1;
        *self.status.entry(status).or_default() += 1;
        match verdict {
            Ok(()) => self.requests.ok += 1,
            Err(reason) => *self.not_ok.entry(reason).or_default() += 1,
        }
    }

    /// Counts `count` failed requests.
    pub fn fail(&mut self, cause: Cause, count: u64) {
        self.requests.failed += count;
        self.errors.add(cause, count);
    }

    /// Adds another tally to this one.
    pub fn merge(&mut self, other: &Self) {
        self.requests += other.requests;
        self.bytes += other.bytes;
        for (status, count) in &other.status {
            *self.status.entry(*status).or_default() += count;
        }
        for (reason, count) in &other.not_ok {
            *self.not_ok.entry(*reason).or_default() += count;
        }
        for (cause, count) in &other.errors.causes {
            self.errors.add(*cause, *count);
        }
        self.latency.merge(&other.latency);
        self.service.merge(&other.service);
    }
}
