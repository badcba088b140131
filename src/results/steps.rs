//! What is known of a scenario's steps: their figures, and what a dry run played.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cause, Rejection};
use crate::metrics::{
    BadHistogram, Distribution, EncodedHistogram, Errors, Requests, Summary, Tally, Timing, Timings,
};

/// The figures of one step. Each redirect that it followed is a request of its own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepResult {
    /// Its requests by outcome.
    pub requests: Requests,
    /// Its ok requests a second.
    pub ok_per_sec: Option<f64>,
    /// Its completed requests by status.
    pub status: BTreeMap<u16, u64>,
    /// Its completed requests that were not ok, by reason.
    pub not_ok: BTreeMap<Rejection, u64>,
    /// Its failed requests by kind and cause.
    pub errors: Errors,
    /// As for the whole run.
    pub latency_ms: Summary,
    /// The histogram behind `latency_ms`.
    pub latency_ns: Option<EncodedHistogram>,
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
        }
    }

    pub(super) fn to_tally(&self) -> Result<Tally, BadHistogram> {
        let Self { requests, status, not_ok, errors, .. } = self.clone();
        let mut timings = Timings::default();
        timings[Timing::Latency] = Distribution::decode(&self.latency_ns)?;
        Ok(Tally { requests, status, not_ok, errors, timings })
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
