//! `-R` and `--warmup` on real timers. When each request leaves is tested in `src/engine/tests`.

use crate::support::*;

#[test]
fn the_server_sees_the_rate_that_is_reported() {
    on_every_path(|path| {
        let server = Server::always(Response::ok());
        let run = path.throng("-R 200 -d 2s -c 50").arg(server.url()).json();
        run.exits(0).is("ok_per_sec", run.figure("requests.ok") / 2.0);
        run.has(&[("requests.started", server.seen().requests.len() as u64)]);
        run.has(&[("requests.unsent", 400 - run.count("requests.started"))]);
        // A pacer that spins would use both seconds.
        run.within("generator.cpu_s", ..0.6);
    });
}

#[test]
fn a_rate_may_be_a_fraction() {
    let server = Server::always(Response::ok());
    let run = throng("-R 2.5 -n 3").arg(server.url()).json();
    run.all_ok(3).is("plan.rate", 2.5).is("scheduled_s", 1.2);
}

#[test]
fn a_server_that_closes_idle_connections_causes_no_error() {
    on_every_path(|path| {
        let options = ServerOptions { idle_timeout: Some(ms(100)), ..Default::default() };
        let server = options.start(|_| Response::ok());
        let run = path.throng("-R 3 -c 2 -n 4").arg(server.url()).json();
        run.all_ok(4).within("connections.opened", 3.0..);
        assert_eq!(server.seen().requests.len(), 4);
    });
}

#[test]
fn the_warmup_is_absent_from_every_figure() {
    const REPLY: &str = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
    on_every_path(|path| {
        for load in ["-n 20", "-n 20 -R 40"] {
            // The second of these is still in flight when the warm-up ends.
            let server = Server::start(|request| match request.number {
                0 => Response::new(503, &[], noise(50_000)).after(ms(20)),
                1 => Response::new(503, &[], noise(50_000)).after(ms(900)),
                _ => Response::raw(REPLY).after(ms(5)),
            });
            let run = path.throng(load).args(["--warmup=600ms", "-c2", &server.url()]).json();
            let seen = server.seen();
            run.all_ok(20).has(&[
                ("status.200", 20),
                ("bytes.read", 20 * REPLY.len() as u64),
                ("bytes.written", 20 * seen.requests[0].head.len() as u64),
                ("histograms.latency_ns.count", 20),
            ]);
            assert!(seen.requests.len() > 22 && seen.connections == 2, "{run}");
        }
    });
}

#[test]
fn a_rate_counts_each_pipelined_request() {
    on_both_drivers(|path| {
        let server = Server::always(Response::ok());
        let run = path.throng("-R 100 --pipeline 5 -n 50").arg(server.url()).json();
        run.all_ok(50).is("scheduled_s", 0.5).within("elapsed_s", 0.44..);
    });
}
