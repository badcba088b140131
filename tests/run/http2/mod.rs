//! `--http2` by prior knowledge, on both clients and both drivers. ALPN is tested against nginx.

use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use h2::server::SendResponse;
use h2::{Reason, RecvStream};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};

use crate::support::*;

mod frames;

/// The server echoes each request's body, except as told here.
#[derive(Clone, Copy, Default)]
struct Habits {
    stream_limit: Option<u32>,
    delay: Duration,
    /// Sends a GOAWAY after this many requests on a connection.
    leaves_after: Option<u64>,
    /// Resets every second stream.
    resets: Option<Reason>,
    /// Answers with this status before it reads the body.
    answers_early: Option<u16>,
}

#[derive(Default)]
struct Counts {
    connections: AtomicU64,
    requests: AtomicU64,
    body_bytes: AtomicU64,
    heads: Mutex<Vec<http::request::Parts>>,
    active: AtomicU64,
    most_active: AtomicU64,
}

impl Habits {
    /// Runs throng against a server with these habits.
    fn load(self, command: Command) -> (Outcome, Arc<Counts>) {
        let runtime: Runtime =
            Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, counts) = (listener.local_addr().unwrap(), Arc::<Counts>::default());
        let shared = counts.clone();
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(self.serve(socket, shared.clone()));
            }
        });
        (command.args(["--http2", &address.to_string()]).json(), counts)
    }

    async fn serve(self, socket: TcpStream, counts: Arc<Counts>) -> Result<(), h2::Error> {
        counts.connections.fetch_add(1, SeqCst);
        socket.set_nodelay(true).unwrap();
        let mut builder = h2::server::Builder::new();
        if let Some(limit) = self.stream_limit {
            builder.max_concurrent_streams(limit);
        }
        let (mut connection, mut taken) = (builder.handshake(socket).await?, 0);
        while let Some((request, respond)) = connection.accept().await.transpose()? {
            let (head, body) = request.into_parts();
            counts.heads.lock().unwrap().push(head);
            tokio::spawn(self.answer(body, respond, counts.clone()));
            taken += 1;
            if Some(taken) == self.leaves_after {
                connection.graceful_shutdown();
            }
        }
        Ok(())
    }

    async fn answer(
        self,
        mut upload: RecvStream,
        mut respond: SendResponse<Bytes>,
        counts: Arc<Counts>,
    ) -> Result<(), h2::Error> {
        let number = counts.requests.fetch_add(1, SeqCst);
        if let Some(reason) = self.resets.filter(|_| number % 2 == 1) {
            respond.send_reset(reason);
            return Ok(());
        }
        if let Some(status) = self.answers_early {
            let head = http::Response::builder().status(status).body(()).unwrap();
            respond.send_response(head, true)?;
        }
        counts.most_active.fetch_max(counts.active.fetch_add(1, SeqCst) + 1, SeqCst);
        let mut body = Vec::new();
        while let Some(data) = upload.data().await.transpose()? {
            upload.flow_control().release_capacity(data.len())?;
            body.extend_from_slice(&data);
        }
        counts.body_bytes.fetch_add(body.len() as u64, SeqCst);
        tokio::time::sleep(self.delay).await;
        counts.active.fetch_sub(1, SeqCst);
        respond.send_response(http::Response::new(()), false)?.send_data(body.into(), true)
    }
}

#[test]
fn streams_share_their_connections() {
    on_every_path(|path| {
        let habits = Habits { delay: ms(200), ..Habits::default() };
        let (run, counts) = habits.load(path.throng("-c 2 --streams 8 -n 50"));
        run.all_ok(50).has(&[("connections.opened", 2), ("http2.streams", 8)]);
        let seen = [&counts.connections, &counts.requests, &counts.most_active];
        assert_eq!(seen.map(|count| count.load(SeqCst)), [2, 50, 16]);
    });
}

#[test]
fn the_servers_stream_limit_is_respected() {
    on_every_path(|path| {
        let habits = Habits { stream_limit: Some(3), delay: ms(100), ..Habits::default() };
        let (run, counts) = habits.load(path.throng("-c 1 --streams 30 -n 30"));
        run.all_ok(30).has(&[("http2.streams", 3)]).warns("stream_limit");
        assert_eq!(counts.most_active.load(SeqCst), 3);
    });
}

