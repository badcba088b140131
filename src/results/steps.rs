//! What is known of a scenario's steps: their figures, and what a dry run played.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Cause, Rejection};
use crate::metrics::{
    BadHistogram, Distribution, EncodedHistogram, Errors, Requests, Row, Summary, Tally, Timing,
    Timings,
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

/// One request of a dry run and what came of it, with secrets masked.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PlayedRequest {
    /// The step's name.
    pub step: String,
    /// What was sent.
    pub request: PlayedMessage,
    /// What came back.
    pub reply: Option<PlayedMessage>,
    /// Why there is no reply.
    pub failure: Option<Cause>,
    /// Why the reply is not ok.
    pub rejection: Option<Rejection>,
    /// Each variable that the reply set, and its value.
    pub extracted: Vec<(String, String)>,
}

/// A request that was kept from a run, because it failed or was among the slowest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SampledRequest {
    /// Its moment, its times and its outcome.
    pub row: Row,
    /// Whether it was kept because it failed, and not because it was slow.
    pub is_failure: bool,
    /// What was sent and received.
    pub exchange: PlayedRequest,
}

/// A request or a reply of a dry run.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PlayedMessage {
    /// Method and path, or the status.
    pub line: String,
    /// Each as `Name: value`.
    pub headers: Vec<String>,
    /// The body's size.
    pub body_bytes: usize,
    /// If the body is JSON, its keys with the type of each value.
    pub json_shape: Option<String>,
    /// The start of a reply's body, if it was asked for and is text.
    pub body: Option<String>,
}
