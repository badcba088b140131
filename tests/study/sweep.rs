//! `throng sweep` and `throng demo` against real sockets.

use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Command, Folder, Outcome, Port, Response, Server, ms};
use crate::{pool, saved_json, throng};

fn sweep(flags: &str, servers: &[&Server]) -> Command {
    let targets =
        servers.iter().zip('a'..).map(|(server, name)| format!("{name}={}", server.url()));
    throng(&format!("sweep {flags}")).args(targets)
}

fn is_marked(study: &Outcome, point: usize, code: &str) -> bool {
    let warnings = study.get(&format!("points.{point}.warnings")).as_array().unwrap();
    warnings.iter().any(|warning| warning["code"] == code)
}

#[test]
fn each_level_is_held_against_the_baseline_and_no_pool_exceeds_its_capacity() {
    let study =
        sweep("-c 2,8,32 -n 64 --warmup 0 --repeats 1", &[&pool(8, ms(20)), &pool(16, ms(20))])
            .json();
    study.exits(0).is("kind", "study").is("points.0.verdict", "baseline");
    study
        .within("targets.0.peak_ok_per_sec", ..=400.0)
        .within("targets.1.peak_ok_per_sec", ..=800.0);
    let rate = |point: usize| study.figure(&format!("points.{point}.ok_per_sec.mean"));
    for (point, connections) in [(1, 2), (3, 8), (5, 32)] {
        let ratio = rate(point) / rate(point - 1);
        study.has(&[(&format!("points.{point}.connections"), connections)]);
        study.within(&format!("points.{point}.ratio.value"), ratio * 0.999..ratio * 1.001);
    }
}

#[test]
fn quick_502s_never_win() {
    let slow = Server::always(Response::ok().after(ms(10)));
    let study =
        sweep("-c 2 -n 20 --warmup 0", &[&slow, &Server::always(Response::status(502))]).json();
    study
        .exits(0)
        .is("points.1.verdict", "slower")
        .has(&[("targets.1.first_errors", 2), ("points.1.errors", 60)]);
    study.says("warning[error_responses]: b at 2 connections");
}

#[test]
fn connections_that_were_never_served_mark_the_point() {
    // Connection 0 is the probe's.
    let server = Server::start(|request| match request.connection {
        3..=8 => Response::nothing().then_hang(),
        _ => Response::ok().after(ms(5)),
    });
    let study = sweep("-c 8 -d 500ms --warmup 0 --repeats 1", &[&server]).json();
    study.has(&[("runs.0.connections.served", 2)]).within("points.0.latency_ms.max", 1000.0..);
    assert!(is_marked(&study, 0, "unserved_connections"), "{study}");
}

#[test]
fn a_backlog_is_gone_before_the_next_run() {
    // Each run leaves 30 abandoned requests: more than a second of work.
    let server = pool(1, ms(50));
    let study = sweep("-c 30 -n 30 -T 400ms --warmup 0 --repeats 2", &[&server]).json();
    study.within("runs.0.errors.timeout", 15.0..).within("runs.1.requests.ok", 1.0..);
}

#[test]
fn keepalive_from_only_one_target_is_pointed_out() {
    let closing = Server::always(Response::new(200, &["Connection: close"], "").then_close());
    let study =
        sweep("-c 2 -n 40 --warmup 0 --repeats 1", &[&Server::always(Response::ok()), &closing])
            .json();
    study.warns("unequal_keepalive");
    assert!(
        is_marked(&study, 1, "unequal_keepalive") && !is_marked(&study, 0, "unequal_keepalive")
    );
}

/// It dies during its first run.
fn sweep_in_which_b_dies(flags: &str) -> Outcome {
    let (steady, mut dying) = (pool(4, ms(5)), pool(4, ms(5)));
    let command = sweep(&format!("-c 1,2 -d 400ms --repeats 1 {flags}"), &[&steady, &dying]);
    let running = std::thread::spawn(|| saved_json(command));
    dying.await_requests(5);
    dying.stop();
    running.join().unwrap()
}

#[test]
fn a_target_that_dies_does_not_end_the_study() {
    let study = sweep_in_which_b_dies("");
    study
        .exits(0)
        .is("points.3.ok_per_sec.mean", Value::Null)
        .within("points.2.ok_per_sec.mean", 1.0..);
    assert!(is_marked(&study, 3, "target_died"), "{study}");
}

#[test]
fn a_run_that_died_fails_every_requirement() {
    let study = sweep_in_which_b_dies("--require p50<9s");
    // The first was under way, and has figures that would pass.
    study.exits(3).says("FAIL: p50<9s (a run died) for b at 1 connection");
    study.says("FAIL: p50<9s (a run died) for b at 2 connections");
}