#[test]
fn a_goaway_is_a_reconnect_and_no_error() {
    on_every_path(|path| {
        let habits = Habits { leaves_after: Some(10), ..Habits::default() };
        let (run, counts) = habits.load(path.throng("-c 2 --streams 4 -n 300"));
        run.all_ok(300).within("connections.opened", 10.0..);
        run.has(&[("connections.opened", counts.connections.load(SeqCst))]);
        assert_eq!(counts.requests.load(SeqCst), 300);
    });
}

#[test]
fn a_reset_stream_is_an_error_with_its_cause() {
    on_every_path(|path| {
        for (reason, cause) in [
            (Reason::REFUSED_STREAM, "stream_refused"),
            (Reason::CANCEL, "stream_cancelled"),
            (Reason::INTERNAL_ERROR, "stream_internal_error"),
            (Reason::ENHANCE_YOUR_CALM, "stream_rate_limited"),
        ] {
            let habits = Habits { resets: Some(reason), ..Habits::default() };
            let (run, counts) = habits.load(path.throng("-c 1 --streams 2 -n 20"));
            run.has(&[("requests.ok", 10), (&format!("errors.causes.{cause}"), 10)]);
            assert_eq!((counts.connections.load(SeqCst), counts.requests.load(SeqCst)), (1, 20));
        }
    });
}

#[test]
fn a_stream_times_out() {
    on_every_path(|path| {
        let habits = Habits { delay: ms(50_000), ..Habits::default() };
        let (run, _) = habits.load(path.throng("-c 1 --streams 3 -n 6 -T 200ms"));
        run.exits(3).has(&[("errors.timeout", 6)]).within("latency_ms.min", 199.0..);
    });
}

#[test]
fn bodies_past_the_flow_control_windows_arrive_at_a_rate() {
    let folder = Folder::new();
    let file = folder.write("body", noise(3_000_000));
    on_every_path(|path| {
        let command = path.throng("-c 1 --streams 2 -n 8 -R 50 --body-file").arg(&file);
        let (run, counts) = Habits::default().load(command);
        run.all_ok(8).within("bytes.read", 24e6..24.1e6).within("bytes.written", 24e6..24.1e6);
        assert_eq!(counts.body_bytes.load(SeqCst), 24_000_000);
    });
}

#[test]
fn a_server_without_http2_is_a_clear_error() {
    on_every_path(|path| {
        let server = Server::always(Response::status(400).then_close());
        path.throng("--http2 -n 5").arg(server.url()).run().refuses("does not speak HTTP/2");
    });
}

#[test]
fn a_download_goes_on_past_the_streams_window() {
    let folder = Folder::new();
    let file = folder.write("body", vec![7; 20_000_000]);
    on_every_path(|path| {
        let (run, _) = Habits::default().load(path.throng("-c 1 -n 1 --body-file").arg(&file));
        run.all_ok(1).within("bytes.read", 20e6..20.1e6);
    });
}

#[test]
fn an_upload_goes_on_after_an_early_reply_unless_that_turns_it_down() {
    let folder = Folder::new();
    let file = folder.write("body", noise(1_000_000));
    on_every_path(|path| {
        for (status, written) in [(200, 3e6..3.1e6), (413, 0.0..1e6)] {
            let habits = Habits { answers_early: Some(status), ..Habits::default() };
            let (run, counts) = habits.load(path.throng("-c 1 -n 3 --body-file").arg(&file));
            run.has(&[(&format!("status.{status}"), 3)]).within("bytes.written", written);
            assert_eq!(counts.connections.load(SeqCst), 1);
        }
    });
}

#[test]
fn a_head_arrives_whole_without_the_headers_of_http1() {
    // The long one needs CONTINUATION frames, and the others do not all fit in the table.
    let (long, large) = ("~".repeat(40_000), "v".repeat(1500));
    let sent = [("X-Long", &long), ("A", &large), ("B", &large), ("C", &large)];
    on_every_path(|path| {
        let command = path.throng("-c 1 -n 4 -m PUT --body abc -H Host:shop.test -H Keep-Alive:5");
        let headers =
            sent.iter().flat_map(|(name, value)| ["-H".into(), format!("{name}: {value}")]);
        let (run, counts) = Habits::default().load(command.args(headers));
        run.all_ok(4);
        assert_eq!(counts.body_bytes.load(SeqCst), 12);
        for head in counts.heads.lock().unwrap().iter() {
            assert_eq!(format!("{} {}", head.method, head.uri), "PUT http://shop.test/");
            assert!(sent.iter().all(|(name, value)| head.headers[*name] == **value));
            assert!(["host", "keep-alive"].iter().all(|name| !head.headers.contains_key(*name)));
        }
    });
}

