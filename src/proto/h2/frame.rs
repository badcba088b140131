//! Frames: their numbers, and a reader that finds them in bytes that arrive in any pieces.

use crate::metrics::Cause;

pub const DATA: u8 = 0;
pub const HEADERS: u8 = 1;
pub const RST_STREAM: u8 = 3;
pub const SETTINGS: u8 = 4;
pub const PUSH_PROMISE: u8 = 5;
pub const PING: u8 = 6;
pub const GOAWAY: u8 = 7;
pub const WINDOW_UPDATE: u8 = 8;
pub const CONTINUATION: u8 = 9;

pub const END_STREAM: u8 = 1;
pub const ACK: u8 = 1;
pub const END_HEADERS: u8 = 4;
pub const PADDED: u8 = 8;
pub const PRIORITY: u8 = 0x20;

pub const HEADER_TABLE_SIZE: u16 = 1;
pub const ENABLE_PUSH: u16 = 2;
pub const MAX_CONCURRENT_STREAMS: u16 = 3;
pub const INITIAL_WINDOW_SIZE: u16 = 4;
pub const MAX_FRAME_SIZE: u16 = 5;
pub const MAX_HEADER_LIST_SIZE: u16 = 6;

/// The largest stream id, and the largest window.
pub const MAX_31_BITS: u32 = u32::MAX >> 1;
/// The payload that every peer accepts.
pub const DEFAULT_FRAME: usize = 16 << 10;
/// The payload that the server is allowed.
pub const LARGEST_FRAME: u32 = 64 << 10;
const HEADER_BYTES: usize = 9;

/// The error codes that this side sends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorCode {
    NoError = 0,
    Protocol = 1,
    FlowControl = 3,
    FrameSize = 6,
    Cancel = 8,
    Compression = 9,
    EnhanceYourCalm = 11,
}

/// What the error code of a server's RST_STREAM counts as.
pub fn cause_of_reset(code: u32) -> Cause {
    match code {
        1 => Cause::StreamProtocolError,
        2 => Cause::StreamInternalError,
        7 => Cause::StreamRefused,
        8 => Cause::StreamCancelled,
        11 => Cause::StreamRateLimited,
        _ => Cause::StreamReset,
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Header {
    pub length: usize,
    pub kind: u8,
    pub flags: u8,
    pub stream: u32,
}

impl Header {
    #[inline]
    fn parse(bytes: &[u8]) -> Option<Self> {
        let &[a, b, c, kind, flags, ref stream @ ..] = bytes.first_chunk::<HEADER_BYTES>()?;
        let length = u32::from_be_bytes([0, a, b, c]) as usize;
        Some(Self { length, kind, flags, stream: u32::from_be_bytes(*stream) & MAX_31_BITS })
    }

    #[inline]
    pub fn to_bytes(self) -> [u8; HEADER_BYTES] {
        let ([_, a, b, c], [d, e, f, g]) =
            ((self.length as u32).to_be_bytes(), self.stream.to_be_bytes());
        [a, b, c, self.kind, self.flags, d, e, f, g]
    }

    #[inline]
    pub fn has(self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

/// A frame without its padding. A DATA frame that is split across reads comes as several, of which
/// only the last has its flags.
pub struct Frame<'a> {
    /// Its length still counts the padding, as flow control does.
    pub header: Header,
    pub payload: &'a [u8],
}

/// Holds the start of a frame until the rest comes. It never holds the body in a DATA frame.
#[derive(Default)]
pub struct Reader {
    partial: Vec<u8>,
    /// What is still to come of a DATA frame, and how much of that is padding.
    data: Header,
    padding: usize,
}

impl Reader {
    #[inline]
    pub fn read(
        &mut self,
        mut input: &[u8],
        mut each: impl FnMut(Frame<'_>) -> Result<(), ErrorCode>,
    ) -> Result<(), ErrorCode> {
        while !input.is_empty() {
            let frame = if self.data.length > 0 {
                let (piece, rest) = input.split_at(self.data.length.min(input.len()));
                input = rest;
                let payload = &piece[..piece.len().min(self.body_to_come().1)];
                Frame { header: self.advance(piece.len()), payload }
            } else if self.partial.is_empty()
                && let Some(header) = checked_header(input)?
                && let Some(whole) = input.split_off(..HEADER_BYTES + header.length)
            {
                unpadded(header, &whole[HEADER_BYTES..])?
            } else {
                self.read_split(&mut input, &mut each)?;
                continue;
            };
            each(frame)?;
        }
        Ok(())
    }

    /// The stream whose body the next bytes are, and how many they are.
    #[inline]
    pub fn body_to_come(&self) -> (u32, usize) {
        (self.data.stream, self.data.length.saturating_sub(self.padding))
    }

    /// Passes `length` bytes of a DATA frame, and gives a header for them alone.
    #[inline]
    pub fn advance(&mut self, length: usize) -> Header {
        self.data.length -= length;
        Header {
            length,
            flags: if self.data.length == 0 { self.data.flags } else { 0 },
            ..self.data
        }
    }

    #[inline(never)]
    fn read_split(
        &mut self,
        input: &mut &[u8],
        each: &mut dyn FnMut(Frame<'_>) -> Result<(), ErrorCode>,
    ) -> Result<(), ErrorCode> {
        let mut fill_to = |partial: &mut Vec<u8>, length: usize| {
            let (piece, rest) =
                input.split_at(length.saturating_sub(partial.len()).min(input.len()));
            partial.extend_from_slice(piece);
            *input = rest;
            partial.len() >= length
        };
        fill_to(&mut self.partial, HEADER_BYTES);
        let Some(header) = checked_header(&self.partial)? else { return Ok(()) };
        let before_body = usize::from(header.has(PADDED));
        let has_more = header.kind == DATA && header.length > before_body;
        let held = if has_more { before_body } else { header.length };
        if !fill_to(&mut self.partial, HEADER_BYTES + held) {
            return Ok(());
        }
        let payload = &self.partial[HEADER_BYTES..];
        if has_more {
            (self.data, self.padding) = (header, payload.first().map_or(0, |&pad| pad.into()));
            if held + self.padding > header.length {
                return Err(ErrorCode::Protocol);
            }
            each(Frame { header: self.advance(held), payload: &[] })?;
        } else {
            each(unpadded(header, payload)?)?;
        }
        self.partial.clear();
        Ok(())
    }
}

#[inline]
fn checked_header(bytes: &[u8]) -> Result<Option<Header>, ErrorCode> {
    match Header::parse(bytes) {
        Some(header) if header.length > LARGEST_FRAME as usize => Err(ErrorCode::FrameSize),
        header => Ok(header),
    }
}

#[inline]
fn unpadded(header: Header, mut payload: &[u8]) -> Result<Frame<'_>, ErrorCode> {
    if header.has(PADDED) && matches!(header.kind, DATA | HEADERS) {
        let padding = *payload.split_off_first().ok_or(ErrorCode::FrameSize)?;
        payload =
            &payload[..payload.len().checked_sub(padding.into()).ok_or(ErrorCode::Protocol)?];
    }
    Ok(Frame { header, payload })
}
