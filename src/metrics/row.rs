//! One request, as `--log-requests` and `--samples` tell of it.

use std::time::Duration;

use super::failure::{Cause, Rejection};

/// What became of one request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// When its latency began, since measuring began.
    pub start: Duration,
    /// The time until its last byte, or until it failed.
    pub latency: Duration,
    /// The time until its first byte, if one came.
    pub ttfb: Option<Duration>,
    /// The status of its whole reply.
    pub status: Option<u16>,
    /// The size of that reply's body.
    pub bytes: u64,
    /// How it counts.
    pub outcome: Outcome,
    /// The index of its step.
    pub step: Option<u32>,
}

/// How a request counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// It completed and passed.
    Ok,
    /// It completed and did not pass.
    NotOk(Rejection),
    /// It got no whole reply.
    Failed(Cause),
    /// It was in flight at the deadline.
    Unfinished,
}
