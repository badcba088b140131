//! A server that sends exactly the frames that a test gives it.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::support::*;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
const CONTINUATION: u8 = 9;
const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;
const PADDED: u8 = 8;
const OK: (&str, &str) = (":status", "200");

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// Literals that leave the table alone. Each string is shorter than 127 bytes.
fn block(fields: &[(&str, &str)]) -> Vec<u8> {
    let literal = |(name, value): &(&str, &str)| {
        [&[0, name.len() as u8], name.as_bytes(), &[value.len() as u8], value.as_bytes()].concat()
    };
    fields.iter().flat_map(literal).collect()
}

fn head(stream: u32, flags: u8, fields: &[(&str, &str)]) -> Vec<u8> {
    frame(HEADERS, flags | END_HEADERS, stream, &block(fields))
}

fn goaway(last: u32, code: u32) -> Vec<u8> {
    frame(GOAWAY, 0, 0, &[last.to_be_bytes(), code.to_be_bytes()].concat())
}

/// A frame from the client.
#[derive(Debug, Clone)]
struct Heard {
    connection: usize,
    kind: u8,
    flags: u8,
    stream: u32,
    payload: Vec<u8>,
}

enum Answer {
    Send(Vec<u8>),
    SendAndClose(Vec<u8>),
}

/// Runs throng against a server that gives each frame to `answer`.
fn load(command: Command, answer: impl Fn(&Heard) -> Answer + Sync) -> (Outcome, Vec<Heard>) {
    load_path(command, "/", answer)
}

fn load_path(
    command: Command,
    path: &str,
    answer: impl Fn(&Heard) -> Answer + Sync,
) -> (Outcome, Vec<Heard>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}{path}", listener.local_addr().unwrap());
    let (heard, is_over) = (Mutex::new(Vec::new()), AtomicBool::new(false));
    let serve = |connection: usize, mut socket: TcpStream| -> io::Result<()> {
        socket.set_nonblocking(false)?;
        socket.set_nodelay(true)?;
        socket.read_exact(&mut [0; 24])?;
        socket.write_all(&[frame(SETTINGS, 0, 0, &[]), frame(SETTINGS, ACK, 0, &[])].concat())?;
        loop {
            let mut header = [0; 9];
            socket.read_exact(&mut header)?;
            let [a, b, c, kind, flags, stream @ ..] = header;
            let mut payload = vec![0; u32::from_be_bytes([0, a, b, c]) as usize];
            socket.read_exact(&mut payload)?;
            let one =
                Heard { connection, kind, flags, stream: u32::from_be_bytes(stream), payload };
            heard.lock().unwrap().push(one.clone());
            match answer(&one) {
                Answer::Send(bytes) => socket.write_all(&bytes)?,
                Answer::SendAndClose(bytes) => {
                    socket.write_all(&bytes)?;
                    socket.shutdown(Shutdown::Write)?;
                    return io::copy(&mut socket, &mut io::sink()).map(drop);
                }
            }
        }
    };
    let run = std::thread::scope(|scope| {
        let run = scope.spawn(|| command.args(["--http2", &url]).json());
        let mut connections = 0..;
        while !is_over.swap(run.is_finished(), SeqCst) {
            match listener.accept() {
                Ok((socket, _)) => {
                    let (serve, number) = (&serve, connections.next().unwrap());
                    // A client may leave at any moment, so an error only ends the connection.
                    scope.spawn(move || serve(number, socket).ok());
                }
                Err(_) => std::thread::sleep(ms(1)),
            }
        }
        run.join().unwrap()
    });
    (run, heard.into_inner().unwrap())
}

/// Answers each request with what `reply` makes of its stream's id.
fn replying(reply: impl Fn(u32) -> Vec<u8>) -> impl Fn(&Heard) -> Answer {
    move |heard| Answer::Send(if heard.kind == HEADERS { reply(heard.stream) } else { Vec::new() })
}

