//! The connection without a socket: generated replies, split at every byte, with the h2 crate as
//! the second opinion, and the rules that no ordinary server shows.

use std::cell::Cell;
use std::rc::Rc;

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::connection::Connection;
use super::frame::*;
use super::hpack::Encoder;
use super::output::Output;
use super::state::{CONNECTION_WINDOW, MOST_UNREAD_ACKS, STREAM_WINDOW};
use super::task::Inbox;
use super::via_hyper;
use crate::message::{BatchWriter, Keep, Reply};
use crate::metrics::Cause;
use crate::net::Moment;
use crate::proto::Fault;

const PREFACE_BYTES: usize = 24;

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&Header { length: payload.len(), kind, flags, stream }.to_bytes(), payload].concat()
}

fn setting(id: u16, value: u32) -> Vec<u8> {
    frame(SETTINGS, 0, 0, &[&id.to_be_bytes()[..], &value.to_be_bytes()].concat())
}

fn ok(stream: u32) -> Vec<u8> {
    frame(HEADERS, END_HEADERS | END_STREAM, stream, &[0x88])
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// A connection whose server has sent its SETTINGS.
struct Client(Connection<Rc<Inbox>>);

impl Client {
    fn new() -> Self {
        let mut client = Self(Connection::new());
        client.0.take_output(&mut Output::default());
        client.receive(&frame(SETTINGS, 0, 0, &[]));
        client.written();
        client
    }

    fn receive(&mut self, bytes: &[u8]) {
        self.0.receive(bytes, Moment::from_nanos(0));
    }

    fn send(&mut self, method: &str, body: &[u8], keep: Keep) -> (u32, Rc<Inbox>) {
        let mut writer = BatchWriter::default();
        writer.begin(&method.parse().unwrap(), &[b"/a"]);
        writer.header(b"Host", b"app.test");
        writer.end(Some(body).filter(|body| !body.is_empty()));
        let mut batch = writer.finish();
        (batch.fixed, batch.keep) = (true, keep);
        let inbox = Rc::<Inbox>::default();
        inbox.reply.borrow_mut().expect(keep);
        (self.0.send(&batch, "http", inbox.clone()).unwrap(), inbox)
    }

    fn get(&mut self) -> (u32, Rc<Inbox>) {
        self.send("GET", b"", Keep::Nothing)
    }

    /// The kind, stream and payload of each frame. The writes fall short in all manner of places.
    fn written(&mut self) -> Vec<(u8, u32, Vec<u8>)> {
        let (mut output, mut wire, mut rng) = (Output::default(), Vec::new(), Rng::with_seed(1));
        self.0.take_output(&mut output);
        while !output.is_empty() {
            let (before, most) = (wire.len(), pick(&mut rng, &[1, 4, 9, 16_384, 20_000]));
            output.lend(|slices| wire.extend(slices.iter().flat_map(|s| s.iter()).take(most)));
            output.advance(wire.len() - before);
        }
        let mut frames = Vec::new();
        let read = Reader::default().read(&wire, |Frame { header, payload }| {
            frames.push((header.kind, header.stream, payload.to_vec()));
            Ok(())
        });
        read.map(|()| frames).unwrap()
    }

    fn uploaded(&mut self) -> Vec<u8> {
        let frames = self.written().into_iter().filter(|frame| frame.0 == DATA);
        frames.inspect(|frame| assert!(frame.2.len() <= DEFAULT_FRAME)).flat_map(|f| f.2).collect()
    }
}

/// What a server does on one stream. Header blocks are encoded later, in the order of the wire.
enum Step {
    Block(Vec<(&'static str, String)>, bool),
    Data(Vec<u8>, bool),
    Reset(u32),
}

/// The steps of a reply. One in four breaks a rule or stops short.
fn steps(rng: &mut Rng, is_head: bool) -> Vec<Step> {
    let status = pick(rng, &["200", "200", "200", "404", "418", "503"]);
    let chunks = if is_head { 0 } else { rng.usize(..4) };
    let chunks: Vec<Vec<u8>> = (0..chunks).map(|_| vec![rng.u8(..); rng.usize(1..30)]).collect();
    let grpc = |rng: &mut Rng| ("grpc-status", pick(rng, &["0", "0", "12"]).to_owned());
    let flaw = rng.u8(..20);

    let mut head = vec![(":status", status.to_owned())];
    for _ in 0..rng.usize(..4) {
        let value = pick(rng, &["", "a", "text/plain", "{}<>", "é"]).repeat(pick(rng, &[1, 1, 9]));
        head.push((pick(rng, &["server", "date", "x-a", "x-grpc-status"]), value));
    }
    head.extend((rng.u8(..6) == 0).then(|| grpc(rng)));
    let length = chunks.concat().len();
    match flaw {
        0 => head.push(("content-length", (length + 1).to_string())),
        1 if length > 0 => head.push(("content-length", (length - 1).to_string())),
        _ => head.extend(rng.bool().then(|| ("content-length", length.to_string()))),
    }
    let interim = || Step::Block(vec![(":status", "103".into()), ("link", "</a>".into())], false);
    let mut steps: Vec<_> = (0..pick(rng, &[0, 0, 0, 1, 2])).map(|_| interim()).collect();
    steps.push(Step::Block(head, false));
    steps.extend(chunks.into_iter().map(|chunk| Step::Data(chunk, false)));
    match (rng.u8(..4), steps.last_mut().unwrap()) {
        (0, _) => steps.push(Step::Block(vec![grpc(rng)], true)),
        (1, _) => steps.push(Step::Data(Vec::new(), true)),
        (_, Step::Block(_, ends) | Step::Data(_, ends)) => *ends = true,
        (_, Step::Reset(_)) => unreachable!(),
    }
    if matches!(flaw, 2..5) {
        steps.truncate(rng.usize(..steps.len()));
        steps.extend((flaw > 2).then(|| Step::Reset(pick(rng, &[0, 1, 2, 7, 8, 11, 99]))));
    }
    steps
}

fn padded(rng: &mut Rng, kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    if rng.u8(..3) > 0 {
        return frame(kind, flags, stream, payload);
    }
    let padding = vec![0; rng.usize(..5)];
    frame(kind, flags | PADDED, stream, &[&[padding.len() as u8], payload, &padding].concat())
}

fn header_frames(rng: &mut Rng, stream: u32, mut block: &[u8], ends: bool) -> Vec<u8> {
    let mut piece = |rng: &mut Rng| {
        let length = if rng.u8(..3) == 0 { rng.usize(..=block.len()) } else { block.len() };
        (block.split_off(..length).unwrap(), if block.is_empty() { END_HEADERS } else { 0 })
    };
    let (first, mut flags) = piece(rng);
    let (flag, priority) = pick(rng, &[(0, &[][..]), (0, &[]), (PRIORITY, &[0, 0, 0, 0, 7])]);
    let first = [priority, first].concat();
    let mut wire = padded(rng, HEADERS, flags | flag | u8::from(ends), stream, &first);
    while flags != END_HEADERS {
        let (next, last) = piece(rng);
        wire.extend(frame(CONTINUATION, last, stream, next));
        flags = last;
    }
    wire
}

/// The methods of some requests, and all that the server sends before it closes.
fn conversation(rng: &mut Rng) -> (Vec<&'static str>, Vec<u8>) {
    let methods: Vec<_> =
        (0..rng.usize(1..6)).map(|_| pick(rng, &["GET", "GET", "HEAD"])).collect();
    // Replies that are alike give blocks that are not read again.
    let seeds = [rng.u64(..), rng.u64(..), rng.u64(..)];
    let mut replies: Vec<_> = ((1..).step_by(2).zip(&methods))
        .map(|(id, method)| {
            (id, steps(&mut Rng::with_seed(pick(rng, &seeds)), *method == "HEAD").into_iter())
        })
        .collect();
    let (mut wire, mut encoder) = (frame(SETTINGS, ACK, 0, &[]), Encoder::default());
    encoder.limit_table(pick(rng, &[0, 100, 200, 4096]));
    while !replies.is_empty() {
        let turn = rng.usize(..replies.len());
        let (id, step) = (replies[turn].0, replies[turn].1.next());
        wire.extend(match step {
            Some(Step::Block(fields, ends)) => {
                let mut block = Vec::new();
                let fields = fields.iter().map(|(name, value)| (*name, value.as_bytes()));
                encoder.encode(
                    fields.map(|(name, value)| (name.as_bytes(), value)),
                    true,
                    &mut block,
                );
                header_frames(rng, id, &block, ends)
            }
            Some(Step::Data(bytes, ends)) => padded(rng, DATA, ends.into(), id, &bytes),
            Some(Step::Reset(code)) => frame(RST_STREAM, 0, id, &code.to_be_bytes()),
            None => {
                replies.swap_remove(turn);
                match rng.u8(..8) {
                    0 => frame(PING, 0, 0, b"12345678"),
                    1 => frame(WINDOW_UPDATE, 0, 0, &[0, 0, 0, 1]),
                    2 => frame(0xee, 0xff, 0, b"an extension"),
                    3 => setting(INITIAL_WINDOW_SIZE, 7),
                    _ => Vec::new(),
                }
            }
        });
    }
    if rng.u8(..4) == 0 {
        let last = 2 * rng.u64(..methods.len() as u64) + 1;
        wire.extend(frame(GOAWAY, 0, 0, &(last << 32).to_be_bytes()));
    }
    (methods, wire)
}

#[derive(Debug, Clone, PartialEq)]
struct Seen {
    status: u16,
    is_ok: bool,
    headers: Vec<(Vec<u8>, Vec<u8>)>,
    body: Vec<u8>,
}

impl Seen {
    fn of(reply: &Reply) -> Self {
        let mut headers: Vec<_> = reply.headers().map(|(n, v)| (n.to_vec(), v.to_vec())).collect();
        headers.sort();
        let (is_ok, body) = (reply.judged_by_status().is_ok(), reply.body().to_vec());
        Self { status: reply.status, is_ok, headers, body }
    }
}

/// It skips whatever may be skipped.
fn tuned<'a>(
    methods: &[&str],
    pieces: impl IntoIterator<Item = &'a [u8]>,
    keep: Keep,
) -> Vec<Result<Seen, Fault>> {
    let mut client = Client::new();
    let inboxes: Vec<_> = methods.iter().map(|method| client.send(method, b"", keep).1).collect();
    client.0.take_output(&mut Output::default());
    for piece in pieces {
        let skipped = client.0.skippable().min(piece.len());
        if skipped > 0 {
            client.0.skip(skipped, Moment::from_nanos(0));
        }
        client.receive(&piece[skipped..]);
    }
    client.0.close(Cause::Closed, false);
    let seen =
        |inbox: &Rc<Inbox>| inbox.outcome.get().unwrap().map(|()| Seen::of(&inbox.reply.borrow()));
    inboxes.iter().map(seen).collect()
}

async fn h2_crate(methods: &[&str], wire: &[u8]) -> Vec<Result<Seen, Fault>> {
    let (near, mut far) = tokio::io::duplex(1 << 20);
    let (mut sender, connection) = ::h2::client::handshake(near).await.unwrap();
    let mut responses = Vec::new();
    for method in methods {
        let request = http::Request::builder().method(*method).uri("http://app.test/a");
        sender = sender.ready().await.unwrap();
        responses.push(sender.send_request(request.body(()).unwrap(), true).unwrap().0);
    }
    let driven = tokio::spawn(connection);
    far.read_exact(&mut [0; PREFACE_BYTES]).await.unwrap();
    let (mut reader, requests) = (Reader::default(), Cell::new(0));
    while requests.get() < methods.len() {
        let count = |frame: Frame<'_>| {
            requests.update(|count| count + usize::from(frame.header.kind == HEADERS));
            Ok(())
        };
        reader.read(&[far.read_u8().await.unwrap()], count).unwrap();
    }
    far.write_all(&[&frame(SETTINGS, 0, 0, &[]), wire].concat()).await.unwrap();
    far.shutdown().await.unwrap();
    let _ = driven.await.unwrap();
    let mut all = Vec::new();
    for response in responses {
        let mut reply = Reply::default();
        reply.expect(Keep::All);
        all.push(match via_hyper::read_reply(response, &mut reply).await {
            Ok(outcome) => outcome.map(|()| Seen::of(&reply)).map_err(Fault::Failed),
            Err(error) => Err(via_hyper::fault_of(&error, reply.status != 0)),
        });
    }
    all
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn both_clients_agree_wherever_the_frames_are_split(seed: u64) {
        let (methods, wire) = conversation(&mut Rng::with_seed(seed));
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let whole = runtime.block_on(h2_crate(&methods, &wire));
        let bare = |seen: &Result<Seen, Fault>| {
            seen.clone().map(|seen| match seen.status {
                400.. => seen,
                _ => Seen { headers: Vec::new(), body: Vec::new(), ..seen },
            })
        };
        let bare: Vec<_> = whole.iter().map(bare).collect();
        for (keep, expected) in [(Keep::All, whole), (Keep::Nothing, bare)] {
            prop_assert_eq!(&tuned(&methods, wire.chunks(1), keep), &expected);
            for (first, second) in (0..wire.len()).map(|at| wire.split_at(at)) {
                prop_assert_eq!(&tuned(&methods, [first, second], keep), &expected);
            }
        }
    }

    #[test]
    fn damaged_frames_fail_alike_however_they_arrive(
        seed: u64,
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
    ) {
        let (methods, mut wire) = conversation(&mut Rng::with_seed(seed));
        damage.iter().for_each(|(at, byte)| *at.get_mut(&mut wire) = *byte);
        let passed = |pieces: usize| -> Vec<_> {
            tuned(&methods, wire.chunks(pieces), Keep::All).into_iter().map(Result::ok).collect()
        };
        prop_assert_eq!(passed(1), passed(wire.len()));
    }
}

#[test]
fn a_fixed_request_is_four_bytes_from_its_second_time_until_the_table_shrinks() {
    let mut client = Client::new();
    client.get();
    assert!(!client.0.can_repeat());
    client.get();
    client.0.repeat(Keep::Nothing, Rc::default());
    let block = vec![0x82, 0xbf, 0x86, 0xbe];
    assert_eq!(client.written()[1..], [(HEADERS, 3, block.clone()), (HEADERS, 5, block)]);
    client.receive(&setting(HEADER_TABLE_SIZE, 0));
    assert!(!client.0.can_repeat());
    client.get();
    assert_eq!(client.written()[1].2[..3], [0x20, 0x82, 0x01]);
}

#[test]
fn a_slow_stream_keeps_its_slot_while_others_come_and_go() {
    let mut client = Client::new();
    let (slow, inbox) = client.get();
    for _ in 0..100 {
        let (id, quick) = client.get();
        client.receive(&ok(id));
        assert_eq!((quick.outcome.get(), inbox.outcome.get()), (Some(Ok(())), None));
    }
    client.receive(&ok(slow));
    assert_eq!(inbox.outcome.get(), Some(Ok(())));
}

#[test]
fn the_last_stream_id_is_used_and_retires_the_connection() {
    let mut client = Client::new();
    client.0.skip_ids_to(MAX_31_BITS);
    let (id, inbox) = client.get();
    assert!(id == MAX_31_BITS && client.0.refusal().is_some() && !client.0.is_finished());
    client.receive(&ok(id));
    assert!(inbox.outcome.get() == Some(Ok(())) && client.0.is_finished());
}

#[test]
fn an_upload_keeps_within_both_windows() {
    let body: Vec<u8> = (0..100_000u32).map(|n| (n % 251) as u8).collect();
    let widen = |id, by: u32| frame(WINDOW_UPDATE, 0, id, &by.to_be_bytes());
    let mut client = Client::new();
    client.receive(&setting(INITIAL_WINDOW_SIZE, 10));
    let (id, inbox) = client.send("PUT", &body, Keep::Nothing);
    let mut sent = Vec::new();
    for (from_server, total) in [
        (Vec::new(), 10),
        // The stream's window is now below zero.
        ([setting(INITIAL_WINDOW_SIZE, 0), widen(id, 10)].concat(), 10),
        (widen(id, 5), 15),
        (setting(INITIAL_WINDOW_SIZE, 1 << 20), 65_535),
        ([ok(id), widen(0, 1 << 20)].concat(), body.len()),
    ] {
        client.receive(&from_server);
        sent.extend(client.uploaded());
        assert!(sent == body[..total], "{} of {total}", sent.len());
    }
    assert!(inbox.ended.get().is_some() && inbox.outcome.get().is_none());
    client.written();
    assert_eq!(inbox.outcome.get(), Some(Ok(())));
}

#[test]
fn both_windows_are_refilled_before_a_download_uses_them_up() {
    let mut client = Client::new();
    let (id, _) = client.get();
    client.receive(&frame(HEADERS, END_HEADERS, id, &[0x88]));
    let mut windows = [CONNECTION_WINDOW, STREAM_WINDOW];
    let header = Header { length: LARGEST_FRAME as usize, kind: DATA, flags: 0, stream: id };
    for _ in 0..2 * CONNECTION_WINDOW / LARGEST_FRAME {
        windows = windows.map(|window| window.checked_sub(LARGEST_FRAME).unwrap());
        client.receive(&header.to_bytes());
        assert_eq!(client.0.skippable(), header.length);
        client.0.skip(header.length, Moment::from_nanos(0));
        for (_, id, by) in client.written().into_iter().filter(|frame| frame.0 == WINDOW_UPDATE) {
            windows[id as usize] += u32::from_be_bytes(by.try_into().unwrap());
        }
    }
    assert_eq!(windows, [CONNECTION_WINDOW, STREAM_WINDOW]);
}

#[test]
fn a_close_leaves_untaken_only_what_provably_never_arrived() {
    let (failed, untaken) = (Fault::Failed(Cause::Closed), Fault::NotTaken(Cause::Closed));
    for (was_idle, second) in [(false, failed), (true, untaken)] {
        let mut client = Client::new();
        let before_last_bytes = client.get().1;
        client.written();
        client.receive(&frame(PING, 0, 0, b"12345678"));
        let after_them = client.get().1;
        assert_eq!(client.written()[0], (PING, 0, b"12345678".to_vec()));
        let unwritten = client.get().1;
        client.0.close(Cause::Closed, was_idle);
        let outcomes = [before_last_bytes, after_them, unwritten].map(|inbox| inbox.outcome.get());
        assert_eq!(outcomes, [failed, second, untaken].map(|fault| Some(Err(fault))));
    }
}

#[test]
fn a_broken_rule_ends_the_connection_with_its_code() {
    use ErrorCode::*;
    let most = MAX_31_BITS.to_be_bytes();
    for (wire, code) in [
        (frame(PING, 0, 0, b"12345678").repeat(MOST_UNREAD_ACKS + 1), EnhanceYourCalm),
        (frame(DATA, 0, 1, &[0; LARGEST_FRAME as usize + 1]), FrameSize),
        (frame(PING, 0, 0, b"short"), FrameSize),
        (frame(SETTINGS, 0, 0, &[0; 5]), FrameSize),
        (frame(RST_STREAM, 0, 1, &[0; 5]), FrameSize),
        (frame(DATA, PADDED, 1, &[2, 0]), Protocol),
        (frame(DATA, 0, 0, b"x"), Protocol),
        (ok(2), Protocol),
        (ok(3), Protocol),
        (frame(PUSH_PROMISE, END_HEADERS, 1, &[0, 0, 0, 2]), Protocol),
        (frame(CONTINUATION, END_HEADERS, 1, &[0x88]), Protocol),
        ([frame(HEADERS, 0, 1, &[0x88]), frame(PING, 0, 0, b"12345678")].concat(), Protocol),
        (frame(WINDOW_UPDATE, 0, 0, &[0; 4]), Protocol),
        (setting(MAX_FRAME_SIZE, 100), Protocol),
        (frame(WINDOW_UPDATE, 0, 0, &most), FlowControl),
        (frame(WINDOW_UPDATE, 0, 1, &most), FlowControl),
        (frame(HEADERS, END_HEADERS, 1, &[0xbe]), Compression),
        (frame(HEADERS, END_HEADERS, 1, &[0x3f, 0xe2, 0x1f, 0x88]), Compression),
    ] {
        let mut client = Client::new();
        let inbox = client.get().1;
        client.written();
        client.receive(&wire);
        let label = wire[..9].escape_ascii();
        assert_eq!(inbox.outcome.get(), Some(Err(Fault::Failed(Cause::Malformed))), "{label}");
        assert!(client.0.is_finished());
        client.0.send_goaway();
        assert_eq!(
            client.written(),
            [(GOAWAY, 0, (code as u64).to_be_bytes().to_vec())],
            "{label}"
        );
    }
}
