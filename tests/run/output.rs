//! The text, the files, and how a run ends.

use regex::Regex;
use rustix::process::Signal;

use crate::support::*;

/// Of every four requests, one gets a 500 and one no answer.
fn mixed_server() -> Server {
    Server::start(|request| match request.number % 4 {
        0 => Response::status(500),
        1 => Response::nothing().then_close(),
        _ => Response::ok().after(ms(2)),
    })
}

#[track_caller]
fn assert_lines(run: &Outcome, patterns: &[&str]) {
    assert_eq!(run.stdout.lines().count(), patterns.len(), "{run}");
    for (line, pattern) in run.stdout.lines().zip(patterns) {
        let matches = Regex::new(&format!("^{pattern}$")).unwrap().is_match(line);
        assert!(matches, "{line:?} is not {pattern:?}\n{run}");
    }
}

#[test]
fn the_summary_has_the_lines_and_columns_of_wrk() {
    let mut lines = vec![
        r"Running 1s test @ http://127\.0\.0\.1:\d+/",
        "  2 threads and 4 connections",
        r"  Thread Stats   Avg      Stdev     Max   \+/- Stdev",
        r"    Latency   [ \d]{3}\.\d\d(us|ms|s )[ \d]{5}\.\d\d(us|ms|s )[ \d]{4}\.\d\d(us|ms|s )[ \d]{5}\.\d\d%",
        r"    Req/Sec   [ \d]{3}\.\d\d[ k] [ \d]{5}\.\d\d[ k] [ \d]{4}\.\d\d[ k] [ \d]{5}\.\d\d%",
        r"  \d+ requests in 1\.\d\ds, \d+\.\d\d[KM]?B read",
        r"Requests/sec: [ \d]{6}\.\d\d",
        r"Transfer/sec: [ \d.KM]{10}B",
    ];
    let server = Server::always(Response::ok().after(ms(5)));
    assert_lines(throng("-t2 -c4 -d1s").arg(server.url()).run().exits(0), &lines);

    let errors = [
        r"  Socket errors: connect 0, read \d+, write 0, timeout 0",
        r"  Non-2xx or 3xx responses: \d+",
    ];
    let ranks = [50, 75, 90, 99].map(|rank| format!(r"     {rank}%[ \d]{{5}}\.\d\d(us|ms|s )"));
    lines.splice(6..6, errors);
    lines.splice(5..5, ["  Latency Distribution"].into_iter().chain(ranks.iter().map(|r| &**r)));
    let server = mixed_server();
    assert_lines(&throng("-t2 -c4 -d1s --latency").arg(server.url()).run(), &lines);
}

#[test]
fn a_saved_run_prints_as_it_did_live() {
    for load in ["-n 40", "-R 200 -d 300ms"] {
        let (server, folder) = (mixed_server(), Folder::new());
        let (json, text) = (folder.path("run.json"), folder.path("run.txt"));
        let live = throng(load).args(["-L", "--details", "-o", &json, "-o", &text, &server.url()]);
        let live = live.run();
        let saved = throng("report -L --details").arg(&json).run();
        assert_eq!((&saved.exits(0).stdout, &saved.stderr), (&live.stdout, &live.stderr));
        assert_eq!(folder.read("run.txt"), live.stdout);
        assert_eq!(throng("report").arg(&json).json().stdout, folder.read("run.json"));
    }
}

#[test]
fn an_output_file_is_whole_or_untouched() {
    let (server, folder) = (Server::always(Response::ok().after(ms(5))), Folder::new());
    let saving = throng("-c 1 --label mine -o").arg(folder.write("run.json", "earlier"));

    let killed = saving.clone().args(["-d50s", &server.url()]).spawn();
    server.await_requests(2);
    drop(killed);
    let port = Port::reserve();
    saving.clone().arg(port.address().to_string()).run().exits(1);
    assert_eq!(folder.read("run.json"), "earlier");

    let run = saving.args(["-n3", &server.url()]).json();
    assert_eq!(folder.read("run.json"), run.all_ok(3).is("label", "mine").stdout);
    assert_eq!(folder.names(), ["run.json"]);
}

