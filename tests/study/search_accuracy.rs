//! How close `throng search` comes on simulated servers whose limit is known.

use std::time::Duration;

use throng::plan::Arrivals;
use throng::results::{Document, Limit, SearchResult};
use throng::study::{Search, search};
use throng::{Plan, Stop};

use crate::queueing::{Pool, Simulation, Times};
use crate::support::Folder;

const LOOSE: &str = "p99<25s";

fn requiring(requirement: &str) -> Search {
    let mut base = Plan::new("server.invalid").unwrap();
    base.requirements = vec![requirement.parse().unwrap()];
    Search::new(base)
}

/// Users who think for a second after each request, which the probe says nothing about.
fn thinking(pool: Pool, mut search: Search) -> (Pool, Search) {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/study/thinking.toml");
    search.base.source.scenario = Some(file.into());
    (Pool { think_s: 1.0, probe_skips_queue: true, ..pool }, search)
}

fn simulate(pool: Pool, wanted: &Search, seed: u64) -> (SearchResult, Simulation) {
    let mut simulation = Simulation::new(pool, seed);
    (search(wanted, &mut simulation, &Stop::default(), &mut |_, _| {}).unwrap(), simulation)
}

fn text(result: SearchResult) -> String {
    let text = throng::render::document(&Document::Search(result.into()), Default::default());
    text.unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn error(result: &SearchResult, truth: f64) -> f64 {
    result.max_rate.unwrap_or(0.0) / truth - 1.0
}

/// Gives the simulated time that the search took.
#[track_caller]
fn assert_finds_capacity(pool: Pool, wanted: &Search) -> f64 {
    let (result, simulation) = simulate(pool, wanted, 1);
    let (error, seconds) = (error(&result, pool.capacity()), simulation.elapsed_s());
    println!("{} x {}s: {:+.1}% in {seconds:.0}s", pool.workers, pool.mean_s, error * 100.0);
    assert!(error.abs() <= 0.05, "{pool:?}: {:?}", result.steps);
    assert!(result.confirmed && result.limited_by == Some(Limit::Server), "{pool:?}");
    assert!(simulation.backlogs_s.iter().all(|left| *left <= pool.mean_s), "{pool:?}");
    seconds
}

/// From 2 to 100,000 a second, and from 1 ms to 2 s a request.
fn pools() -> impl Iterator<Item = Pool> {
    let workers: [(f64, &[usize]); 6] = [
        (0.001, &[1, 7, 100]),
        (0.02, &[1, 9, 2000]),
        (0.2, &[1, 3, 70]),
        (0.5, &[1, 4]),
        (1.0, &[4, 10]),
        (2.0, &[4, 13, 200_000]),
    ];
    (workers.into_iter())
        .flat_map(|(mean_s, counts)| counts.iter().map(move |count| Pool::new(*count, mean_s)))
}

fn allowed_s(pool: Pool) -> f64 {
    100.0 + 170.0 * pool.mean_s
}

#[test]
fn a_loose_requirement_finds_the_capacity() {
    pools()
        .for_each(|pool| assert!(assert_finds_capacity(pool, &requiring(LOOSE)) < allowed_s(pool)));
}

#[test]
fn a_tight_requirement_finds_the_capacity() {
    for pool in pools() {
        let wanted = requiring(&format!("p99<{}ms", pool.mean_s * 1100.0));
        assert!(assert_finds_capacity(pool, &wanted) < allowed_s(pool));
    }
}

#[test]
fn think_time_does_not_hide_the_capacity() {
    for (pool, wanted) in pools().map(|pool| thinking(pool, requiring(LOOSE))) {
        assert!(assert_finds_capacity(pool, &wanted) < allowed_s(pool));
    }
}

#[test]
fn a_step_is_long_enough_to_draw_a_rare_request_that_has_a_requirement() {
    let (folder, mut wanted) = (Folder::new(), requiring("pay.p99<1s"));
    let steps =
        "[[step]]\npath = '/'\nweight = 99\n[[step]]\nname = 'pay'\npath = '/pay'\nweight = 1";
    let file = folder.write("s.toml", steps);
    wanted.base.source.scenario = Some(file.into());
    assert_eq!(simulate(Pool::new(9, 0.02), &wanted, 1).0.runs[0].requests.started, 1000);
}

#[test]
fn four_workers_of_a_second_take_four_a_second() {
    assert_eq!(simulate(Pool::new(4, 1.0), &requiring("p99<2s"), 1).0.max_rate, Some(4.0));
}

#[test]
fn a_first_step_with_too_few_connections_is_not_held_against_the_server() {
    let mut wanted = requiring(LOOSE);
    wanted.base.request.method = Some(http::Method::POST);
    wanted.set_rates("300".parse().unwrap());
    assert_finds_capacity(Pool { probe_skips_queue: true, ..Pool::new(1000, 2.0) }, &wanted);
}

#[test]
fn a_start_far_too_high_spoils_no_later_step() {
    let mut wanted = requiring("p99<2s");
    wanted.set_rates("30".parse().unwrap());
    assert_finds_capacity(Pool::new(4, 1.0), &wanted);
    wanted.base.request.method = Some(http::Method::POST);
    assert_finds_capacity(Pool { probe_skips_queue: true, ..Pool::new(4, 1.0) }, &wanted);
}

#[test]
fn servers_that_thrash_or_shed_load_are_found_too() {
    for pool in [Pool::new(9, 0.02), Pool::new(5, 1.0)] {
        assert_finds_capacity(Pool { thrashing: 2.0, ..pool }, &requiring(LOOSE));
        assert_finds_capacity(Pool { sheds_after_s: pool.mean_s, ..pool }, &requiring(LOOSE));
    }
}

#[test]
fn one_pause_in_any_step_does_not_move_the_answer() {
    for run in 0..6 {
        let pool = Pool { pauses_in_run: Some(run), ..Pool::new(9, 0.02) };
        assert_finds_capacity(pool, &requiring("p99<50ms"));
    }
}

#[test]
fn a_busy_generator_that_sends_on_time_is_not_the_limit() {
    assert_finds_capacity(Pool { shares_a_core: true, ..Pool::new(4, 1.0) }, &requiring(LOOSE));
}

#[test]
fn too_few_connections_are_not_the_servers_limit() {
    let limit = |pool, wanted: &Search| {
        let result = simulate(pool, wanted, 1).0;
        (result.limited_by.unwrap(), result.max_rate.unwrap())
    };
    let mut sixteen = requiring(LOOSE);
    sixteen.connections = Some(16);
    let (thinkers, users) = thinking(Pool::new(50, 0.001), sixteen.clone());
    let few_files = Pool { most_connections: 200, ..Pool::new(1000, 0.5) };
    for ((found, rate), expected, rates) in [
        (limit(Pool::new(100, 2.0), &sixteen), Limit::Connections, 7.6..8.4),
        (limit(Pool::new(8, 2.0), &sixteen), Limit::Server, 3.8..4.2),
        (limit(thinkers, &users), Limit::Connections, 15.2..16.8),
        (limit(few_files, &requiring(LOOSE)), Limit::Connections, 380.0..420.0),
    ] {
        assert!(found == expected && rates.contains(&rate), "{found:?} at {rate}, not {rates:?}");
    }
}

#[test]
fn random_times_and_arrivals_are_found_to_within_five_percent() {
    let varying = |times, workers, mean_s| Pool { times, ..Pool::new(workers, mean_s) };
    assert_finds_capacity(varying(Times::Uniform, 10, 1.0), &requiring(LOOSE));
    assert_finds_capacity(varying(Times::Exponential, 9, 0.02), &requiring(LOOSE));
    let mut poisson = requiring(LOOSE);
    poisson.base.arrivals = Arrivals::Poisson;
    assert_finds_capacity(Pool::new(9, 0.05), &poisson);
}

#[test]
fn it_says_when_a_step_is_too_short_for_five_percent() {
    let pool = Pool { times: Times::Exponential, ..Pool::new(10, 1.0) };
    let mut wanted = requiring(LOOSE);
    assert!(text(simulate(pool, &wanted, 1).0).contains("chance may have moved this rate"));
    wanted.base.duration = Some(Duration::from_secs(300));
    let (result, _) = simulate(pool, &wanted, 1);
    assert!(error(&result, 10.0).abs() <= 0.05 && !text(result).contains("chance"));
}

/// The rate at which one worker with exponential times has this p99, by the law of a D/M/1 queue.
fn rate_with_p99(mean_s: f64, p99_s: f64) -> f64 {
    let finds_it_idle = 100f64.ln() * mean_s / p99_s;
    finds_it_idle / -(1.0 - finds_it_idle).ln() / mean_s
}

/// Prints the table in docs/search.md.
#[test]
#[ignore = "makes 200 searches"]
fn random_times_over_many_seeds() {
    const SEEDS: u64 = 20;
    for (times, workers, mean_s, p99_s, least_within) in [
        (Times::Uniform, 4, 2.0, None, 16),
        (Times::Uniform, 10, 1.0, None, 19),
        (Times::Uniform, 10, 0.001, None, 20),
        (Times::Exponential, 4, 2.0, None, 8),
        (Times::Exponential, 10, 1.0, None, 13),
        (Times::Exponential, 4, 0.1, None, 16),
        (Times::Exponential, 9, 0.02, None, 19),
        (Times::Exponential, 1, 0.025, Some(0.5), 15),
        (Times::Exponential, 1, 0.0025, Some(0.02), 16),
        (Times::RarelySlow, 4, 0.01, None, 18),
    ] {
        let pool = Pool { times, ..Pool::new(workers, mean_s) };
        let truth = p99_s.map_or(pool.capacity(), |p99_s| rate_with_p99(mean_s, p99_s));
        let wanted = requiring(&format!("p99<{}s", p99_s.unwrap_or(60.0)));
        let (mut within, mut worst, mut minutes) = (0, 0f64, 0.0);
        for (result, simulation) in (0..SEEDS).map(|seed| simulate(pool, &wanted, seed)) {
            let error = error(&result, truth).abs();
            (within, worst) = (within + u64::from(error <= 0.05), worst.max(error * 100.0));
            minutes += simulation.elapsed_s() / 60.0 / SEEDS as f64;
        }
        println!(
            "{times:?} {workers} x {mean_s}s, {truth:.0}/s: {within} of {SEEDS}, worst {worst:.0}%, {minutes:.1} min"
        );
        assert!(within >= least_within);
    }
}