enum Counts {
    Ok,
    Rejected,
    Failed(&'static str),
}

type Row = (&'static str, fn(u32) -> Vec<u8>, Counts);

const REPLIES: &[Row] = &[
    ("no body", |id| head(id, END_STREAM, &[OK]), Counts::Ok),
    (
        "padding",
        |id| {
            let fields = [&[2], &block(&[OK, ("content-length", "2")])[..], &[0, 0]].concat();
            let data = frame(DATA, PADDED | END_STREAM, id, b"\x03hi\0\0\0");
            [frame(HEADERS, PADDED | END_HEADERS, id, &fields), data].concat()
        },
        Counts::Ok,
    ),
    (
        "CONTINUATION",
        |id| {
            let fields = block(&[OK]);
            let rest = frame(CONTINUATION, END_HEADERS, id, &fields[4..]);
            [frame(HEADERS, END_STREAM, id, &fields[..4]), rest].concat()
        },
        Counts::Ok,
    ),
    (
        "an interim reply and an unknown frame",
        |id| {
            let early = head(id, 0, &[(":status", "103")]);
            [early, frame(0xee, 0, id, b"x"), head(id, END_STREAM, &[OK])].concat()
        },
        Counts::Ok,
    ),
    (
        "304 with a length",
        |id| head(id, END_STREAM, &[(":status", "304"), ("content-length", "9")]),
        Counts::Ok,
    ),
    (
        "NO_ERROR after a whole reply",
        |id| [head(id, END_STREAM, &[OK]), frame(RST_STREAM, 0, id, &[0; 4])].concat(),
        Counts::Ok,
    ),
    ("gRPC's success", |id| grpc(id, "0"), Counts::Ok),
    ("gRPC's failure", |id| grpc(id, "12"), Counts::Rejected),
    ("trailers only", |id| head(id, END_STREAM, &[OK, ("grpc-status", "12")]), Counts::Rejected),
    ("a body under its length", |id| sized(id, "3"), Counts::Failed("malformed")),
    ("a body over its length", |id| sized(id, "1"), Counts::Failed("malformed")),
    ("a length that is no number", |id| sized(id, "two"), Counts::Failed("malformed")),
    ("no status", |id| head(id, END_STREAM, &[("a", "b")]), Counts::Failed("malformed")),
    ("a bad status", |id| head(id, END_STREAM, &[(":status", "2x")]), Counts::Failed("malformed")),
    ("DATA before a head", |id| frame(DATA, END_STREAM, id, b"x"), Counts::Failed("malformed")),
    (
        "trailers that do not end",
        |id| [head(id, 0, &[OK]), head(id, 0, &[("a", "b")])].concat(),
        Counts::Failed("malformed"),
    ),
    (
        "an index past the table",
        |id| frame(HEADERS, END_HEADERS | END_STREAM, id, &[0xfe]),
        Counts::Failed("malformed"),
    ),
    (
        "a reset in the body",
        |id| [head(id, 0, &[OK]), frame(RST_STREAM, 0, id, &[0, 0, 0, 2])].concat(),
        Counts::Failed("stream_internal_error"),
    ),
];

fn grpc(id: u32, status: &str) -> Vec<u8> {
    let trailers = head(id, END_STREAM, &[("grpc-status", status)]);
    [head(id, 0, &[OK]), frame(DATA, 0, id, &[0; 5]), trailers].concat()
}

fn sized(id: u32, length: &str) -> Vec<u8> {
    [head(id, 0, &[OK, ("content-length", length)]), frame(DATA, END_STREAM, id, b"hi")].concat()
}

#[test]
fn each_kind_of_reply_counts_as_it_should() {
    on_every_path(|path| {
        for (name, reply, counts) in REPLIES {
            let (mut run, _) = load(path.throng("-c 1 -n 4"), replying(reply));
            run.line = format!("{name}: {}", run.line);
            match counts {
                Counts::Ok => run.all_ok(4),
                Counts::Rejected => run.has(&[("status.200", 4), ("requests.ok", 0)]),
                Counts::Failed(cause) => run.has(&[(&format!("errors.causes.{cause}"), 4)]),
            };
        }
    });
}

#[test]
fn a_head_may_have_1000_fields() {
    on_both_drivers(|path| {
        // Every second reply has one field more.
        let fields = |id: u32| [vec![OK], vec![("a", ""); 999 + id as usize / 2 % 2]].concat();
        let reply = replying(|id| head(id, END_STREAM, &fields(id)));
        let (run, _) = load(path.throng("-c 1 -n 4"), reply);
        run.has(&[
            ("requests.ok", 2),
            ("errors.causes.head_too_large", 2),
            ("connections.opened", 1),
        ]);
    });
}

#[test]
fn only_the_h2_crate_refuses_an_invalid_name_that_nobody_reads() {
    on_every_path(|path| {
        let reply = replying(|id| head(id, END_STREAM, &[OK, ("Upper-Case", "b")]));
        let counted = if path.client == "hyper" { "errors.causes.malformed" } else { "status.200" };
        load(path.throng("-c 1 -n 4"), reply).0.has(&[(counted, 4)]);
    });
}

#[test]
fn a_head_that_never_ends_is_given_up() {
    on_every_path(|path| {
        let more = block(&[("a", &*"v".repeat(120)); 120]);
        let reply = replying(|id| {
            [frame(HEADERS, 0, id, &block(&[OK])), frame(CONTINUATION, 0, id, &more).repeat(40)]
                .concat()
        });
        let (run, _) = load(path.throng("-c 1 -n 2"), reply);
        let cause = if path.client == "hyper" { "malformed" } else { "head_too_large" };
        run.has(&[(&format!("errors.causes.{cause}"), 2)]);
    });
}

#[test]
fn a_goaway_with_an_error_fails_the_streams_that_it_includes_and_resends_the_rest() {
    on_every_path(|path| {
        let (run, heard) = load(path.throng("-c 1 --streams 4 -n 4"), |heard| {
            match (heard.connection, heard.kind, heard.stream) {
                (0, HEADERS, 7) => {
                    Answer::SendAndClose([head(1, END_STREAM, &[OK]), goaway(3, 2)].concat())
                }
                (1.., HEADERS, id) => Answer::Send(head(id, END_STREAM, &[OK])),
                _ => Answer::Send(Vec::new()),
            }
        });
        run.has(&[("requests.ok", 3), ("errors.causes.go_away", 1), ("requests.resent", 2)]);
        let resent = heard.iter().filter(|heard| heard.kind == HEADERS && heard.connection > 0);
        assert_eq!(resent.count(), 2);
    });
}

#[test]
fn a_close_fails_the_streams_that_are_open() {
    on_every_path(|path| {
        let (run, _) = load(path.throng("-c 1 --streams 2 -n 2"), |heard| match heard.stream {
            3 => Answer::SendAndClose(head(1, 0, &[OK])),
            _ => Answer::Send(Vec::new()),
        });
        run.has(&[("errors.causes.cut_short", 1), ("errors.causes.closed", 1)]);
    });
}

#[test]
fn a_ping_is_answered_while_requests_wait() {
    on_every_path(|path| {
        // The stream's id makes the round trip in the PING.
        let (run, _) = load(path.throng("-c 1 --streams 2 -n 6"), |heard| {
            Answer::Send(match (heard.kind, heard.flags) {
                (HEADERS, _) => frame(PING, 0, 0, &u64::from(heard.stream).to_be_bytes()),
                (PING, ACK) => head(heard.payload[7].into(), END_STREAM, &[OK]),
                _ => Vec::new(),
            })
        });
        run.all_ok(6);
    });
}

#[test]
fn streams_take_turns_when_the_server_lowers_its_limit() {
    on_every_path(|path| {
        let open = Mutex::new(0);
        // Each reply waits for a PING's round trip, in which a second request would show.
        let (run, _) = load(path.throng("-c 1 --streams 4 -n 40"), |heard| {
            let open = &mut *open.lock().unwrap();
            Answer::Send(match heard.kind {
                HEADERS => {
                    *open += 1;
                    let status = if heard.stream > 7 && *open > 1 { 1 } else { 0 };
                    let limit = frame(SETTINGS, 0, 0, &[0, 3, 0, 0, 0, 1]);
                    [limit, frame(PING, 0, 0, &[0, 0, 0, 0, 0, 0, status, heard.stream as u8])]
                        .concat()
                }
                PING => {
                    *open -= 1;
                    let status = ["200", "500"][usize::from(heard.payload[6])];
                    head(heard.payload[7].into(), END_STREAM, &[(":status", status)])
                }
                _ => Vec::new(),
            })
        });
        run.all_ok(40).has(&[("connections.opened", 1)]);
    });
}

#[test]
fn a_stream_that_times_out_is_reset_and_its_late_reply_is_ignored() {
    on_every_path(|path| {
        let (run, heard) = load(path.throng("-c 1 -n 2 -T 1s"), |heard| {
            Answer::Send(match (heard.kind, heard.stream) {
                (HEADERS, 1) => head(1, 0, &[OK]),
                (HEADERS, id) => [frame(DATA, END_STREAM, 1, b"late"), sized(id, "2")].concat(),
                _ => Vec::new(),
            })
        });
        run.has(&[("errors.timeout", 1), ("requests.ok", 1), ("connections.opened", 1)]);
        let reset = heard.iter().find(|heard| heard.kind == RST_STREAM).unwrap();
        assert_eq!((reset.stream, &reset.payload[..]), (1, &[0, 0, 0, 8][..]));
    });
}

#[test]
fn json_in_a_query_is_sent_once_and_then_indexed() {
    const PATH: &str = r#"/?f={"a":1}"#;
    on_every_path(|path| {
        let reply = replying(|id| head(id, END_STREAM, &[OK]));
        let (run, heard) = load_path(path.throng("-c 1 -n 5"), PATH, reply);
        run.all_ok(5);
        if path.client != "hyper" {
            let mut blocks = heard.iter().filter(|heard| heard.kind == HEADERS);
            // Its Huffman code would be longer, so it is plain.
            assert!(blocks.next().unwrap().payload.ends_with(PATH.as_bytes()));
            assert_eq!(blocks.map(|heard| heard.payload.len()).collect::<Vec<_>>(), [4; 4]);
        }
    });
}