#[test]
fn a_signal_gives_the_report_for_the_time_that_ran() {
    on_every_path(|path| {
        for (signal, code) in [(Signal::HUP, 129), (Signal::INT, 130), (Signal::TERM, 143)] {
            let (server, folder) = (Server::always(Response::ok().after(ms(5))), Folder::new());
            let command = path.throng("-d 1h -c 2 --json -o").arg(folder.path("run.json"));
            let running = command.arg(server.url()).hearing_hang_up().spawn();
            server.await_requests(10);
            running.signal(signal);
            let run = running.wait();
            run.exits(code).is("interrupted", true);
            run.has(&[("requests.started", server.seen().requests.len() as u64)]);
            run.has(&[("requests.failed", 0)]).within("requests.ok", 8.0..);
            assert_eq!(folder.read("run.json"), run.stdout);
        }
    });
}

#[test]
fn a_second_hang_up_loses_no_result() {
    let server = Server::always(Response::nothing().then_hang());
    let running = throng("-n 1 -T 50s --json").arg(server.url()).hearing_hang_up().spawn();
    server.await_requests(1);
    running.signal(Signal::HUP);
    std::thread::sleep(ms(400));
    running.signal(Signal::HUP);
    running.wait().exits(129).has(&[("requests.unfinished", 1)]);
}

#[test]
fn under_nohup_a_closed_terminal_ends_nothing() {
    let server = Server::always(Response::ok().after(ms(5)));
    let running = throng("-d 50s -c 1 --json").arg(server.url()).under(&["nohup"]).spawn();
    server.await_requests(1);
    running.signal(Signal::HUP);
    server.await_requests(50);
    running.signal(Signal::TERM);
    running.wait().exits(143);
}

#[test]
fn ctrl_c_does_not_wait_for_a_server_that_hangs() {
    on_every_path(|path| {
        let server = Server::always(Response::nothing().then_hang());
        let running = path.throng("-n 2 -c 2 -T 10m").arg(server.url()).spawn();
        server.await_requests(2);
        running.signal(Signal::INT);
        running.wait().exits(130).prints("0 requests in").says("interrupted");
    });
}

#[test]
fn a_full_pipe_that_was_left_non_blocking_gets_the_whole_result() {
    use std::io::{Read, Write};
    let server = Server::always(Response::ok());
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    while writer.write(b" ").is_ok() {}
    let mut child = (std::process::Command::new(env!("CARGO_BIN_EXE_throng")))
        .args(["-n5", "--json", &server.url()])
        .stdout(writer)
        .spawn()
        .unwrap();
    server.await_requests(5);
    std::thread::sleep(ms(300));
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(serde_json::from_str::<serde_json::Value>(&text).unwrap()["requests"]["ok"], 5);
}

#[test]
fn help_starts_with_examples() {
    let run = throng("--help").run();
    let place = |text| run.exits(0).prints(text).stdout.find(text);
    assert!(place("Examples:") < place("--connections"));
    throng("--version").run().exits(0).prints(env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_demo_server_can_be_loaded() {
    let demo = throng("demo --serve").spawn();
    let url = demo.first_line();
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");
    on_every_path(|path| _ = path.throng("-n 100").arg(&url).json().all_ok(100));
    demo.signal(Signal::TERM);
    demo.wait().exits(143);
}

#[test]
fn completions_and_the_man_page_know_the_flags_and_commands() {
    let script = throng("completions bash").run();
    assert!(
        !script.exits(0).prints("--body-file").prints("sweep").stdout.contains("cluster-shard")
    );
    throng("completions zsh").run().exits(0).prints("throng-command-$line[1]");
    throng("man")
        .run()
        .exits(0)
        .prints(".TH throng 1")
        .prints(".SH SYNOPSIS")
        .prints(".SH THRONG SWEEP")
        .prints("-c, --connections")
        .prints("--repeats");
}
