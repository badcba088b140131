//! The figures of one part of a run: a step, a stage or an address.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::metrics::{
    BadHistogram, Distribution, EncodedHistogram, Errors, Rejection, Requests, Summary, Tally,
    Timing, Timings,
};

/// The figures of one step. Each redirect that it followed is a request of its own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepResult {
    /// Its requests by outcome.
    pub requests: Requests,
    /// Its ok requests a second.
    pub ok_per_sec: Option<f64>,
    /// Its completed requests by status.
    #[serde(deserialize_with = "by_status")]
    pub status: BTreeMap<u16, u64>,
    /// Its completed requests that were not ok, by reason.
    pub not_ok: BTreeMap<Rejection, u64>,
    /// Its failed requests by kind and cause.
    pub errors: Errors,
    /// As for the whole run.
    pub latency_ms: Summary,
    /// The histogram behind `latency_ms`.
    pub latency_ns: Option<EncodedHistogram>,
    /// The time to the first byte.
    #[serde(default)]
    pub ttfb_ms: Summary,
    /// The histogram behind `ttfb_ms`.
    pub ttfb_ns: Option<EncodedHistogram>,
}

/// In a flattened struct, as in a stage, serde reads keys only as text.
fn by_status<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<u16, u64>, D::Error> {
    serde_json::from_value(Deserialize::deserialize(from)?).map_err(D::Error::custom)
}

impl StepResult {
    /// The figures of a step's tally over `elapsed_s` seconds.
    pub fn from_tally(tally: &Tally, elapsed_s: f64) -> Self {
        Self {
            requests: tally.requests,
            ok_per_sec: (elapsed_s > 0.0).then(|| tally.requests.ok as f64 / elapsed_s),
            status: tally.status.clone(),
            not_ok: tally.not_ok.clone(),
            errors: tally.errors.clone(),
            latency_ms: tally.timings[Timing::Latency].summary(),
            latency_ns: tally.timings[Timing::Latency].encode(),
            ttfb_ms: tally.timings[Timing::Ttfb].summary(),
            ttfb_ns: tally.timings[Timing::Ttfb].encode(),
        }
    }

    pub(crate) fn histogram(&self, timing: Timing) -> &Option<EncodedHistogram> {
        match timing {
            Timing::Latency => &self.latency_ns,
            Timing::Ttfb => &self.ttfb_ns,
            _ => &None,
        }
    }

    pub(super) fn to_tally(&self) -> Result<Tally, BadHistogram> {
        let Self { requests, status, not_ok, errors, .. } = self.clone();
        let mut timings = Timings::default();
        timings[Timing::Latency] = Distribution::decode(&self.latency_ns)?;
        timings[Timing::Ttfb] = Distribution::decode(&self.ttfb_ns)?;
        Ok(Tally { requests, status, not_ok, errors, timings, ..Tally::default() })
    }
}
