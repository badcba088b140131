//! A script with throng's own flags.

use rustls::version::TLS13;

use crate::support::*;
use crate::{Script, hello, paths};

const COUNTER: &str = "local count = -1
    function request() count = count + 1; return wrk.format('POST', '/' .. count, nil, 'x') end
    function response(status, _, body) assert(status == 200 and body == 'hello') end";
const PIPELINE: &str = "function request() return wrk.format():rep(4) end";

#[test]
fn a_rate_a_count_tls_requirements_and_a_file_together() {
    let authority = Authority::new();
    let tls = Some(authority.issue("127.0.0.1").server_config(&TLS13, None));
    on_both_drivers(|path| {
        let script = Script::new(COUNTER);
        for (requirement, code) in [("errors<1%", 0), ("rps>1000", 3)] {
            let options = ServerOptions { tls: tls.clone(), ..Default::default() };
            let (server, file) = (options.start(|_| Response::ok()), script.0.path("run.json"));
            let command = path.throng("-R100 -n21 -c1 --require").args([requirement, "-o", &file]);
            let run = script.on(&server, command.args(["--cacert", &authority.root.cert])).json();
            let seen = server.seen();
            run.exits(code).has(&[("requests.ok", 21)]).has(&seen.bytes());
            run.within("elapsed_s", 0.2..).is("tls.verified", true);
            assert_eq!(paths(&seen), (1..=21).map(|n| format!("/{n}")).collect::<Vec<_>>());
            assert_eq!(script.0.read("run.json"), run.stdout);
        }
    });
}

#[test]
fn pipelined_requests_count_one_by_one_towards_a_rate() {
    let script = Script::new(PIPELINE);
    on_both_drivers(|path| {
        for (flag, samples) in [("", 24), ("-B", 6)] {
            let run = script.on(&hello(), path.throng(&format!("-R100 -n24 -c1 {flag}"))).json();
            run.all_ok(24).within("elapsed_s", 0.2..);
            run.has(&[("histograms.latency_ns.count", samples)]);
        }
    });
}

#[test]
fn the_request_flags_fill_the_wrk_table() {
    let script = Script::new("function request() return wrk.format(nil, '/own') end");
    on_every_path(|path| {
        let server = hello();
        let command = path.throng("-n3 -c1 -m PUT --body text --no-keepalive -s");
        let url = format!("http://ann:pw@{}/", server.address());
        command.args([script.path(), url]).json().all_ok(3);
        let seen = server.seen();
        let request = &seen.requests[2];
        assert_eq!(
            (request.method(), request.path(), &*request.body),
            ("PUT", "/own", &b"text"[..])
        );
        assert_eq!(
            (request.header("Authorization"), seen.connections),
            (Some("Basic YW5uOnB3"), 3)
        );
    });
}

/// Answers each request on one HTTP/2 connection with 201, and gives their methods and paths.
async fn serve_http2(listener: tokio::net::TcpListener) -> Vec<String> {
    let mut connection = h2::server::handshake(listener.accept().await.unwrap().0).await.unwrap();
    let mut seen = Vec::new();
    while let Some(Ok((request, mut respond))) = connection.accept().await {
        seen.push(format!("{} {}", request.method(), request.uri().path()));
        let head = http::Response::builder().status(201).header("X-Kind", "two").body(()).unwrap();
        let mut body = respond.send_response(head, false).unwrap();
        body.send_data(bytes::Bytes::from("hello"), true).unwrap();
    }
    seen
}

#[test]
fn http2_carries_a_scripts_requests_and_responses() {
    let script = Script::new(
        "local count = -1
        function request() count = count + 1; return wrk.format('DELETE', '/' .. count) end
        function response(status, headers, body) print(status, headers['x-kind'], body) end",
    );
    on_both_drivers(|path| {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let server = runtime.spawn(serve_http2(listener));
        let command = path.throng("--http2 --streams 2 -c1 -n4 -s").args([script.path(), address]);
        command.json().all_ok(4).says(&"201\ttwo\thello\n".repeat(4));
        let mut seen = runtime.block_on(server).unwrap();
        seen.sort();
        assert_eq!(seen, ["DELETE /1", "DELETE /2", "DELETE /3", "DELETE /4"]);
    });
}

#[test]
fn what_cannot_combine_is_refused_before_any_connection() {
    let server = hello();
    for (code, flags, message) in [
        (COUNTER, "--pipeline 2", "--pipeline does not combine with -s"),
        (COUNTER, "--scenario steps.toml", "--scenario"),
        (COUNTER, "--urls urls.txt", "--urls"),
        (COUNTER, "--client hyper", "drop --client hyper"),
        (PIPELINE, "--http2", "script.lua:1: request() pipelines"),
        (PIPELINE, "--client hyper", "script.lua:1: request() pipelines"),
        (PIPELINE, "--no-keepalive", "script.lua:1: request() pipelines"),
        (r"function request() return 'GET / HTTP/1.1\r\n\r\n' end", "--http2", "Host"),
    ] {
        Script::new(code).on(&server, throng(flags).arg("-n1")).run().refuses(message);
    }
    assert_eq!(server.seen().connections, 0);
}
