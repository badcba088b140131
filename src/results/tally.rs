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
        self.add_counts(other.requests, &other.status, &other.not_ok, &other.errors);
        self.bytes += other.bytes;
        self.latency.merge(&other.latency);
        self.service.merge(&other.service);
    }

    pub(super) fn add_counts(
        &mut self,
        requests: Requests,
        status: &BTreeMap<u16, u64>,
        not_ok: &BTreeMap<Rejection, u64>,
        errors: &Errors,
    ) {
        self.requests += requests;
        add_by_key(&mut self.status, status);
        add_by_key(&mut self.not_ok, not_ok);
        for (cause, count) in &errors.causes {
            self.errors.add(*cause, *count);
        }
    }
}

pub(super) fn add_by_key<K: Ord + Copy>(sums: &mut BTreeMap<K, u64>, counts: &BTreeMap<K, u64>) {
    for (key, count) in counts {
        *sums.entry(*key).or_default() += count;
    }
}
