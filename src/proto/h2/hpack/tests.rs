//! The examples of RFC 7541, appendix C, and what they leave out.

use super::decoder::ALWAYS_READ;
use super::{Decoder, Encoder, huffman};
use crate::metrics::Cause;

fn hex(digits: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

fn encode(encoder: &mut Encoder, fields: &[(&str, &str)]) -> (Vec<u8>, bool) {
    let mut block = Vec::new();
    let fields = fields.iter().map(|(name, value)| (*name, value.as_bytes()));
    let is_repeatable =
        encoder.encode(fields.map(|(name, value)| (name.as_bytes(), value)), true, &mut block);
    (block, is_repeatable)
}

fn decode(decoder: &mut Decoder, block: &[u8]) -> Option<Vec<String>> {
    let fields = decoder.decode(block, true)?.fields.iter();
    Some(fields.map(|(n, v)| format!("{}: {}", n.escape_ascii(), v.escape_ascii())).collect())
}

#[test]
fn requests_are_encoded_as_in_the_rfc() {
    let (get, host) = ((":method", "GET"), (":authority", "www.example.com"));
    let plain = [get, (":scheme", "http"), (":path", "/"), host, ("Cache-Control", "no-cache")];
    let secure =
        [get, (":scheme", "https"), (":path", "/index.html"), host, ("custom-key", "custom-value")];
    let mut encoder = Encoder::default();
    for (fields, block, is_repeatable) in [
        (&plain[..4], "828684418cf1e3c2e5f23a6ba0ab90f4ff", false),
        (&plain, "828684be5886a8eb10649cbf", false),
        (&secure, "828785bf408825a849e95ba97d7f8925a849e95bb8e8b4bf", false),
        (&secure, "828785c0be", true),
    ] {
        assert_eq!(encode(&mut encoder, fields), (hex(block), is_repeatable));
    }
}

#[test]
fn replies_are_decoded_as_in_the_rfc() {
    let mut decoder = Decoder::default();
    let first = "3fe101488264025885aec3771a4b6196d07abe941054d444a8200595040b8166e082a62d1bff\
                 6e919d29ad171863c78f0b97c8e9ae82ae43d3";
    assert_eq!(decoder.decode(&hex(first), false).unwrap().status, Some(302));
    let second = hex("4883640effc1c0bf");
    let date = "date: Mon, 21 Oct 2013 20:13:21 GMT";
    let fields = ["cache-control: private", date, "location: https://www.example.com"];
    assert_eq!(decode(&mut decoder, &second).unwrap(), fields);
    assert_eq!(decoder.decode(&[0xbe], false).unwrap().status, Some(307));
    assert!(decoder.decode(&[0xc2], false).is_none(), "the first status has been evicted");
}

#[test]
fn every_byte_has_a_huffman_code_and_padding_is_checked() {
    let all: Vec<u8> = (0..=255).collect();
    for text in (0..256).map(|start| &all[start..]).chain(ALWAYS_READ.map(|name| name.0)) {
        let (mut coded, mut decoded) = (Vec::new(), Vec::new());
        huffman::encode(text, &mut coded);
        huffman::decode(&coded, &mut decoded).unwrap();
        assert_eq!((coded.len(), &decoded[..]), (huffman::encoded_length(text), text));
        assert!(ALWAYS_READ.iter().all(|name| (name.0 == text) == (name.1 == coded)));
    }
    for bad in ["00", "ff", "07ff", "ffffffff", "fffffffc1f", "fe"] {
        assert_eq!(huffman::decode(&hex(bad), &mut Vec::new()), None, "{bad}");
    }
}

#[test]
fn a_fixed_request_settles_whatever_the_size_of_the_table() {
    let value = "v".repeat(900);
    let fields = ["a", "b", "c", "d", "e", "f", "g"].map(|name| (name, value.as_str()));
    for capacity in [0, 100, 1000, 4096, 65_536] {
        let (mut encoder, mut decoder) = (Encoder::default(), Decoder::default());
        encoder.limit_table(capacity);
        for is_second in [false, true] {
            let (block, is_repeatable) = encode(&mut encoder, &fields);
            let expected = fields.map(|(name, value)| format!("{name}: {value}"));
            assert_eq!(decode(&mut decoder, &block).unwrap(), expected);
            assert_eq!(is_repeatable, is_second);
        }
    }
}

/// nginx sends such blocks: each adds its fields to the table again.
#[test]
fn a_block_that_is_not_read_again_still_fills_the_table() {
    for repeats in [1, 2, 59, 60, 61, 500] {
        let mut decoder = Decoder::default();
        decoder.decode(b"\x40\x01z\x01z", false).unwrap();
        for _ in 0..repeats {
            decoder.decode(b"\x40\x01a\x01a\x40\x01b\x01b", false).unwrap();
        }
        // 120 entries of 34 bytes fit.
        let newest_first = ["b: b", "a: a"].repeat(repeats).into_iter().chain(["z: z"]).take(120);
        let indexed =
            |index: u8| if index < 127 { vec![0x80 | index] } else { vec![255, index - 127] };
        let table = (62..200).map_while(|index| decode(&mut decoder, &indexed(index)));
        assert_eq!(table.flatten().collect::<Vec<_>>(), newest_first.collect::<Vec<_>>());
    }
}

#[test]
fn a_block_that_adds_and_refers_is_read_each_time() {
    let mut decoder = Decoder::default();
    decoder.decode(b"\x40\x01a\x01a", true).unwrap();
    for first in ["a: a", "b: b"] {
        assert_eq!(decode(&mut decoder, b"\xbe\x40\x01b\x01b").unwrap(), [first, "b: b"]);
    }
}

#[test]
fn a_small_block_cannot_grow_past_the_limit_on_a_head() {
    let (mut block, _) = encode(&mut Encoder::default(), &[("a", &"v".repeat(4000))]);
    block.extend([0xbe; 900]);
    let mut decoder = Decoder::default();
    let head = decoder.decode(&block, true).unwrap();
    assert_eq!((head.fault, head.fields.iter().count()), (Some(Cause::HeadTooLarge), 64));
}
