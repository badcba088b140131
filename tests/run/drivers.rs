//! Which driver runs, and that the kernel's late work never reaches the wrong connection.

use crate::support::*;

#[test]
fn the_result_names_the_driver_that_ran() {
    let server = Server::always(Response::ok());
    let with = |io: &str| throng("-n 5 --io").args([io, &server.url()]).json();
    with("portable").all_ok(5).is("generator.io", "portable");
    let (auto, uring) = (with("auto"), with("uring"));
    if auto.all_ok(5).get("generator.io") == "uring" {
        uring.all_ok(5).is("generator.io", "uring");
    } else {
        uring.refuses("--io auto");
    }
}

/// Bytes of an abandoned reply would be a malformed head on any other connection.
#[test]
fn timeouts_amid_data_leave_other_requests_alone() {
    on_every_path(|path| {
        let server = Server::start(|request| match request.number % 8 {
            0 => Response::raw("HTTP/1.1 500 No\r\n\r\n").then_repeat(noise(30_000), ms(2)),
            1 => Response::raw("HTTP/1.1 500 No\r\nTransfer-Encoding: chunked\r\n\r\n")
                .then_repeat("3\r\nbad\r\n", ms(2)),
            _ => Response::ok(),
        });
        let run = path.throng("-n 160 -c 10 -t 1 -T 150ms").arg(server.url()).json();
        run.has(&[("errors.timeout", run.count("requests.failed"))]);
        run.has(&[("status.200", run.count("requests.completed"))]);
        run.within("errors.timeout", 40.0..).within("status.200", 1.0..=120.0);
    });
}

#[test]
fn a_run_ends_while_data_flows_both_ways() {
    let folder = Folder::new();
    let file = folder.write("body", vec![0; 12 << 20]);
    on_every_path(|path| {
        let options = ServerOptions { answers_early: true, ..Default::default() };
        let endless = Response::raw("HTTP/1.1 200 OK\r\n\r\n").then_repeat(noise(30_000), ms(5));
        let server = options.start(move |_| endless.clone());
        let run = path.throng("-d 300ms -c 3 --body-file").args([&file, &server.url()]).json();
        run.exits(3).has(&[("requests.started", 3), ("requests.unfinished", 3)]);
    });
}

#[test]
fn more_replies_at_once_than_there_are_buffers() {
    on_both_drivers(|path| {
        let reply = Response::chunked(&noise(40_000), 1000);
        // They all go out at the same moment.
        let server =
            Server::start(move |request| reply.clone().after(ms(300).saturating_sub(request.at)));
        let run = path.throng("-n 800 -c 400 -t 1").arg(server.url()).json();
        run.all_ok(800).has(&server.seen().bytes());
    });
}

#[test]
fn the_part_of_a_large_body_that_came_is_counted() {
    const HEAD: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2000000\r\n\r\n";
    let start = Response::raw(HEAD).then_wait(ms(50)).then_send([b'x'; 30_000]);
    let stalling = start.then_wait(ms(50)).then_send([b'x'; 20_000]).then_hang();
    on_every_path(|path| {
        let (server, each) = (Server::always(stalling.clone()), HEAD.len() as u64 + 50_000);
        let at_the_deadline = path.throng("-c 2 -d 2s").arg(server.url()).json();
        at_the_deadline.has(&[("bytes.read", 2 * each), ("intervals.0.bytes.read", 2 * each)]);
        let timed_out = path.throng("-c 2 -n 4 -T 700ms").arg(server.url()).json();
        timed_out.has(&[("errors.timeout", 4), ("bytes.read", 4 * each)]);
    });
}
