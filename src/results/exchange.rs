//! Single requests with their replies, as they may be shown.

use crate::metrics::{Cause, Rejection, Row};

/// One request and what came of it, with secrets masked.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Exchange {
    /// The step's name.
    pub step: String,
    /// What was sent.
    pub request: MaskedMessage,
    /// What came back.
    pub reply: Option<MaskedMessage>,
    /// Why there is no reply.
    pub failure: Option<Cause>,
    /// Why the reply is not ok.
    pub rejection: Option<Rejection>,
    /// Each variable that the reply set, and its value.
    pub extracted: Vec<(String, String)>,
}

/// A request or a reply, with its secrets masked.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct MaskedMessage {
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

/// A request that was kept from a run, because it failed or was among the slowest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SampledRequest {
    /// Its moment, its times and its outcome.
    pub row: Row,
    /// Whether it was kept because it failed, and not because it was slow.
    pub is_failure: bool,
    /// What was sent and received.
    pub exchange: Exchange,
}
