//! Servers that refuse, die, hang or break the protocol.

use serde_json::Value;

use crate::support::*;

#[test]
fn nothing_listening_is_exit_1_at_once() {
    on_every_path(|path| {
        let port = Port::reserve();
        path.throng("-d 1h").arg(port.address().to_string()).run().refuses("refused");
    });
}

#[test]
fn a_server_that_dies_gives_a_full_run_without_spinning() {
    on_every_path(|path| {
        let mut server = Server::always(Response::ok().after(ms(10)));
        let running = path.throng("-d 2s -c 4 --json").arg(server.url()).spawn();
        server.await_requests(20);
        server.stop();
        let run = running.wait();
        run.exits(0).is("aborted", false).warns("failed_requests");
        run.within("errors.causes.refused", 4.0..1000.0).within("generator.cpu_s", ..0.5);
    });
}

#[test]
fn the_load_resumes_when_the_server_is_back() {
    on_every_path(|path| {
        let mut server = Server::always(Response::ok().after(ms(10)));
        let running = path.throng("-d 2s -c 2 --json").arg(server.url()).spawn();
        server.await_requests(4);
        server.stop();
        std::thread::sleep(ms(200));
        server.listen();
        running.wait().within("errors.connect", 1.0..).within("intervals.1.ok", 1.0..);
    });
}

#[test]
fn a_timeout_enters_the_latency_at_its_age() {
    let stalls = [
        Response::nothing().then_hang(),
        Response::raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            .then_repeat("1\r\nx\r\n", ms(10)),
        Response::raw("HTTP/1.1 200 OK\r\n\r\n").then_repeat(noise(40_000), ms(10)),
    ];
    on_every_path(|path| {
        for stall in &stalls {
            let server = Server::always(stall.clone());
            let run = path.throng("-n 4 -c 2 -T 250ms").arg(server.url()).json();
            run.exits(3).has(&[("errors.timeout", 4)]).warns("stalled_requests");
            run.within("latency_ms.min", 249.0..);
            assert_eq!(server.seen().requests.len(), 4);
        }
    });
}

/// Each of six requests is sent once and fails with `cause`.
fn fails_with(cause: &str, responses: &[Response]) {
    on_every_path(|path| {
        for response in responses {
            let server = Server::always(response.clone());
            let run = path.throng("-n 6 -c 2").arg(server.url()).json();
            run.exits(3).has(&[("errors.read", 6), (&format!("errors.causes.{cause}"), 6)]);
            run.is("latency_ms.max", Value::Null).warns("failed_requests");
            assert_eq!(server.seen().requests.len(), 6);
        }
    });
}

#[test]
fn a_close_in_place_of_an_answer_is_a_read_error() {
    fails_with("closed", &[Response::nothing().then_close()]);
}

#[test]
fn a_reset_in_place_of_an_answer_is_a_read_error() {
    fails_with("reset", &[Response::nothing().then_reset()]);
}

#[test]
fn a_reply_cut_short_is_a_read_error() {
    let large = format!("HTTP/1.1 200 OK\r\nContent-Length: 900000\r\n\r\n{}", "x".repeat(899_999));
    let replies = [
        "HTTP/1.1 200 OK\r\nContent-Le",
        "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhello",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n",
        &large,
    ];
    fails_with("cut_short", &replies.map(|reply| Response::raw(reply).then_close()));
}

#[test]
fn a_malformed_reply_is_a_read_error() {
    let replies = [
        "SSH-2.0-OpenSSH_9.2\r\n",
        "HTTP/1.1 200 OK\r\nContent-Length: five\r\n\r\nhello",
        "HTTP/1.1 200 OK\r\nContent-Length: 5\r\nContent-Length: 6\r\n\r\nhello!",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    ];
    fails_with("malformed", &replies.map(Response::raw));
}

/// A reply whose head has `count` fields.
fn with_fields(count: usize) -> Response {
    Response::new(200, &vec!["X-Filler: 1"; count - 1], "")
}

/// A reply whose head is `length` bytes long.
fn with_head_of(length: usize) -> Response {
    let head =
        |filler: &str| format!("HTTP/1.1 200 OK\r\nContent-Length: 0\r\nX: {filler}\r\n\r\n");
    Response::raw(head(&"x".repeat(length - head("").len())))
}

#[test]
fn a_head_past_the_limits_is_a_read_error() {
    fails_with("head_too_large", &[with_fields(1001), with_head_of((256 << 10) + 1)]);
}

#[test]
fn a_head_at_the_limits_is_accepted() {
    on_every_path(|path| {
        for response in [with_fields(1000), with_head_of(256 << 10)] {
            let server = Server::always(response);
            path.throng("-n 3 -c 1").arg(server.url()).json().all_ok(3);
        }
    });
}

#[test]
fn a_close_on_a_reused_connection_is_not_retried() {
    on_every_path(|path| {
        let server = Server::start(|request| match request.turn {
            0 => Response::ok(),
            _ => Response::nothing().then_close(),
        });
        let run = path.throng("-n 20 -c 1").arg(server.url()).json();
        run.has(&[("requests.ok", 10), ("errors.read", 10), ("requests.resent", 0)]);
        assert_eq!(server.seen().requests.len(), 20);
    });
}

#[test]
fn a_reply_after_its_timeout_answers_no_later_request() {
    on_every_path(|path| {
        let server = Server::start(|request| match request.number {
            0 | 2 => Response::status(500).after(ms(600)),
            _ => Response::ok().after(ms(100)),
        });
        let run = path.throng("-n 6 -c 1 -T 500ms").arg(server.url()).json();
        run.has(&[("errors.timeout", 2), ("requests.completed", 4), ("status.200", 4)]);
    });
}

#[test]
fn a_stray_line_break_before_a_close_is_no_reason_to_resend() {
    on_every_path(|path| {
        let server = Server::start(|request| match request.turn {
            0 => Response::ok(),
            _ => Response::raw("\r\n").then_close(),
        });
        let run = path.throng("-n 10 -c 1 -m POST").arg(server.url()).json();
        run.has(&[("requests.ok", 5), ("errors.read", 5), ("requests.resent", 0)]);
        assert_eq!(server.seen().requests.len(), 10);
    });
}

#[test]
fn an_upload_that_is_turned_down_does_not_hold_its_connection() {
    on_every_path(|path| {
        let folder = Folder::new();
        let body = folder.write("body", vec![0; 20 << 20]);
        let early = ServerOptions { answers_early: true, ..Default::default() };
        let server = early.start(|_| Response::status(413).then_wait(ms(600_000)));
        let run = path.throng("-n 2 -c 1 -T 10m --body-file").arg(body).arg(server.url()).json();
        run.has(&[("status.413", 2)]);
    });
}

#[test]
fn a_count_that_overruns_its_schedule_misses_the_rate() {
    let slow = Server::always(Response::ok().after(ms(100)));
    throng("-n 20 -R 100 -c 2 -d 30s").arg(slow.url()).json().warns("rate_missed");
}
