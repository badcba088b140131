//! A gate passes only if the load was sent and the server was there, and blame goes where it is due.

use rustix::process::Signal;

use crate::support::*;

/// Every figure meets these, so only a void run fails them.
fn gated(flags: &str, server: &Server) -> Command {
    throng("--json --require p50<1m --require errors<=100%")
        .args(flags.split(' '))
        .arg(server.url())
}

#[test]
fn a_server_that_freezes_fails_the_gate() {
    for flags in ["-c 4 -d 3s", "-c 4 -d 3s -R 100"] {
        let server = Server::start(|request| match request.number {
            ..20 => Response::ok(),
            _ => Response::nothing().then_hang(),
        });
        let run = gated(flags, &server).run();
        run.exits(3).warns("outage").has(&[("requests.ok", 20), ("requests.unfinished", 4)]);
        run.is("requirements.1.voided_by", "the server had an outage");
    }
}

#[test]
fn a_server_that_is_killed_fails_the_gate() {
    let mut server = Server::always(Response::ok());
    let running = gated("-c 4 -d 4s", &server).spawn();
    server.await_requests(20);
    server.stop();
    let run = running.wait();
    run.exits(3).warns("outage").within("errors.connect", 1.0..);
    run.is("requirements.1.voided_by", "the server had an outage");
}

#[test]
fn quick_error_pages_fail_the_implied_limit() {
    let server =
        Server::start(|request| Response::status([200, 503, 503, 503][request.number % 4]));
    let run = throng("-n 100 --require p99<1m").arg(server.url()).json();
    run.exits(3).says("pass: p99<1m").says("FAIL: errors<1% (implied").has(&[("status.503", 75)]);
    run.is("requirements.1.implied", true).is("requirements.1.measured", 75.0);
}

#[test]
fn a_stopped_throng_is_named_and_is_no_outage() {
    for flags in ["-c 2 -d 3s", "-c 2 -d 3s -R 50"] {
        let server = Server::always(Response::ok().after(ms(5)));
        let running = gated(flags, &server).spawn();
        server.await_requests(5);
        running.signal(Signal::STOP);
        std::thread::sleep(ms(1500));
        running.signal(Signal::CONT);
        let run = running.wait();
        run.warns("generator_paused").within("generator.workers.0.longest_pause_s", 1.2..);
        assert!(!run.warnings().contains(&"outage"), "{run}");
    }
}

#[test]
fn a_script_that_blocks_is_named() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let script = folder
        .write("block.lua", "function request() os.execute('sleep 0.15') return wrk.format() end");
    let run = throng("-n 4 -c 2 -t 1 -s").args([script, server.url()]).json();
    run.all_ok(4).warns("generator_paused").says("keep the script's functions from blocking");
}

#[test]
fn a_stuck_script_ends_a_run_that_only_a_count_would_end() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    // throng checks the first request and does not send it.
    let script = folder.write(
        "stuck.lua",
        "local calls = 0
        function request()
          calls = calls + 1
          while calls > 6 do os.execute('sleep 0.1') end
          return wrk.format()
        end",
    );
    let run = throng("-n 100 -c 1 -s").args([script, server.url()]).json();
    run.exits(1).says("a function did not return").is("aborted", true);
    assert_eq!(server.seen().requests.len(), 5);
}
