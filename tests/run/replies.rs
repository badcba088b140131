//! Every way in which a good reply can end.

use crate::support::*;

/// Twelve requests on two connections are ok, with these reconnects and the server's byte counts.
fn completes(path: Path, flags: &str, response: Response, opened: u64) {
    let server = Server::always(response);
    let run = path.throng(flags).args(["-n12", "-c2", &server.url()]).json();
    let seen = server.seen();
    run.all_ok(12).has(&[("connections.opened", opened)]).has(&seen.bytes());
    assert_eq!((seen.connections, seen.requests.len()), (opened, 12), "{run}");
}

#[test]
fn a_close_that_either_side_announces_is_a_reconnect() {
    on_every_path(|path| {
        for response in [
            Response::raw("HTTP/1.1 200 OK\r\n\r\nuntil the close"),
            Response::raw("HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nhi"),
            Response::new(200, &["Connection: close"], "hi"),
        ] {
            completes(path, "", response.then_close(), 12);
        }
        for flags in ["--no-keepalive", "-H connection:close"] {
            completes(path, flags, Response::ok(), 12);
        }
    });
}

#[test]
fn replies_without_a_body_keep_the_connection() {
    on_every_path(|path| {
        for (flags, reply) in [
            ("-m HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n"),
            ("-m HEAD", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"),
            ("", "HTTP/1.1 204 No Content\r\n\r\n"),
            ("", "HTTP/1.1 304 Not Modified\r\nContent-Length: 500\r\n\r\n"),
            ("-k", "HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: 0\r\n\r\n"),
        ] {
            completes(path, flags, Response::raw(reply), 2);
        }
    });
}

#[test]
fn an_interim_reply_is_not_the_answer() {
    on_every_path(|path| {
        let hints = Response::raw("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n");
        let answer = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi";
        completes(path, "", hints.then_wait(ms(5)).then_send(answer), 2);
    });
}

#[test]
fn a_reply_may_come_byte_by_byte() {
    let reply =
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;a\r\nhi\r\n0\r\nA: b\r\n\r\n";
    let trickle = reply
        .iter()
        .fold(Response::nothing(), |so_far, byte| so_far.then_wait(ms(1)).then_send([*byte]));
    on_every_path(|path| completes(path, "", trickle.clone(), 2));
}

#[test]
fn large_bodies_have_exact_byte_counts() {
    for size in [16_000, 16_383, 16_384, 16_385, 17_472, 34_000, 65_536, 1_000_003, 3 << 20] {
        let body = noise(size);
        let until_close = Response::raw([b"HTTP/1.1 200 OK\r\n\r\n", &body[..]].concat());
        let framings = [
            (Response::new(200, &[], &body), 2),
            (Response::chunked(&body, 4001), 2),
            (Response::chunked(&body, 50_000), 2),
            (until_close.then_close(), 12),
        ];
        on_every_path(|path| {
            for (response, opened) in &framings {
                completes(path, "", response.clone(), *opened);
            }
        });
    }
}

#[test]
fn large_and_small_replies_share_a_connection() {
    on_every_path(|path| {
        let server = Server::start(|request| {
            let size = [0, 300_000, 13, 16_384, 1, 70_000, 900][request.number % 7];
            Response::new(200, &[], vec![b'x'; size])
        });
        let run = path.throng("-n 210 -c 3").arg(server.url()).json();
        run.all_ok(210).has(&[("connections.opened", 3)]).has(&server.seen().bytes());
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_body_takes_no_memory() {
    on_every_path(|path| {
        let megabyte = Response::raw(vec![b'x'; 1 << 20]);
        let head =
            Response::raw(format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", 128 << 20));
        let huge = (0..128).fold(head, |so_far, _| so_far.followed_by(&megabyte));
        let server = Server::start(move |request| match request.number {
            0 => huge.clone(),
            _ => Response::nothing().then_hang(),
        });
        let running = path.throng("-n 2 -c 1").arg(server.url()).spawn();
        server.await_requests(2);
        let footprint = Footprint::of(running.pid());
        assert!(footprint.peak_kib < 64 << 10, "{footprint:?}");
    });
}
