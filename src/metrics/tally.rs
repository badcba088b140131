//! Everything that is counted per request, for a whole run or for one step of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::counts::{Errors, Requests, add};
use super::distribution::Distribution;
use super::failure::{Cause, Rejection};
use super::timing::Timings;

/// Counts and samples that merge exactly.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    /// Requests by outcome.
    pub requests: Requests,
    /// Completed requests by status.
    pub status: BTreeMap<u16, u64>,
    /// Completed requests that were not ok, by reason.
    pub not_ok: BTreeMap<Rejection, u64>,
    /// Failed requests by cause.
    pub errors: Errors,
    /// The samples of each timing.
    pub timings: Timings,
    /// Those of the latencies that did not end in the usual status, by status. A timeout has 0. The
    /// rest are found by taking these away, so that the usual reply costs no second sample.
    pub(crate) unusual_latencies: BTreeMap<u16, Distribution>,
}

impl Tally {
    pub(crate) const USUAL_STATUS: u16 = 200;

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

    pub(super) fn merge(&mut self, other: &Self) {
        self.requests += other.requests;
        add_by_key(&mut self.status, &other.status);
        add_by_key(&mut self.not_ok, &other.not_ok);
        other.errors.causes.iter().for_each(|(cause, count)| self.errors.add(*cause, *count));
        self.timings.merge(&other.timings);
        for (status, samples) in &other.unusual_latencies {
            self.unusual_latencies.entry(*status).or_default().merge(samples);
        }
    }
}

fn add_by_key<K: Ord + Copy>(sums: &mut BTreeMap<K, u64>, counts: &BTreeMap<K, u64>) {
    for (key, count) in counts {
        add(sums.entry(*key).or_default(), *count);
    }
}