#[test]
fn no_command_replaces_an_input_with_its_report() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let data = folder.write("users.csv", "name\nann\n");
    let steps = "[data.users]\nfile = 'users.csv'\n[[step]]\npath = '/{{ users.name }}'";
    let (scenario, script) = (folder.write("s.toml", steps), folder.write("s.lua", ""));
    let study = folder.write(
        "study.toml",
        format!(
            "[[target]]\nname = 'a'\nurl = '{}'\n[[case]]\nname = 'c'\nscenario = 's.toml'",
            server.url()
        ),
    );
    throng("sweep --study").args([&study, "-o", &data]).run().refuses("also an input");
    for command in ["", "sweep", "search --require p99<1s", "cluster --engine mpi --shards 2"] {
        let flags = ["--scenario", &scenario, "-o", &data, &server.url()];
        throng(command).args(flags).run().refuses("also an input");
        let flags = ["-s", &script, "-o", &data, &server.url(), "--", &data];
        throng(command).args(flags).run().refuses("also an input");
    }
    for command in ["sweep", "search --require p99<1s", "cluster"] {
        let flags = ["--engine=mpi", "--shards=2", "--bring", &data, "-o", &data, &server.url()];
        throng(command).args(flags).run().refuses("also an input");
    }
}

#[test]
fn a_killed_sweep_resumes_and_is_never_overwritten() {
    let (server, folder) = (pool(4, ms(5)), Folder::new());
    let file = folder.path("study.json");
    let command = |flags| sweep(flags, &[&server]).args(["-c", "1,2", "-o", &file]);
    let mut running = command("-d 300ms").spawn();
    running.await_ready(|| std::fs::exists(&file).unwrap());
    running.signal(Signal::KILL);
    running.wait();
    let saved = throng("report").arg(&file).json();
    saved.is("interrupted", true).within("points.0.ok_per_sec.mean", 1.0..);

    command("-d 300ms").run().refuses("add --resume");
    command("-d 200ms --resume").run().refuses("other settings");
    let resumed = command("-d 300ms --resume").json();
    resumed.exits(0).is("interrupted", false).has(&[("points.0.runs", 3), ("points.1.runs", 3)]);
    assert_eq!(resumed.get("runs.0"), saved.get("runs.0"));
    assert_eq!(folder.read("study.json"), resumed.stdout);
    command("-d 300ms --resume --require p50<1ms").run().exits(3).says("FAIL: p50<1ms");
}

#[test]
fn without_an_output_file_runs_are_saved_in_the_state_folder() {
    let (server, state) = (pool(4, ms(5)), Folder::new());
    let command = |flags| sweep(flags, &[&server]).env("XDG_STATE_HOME", &state.path(""));
    let saved = || std::fs::read_dir(state.path("throng")).into_iter().flatten().flatten();
    let mut running = command("-d 400ms --json").spawn();
    running.await_ready(|| saved().any(|file| file.path().extension().is_some()));
    running.signal(Signal::INT);
    let first = running.wait();
    first.exits(130).says("--resume");
    assert_eq!(command("-d 400ms --resume").json().get("runs.0"), first.get("runs.0"));
    assert_eq!(saved().count(), 0);
}

#[test]
fn requirements_hold_for_every_run_and_rates_are_levels() {
    let study =
        sweep("-R 50,100 -d 200ms --repeats 1 --require p50<5ms", &[&pool(9, ms(10))]).json();
    study.exits(3).says("FAIL: p50<5ms").is("points.1.rate", 100.0).is("targets.0.knee", 100.0);
}

#[test]
fn a_dry_run_and_bad_input_send_nothing() {
    let server = Server::always(Response::ok());
    for (flags, length) in [("", "at most 3m 36s"), ("-d 10s", "18 runs, about 3m 36s")] {
        let flags = format!("-c 10,100,1k --dry-run {flags}");
        sweep(&flags, &[&server, &server]).run().exits(0).prints(length);
    }
    for (flags, message) in [
        ("-R 1..9", "not a ramp"),
        ("--stage 1s:5", "--stage is for one run"),
        ("-c 1,0", "-c is out of range"),
        ("--repeats 0", "--repeats"),
        ("--repeats 1G", "100000 runs"),
        ("--price x=1", "no target has that name"),
        ("a=other.invalid", "two targets are named a"),
    ] {
        sweep(flags, &[&server]).run().refuses(message);
    }
    assert_eq!(server.seen().connections, 0);
    let closed = Port::reserve();
    sweep("", &[&server]).arg(format!("typo={}", closed.address())).run().refuses("target typo");
    assert_eq!(server.seen().requests.len(), 1, "only the probe");
}

#[test]
fn a_level_beyond_the_limit_on_open_files_is_refused_before_the_first() {
    let server = Server::always(Response::ok());
    sweep("-c 2,500", &[&server]).ulimit("-n 100").run().refuses("-c 500 needs");
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn a_rows_warning_says_which_run_it_counts() {
    let server = Server::always(Response::status(503));
    let study = sweep("-c 1 -n 5 --repeats 2 --warmup 0", &[&server]).json();
    study.has(&[("points.0.errors", 10)]).says("in 2 of 2 runs; in the first, 5 of 5 responses");
}

#[test]
fn without_a_state_folder_it_says_that_runs_are_not_saved() {
    let server = Server::always(Response::ok());
    let study = sweep("-c 1 -n 1 --repeats 1", &[&server]).env("XDG_STATE_HOME", "/dev/null").run();
    study.exits(0).says("no state folder to save runs in");
}

#[test]
fn the_demo_is_a_sweep_that_fits_the_screen() {
    throng("demo --dry-run --json").run().within("length_s", ..25.0);
    let demo = throng("demo -c 4,32 -d 300ms --repeats 2").run();
    demo.exits(0).prints("pool peaks at").prints("async peaks at");
    assert!(demo.stdout.lines().all(|line| line.chars().count() <= 100), "{demo}");
}
