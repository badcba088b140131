//! `throng search`.

use throng::results::{Limit, RequirementCheck, SearchResult, WarningCode};
use throng::study::{Search, search};
use throng::{Plan, RunResult, Stop};

use crate::simulator::*;
use crate::support::{Folder, Response, Server, ms};
use crate::{pool, throng};

fn simulate_search(mut server: impl FnMut(&Plan, f64) -> RunResult) -> SearchResult {
    let mut base = Plan::new("server.invalid").unwrap();
    base.requirements = vec!["p99<50ms".parse().unwrap()];
    let mut runner = Simulator(|plan: &Plan| {
        let mut run = server(plan, plan.rate.unwrap().start());
        let (measured, requirement) = (run.latency_ms.p99, "p99<50ms".into());
        let passed = measured < Some(50.0);
        run.requirements =
            vec![RequirementCheck { requirement, measured, unit: "ms".into(), passed }];
        Ok(run)
    });
    search(&Search::new(base), &mut runner, &Stop::default(), &mut |_, _| {}).unwrap()
}

#[track_caller]
fn assert_finds(result: &SearchResult, capacity: f64) {
    let found = result.max_rate.unwrap();
    assert!(found <= capacity && found * 1.05 >= capacity, "{capacity}: {:?}", result.steps);
    let last = result.steps.last().unwrap();
    assert!(result.confirmed && last.passed && last.rate == found);
}

#[test]
fn any_capacity_is_found_to_within_five_percent() {
    for capacity in [1.5, 37.0, 100.0, 400.0, 12_345.0, 3e6] {
        let result = simulate_search(|plan, rate| {
            answered(plan, 200, rate.min(capacity), if rate > capacity { 900.0 } else { 20.0 })
        });
        assert_finds(&result, capacity);
        assert!(result.steps.len() <= 16 && result.limited_by == Some(Limit::Server));
    }
}

#[test]
fn quick_errors_and_a_missed_rate_fail_a_step() {
    assert_finds(
        &simulate_search(|plan, rate| {
            answered(plan, if rate > 700.0 { 502 } else { 200 }, rate, 1.0)
        }),
        700.0,
    );
    let held_back = simulate_search(|plan, rate| match answered(plan, 200, rate, 1.0) {
        run if rate > 700.0 => {
            warned(warned(run, WarningCode::RateMissed), WarningCode::GeneratorBound)
        }
        run => run,
    });
    assert_finds(&held_back, 700.0);
    let document = throng::results::Document::Search(held_back.into());
    let text = throng::render::document(&document, Default::default()).unwrap();
    assert!(text.contains("throng was the limit"), "{text}");
}

#[test]
fn slow_replies_on_too_few_connections_are_not_the_servers_limit() {
    // In 10 s, 16 connections at 2.2 s start 5 requests each, and the last ones do not end.
    let held_back = simulate_search(|plan, rate| {
        let mut plan = plan.clone();
        plan.connections = 16;
        let mut run = answered(&plan, 200, rate.min(6.4), 2200.0);
        run.latency_ms.p99 = Some(0.0);
        if rate <= 7.0 {
            return run;
        }
        (run.requests.started, run.requests.unfinished) = (80, 16);
        warned(run, WarningCode::RateMissed)
    });
    assert_eq!(held_back.limited_by, Some(Limit::Connections));
}

#[test]
fn steps_last_twenty_response_times_of_a_slow_server() {
    for (latency_ms, seconds) in [(20.0, 5.0), (2200.0, 44.0)] {
        let result = simulate_search(|plan, rate| {
            let mut run = answered(plan, 200, rate, latency_ms);
            run.latency_ms.p99 = Some(if rate > 300.0 { 900.0 } else { 0.0 });
            run
        });
        assert_eq!(result.runs.last().unwrap().plan.duration_s, Some(seconds));
    }
}

#[test]
fn a_lucky_pass_is_caught_by_the_last_run() {
    let mut is_lucky = true;
    let result = simulate_search(|plan, rate| {
        let passes = rate <= 300.0 || std::mem::take(&mut is_lucky);
        answered(plan, 200, rate, if passes { 20.0 } else { 900.0 })
    });
    assert_finds(&result, 300.0);
}

#[test]
fn eight_workers_at_20ms_take_400_a_second() {
    let (server, folder) = (pool(8, ms(20)), Folder::new());
    let command =
        throng("search -d 1s -R 300..600 --require p50<60ms -o").arg(folder.path("s.json"));
    let found = command.arg(server.url()).json();
    found.exits(0).is("kind", "search").is("confirmed", true).within("max_rate", 300.0..450.0);
    throng("report").arg(folder.path("s.json")).run().exits(0).prints("meets p50<60ms up to");
}

#[test]
fn it_says_when_nothing_passes() {
    let server = Server::always(Response::status(503));
    let command = throng("search -d 200ms -R 20..100 --require p99<1s").arg(server.url());
    command.clone().run().exits(3).prints("No rate passes");
    assert!(command.json().get("max_rate").is_null());
}

#[test]
fn what_cannot_be_searched_is_refused_before_any_request() {
    let server = Server::always(Response::ok());
    for (flags, message) in [
        ("", "add --require"),
        ("--require rps>5", "-R LOW..HIGH"),
        ("-n 5 --require p99<1s", "-d"),
    ] {
        throng(&format!("search {flags}")).arg(server.url()).run().refuses(message);
    }
    assert_eq!(server.seen().connections, 0);
}

#[test]
fn a_search_that_made_no_step_replaces_no_file() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let file = folder.write("s.json", "earlier");
    let running = throng("search -d 50s --require p99<1s -o").args([&file, &server.url()]).spawn();
    server.await_requests(5);
    running.signal(rustix::process::Signal::INT);
    running.wait().exits(130);
    assert_eq!(folder.read("s.json"), "earlier");
}

#[test]
fn the_connections_that_it_picks_fit_the_limit_on_open_files() {
    let server = Server::always(Response::ok());
    let search = format!(
        "ulimit -n 128; exec '{}' search -m POST -d 300ms -R 500..501 --require 'p50<5s' --json {}",
        env!("CARGO_BIN_EXE_throng"),
        server.url()
    );
    let found = crate::support::program("sh").args(["-c", &search]).run();
    let json: serde_json::Value = serde_json::from_str(&found.stdout).expect(&found.stderr);
    assert_eq!(json["runs"][0]["plan"]["connections"], 96);
}