const CHUNKED: &str = r#"
local number = 0
function request()
    number = number + 1
    return "POST /" .. number .. " HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n"
        .. "2\r\nab\r\n3;x=y\r\ncde\r\n0\r\n\r\n"
end
function response(status, headers, body) assert(body == "abcde", body) end
"#;

#[test]
fn a_scripts_chunked_body_is_sent_decoded() {
    let folder = Folder::new();
    let script = folder.write("chunked.lua", CHUNKED);
    on_every_path(|path| {
        let command = path.throng("-t 1 -c 1 --streams 4 -n 300 -s").arg(&script);
        let (run, counts) = Habits::default().load(command);
        run.all_ok(300);
        let heads = counts.heads.lock().unwrap();
        let paths: std::collections::HashSet<_> =
            heads.iter().map(|head| head.uri.path()).collect();
        assert_eq!((paths.len(), counts.body_bytes.load(SeqCst)), (300, 1500));
    });
}

#[test]
fn hyper_frames_a_scripts_chunked_body_once() {
    let folder = Folder::new();
    let script = folder.write("chunked.lua", CHUNKED.split("function response").next().unwrap());
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let command = throng("--client hyper -t 1 -c 1 -n 1 -s").arg(&script);
    let _running = command.arg(listener.local_addr().unwrap().to_string()).spawn();
    let (mut socket, mut request) = (BufReader::new(listener.accept().unwrap().0), String::new());
    while !request.ends_with("\r\n0\r\n\r\n") {
        assert!(socket.read_line(&mut request).unwrap() > 0, "{request}");
    }
    assert!(request.ends_with("chunked\r\n\r\n5\r\nabcde\r\n0\r\n\r\n"), "{request}");
}

#[test]
fn http1_sends_json_in_a_query_and_reads_a_grpc_status() {
    on_every_path(|path| {
        let server = Server::always(Response::raw(
            "HTTP/1.1 200 OK\r\nGrpc-Status: 5\r\nContent-Length: 0\r\n\r\n",
        ));
        let run = path.throng("-c 1 -n 3").arg(server.url() + r#"?f={"a":1}"#).json();
        run.has(&[("status.200", 3), ("requests.ok", 0)]);
        let sent = if path.client == "hyper" { "/?f={%22a%22:1}" } else { r#"/?f={"a":1}"# };
        assert_eq!(server.seen().requests[0].path(), sent);
    });
}

#[test]
fn streams_share_their_connections_limit_on_requests() {
    on_every_path(|path| {
        let command = path.throng("-c 1 --streams 10 -n 60 --requests-per-connection 4");
        let (run, counts) = Habits { delay: ms(5), ..Habits::default() }.load(command);
        run.all_ok(60).has(&[("connections.opened", 15), ("requests.resent", 0)]);
        assert_eq!(counts.connections.load(SeqCst), 15);
    });
}

#[test]
fn a_stages_level_counts_connections_with_all_their_streams() {
    on_every_path(|path| {
        let command = path.throng("--streams 3 --stage 0s:2 --stage 1s:2");
        let (run, counts) = Habits { delay: ms(50), ..Habits::default() }.load(command);
        run.has(&[("intervals.0.users", 6), ("requests.failed", 0)]);
        assert_eq!(counts.connections.load(SeqCst), 2);
    });
}

#[test]
fn samples_show_an_exchange() {
    on_every_path(|path| {
        let folder = Folder::new();
        let file = folder.path("samples.txt");
        let command = path.throng("-n 1 -H X-Key:opensesame --samples").arg(&file);
        Habits { answers_early: Some(503), ..Habits::default() }.load(command).0.exits(3);
        let text = std::fs::read_to_string(file).unwrap();
        assert!(text.contains("> X-Key: REDACTED") && text.contains("< 503"), "{text}");
    });
}
