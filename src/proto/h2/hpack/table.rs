//! The fields that an index can stand for: the static table, then the dynamic one, newest first.

use std::collections::VecDeque;

/// The dynamic table's size unless the side that decodes asks for another.
pub const DEFAULT_CAPACITY: usize = 4096;

#[rustfmt::skip]
pub const STATIC: [(&str, &str); 61] = [
    (":authority", ""), (":method", "GET"), (":method", "POST"), (":path", "/"),
    (":path", "/index.html"), (":scheme", "http"), (":scheme", "https"), (":status", "200"),
    (":status", "204"), (":status", "206"), (":status", "304"), (":status", "400"),
    (":status", "404"), (":status", "500"), ("accept-charset", ""),
    ("accept-encoding", "gzip, deflate"), ("accept-language", ""), ("accept-ranges", ""),
    ("accept", ""), ("access-control-allow-origin", ""), ("age", ""), ("allow", ""),
    ("authorization", ""), ("cache-control", ""), ("content-disposition", ""),
    ("content-encoding", ""), ("content-language", ""), ("content-length", ""),
    ("content-location", ""), ("content-range", ""), ("content-type", ""), ("cookie", ""),
    ("date", ""), ("etag", ""), ("expect", ""), ("expires", ""), ("from", ""), ("host", ""),
    ("if-match", ""), ("if-modified-since", ""), ("if-none-match", ""), ("if-range", ""),
    ("if-unmodified-since", ""), ("last-modified", ""), ("link", ""), ("location", ""),
    ("max-forwards", ""), ("proxy-authenticate", ""), ("proxy-authorization", ""), ("range", ""),
    ("referer", ""), ("refresh", ""), ("retry-after", ""), ("server", ""), ("set-cookie", ""),
    ("strict-transport-security", ""), ("transfer-encoding", ""), ("user-agent", ""), ("vary", ""),
    ("via", ""), ("www-authenticate", ""),
];

/// What a field counts for, in the table and in a header list (RFC 7541, 4.1).
pub fn size_of_field(name: &[u8], value: &[u8]) -> usize {
    name.len() + value.len() + 32
}

pub struct Table {
    /// Names and values, oldest first. Those of evicted entries stay until room is short.
    bytes: Vec<u8>,
    /// Where each entry's name starts, its value starts and its value ends, newest first.
    entries: VecDeque<[usize; 3]>,
    size: usize,
    capacity: usize,
}

impl Default for Table {
    fn default() -> Self {
        Self { bytes: Vec::new(), entries: VecDeque::new(), size: 0, capacity: DEFAULT_CAPACITY }
    }
}

impl Table {
    #[inline]
    pub fn get(&self, index: usize) -> Option<(&[u8], &[u8])> {
        match STATIC.get(index.checked_sub(1)?) {
            Some((name, value)) => Some((name.as_bytes(), value.as_bytes())),
            None => self.entries.get(index - 1 - STATIC.len()).map(|entry| self.field(entry)),
        }
    }

    /// The dynamic entries, each with its index.
    pub fn dynamic(&self) -> impl Iterator<Item = (usize, (&[u8], &[u8]))> {
        (STATIC.len() + 1..).zip(self.entries.iter().map(|entry| self.field(entry)))
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn set_capacity(&mut self, capacity: usize) {
        self.capacity = capacity;
        self.evict_down_to(capacity);
    }

    /// A field that is larger than the table only empties it (RFC 7541, 4.4).
    pub fn insert(&mut self, name: &[u8], value: &[u8]) {
        let size = size_of_field(name, value);
        self.evict_down_to(self.capacity.saturating_sub(size));
        if size > self.capacity {
            return;
        }
        if self.bytes.len() + size > 2 * DEFAULT_CAPACITY {
            let evicted = self.entries.back().map_or(self.bytes.len(), |oldest| oldest[0]);
            self.bytes.drain(..evicted);
            self.entries.iter_mut().flatten().for_each(|offset| *offset -= evicted);
        }
        let start = self.bytes.len();
        self.bytes.extend_from_slice(name);
        self.bytes.extend_from_slice(value);
        self.entries.push_front([start, start + name.len(), self.bytes.len()]);
        self.size += size;
    }

    fn evict_down_to(&mut self, size: usize) {
        while self.size > size
            && let Some(oldest) = self.entries.pop_back()
        {
            let (name, value) = self.field(&oldest);
            self.size -= size_of_field(name, value);
        }
    }

    #[inline]
    fn field(&self, &[name, value, end]: &[usize; 3]) -> (&[u8], &[u8]) {
        (&self.bytes[name..value], &self.bytes[value..end])
    }
}
