//! The counters of a run. Each adds up across threads, seconds and shards.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::failure::{Cause, ErrorKind};
use super::summary::Summary;

/// A saved file may hold any number, so sums saturate.
pub(super) fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}

/// Requests by outcome: `started = completed + failed + unfinished`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Requests {
    /// Begun within the measured time.
    pub started: u64,
    /// Got a whole final response, of any status.
    pub completed: u64,
    /// Completed, and passed.
    pub ok: u64,
    /// Ended in a connect, write, read or timeout error.
    pub failed: u64,
    /// In flight at the deadline.
    pub unfinished: u64,
    /// Due under a rate, and never started.
    pub unsent: u64,
    /// Moved to a new connection because the server provably had not taken them.
    pub resent: u64,
}

impl Requests {
    /// Requests that completed or failed.
    pub fn ended(&self) -> u64 {
        self.completed.saturating_add(self.failed)
    }

    /// Completed requests that did not pass.
    pub fn not_ok(&self) -> u64 {
        self.completed.saturating_sub(self.ok)
    }

    /// Requests that failed or did not pass.
    pub fn errors(&self) -> u64 {
        self.failed.saturating_add(self.not_ok())
    }

    /// [`errors`](Self::errors) as a share, from 0 to 1, of the requests that ended.
    pub fn error_share(&self) -> Option<f64> {
        (self.ended() > 0).then(|| self.errors() as f64 / self.ended() as f64)
    }
}

impl AddAssign for Requests {
    fn add_assign(&mut self, other: Self) {
        add(&mut self.started, other.started);
        add(&mut self.completed, other.completed);
        add(&mut self.ok, other.ok);
        add(&mut self.failed, other.failed);
        add(&mut self.unfinished, other.unfinished);
        add(&mut self.unsent, other.unsent);
        add(&mut self.resent, other.resent);
    }
}

/// Failed requests by kind, and by finer cause.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Errors {
    /// No connection could be made.
    pub connect: u64,
    /// The request could not be sent.
    pub write: u64,
    /// No whole, well-formed reply came.
    pub read: u64,
    /// Given up after the timeout.
    pub timeout: u64,
    /// The same requests by cause.
    pub causes: BTreeMap<Cause, u64>,
}

impl Errors {
    /// Counts `count` more failures.
    pub fn add(&mut self, cause: Cause, count: u64) {
        add(self.causes.entry(cause).or_default(), count);
        let of_kind = match cause.kind() {
            ErrorKind::Connect => &mut self.connect,
            ErrorKind::Write => &mut self.write,
            ErrorKind::Read => &mut self.read,
            ErrorKind::Timeout => &mut self.timeout,
        };
        add(of_kind, count);
    }
}

/// HTTP bytes with headers and framing, inside TLS.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ByteCounts {
    /// Received.
    pub read: u64,
    /// Sent.
    pub written: u64,
}

impl AddAssign for ByteCounts {
    fn add_assign(&mut self, other: Self) {
        add(&mut self.read, other.read);
        add(&mut self.written, other.written);
    }
}

/// What became of the connections.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Connections {
    /// Asked for with `-c`.
    pub requested: u64,
    /// Opened in all, reconnects included.
    pub opened: u64,
    /// Of those requested, how many got a response.
    pub served: u64,
    /// Of those requested, how many asked for half the run or more and got no response.
    pub starved: u64,
}

impl AddAssign for Connections {
    fn add_assign(&mut self, other: Self) {
        add(&mut self.requested, other.requested);
        add(&mut self.opened, other.opened);
        add(&mut self.served, other.served);
        add(&mut self.starved, other.starved);
    }
}

/// The figures that distinguish a stall from a slow server.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stalls {
    /// Unfinished requests that had no answer a second after the deadline either.
    pub unanswered: u64,
    /// How long the oldest unfinished request waited, from its real send.
    pub oldest_unfinished_ms: Option<f64>,
    /// How long the slowest completed request took, from its real send.
    pub slowest_completed_ms: Option<f64>,
    /// The most time that a connection lost to an upload that went on after its reply, until it
    /// was given up.
    pub longest_held_ms: Option<f64>,
    /// The longest time in which requests were waiting or failing and none was ok, to 100 ms.
    pub longest_outage_ms: Option<f64>,
    /// The median service time of the ok requests.
    pub median_ok_ms: Option<f64>,
}

impl AddAssign for Stalls {
    fn add_assign(&mut self, other: Self) {
        add(&mut self.unanswered, other.unanswered);
        for (ours, theirs) in [
            (&mut self.oldest_unfinished_ms, other.oldest_unfinished_ms),
            (&mut self.slowest_completed_ms, other.slowest_completed_ms),
            (&mut self.longest_held_ms, other.longest_held_ms),
            (&mut self.longest_outage_ms, other.longest_outage_ms),
            (&mut self.median_ok_ms, other.median_ok_ms),
        ] {
            *ours = if *ours > theirs { *ours } else { theirs };
        }
    }
}

/// What TLS negotiated.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tls {
    /// Such as `TLSv1.3`.
    pub version: String,
    /// The cipher suite's IANA name.
    pub cipher: String,
    /// The key exchange, such as `X25519`.
    pub group: Option<String>,
    /// Whether the server's certificate was verified.
    pub verified: bool,
    /// Handshakes that completed.
    pub handshakes: u64,
    /// Of those, how many resumed an earlier session.
    pub resumed: u64,
    /// The time of the handshake alone.
    pub handshake_ms: Summary,
}

impl Tls {
    pub(super) fn merged(self, other: Self) -> Self {
        Self {
            group: self.group.or(other.group),
            verified: self.verified && other.verified,
            handshakes: self.handshakes.saturating_add(other.handshakes),
            resumed: self.resumed.saturating_add(other.resumed),
            ..self
        }
    }
}

/// What HTTP/2 negotiated.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Http2 {
    /// Streams used per connection: those asked for, or the server's limit if that is lower.
    pub streams: u64,
}

/// How busy one worker thread was over the measured time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorkerLoad {
    /// Time on a CPU.
    pub cpu_s: f64,
    /// Time ready to run and waiting for a CPU, where the system tells.
    pub cpu_wait_s: Option<f64>,
    /// Time in which it was stopped, or blocked in a script, and so attended to no request.
    #[serde(default)]
    pub paused_s: f64,
    /// The longest such pause.
    #[serde(default)]
    pub longest_pause_s: f64,
}
