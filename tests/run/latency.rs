//! No sample is invented, and no slow one is dropped.

use crate::support::*;

#[test]
fn one_reply_in_ten_taking_three_seconds_is_the_p99() {
    on_every_path(|path| {
        let server = Server::start(|request| {
            Response::ok().after(ms(if request.number % 10 == 0 { 3000 } else { 0 }))
        });
        let run = path.throng("-n 50 -c 25").arg(server.url()).json();
        run.all_ok(50).within("latency_ms.p99", 2995.0..5000.0).within("latency_ms.p75", ..1000.0);
    });
}

#[test]
fn one_pause_is_one_sample() {
    on_every_path(|path| {
        let server = Server::start(|request| {
            Response::ok().after(ms(if request.number == 30 { 300 } else { 5 }))
        });
        let run = path.throng("-n 100 -c 1").arg(server.url()).json();
        run.all_ok(100).within("latency_ms.max", 299.0..2000.0).within("latency_ms.min", 4.99..);
        // On one connection the samples lie end to end, so they cannot add up to more than the run.
        let most = run.figure("elapsed_s") * 1000.0 / 100.0;
        run.within("latency_ms.mean", 7.9..most * 1.01);
    });
}

#[test]
fn latency_runs_to_the_last_byte() {
    on_every_path(|path| {
        let head = Response::raw("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\na");
        let server = Server::always(head.then_wait(ms(100)).then_send("b"));
        path.throng("-n 4 -c 2").arg(server.url()).json().within("latency_ms.min", 99.0..);
    });
}

#[test]
fn one_hung_connection_shows() {
    on_every_path(|path| {
        let server = Server::start(|request| match request.number {
            0 => Response::nothing().then_hang(),
            _ => Response::ok().after(ms(10)),
        });
        let run = path.throng("-d 1s -c 5").arg(server.url()).json();
        run.exits(0).has(&[("connections.served", 4), ("requests.failed", 0)]);
        run.within("latency_ms.max", 1500.0..).warns("stalled_requests");
        run.within("elapsed_s", 1.0..1.1).warns("unserved_connections");
    });
}

#[test]
fn connections_that_are_never_served_show() {
    on_every_path(|path| {
        let server = Server::start(|request| match request.connection {
            ..10 => Response::ok().after(ms(20)),
            _ => Response::nothing().then_hang(),
        });
        let run = path.throng("-d 1s -c 50").arg(server.url()).json();
        run.has(&[("connections.requested", 50), ("connections.served", 10)]);
        run.within("latency_ms.p99", 1000.0..).warns("unserved_connections");
        run.says("40 of 50 connections").says("the 10 that got one");
    });
}

#[test]
fn a_warm_up_leaves_no_backlog_in_the_measured_time() {
    on_both_drivers(|path| {
        let one_worker = std::sync::Mutex::new(());
        let server = Server::start(move |_| {
            let _busy = one_worker.lock();
            std::thread::sleep(ms(20));
            Response::ok()
        });
        // The warm-up's backlog alone is 800 ms of work, more than all of the measured time.
        let run = path.throng("-c 40 --warmup 200ms -d 600ms").arg(server.url()).json();
        run.exits(0).within("requests.ok", 5.0..=30.0);
    });
}

#[test]
fn a_request_that_hangs_from_the_warm_up_is_not_hidden() {
    on_both_drivers(|path| {
        let server = Server::start(|request| match request.number {
            0 => Response::nothing().then_hang(),
            _ => Response::ok().after(ms(5)),
        });
        let run = path.throng("-c 3 -R 50 --warmup 200ms -d 2s").arg(server.url()).json();
        run.has(&[("connections.served", 2), ("connections.starved", 1)]);
        run.warns("unserved_connections").within("stalls.longest_held_ms", 1900.0..);
        let server = Server::start(|request| match request.number {
            0 => Response::nothing().then_hang(),
            _ => Response::ok(),
        });
        let run = path.throng("-c 3 -R 50 --warmup 200ms -n 20 -T 20s").arg(server.url()).json();
        run.has(&[("requests.ok", 20)]).within("elapsed_s", ..10.0);
    });
}

#[test]
fn connections_that_starve_in_the_warm_up_enter_the_latency_after_it() {
    on_both_drivers(|path| {
        let server = Server::start(|request| match request.connection {
            0 => Response::ok().after(ms(5)),
            _ => Response::nothing().then_hang(),
        });
        let run = path.throng("-c 3 --warmup 200ms -d 1s").arg(server.url()).json();
        run.has(&[("connections.starved", 2)]).within("latency_ms.max", 1500.0..);
    });
}
