//! Requests written together.

use crate::support::*;

#[test]
fn n_is_exact_when_it_is_no_multiple_of_the_depth() {
    on_both_drivers(|path| {
        for (flags, count) in
            [("--pipeline 16 -c 3", 100), ("--pipeline 16", 5), ("--pipeline 500 -c 2", 2001)]
        {
            let server = Server::always(Response::ok());
            let run = path.throng(flags).args([format!("-n{count}"), server.url()]).json();
            let seen = server.seen();
            run.all_ok(count).has(&seen.bytes());
            assert_eq!(seen.requests.len() as u64, count);
        }
    });
}

#[test]
fn each_reply_has_its_own_latency() {
    on_both_drivers(|path| {
        let server = Server::always(Response::ok().after(ms(200)));
        let run = path.throng("--pipeline 4 -n 4 -c 1").arg(server.url()).json();
        run.all_ok(4).within("latency_ms.min", 199.0..).within("latency_ms.max", 799.0..);
        // A reply is timed even if the rest of its batch never comes.
        let server = Server::start(|request| match request.number {
            0 => Response::ok(),
            _ => Response::nothing().then_hang(),
        });
        let run = path.throng("--pipeline 2 -n 2 -c 1 -T 1s").arg(server.url()).json();
        run.has(&[("requests.ok", 1), ("errors.timeout", 1), ("histograms.latency_ns.count", 2)]);
        run.is("latency_ms.min", run.figure("stalls.slowest_completed_ms"));
    });
}

#[test]
fn requests_after_an_announced_close_are_resent() {
    on_both_drivers(|path| {
        let server = Server::start(|request| match request.turn {
            2 => Response::new(200, &["Connection: close"], "bye").then_close(),
            _ => Response::ok(),
        });
        let run = path.throng("--pipeline 8 -n 8 -c 1").arg(server.url()).json();
        run.all_ok(8).has(&[("requests.resent", 5 + 2), ("connections.opened", 3)]);
        assert_eq!(server.seen().requests.len(), 8);
    });
}

#[test]
fn requests_after_an_unannounced_close_fail() {
    on_both_drivers(|path| {
        let server = Server::start(|request| match request.turn {
            2 => Response::ok().then_close(),
            _ => Response::ok(),
        });
        let run = path.throng("--pipeline 8 -n 16 -c 1").arg(server.url()).json();
        run.has(&[("requests.ok", 6), ("errors.read", 10), ("requests.resent", 0)]);
    });
}

#[test]
fn large_batches_in_both_directions_do_not_deadlock() {
    let (folder, body) = (Folder::new(), noise(400_000));
    let file = folder.write("body", &body);
    on_both_drivers(|path| {
        let server = Server::start(|request| Response::new(200, &[], &request.body));
        let run = path.throng("--pipeline 32 -n 64 -c 1 --body-file").args([&file, &server.url()]);
        let (run, seen) = (run.json(), server.seen());
        run.all_ok(64).has(&seen.bytes());
        assert_eq!(seen.requests.iter().filter(|request| request.body == body).count(), 64);
    });
}
