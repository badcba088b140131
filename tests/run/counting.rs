//! How many requests and connections there are, and what each is counted as.

use crate::support::*;

#[test]
fn the_server_sees_exactly_n_requests() {
    on_every_path(|path| {
        for (requests, connections) in [(100, 30), (3, 10), (1, 1), (1001, 7)] {
            let server = Server::always(Response::ok());
            let flags = format!("-n {requests} -c {connections}");
            let run = path.throng(&flags).arg(server.url()).json();
            let seen = server.seen();
            run.all_ok(requests).has(&seen.bytes()).has(&[("status.200", requests)]);
            assert_eq!(seen.requests.len() as u64, requests);
        }
    });
}

#[test]
fn connections_are_not_rounded_to_threads() {
    on_every_path(|path| {
        for (flags, threads, connections) in [("-t8 -c15", 8, 15), ("-t8 -c3", 3, 3)] {
            let server = Server::always(Response::ok().after(ms(5)));
            let run = path.throng(flags).args(["-n", "90", &server.url()]).json();
            run.all_ok(90).has(&[
                ("plan.threads", threads),
                ("connections.opened", connections),
                ("connections.served", connections),
            ]);
            assert_eq!(server.seen().connections, connections);
        }
    });
}

#[test]
fn error_pages_are_completed_but_not_ok() {
    on_every_path(|path| {
        let server = Server::always(Response::status(502));
        let run = path.throng("-n 40").arg(server.url()).json();
        run.exits(3).warns("error_responses").is("ok_per_sec", 0.0);
        run.has(&[("requests.ok", 0), ("status.502", 40), ("requests.failed", 0)]);
    });
}

#[test]
fn ok_is_a_status_below_400_and_rates_follow_from_counts() {
    on_every_path(|path| {
        let statuses = [200, 302, 399, 400, 500];
        let server = Server::start(move |request| Response::status(statuses[request.number % 5]));
        let run = path.throng("-n 50").arg(server.url()).json();
        run.exits(0).has(&[("requests.ok", 30), ("status.302", 10), ("status.400", 10)]);
        for (rate, count) in [("requests_per_sec", 50.0), ("ok_per_sec", 30.0)] {
            let expected = count / run.figure("elapsed_s");
            run.within(rate, expected * 0.999..expected * 1.001);
        }
    });
}

#[test]
fn a_healthy_run_has_no_warning_about_the_server() {
    on_every_path(|path| {
        let server = Server::always(Response::ok().after(ms(10)));
        let run = path.throng("-d 1.2s -c 4").arg(server.url()).json();
        run.exits(0).is("interrupted", false).is("intervals.1.start_s", 1.0);
        // On a busy machine it is true that throng waited for a core.
        let is_about_machine = |line: &str| line.starts_with("warning[generator_");
        assert!(run.stderr.lines().all(is_about_machine), "{run}");
    });
}

#[test]
fn the_soft_limit_on_files_is_raised() {
    on_every_path(|path| {
        let server = Server::always(Response::ok());
        let run = path.throng("-c 200 -n 400").arg(server.url()).ulimit("-Sn 64").json();
        run.all_ok(400).has(&[("connections.opened", 200), ("connections.served", 200)]);
        assert_eq!(server.seen().connections, 200);
    });
}

#[test]
fn a_hard_limit_on_files_is_named_before_any_load() {
    let server = Server::always(Response::ok());
    throng("-c 200 -n 400").arg(server.url()).ulimit("-n 64").run().refuses("ulimit");
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn a_small_backlog_causes_no_error() {
    on_every_path(|path| {
        let options = ServerOptions { backlog: Some(8), ..Default::default() };
        let server = options.start(|_| Response::ok());
        let run = path.throng("-c 150 -n 300").arg(server.url()).json();
        run.all_ok(300).has(&[("connections.served", 150)]);
        assert_eq!(server.seen().requests.len(), 300);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_files_is_not_blamed_on_the_server() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    on_every_path(|path| {
        let server = Server::always(Response::ok().after(ms(5)));
        let running = path.throng("-d 1.5s -c 2 --no-keepalive --json").arg(server.url()).spawn();
        server.await_requests(4);
        let none_left = Rlimit { current: Some(3), maximum: Some(3) };
        prlimit(Pid::from_raw(running.pid() as i32), Resource::Nofile, none_left).unwrap();
        let run = running.wait();
        run.has(&[("errors.causes.out_of_files", run.count("requests.failed"))]);
        assert_eq!(run.warnings(), ["client_limit"], "{run}");
    });
}

#[test]
fn a_generator_that_is_the_limit_says_so() {
    // Tiny chunks cost the client far more than the server, whatever the machine.
    let head = Response::raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
    let server = Server::always(head.then_repeat("1\r\nx\r\n".repeat(100_000), ms(0)));
    // A moment in which other work starves both sides proves nothing.
    wait_until("a run is generator_bound", || {
        throng("-d 500ms -T 500ms -c 1")
            .arg(server.url())
            .json()
            .warnings()
            .contains(&"generator_bound")
    });
}
