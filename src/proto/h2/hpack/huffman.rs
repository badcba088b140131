//! HPACK's Huffman code. It is canonical, so the length of each code gives all the rest.

/// In bits, for each byte and then for the end of a string (RFC 7541, appendix B).
const LENGTHS: [u8; 257] = [
    13, 23, 28, 28, 28, 28, 28, 28, 28, 24, 30, 28, 28, 30, 28, 28, 28, 28, 28, 28, 28, 28, 30, 28,
    28, 28, 28, 28, 28, 28, 28, 28, 6, 10, 10, 12, 13, 6, 8, 11, 10, 10, 8, 11, 8, 6, 6, 6, 5, 5,
    5, 6, 6, 6, 6, 6, 6, 6, 7, 8, 15, 6, 12, 10, 13, 6, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7,
    7, 7, 7, 7, 7, 7, 7, 7, 8, 7, 8, 13, 19, 13, 14, 6, 15, 5, 6, 5, 6, 5, 6, 6, 6, 5, 7, 7, 6, 6,
    6, 5, 6, 7, 6, 5, 5, 6, 7, 7, 7, 7, 7, 15, 11, 14, 13, 28, 20, 22, 20, 20, 22, 22, 22, 23, 22,
    23, 23, 23, 23, 23, 24, 23, 24, 24, 22, 23, 24, 23, 23, 23, 23, 21, 22, 23, 22, 23, 23, 24, 22,
    21, 20, 22, 22, 23, 23, 21, 23, 22, 22, 24, 21, 22, 23, 23, 21, 21, 22, 21, 23, 22, 23, 23, 20,
    22, 22, 22, 23, 22, 22, 23, 26, 26, 20, 19, 22, 23, 22, 25, 26, 26, 26, 27, 27, 26, 24, 25, 19,
    21, 26, 27, 27, 26, 27, 24, 21, 21, 26, 26, 28, 27, 27, 27, 20, 24, 20, 21, 22, 21, 21, 23, 22,
    22, 25, 25, 24, 24, 26, 23, 26, 27, 26, 26, 27, 27, 27, 27, 27, 28, 27, 27, 27, 27, 27, 26, 30,
];

struct Code {
    of_symbol: [u32; 257],
    /// Each code in the highest bits of a word, with its symbol, in rising order.
    sorted: [(u32, u16); 257],
    /// The symbol and length of the code that each byte starts with, or length 0 if it is longer.
    short: [(u8, u8); 256],
}

static CODE: Code = {
    let mut code = Code { of_symbol: [0; 257], sorted: [(0, 0); 257], short: [(0, 0); 256] };
    let (mut next, mut rank, mut length) = (0u64, 0, 1);
    while rank < LENGTHS.len() {
        let mut symbol = 0;
        while symbol < LENGTHS.len() {
            if LENGTHS[symbol] == length {
                code.of_symbol[symbol] = (next >> (32 - length)) as u32;
                code.sorted[rank] = (next as u32, symbol as u16);
                let mut byte = next >> 24;
                (next, rank) = (next + (1 << (32 - length)), rank + 1);
                while length <= 8 && byte < next >> 24 {
                    code.short[byte as usize] = (symbol as u8, length);
                    byte += 1;
                }
            }
            symbol += 1;
        }
        length += 1;
    }
    code
};

pub fn encoded_length(text: &[u8]) -> usize {
    text.iter().map(|&byte| usize::from(LENGTHS[usize::from(byte)])).sum::<usize>().div_ceil(8)
}

pub fn encode(text: &[u8], out: &mut Vec<u8>) {
    let (mut bits, mut count) = (0u64, 0);
    for symbol in text.iter().map(|&byte| usize::from(byte)) {
        bits = bits << LENGTHS[symbol] | u64::from(CODE.of_symbol[symbol]);
        count += LENGTHS[symbol];
        while count >= 8 {
            count -= 8;
            out.push((bits >> count) as u8);
        }
    }
    if count > 0 {
        out.push((bits << (8 - count)) as u8 | 0xff >> count);
    }
}

/// Gives `None` unless the input is whole codes, padded with up to seven ones.
pub fn decode(mut input: &[u8], out: &mut Vec<u8>) -> Option<()> {
    // The highest `count` bits are the next of the input.
    let (mut bits, mut count) = (0u64, 0);
    loop {
        while count < 56
            && let Some(&byte) = input.split_off_first()
        {
            bits |= u64::from(byte) << (56 - count);
            count += 8;
        }
        let next = ((bits | u64::MAX >> count) >> 32) as u32;
        let (byte, length) = match CODE.short[(next >> 24) as usize] {
            (_, 0) if next == u32::MAX => return (count < 8).then_some(()),
            (_, 0) => {
                let symbol = CODE.sorted[CODE.sorted.partition_point(|code| code.0 <= next) - 1].1;
                (u8::try_from(symbol).ok()?, LENGTHS[usize::from(symbol)])
            }
            short => short,
        };
        count = u8::checked_sub(count, length)?;
        bits <<= length;
        out.push(byte);
    }
}
