//! `throng search`.

use throng::results::{Limit, SearchResult, WarningCode};
use throng::study::{Search, search};
use throng::{Plan, RunResult, Stop};

use crate::simulator::*;
use crate::support::{Folder, Response, Server, ms};
use crate::{pool, throng};

fn simulate_search(mut server: impl FnMut(&Plan, f64) -> RunResult) -> SearchResult {
    let mut base = Plan::new("server.invalid").unwrap();
    base.requirements = vec!["p99<50ms".parse().unwrap()];
    let mut runner = Simulator(|plan: &Plan| Ok(server(plan, plan.rate.unwrap().start())));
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
fn a_step_that_fails_while_throng_is_paused_is_made_again_at_once() {
    let mut is_paused = true;
    let result =
        simulate_search(|plan, rate| match rate > 300.0 && std::mem::take(&mut is_paused) {
            true => warned(answered(plan, 200, rate, 900.0), WarningCode::GeneratorPaused),
            false => answered(plan, 200, rate, if rate > 5000.0 { 900.0 } else { 20.0 }),
        });
    assert_finds(&result, 5000.0);
    assert_eq!([result.steps[1].rate, result.steps[2].rate], [400.0; 2]);
}

#[test]
fn an_outage_fails_a_step_whose_figures_pass() {
    let result = simulate_search(|plan, rate| match answered(plan, 200, rate, 1.0) {
        run if rate > 700.0 => warned(run, WarningCode::Outage),
        run => run,
    });
    assert_finds(&result, 700.0);
    assert_eq!(result.steps[2].failures, ["the server had an outage"]);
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
fn eight_workers_at_20ms_are_not_found_to_take_far_over_400_a_second() {
    let (server, folder) = (pool(8, ms(20)), Folder::new());
    let command = throng("search -d 1s -R 10..600 --require p50<9s -o").arg(folder.path("s.json"));
    let found = command.arg(server.url()).json();
    found.exits(0).is("kind", "search").is("confirmed", true).within("max_rate", 10.0..500.0);
    throng("report").arg(folder.path("s.json")).run().exits(0).prints("meets p50<9s up to");
}

#[test]
fn users_are_added_for_the_time_that_they_think() {
    let (server, folder) = (Server::always(Response::ok()), Folder::new());
    let scenario = folder.write("s.toml", "[[step]]\npath = '/'\nthink = '500ms'");
    let command = throng("search -d 2s -R 60..61 --require p50<9s --scenario")
        .args([&scenario, &server.url()]);
    command.json().exits(0).is("max_rate", 61.0).is("limited_by", "range");
}

#[test]
#[ignore = "takes two minutes"]
fn slow_pools_are_found_to_within_five_percent_under_default_flags() {
    let find = |workers: usize, each_ms: u64, requirement: &str| {
        let (server, capacity) =
            (pool(workers, ms(each_ms)), workers as f64 * 1e3 / each_ms as f64);
        // The test runner's time limit is shorter than such a search.
        let output = std::process::Command::new(env!("CARGO_BIN_EXE_throng"))
            .args(["search", "--json", "--require", requirement, &server.url()])
            .output();
        let result: SearchResult = serde_json::from_slice(&output.unwrap().stdout).unwrap();
        println!("{workers} x {each_ms} ms: {:?}", result.max_rate);
        assert!((result.max_rate.unwrap() / capacity - 1.0).abs() <= 0.05, "{:?}", result.steps);
        assert!(result.confirmed && result.limited_by == Some(Limit::Server));
    };
    let pools = [(4, 1000, "p99<2s"), (1, 200, "p99<5s"), (4, 500, "p99<5s"), (10, 1000, "p99<5s")];
    std::thread::scope(|scope| {
        for (workers, each_ms, requirement) in pools {
            scope.spawn(move || find(workers, each_ms, requirement));
        }
    });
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
    assert!((80..128).contains(&json["runs"][0]["plan"]["connections"].as_u64().unwrap()));
}
