//! Requests as the HTTP/1.1 bytes that go on the wire. Other clients convert from this form.

use bytes::Bytes;

use super::Keep;

/// One or more requests that are written together.
#[derive(Debug, Clone, Default)]
pub struct Batch {
    pub wire: Bytes,
    pub parts: Vec<Part>,
    /// What of each reply the user wants to see.
    pub keep: Keep,
    /// The whole run sends these same bytes, so what is derived from them may be kept.
    pub lasting: bool,
    /// The index of the scenario's step.
    pub step: Option<usize>,
}

/// One request of a [`Batch`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Part {
    /// Where it ends in the batch's bytes.
    pub end: usize,
    /// It is a HEAD request, whose reply has no body whatever its headers say.
    pub is_head: bool,
    /// It asks the server to close the connection.
    pub closes: bool,
}

impl Batch {
    /// Where request `index` begins in `wire`. One past the last gives the end.
    #[inline]
    pub fn offset(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |previous| self.parts[previous].end)
    }
}
