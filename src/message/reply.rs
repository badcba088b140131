//! What a user sees of a reply. A protocol fills it in by its events: the head, any data, and any
//! trailers. Its end is told to the request loop, with the time.

use super::fields::Fields;
use crate::metrics::{Cause, Rejection};
use crate::net::Moment;

/// The most that a reply's head may hold.
pub const MAX_HEAD_BYTES: usize = 256 * 1024;
pub const MAX_HEAD_FIELDS: usize = 1000;
/// The largest body that is kept for a script or a check.
pub const MAX_KEPT_BODY: usize = 64 << 20;
/// The most that a user keeps of a buffer between requests.
pub const IDLE_BUFFER_BYTES: usize = 16 << 10;

/// This much is kept of an error's body, even if nothing was asked for.
const KEPT_OF_ERROR: usize = 64 << 10;

/// Whether a status reports an error. The start of such a reply is always kept, since nobody can
/// know beforehand which reply will explain a failure.
#[inline]
pub fn is_error_status(status: u16) -> bool {
    status >= 400
}

/// What of a reply is kept besides its status. What is not kept takes no memory.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Keep {
    #[default]
    Nothing,
    Head,
    All,
}

/// A reply, filled in by a client and used again for the next.
#[derive(Debug, Default)]
pub struct Reply {
    /// The status code.
    pub status: u16,
    /// When its first byte came.
    pub began: Moment,
    /// The size of its body as it was sent, without framing.
    pub body_bytes: u64,
    /// A header or trailer holds a `grpc-status` other than 0.
    grpc_failed: bool,
    keep: Keep,
    kept: Option<Box<Kept>>,
}

#[derive(Debug, Default)]
struct Kept {
    fields: Fields,
    body: Vec<u8>,
}

impl Reply {
    /// Sets what is kept of the replies to come, of which nothing has arrived.
    #[inline]
    pub fn expect(&mut self, keep: Keep) {
        (self.keep, self.began) = (keep, Moment::NEVER);
    }

    /// Whether the header fields have to be seen.
    #[inline]
    pub fn keeps_head(&self) -> bool {
        self.keep != Keep::Nothing
    }

    /// Whether the body has to be seen.
    #[inline]
    pub fn keeps_body(&self) -> bool {
        self.keep == Keep::All || is_error_status(self.status) && self.body().len() < KEPT_OF_ERROR
    }

    /// Starts on a new reply with its status and headers.
    #[inline]
    pub fn head<'a>(&mut self, status: u16, headers: impl Iterator<Item = (&'a [u8], &'a [u8])>) {
        (self.status, self.body_bytes, self.grpc_failed) = (status, 0, false);
        if self.keep == Keep::Nothing && !is_error_status(status) {
            self.kept = None;
            return self.trailers(headers);
        }
        let Kept { fields, body } = &mut **self.kept.get_or_insert_default();
        fields.clear();
        body.clear();
        for (name, value) in headers {
            self.grpc_failed |= is_grpc_failure(name, value);
            fields.push(name, value);
        }
    }

    /// Takes the trailers, of which only a failed gRPC status matters.
    #[inline]
    pub fn trailers<'a>(&mut self, mut fields: impl Iterator<Item = (&'a [u8], &'a [u8])>) {
        self.grpc_failed |= fields.any(|(name, value)| is_grpc_failure(name, value));
    }

    /// Takes the next bytes of the body.
    #[inline]
    pub fn data(&mut self, bytes: &[u8]) -> Result<(), Cause> {
        self.body_bytes += bytes.len() as u64;
        let Some(kept) = &mut self.kept else { return Ok(()) };
        let room = match self.keep {
            Keep::All if kept.body.len() + bytes.len() > MAX_KEPT_BODY => {
                return Err(Cause::BodyTooLarge);
            }
            Keep::All => bytes.len(),
            _ if is_error_status(self.status) => KEPT_OF_ERROR - kept.body.len(),
            _ => 0,
        };
        kept.body.extend_from_slice(&bytes[..room.min(bytes.len())]);
        Ok(())
    }

    /// Frees large buffers, so that memory follows the replies in flight. A client calls this when
    /// a reply has been judged or given up. The status stays.
    #[inline]
    pub fn release(&mut self) {
        self.kept.take_if(|kept| kept.fields.capacity() + kept.body.capacity() > IDLE_BUFFER_BYTES);
    }

    /// A copy with at most `most` bytes of the body.
    pub fn excerpt(&self, most: usize) -> Self {
        let copy = |kept: &Kept| Kept {
            fields: kept.fields.clone(),
            body: kept.body[..most.min(kept.body.len())].into(),
        };
        Self { kept: self.kept.as_deref().map(|kept| copy(kept).into()), ..*self }
    }

    /// What counts as ok unless a scenario says otherwise.
    #[inline]
    pub fn judged_by_status(&self) -> Result<(), Rejection> {
        if is_error_status(self.status) {
            Err(Rejection::Status)
        } else {
            self.judged_by_grpc_status()
        }
    }

    /// A gRPC call that fails still has the status 200.
    #[inline]
    pub fn judged_by_grpc_status(&self) -> Result<(), Rejection> {
        if self.grpc_failed { Err(Rejection::GrpcStatus) } else { Ok(()) }
    }

    /// Whether the rest of an upload is unwanted, if this came before its end. curl thinks the same.
    pub fn turns_down_upload(&self) -> bool {
        self.status >= 300
    }

    /// The values of the headers with this name, in any letter case.
    pub fn header_values(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        self.headers()
            .filter(|(theirs, _)| theirs.eq_ignore_ascii_case(name.as_bytes()))
            .map(|(_, value)| value)
    }

    /// The names and values, in the order received.
    pub fn headers(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.kept.iter().flat_map(|kept| kept.fields.iter())
    }

    /// The body, without its chunk framing and not decompressed.
    pub fn body(&self) -> &[u8] {
        self.kept.as_ref().map_or(&[], |kept| &kept.body)
    }
}

#[inline]
fn is_grpc_failure(name: &[u8], value: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b"grpc-status") && value != b"0"
}
