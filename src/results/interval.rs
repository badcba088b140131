//! One second of a run, as a result holds it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::metrics::{ByteCounts, Distribution, Requests, Snapshot, Summary, Timing};

/// One second of a run; the last may be shorter. A request counts in the second that it ended in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    /// Since measuring began.
    pub start_s: f64,
    /// The interval's length.
    pub duration_s: f64,
    /// The users, or connections, at its end.
    #[serde(default)]
    pub users: Option<u64>,
    /// Requests that got a whole response.
    pub completed: u64,
    /// Of those, how many passed.
    pub ok: u64,
    /// Those that got a response, by status.
    #[serde(default)]
    pub status: BTreeMap<u16, u64>,
    /// Requests that ended in an error.
    pub failed: u64,
    /// Bytes moved.
    pub bytes: ByteCounts,
    /// The latency of the requests that ended here.
    pub latency_ms: Summary,
}

impl From<&Snapshot> for Interval {
    fn from(second: &Snapshot) -> Self {
        let Requests { completed, ok, failed, .. } = second.tally.requests;
        Self {
            start_s: second.span.as_ref().map_or(0.0, |span| span.start.as_secs_f64()),
            duration_s: second.elapsed().as_secs_f64(),
            users: Some(second.users()),
            completed,
            ok,
            status: second.tally.status.clone(),
            failed,
            bytes: second.bytes,
            latency_ms: second.tally.timings[Timing::Latency].summary(),
        }
    }
}

impl Interval {
    /// Its counts as a snapshot without a span. A shard saves the samples of `latency` apart.
    pub(super) fn to_snapshot(&self, latency: Distribution) -> Snapshot {
        let Self { completed, ok, failed, bytes, .. } = *self;
        let mut second = Snapshot { bytes, ..Snapshot::default() };
        second.tally.requests = Requests { completed, ok, failed, ..Requests::default() };
        second.tally.status = self.status.clone();
        second.tally.timings[Timing::Latency] = latency;
        second
    }
}
