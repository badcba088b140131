//! No sample is invented, and no slow one is dropped.

use crate::support::*;

#[test]
fn one_reply_in_ten_taking_three_seconds_is_the_p99() {
    on_every_path(|path| {
        let server = Server::start(|request| {
            Response::ok().after(ms(if request.number % 10 == 0 { 3000 } else { 0 }))
        });
        let run = path.throng("-n 50 -c 25").arg(server.url()).json();
        run.all_ok(50)
            .within("latency_ms.p99", 2995.0..)
            .has(&[("histograms.latency_ns.count", 50)]);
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
