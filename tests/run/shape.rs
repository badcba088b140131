//! Stages, several addresses, limited connections, and the time to the first byte.

use std::time::Duration;

use crate::support::*;

const HEAD: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n";

#[test]
fn the_first_byte_is_timed_apart_from_the_last() {
    on_every_path(|path| {
        let late_body = Response::raw(HEAD).then_wait(Duration::from_millis(600)).then_send("ok");
        let server = Server::always(late_body.after(Duration::from_millis(50)));
        let command = path.throng("-n 2 -c 2 --require ttfb.p50<5s");
        let run = command.args(["--require", "ttfb.max<1ms", &server.url()]).json();
        run.exits(3).within("ttfb_ms.min", 50.0..).within("latency_ms.min", 650.0..);
        assert!(run.figure("ttfb_ms.min") < run.figure("latency_ms.min"));
        run.is("requirements.0.passed", true).is("requirements.1.passed", false);
    });
}

#[test]
fn a_request_that_times_out_keeps_its_first_byte_or_enters_at_its_age() {
    on_every_path(|path| {
        let server = Server::start(|request| match request.number {
            0 => Response::raw(HEAD).then_hang(),
            _ => Response::nothing().then_hang(),
        });
        let run = path.throng("-n 2 -c 1 -T 700ms").arg(server.url()).json();
        run.has(&[("errors.timeout", 2), ("histograms.ttfb_ns.count", 2)]);
        run.within("ttfb_ms.max", 700.0..);
        assert!(run.figure("ttfb_ms.min") < run.figure("latency_ms.min"));
    });
}

#[test]
fn a_connection_carries_no_more_than_its_share_of_requests() {
    on_every_path(|path| {
        let server = Server::always(Response::ok());
        let run = path.throng("-n 10 -c 1 --requests-per-connection 3").arg(server.url()).json();
        run.all_ok(10).has(&[("connections.opened", 4), ("requests.resent", 0)]);
        let turns = Vec::from_iter(server.seen().requests.iter().map(|request| request.turn));
        assert_eq!(turns, [0, 1, 2, 0, 1, 2, 0, 1, 2, 0]);
    });
    let server = Server::always(Response::ok());
    let command = throng("-n 12 -c 1 --pipeline 4 --requests-per-connection 3");
    command.arg(server.url()).json().all_ok(12);
    assert_eq!(server.seen().connections, 4);
}

#[test]
fn connections_are_spread_over_every_address_and_a_bad_one_shows() {
    on_every_path(|path| {
        let servers = [200, 200, 503].map(|status| Server::always(Response::status(status)));
        let flags = servers.iter().map(|server| format!("--connect-to={}", server.address()));
        let run = path.throng("-c 6 -n 6 http://app.test/").args(flags).json();
        for (server, ok) in servers.iter().zip([2, 2, 0]) {
            let figures = &run.json["addresses"][server.address().to_string()]["requests"];
            assert_eq!((server.seen().connections, server.seen().requests.len()), (2, 2));
            assert_eq!((&figures["completed"], &figures["ok"]), (&2.into(), &ok.into()));
        }
    });
}

#[test]
fn a_dead_address_keeps_its_share_unless_connections_are_too_few() {
    let (dead, server) = (Port::reserve(), Server::always(Response::ok()));
    let command =
        |flags| throng(flags).arg(format!("--connect-to={},{}", dead.address(), server.address()));
    let run = command("-t 1 -c 4 -n 4 http://app.test/").json();
    run.has(&[("requests.ok", 2), ("errors.connect", 2)]);
    assert_eq!(run.json["addresses"][dead.address().to_string()]["errors"]["connect"], 2);
    let run = command("-c 4 -d 1s http://app.test/").run();
    run.prints(&dead.address().to_string()).says(&format!("{} answered nothing", dead.address()));
    command("-c 1 -n 4 http://app.test/").json().all_ok(4);
}

#[test]
fn stages_are_saved_printed_and_charted() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let (saved, page) = (folder.path("run.json"), folder.path("run.html"));
    let command = throng("--stage 500ms:40/s --stage 500ms:40/s -o").args([&saved, "-o", &page]);
    let run = command.arg(server.url()).json();
    assert_eq!(run.count("requests.started") + run.count("requests.unsent"), 30);
    run.is("stages.1.stage", "500ms:40/s").is("stages.1.start_s", 0.5).is("plan.duration_s", 1.0);
    throng("report").arg(&saved).run().prints("500ms:40/s");
    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.contains("a stage begins") && page.contains("--stage 500ms:40/s"));
    assert!(!page.contains(" -R "));
}

#[test]
fn stages_refuse_what_they_set_themselves() {
    for (flags, message) in [
        ("--stage 1s:5 -c 7", "drop -c"),
        ("--stage 1s:5 -d 3s", "drop -d"),
        ("--stage 1s:5/s -R 5", "drop -R"),
        ("--stage 1s:5/s --stage 1s:5", "mixes users and rates"),
        ("--stage 1s:0", "above 0"),
        ("--stage 0s:5", "from 1ms"),
        ("--stage 30s", "30s:200"),
    ] {
        throng(flags).arg("127.0.0.1:9").run().refuses(message);
    }
}

#[test]
fn shards_share_the_stages_and_the_addresses_and_merge_their_figures() {
    let (servers, folder) = ([(); 2].map(|()| Server::always(Response::ok())), Folder::new());
    let files = ["0/2", "1/2"].map(|shard| {
        let file = folder.path(&format!("{}.json", &shard[..1]));
        let routes = servers.iter().map(|server| format!("--connect-to={}", server.address()));
        let command = throng("-c 4 --stage 500ms:40/s --stage 500ms:40/s http://app.test/");
        command.args(routes).args(["--shard", shard, "-o", &file]).run().exits(0);
        file
    });
    let run = throng("merge").args(files).json();
    let sum = |key| ["0", "1"].map(|it| run.count(&format!("stages.{it}.requests.{key}")));
    assert_eq!(sum("started").into_iter().chain(sum("unsent")).sum::<u64>(), 30);
    for server in &servers {
        let started = &run.json["addresses"][server.address().to_string()]["requests"]["started"];
        assert_eq!(started, server.seen().requests.len());
    }
}
