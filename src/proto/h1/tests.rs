//! Generated replies, split at every byte, with hyper as the second opinion.

use bytes::Bytes;
use fastrand::Rng;
use http_body_util::Empty;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Decoder;
use super::via_hyper;
use crate::message::{Keep, Reply};

const SEEDS: u64 = 400;

/// A reply as a server sends it before closing, and what it means.
struct Case {
    wire: Vec<u8>,
    to_head: bool,
    status: u16,
    body: Vec<u8>,
    until_close: bool,
    reusable: bool,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// A field in one of the spellings that browsers accept.
fn field(rng: &mut Rng, name: &str, value: &str) -> String {
    let name = pick(rng, &[name, &name.to_lowercase(), &name.to_uppercase()]).to_owned();
    format!("{name}{}{value}{}", pick(rng, &[": ", ":", ":\t ", " : "]), pick(rng, &["", " "]))
}

fn chunked(rng: &mut Rng, mut body: &[u8]) -> Vec<u8> {
    let mut wire = Vec::new();
    loop {
        let size = rng.usize(1..40).min(body.len());
        let sizes = [format!("{size:x}"), format!("{size:X}"), format!("{size:04x}")];
        wire.extend(sizes[rng.usize(..3)].bytes());
        wire.extend(pick(rng, &["\r\n", "\r\n", ";a\r\n", ";a=\"b;c\"\r\n", " \r\n"]).bytes());
        if size == 0 {
            wire.extend(pick(rng, &["\r\n", "A: b\r\n\r\n", "A: b\r\nC: 0\r\n\r\n"]).bytes());
            return wire;
        }
        wire.extend(body.split_off(..size).unwrap().iter().chain(b"\r\n"));
    }
}

impl Case {
    fn generate(rng: &mut Rng) -> Self {
        let (old, to_head) = (rng.u8(..5) == 0, rng.u8(..6) == 0);
        let status = pick(rng, &[200, 200, 200, 201, 204, 304, 404, 503, 999]);
        let has_body = !to_head && !matches!(status, 204 | 304);
        // Bodies that look like framing.
        let pieces = ["x", "0", "\r\n", "\n", "0\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n", "é"];
        let body: Vec<u8> = (0..rng.usize(..20)).flat_map(|_| pick(rng, &pieces).bytes()).collect();

        let odd = [
            "Server: x",
            "Empty:",
            "Folded: a\r\n b",
            "no colon here",
            "X-Content-Length: 7",
            "Name: é",
        ];
        let mut fields: Vec<String> = (0..rng.usize(..4)).map(|_| pick(rng, &odd).into()).collect();
        if rng.u8(..50) == 0 {
            fields.extend(std::iter::repeat_n("A:".into(), 70));
        }
        let (option, persistent) = pick(
            rng,
            &[("", !old), ("close", false), ("Keep-Alive", true), ("x, Close", false), ("x", !old)],
        );
        if !option.is_empty() {
            fields.push(field(rng, "Connection", option));
        }
        let length = body.len();
        let (payload, until_close) = match rng.u8(..if old { 3 } else { 6 }) {
            0 => (body.clone(), has_body),
            1 | 2 => {
                let values = [format!("{length}"), format!("00{length}, {length}")];
                let value = &values[usize::from(rng.u8(..4) == 0)];
                fields.extend((0..rng.u8(1..3)).map(|_| field(rng, "Content-Length", value)));
                (body.clone(), false)
            }
            _ => {
                let coding = pick(rng, &["chunked", "Chunked", "gzip, chunked"]);
                fields.push(field(rng, "Transfer-Encoding", coding));
                (chunked(rng, &body), false)
            }
        };
        rng.shuffle(&mut fields);

        let interim = ["", "", "HTTP/1.1 100 Continue\r\n\r\n", "HTTP/1.1 103 \r\nLink: a\r\n\r\n"];
        let mut head = [pick(rng, &interim), pick(rng, &interim)].concat();
        let (end, reason) =
            (pick(rng, &["\r\n", "\r\n", "\n"]), pick(rng, &[" OK", "", " ", " a b"]));
        head += &format!("HTTP/1.{} {status}{reason}{end}", u8::from(!old));
        head.extend(fields.iter().flat_map(|field| [field, end]).chain([end]));
        let (payload, body) = if has_body { (payload, body) } else { Default::default() };
        let wire = [head.into_bytes(), payload].concat();
        Self { wire, to_head, status, body, until_close, reusable: persistent && !until_close }
    }
}

fn cases() -> impl Iterator<Item = (Case, String)> {
    (0..SEEDS).map(|seed| {
        let case = Case::generate(&mut Rng::with_seed(seed));
        let label = format!("seed {seed}: {}", case.wire.escape_ascii());
        (case, label)
    })
}

#[derive(Debug, PartialEq)]
struct Decoded {
    status: u16,
    body: Vec<u8>,
    reusable: bool,
    /// Where the reply ended.
    length: usize,
}

/// The first reply in `pieces`, after which the server closes. With [`Keep::Nothing`], whatever
/// may be skipped is.
fn tuned<'a>(
    pieces: impl IntoIterator<Item = &'a [u8]>,
    to_head: bool,
    keep: Keep,
) -> Option<Decoded> {
    let (mut decoder, mut reply, mut length) = (Decoder::default(), Reply::default(), 0);
    reply.expect(keep);
    let mut ended = None;
    for mut piece in pieces {
        while ended.is_none() && !piece.is_empty() {
            let before = piece.len();
            let skipped = decoder.skippable().min(before as u64);
            ended = if !reply.keeps_body() && skipped > 0 {
                piece = &piece[skipped as usize..];
                decoder.skip(skipped)
            } else {
                decoder.feed(&mut piece, to_head, &mut reply).ok()?
            };
            length += before - piece.len();
        }
    }
    let reusable = ended.or_else(|| decoder.close())?.reusable;
    assert!(!decoder.is_mid_reply());
    Some(Decoded { status: reply.status, body: reply.body().into(), reusable, length })
}

