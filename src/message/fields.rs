//! Header fields that outlive the bytes that they came in.

/// Names and values back to back, in buffers that are used again.
#[derive(Debug, Clone, Default)]
pub struct Fields {
    bytes: Vec<u8>,
    lengths: Vec<(usize, usize)>,
}

impl Fields {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.lengths.clear();
    }

    pub fn push(&mut self, name: &[u8], value: &[u8]) {
        self.push_with(name, |bytes| bytes.extend_from_slice(value));
    }

    /// Adds a field whose value `write` appends.
    #[inline]
    pub fn push_with(&mut self, name: &[u8], write: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.extend_from_slice(name);
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.lengths.push((name.len(), self.bytes.len() - start));
    }

    /// The number of fields, and the bytes of their names and values.
    pub fn size(&self) -> (usize, usize) {
        (self.lengths.len(), self.bytes.len())
    }

    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.lengths.iter().scan(self.bytes.as_slice(), |rest, &(name, value)| {
            Some((rest.split_off(..name)?, rest.split_off(..value)?))
        })
    }
}

/// Reads a value of digits only, where `str::parse` would take a sign.
pub fn decimal(digits: &[u8]) -> Option<u64> {
    digits.first()?;
    digits.iter().try_fold(0u64, |sum, digit| {
        sum.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into())
    })
}
