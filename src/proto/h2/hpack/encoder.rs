//! Writes header blocks. A field that was sent before takes one byte or two.

use super::huffman;
use super::table::{STATIC, Table, size_of_field};

#[derive(Default)]
pub struct Encoder {
    table: Table,
    /// The table has shrunk, and the next block must say so.
    owes_size_update: bool,
    lower_case_name: Vec<u8>,
}

impl Encoder {
    /// Follows the server's `SETTINGS_HEADER_TABLE_SIZE`. The table never grows, as is allowed.
    pub fn limit_table(&mut self, capacity: usize) {
        if capacity < self.table.capacity() {
            self.table.set_capacity(capacity);
            self.owes_size_update = true;
        }
    }

    /// Appends a block to `out`, and says whether it left the table as it was, so that the same
    /// bytes can be sent again. The path is indexed only if it is `fixed`.
    pub fn encode<'a>(
        &mut self,
        fields: impl Iterator<Item = (&'a [u8], &'a [u8])>,
        fixed: bool,
        out: &mut Vec<u8>,
    ) -> bool {
        let Self { table, owes_size_update, lower_case_name: name } = self;
        let mut is_repeatable = !std::mem::take(owes_size_update);
        if !is_repeatable {
            integer(0x20, 5, table.capacity(), out);
        }
        // A block that used more than the whole table would evict its own fields every time.
        let mut room = table.capacity();
        for (any_case, value) in fields {
            name.clear();
            name.extend(any_case.iter().map(u8::to_ascii_lowercase));
            let size = size_of_field(name, value);
            let is_indexable = fixed || name != b":path";
            match find(table, name, value, is_indexable) {
                Ok(index) => {
                    room = room.saturating_sub(if index > STATIC.len() { size } else { 0 });
                    integer(0x80, 7, index, out);
                }
                Err(name_index) => {
                    if size <= room && is_indexable {
                        integer(0x40, 6, name_index, out);
                        table.insert(name, value);
                        (room, is_repeatable) = (room - size, false);
                    } else {
                        integer(0, 4, name_index, out);
                    }
                    if name_index == 0 {
                        string(name, out);
                    }
                    string(value, out);
                }
            }
        }
        is_repeatable
    }
}

/// The index of the field, or else that of its name, or else 0.
fn find(table: &Table, name: &[u8], value: &[u8], is_indexable: bool) -> Result<usize, usize> {
    // Tokens and cookies have one length, so their last bytes save most calls of `memcmp`.
    let is_field = |(_, field): &(usize, (&[u8], &[u8]))| {
        field.1.last() == value.last() && field.1 == value && field.0 == name
    };
    let has_name = |(_, field): &(usize, (&[u8], &[u8]))| field.0 == name;
    let known = (1..).zip(STATIC.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes())));
    // The first seven static entries are the usual pseudo-headers. Most of the rest are only names.
    let found = (known.clone().take(7).find(is_field))
        .or_else(|| is_indexable.then(|| table.dynamic().find(is_field))?)
        .or_else(|| known.chain(table.dynamic()).find(has_name));
    match found {
        Some((index, field)) if field.1 == value => Ok(index),
        _ => Err(found.map_or(0, |(index, _)| index)),
    }
}

/// Writes `value` into the low `bits` of `first`, and on into more bytes (RFC 7541, 5.1).
fn integer(first: u8, bits: u32, value: usize, out: &mut Vec<u8>) {
    let most = (1 << bits) - 1;
    out.push(first | value.min(most) as u8);
    if let Some(mut rest) = value.checked_sub(most) {
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }
}

fn string(text: &[u8], out: &mut Vec<u8>) {
    let encoded = huffman::encoded_length(text);
    if encoded < text.len() {
        integer(0x80, 7, encoded, out);
        huffman::encode(text, out);
    } else {
        integer(0, 7, text.len(), out);
        out.extend_from_slice(text);
    }
}
