//! Reads header blocks, as far as the table and the reader need. A string that neither needs is
//! stepped over, and a block that is the same as the one before is not read again.

use super::huffman;
use super::table::{DEFAULT_CAPACITY, STATIC, Table, size_of_field};
use crate::message::{Fields, MAX_HEAD_BYTES, MAX_HEAD_FIELDS, decimal, is_error_status};
use crate::metrics::Cause;

/// The names that are always read. Each has just one Huffman coding, which is given beside it.
pub(super) const ALWAYS_READ: [(&[u8], &[u8]); 3] = [
    (b":status", b"\xb8\x84\x8d\x36\xa3"),
    (b"content-length", b"\x21\xea\x49\x6a\x4a\xd4\x16\xa9\x93\x3f"),
    (b"grpc-status", b"\x9a\xca\xc8\xb2\x12\x34\xda\x8f"),
];
const LONGEST_REMEMBERED: usize = 8 * 1024;

/// What a block says.
#[derive(Debug, Default)]
pub struct Head {
    pub status: Option<u16>,
    pub content_length: Option<u64>,
    /// All but `:status` if all were wanted, and otherwise only `grpc-status`.
    pub fields: Fields,
    /// Why its stream must fail. The table is still right, so the connection goes on.
    pub fault: Option<Cause>,
    wants_all: bool,
    count: usize,
    size: usize,
}

#[derive(Default)]
pub struct Decoder {
    table: Table,
    head: Head,
    /// The block that `head` came from, if reading it again would give the same. Empty otherwise.
    last: Vec<u8>,
    /// The size of the entries that `last` adds to the table.
    last_adds: usize,
    /// How often `last` has come again. Its entries are added only when another block comes.
    repeats: usize,
    /// The name and value of the field being read.
    scratch: Vec<u8>,
}

impl Decoder {
    /// Gives `None` if the block is not HPACK, after which the table cannot be trusted.
    #[inline]
    pub fn decode(&mut self, block: &[u8], wants_all: bool) -> Option<&Head> {
        if !block.is_empty() && block == self.last && (self.head.wants_all || !wants_all) {
            self.repeats += 1;
        } else {
            self.decode_another(block, wants_all)?;
        }
        Some(&self.head)
    }

    fn decode_another(&mut self, block: &[u8], wants_all: bool) -> Option<()> {
        let mut last = std::mem::take(&mut self.last);
        // Once the repeats have filled the table, more of them leave it the same.
        let enough = DEFAULT_CAPACITY.checked_div(self.last_adds).map_or(0, |fit| fit + 1);
        for _ in 0..std::mem::take(&mut self.repeats).min(enough) {
            self.read(&last, false)?;
        }
        last.clear();
        if self.read(block, wants_all)? && block.len() <= LONGEST_REMEMBERED {
            last.extend_from_slice(block);
        }
        self.last = last;
        Some(())
    }

    /// Says whether the block would mean the same a second time, which it does unless it both
    /// changes the dynamic table and refers to it.
    fn read(&mut self, mut block: &[u8], wants_all: bool) -> Option<bool> {
        let Self { table, head, last_adds: adds, scratch, .. } = self;
        head.fields.clear();
        *head = Head { fields: std::mem::take(&mut head.fields), wants_all, ..Head::default() };
        *adds = 0;
        let (mut refers, mut resizes) = (false, false);
        while let Some(&first) = block.first() {
            if first & 0xe0 == 0x20 {
                let capacity = integer(&mut block, 5)?;
                (capacity <= DEFAULT_CAPACITY && head.count == 0).then_some(())?;
                table.set_capacity(capacity);
                resizes = true;
                continue;
            }
            let (is_indexed, is_added) = (first & 0x80 != 0, first & 0xc0 == 0x40);
            let index = integer(
                &mut block,
                if is_indexed {
                    7
                } else if is_added {
                    6
                } else {
                    4
                },
            )?;
            refers |= index > STATIC.len();
            if is_indexed {
                let (name, value) = table.get(index)?;
                head.take(name, value);
                continue;
            }
            let name = match index {
                0 => Literal::split_off(&mut block)?,
                _ => Literal { bytes: table.get(index)?.0, huffman: false },
            };
            let value = Literal::split_off(&mut block)?;
            if !(is_added || head.wants_all || name.is_always_read()) {
                head.admit(name.bytes, value.bytes);
                continue;
            }
            scratch.clear();
            name.append_to(scratch)?;
            let name_length = scratch.len();
            value.append_to(scratch)?;
            let (name, value) = scratch.split_at(name_length);
            head.take(name, value);
            if is_added {
                table.insert(name, value);
                *adds += size_of_field(name, value);
            }
        }
        Some(!resizes && (*adds == 0 || !refers))
    }
}

impl Head {
    /// Counts a field, and says whether the head is still within its limits.
    #[inline]
    fn admit(&mut self, name: &[u8], value: &[u8]) -> bool {
        self.count += 1;
        self.size += size_of_field(name, value);
        let fits = self.count <= MAX_HEAD_FIELDS && self.size <= MAX_HEAD_BYTES;
        if !fits {
            self.fault = Some(Cause::HeadTooLarge);
        }
        fits
    }

    #[inline]
    fn take(&mut self, name: &[u8], value: &[u8]) {
        if !self.admit(name, value) {
            return;
        }
        let is_valid = match name {
            b":status" => {
                let status = decimal(value).filter(|status| value.len() == 3 && *status >= 100);
                self.status = status.map(|status| status as u16);
                self.wants_all |= self.status.is_some_and(is_error_status);
                self.status.is_some() && self.count == 1
            }
            b"content-length" => {
                let earlier = std::mem::replace(&mut self.content_length, decimal(value));
                self.content_length.is_some_and(|length| earlier.unwrap_or(length) == length)
            }
            _ => true,
        };
        if !is_valid {
            self.fault = Some(Cause::Malformed);
        } else if name == b"grpc-status" || (self.wants_all && name != b":status") {
            self.fields.push(name, value);
        }
    }
}

/// A string as it is on the wire.
struct Literal<'a> {
    bytes: &'a [u8],
    huffman: bool,
}

impl<'a> Literal<'a> {
    #[inline]
    fn split_off(block: &mut &'a [u8]) -> Option<Self> {
        let huffman = block.first()? & 0x80 != 0;
        let length = integer(block, 7)?;
        Some(Self { bytes: block.split_off(..length)?, huffman })
    }

    #[inline]
    fn is_always_read(&self) -> bool {
        let mut names = ALWAYS_READ.iter();
        names.any(|&(plain, coded)| self.bytes == if self.huffman { coded } else { plain })
    }

    fn append_to(&self, out: &mut Vec<u8>) -> Option<()> {
        if self.huffman {
            return huffman::decode(self.bytes, out);
        }
        out.extend_from_slice(self.bytes);
        Some(())
    }
}

/// Reads a number that starts in the low `bits` of a byte (RFC 7541, 5.1), and has four more at most.
#[inline]
fn integer(block: &mut &[u8], bits: u32) -> Option<usize> {
    let most = (1 << bits) - 1;
    let mut value = usize::from(*block.split_off_first()?) & most;
    if value < most {
        return Some(value);
    }
    for shift in [0, 7, 14, 21] {
        let byte = *block.split_off_first()?;
        value += usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}
