//! Chunked framing, a byte at a time between chunks. Like curl and browsers, it takes a bare LF
//! as a line's end.

use crate::message::Reply;
use crate::metrics::Cause;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Chunks {
    /// In a size line, with the value of its digits so far.
    Size(Option<u64>),
    /// In the rest of that line.
    Extension(u64),
    /// In a chunk, with this much to go.
    Data(u64),
    /// In the line end after a chunk.
    DataEnd,
    /// After the last chunk; true while the current line is empty.
    Trailer(bool),
}

impl Chunks {
    pub const START: Self = Self::Size(None);

    /// Takes bytes from `input`, and says whether the body has ended.
    #[inline]
    pub fn feed(&mut self, input: &mut &[u8], reply: &mut Reply) -> Result<bool, Cause> {
        let mut state = *self;
        let ended = loop {
            if let Self::Data(left) = state {
                let (data, rest) = input.split_at(left.min(input.len() as u64) as usize);
                reply.data(data)?;
                *input = rest;
                state = state.after_data(data.len() as u64);
            }
            let Some(&byte) = input.split_off_first() else { break false };
            state = match (state, byte) {
                (Self::Size(Some(0)) | Self::Extension(0), b'\n') => Self::Trailer(true),
                (Self::Size(Some(size)) | Self::Extension(size), b'\n') => Self::Data(size),
                (Self::Size(Some(size)), b'\r' | b';' | b' ' | b'\t')
                | (Self::Extension(size), _) => Self::Extension(size),
                (Self::Size(size), _) => {
                    let digit = char::from(byte).to_digit(16).ok_or(Cause::Malformed)?;
                    let shifted = size.unwrap_or(0).checked_mul(16).ok_or(Cause::Malformed)?;
                    Self::Size(Some(shifted + u64::from(digit)))
                }
                (Self::DataEnd, b'\n') => Self::START,
                (Self::Trailer(true), b'\n') => break true,
                (Self::DataEnd | Self::Trailer(_), b'\r') => state,
                (Self::Trailer(_), _) => Self::Trailer(byte == b'\n'),
                (Self::DataEnd | Self::Data(_), _) => return Err(Cause::Malformed),
            };
        };
        *self = state;
        Ok(ended)
    }

    /// The state after `length` bytes of a chunk's data.
    pub fn after_data(self, length: u64) -> Self {
        match self {
            Self::Data(left) if left > length => Self::Data(left - length),
            _ => Self::DataEnd,
        }
    }
}