/// The status and body that hyper finds in `wire`, after which the server closes.
async fn by_hyper(wire: &[u8], to_head: bool) -> Option<(u16, Vec<u8>)> {
    let (client, mut server) = tokio::io::duplex(1 << 16);
    let (mut sender, connection) =
        via_hyper::builder().handshake(TokioIo::new(client)).await.unwrap();
    let request = http::Request::builder().method(if to_head { "HEAD" } else { "GET" });
    let response = sender.send_request(request.body(Empty::<Bytes>::new()).unwrap());
    let serving = async move {
        server.read_u8().await.unwrap();
        server.write_all(wire).await.unwrap();
    };
    let mut reply = Reply::default();
    reply.expect(Keep::All);
    let reading = async { via_hyper::read_reply(response.await, &mut reply).await };
    let (_, (), outcome) = tokio::join!(connection, serving, reading);
    outcome.ok().map(|()| (reply.status, reply.body().into()))
}

#[test]
fn a_reply_decodes_alike_wherever_it_is_split() {
    for (Case { mut wire, to_head, status, body, until_close, reusable }, label) in cases() {
        let length = wire.len();
        if !until_close {
            wire.extend(b"HTTP/1.1 500 The next reply\r\n\r\n");
        }
        let unasked = if status >= 400 { body.clone() } else { Vec::new() };
        for (keep, body) in [(Keep::All, body), (Keep::Nothing, unasked)] {
            let expected = Some(Decoded { status, body, reusable, length });
            assert_eq!(tuned(wire.chunks(1), to_head, keep), expected, "bytewise, {label}");
            for at in 0..=length {
                let halves = [&wire[..at], &wire[at..]];
                assert_eq!(tuned(halves, to_head, keep), expected, "split at {at}, {label}");
            }
        }
    }
}

#[tokio::test]
async fn hyper_agrees_on_a_reply_and_on_each_truncation() {
    for (index, (Case { wire, to_head, status, body, .. }, label)) in cases().enumerate() {
        assert_eq!(by_hyper(&wire, to_head).await, Some((status, body)), "{label}");
        // hyper is slow in a debug build, so each case takes another eighth of the places.
        for at in (index % 8..wire.len()).step_by(8).chain([wire.len() - 1]) {
            let ours = tuned([&wire[..at]], to_head, Keep::All).map(|got| (got.status, got.body));
            assert_eq!(ours, by_hyper(&wire[..at], to_head).await, "cut at {at}, {label}");
        }
    }
}

#[test]
fn one_decoder_takes_reply_after_reply() {
    let (mut decoder, mut reply) = (Decoder::default(), Reply::default());
    reply.expect(Keep::All);
    for (case, label) in cases().filter(|(case, _)| !case.until_close) {
        let feed = |mut piece| decoder.feed(&mut piece, case.to_head, &mut reply).unwrap();
        assert_eq!(case.wire.chunks(7).filter_map(feed).count(), 1, "{label}");
        assert_eq!((reply.status, reply.body()), (case.status, &case.body[..]), "{label}");
    }
}

#[test]
fn a_damaged_reply_decodes_alike_whole_and_bytewise() {
    let mut rng = Rng::with_seed(0);
    for (Case { wire, to_head, .. }, _) in cases() {
        for _ in 0..10 {
            let mut wire = wire.clone();
            let at = rng.usize(..wire.len());
            wire[at] = pick(&mut rng, b"\0\r\n :;,-9fF\xff");
            let (whole, bytewise) =
                (tuned([&wire[..]], to_head, Keep::All), tuned(wire.chunks(1), to_head, Keep::All));
            assert_eq!(whole, bytewise, "{}", wire.escape_ascii());
        }
    }
}

#[test]
fn a_head_like_the_one_before_is_still_read_for_its_own_request() {
    let (mut decoder, mut reply) = (Decoder::default(), Reply::default());
    for (head, to_head, keep, expected) in [
        ("200 OK\r\nContent-Length: 2", false, Keep::Nothing, (200, 0, "c")),
        ("200 OK\r\nContent-Length: 2", false, Keep::Nothing, (200, 0, "c")),
        ("200 OK\r\nContent-Length: 2", true, Keep::Nothing, (200, 0, "abc")),
        ("200 OK\r\nContent-Length: 2", false, Keep::Head, (200, 1, "c")),
        ("200 OK\r\nContent-Length: 2", false, Keep::Head, (200, 1, "c")),
        ("200 OK\r\nContent-Length: 1", false, Keep::Head, (200, 1, "bc")),
        ("200 OK\r\nContent-Length: 1\r\nA: b", false, Keep::Head, (200, 2, "bc")),
        ("500 OK\r\nContent-Length: 1\r\nA: b", false, Keep::Head, (500, 2, "bc")),
    ] {
        let wire = format!("HTTP/1.1 {head}\r\n\r\nabc");
        let mut rest = wire.as_bytes();
        reply.expect(keep);
        decoder.feed(&mut rest, to_head, &mut reply).unwrap().unwrap();
        let rest = str::from_utf8(rest).unwrap();
        assert_eq!((reply.status, reply.headers().count(), rest), expected, "{head}");
    }
}
