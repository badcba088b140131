//! `--max-regression`, on runs whose truth is known.

use statrs::distribution::{ContinuousCDF, Normal};
use throng::results::{Outcome as Gate, StudyResult, WarningCode};
use throng::study::Study;
use throng::{Plan, RunResult};

use crate::compare::with_runs;
use crate::simulator::{answered, name, simulate, study, warned};
use crate::support::{Folder, Outcome, Response, Server, ms};
use crate::{saved_json, throng};

fn closed() -> Study {
    study(&["api"], &[10])
}

pub fn paced(mut study: Study) -> Study {
    study.rates = vec!["100".parse().unwrap()];
    study
}

fn healthy(plan: &Plan) -> RunResult {
    answered(plan, 200, 100.0, 10.0)
}

/// Turns a share of the replies into 503s.
pub fn with_errors(mut run: RunResult, share: f64) -> RunResult {
    let errors = (run.requests.ok as f64 * share).round() as u64;
    run.requests.ok -= errors;
    run.ok_per_sec = Some(run.requests.ok as f64 / run.elapsed_s);
    run.status.values_mut().for_each(|count| *count -= errors);
    run.status.insert(503, errors);
    run
}

/// Healthy runs, but for the second.
fn second_run(study: &Study, change: impl Fn(&Plan) -> RunResult) -> StudyResult {
    let mut made = 0;
    simulate(study, |plan| {
        made += 1;
        if made == 2 { change(plan) } else { healthy(plan) }
    })
}

fn gate(limits: &str, main: &StudyResult, branch: &StudyResult) -> Outcome {
    let folder = Folder::new();
    let limits = limits.split(' ').flat_map(|limit| ["--max-regression", limit]);
    let files = [("main.json", main), ("branch.json", branch)]
        .map(|(name, study)| folder.write(name, study.to_json()));
    let outcome = saved_json(throng("compare").args(limits).args(files));
    assert_eq!(outcome.stderr.contains("pass:"), outcome.code == Some(0), "{outcome}");
    outcome
}

#[test]
fn it_passes_within_the_limit_fails_beyond_it_and_is_undecided_between() {
    let folder = Folder::new();
    let check = |after: &[f64]| {
        let command = throng("compare --max-regression 5%");
        let before = with_runs(command, &folder, "before", &[990.0, 1000.0, 1010.0]);
        saved_json(with_runs(before, &folder, "after", after))
    };
    check(&[790.0, 800.0, 810.0]).exits(3).says("after at 10 connections is 20.0% slower");
    check(&[970.0, 975.0, 980.0]).exits(0).is("points.1.verdict", "slower");
    check(&[1500.0, 1510.0]).exits(0).says("pass: --max-regression 5%, errors=1%");
    check(&[950.0, 980.0, 1010.0]).exits(4).says("runs a side would decide it").prints("undecided");
    check(&[50.0]).exits(4).says("95.0% slower; one run gives no interval");
    check(&[1000.0, 50.0, 1000.0]).exits(4);
    check(&[]).refuses("nothing to check");
}

#[test]
fn at_a_fixed_rate_it_judges_latency_and_errors() {
    let study = paced(closed());
    let main = simulate(&study, healthy);
    gate("5%", &main, &main).exits(0);
    let slow = simulate(&study, |plan| answered(plan, 200, 100.0, 30.0));
    let failed = gate("5%", &main, &slow);
    failed.exits(3).says("has a p50 that is 200.0% longer").prints("FAIL").prints("3.00x");
    failed.is("points.1.ratio_of", "p50").is("points.1.verdict", "slower");
    failed.within("points.1.ratio.high", 0.33..0.34).within("points.1.p99_ratio.low", 2.9..3.0);
    gate("p99=250%", &main, &slow).exits(0);
    gate("rps=5% P99=10%", &main, &slow).exits(3).says("FAIL: --max-regression p99=10%");

    let failing = simulate(&study, |plan| with_errors(answered(plan, 200, 100.0, 5.0), 0.04));
    for limit in ["5%", "p99=10%"] {
        let failed = gate(limit, &main, &failing);
        failed.exits(3).says("4.00 points higher").is("points.1.verdict", "slower");
    }
    gate("5% errors=5%", &main, &failing).exits(0);
    let few = simulate(&study, |plan| with_errors(healthy(plan), 0.005));
    gate("5%", &main, &few).exits(0);
    gate("errors=0.1%", &main, &few).exits(3);
}

#[test]
fn a_rate_that_was_missed_never_passes() {
    let study = paced(closed());
    let missing = |rate| {
        simulate(&study, |plan| warned(answered(plan, 200, rate, 10.0), WarningCode::RateMissed))
    };
    let main = simulate(&study, healthy);
    gate("5%", &main, &missing(60.0)).exits(3).says("40.0% slower").is("points.1.ratio.value", 0.6);
    gate("5%", &missing(60.0), &missing(60.0)).exits(4).says("missed the rate");
}

#[test]
fn one_stall_in_one_run_decides_nothing() {
    let stalled = second_run(&paced(closed()), |plan| answered(plan, 200, 100.0, 9000.0));
    gate("p99=10%", &simulate(&paced(closed()), healthy), &stalled).exits(4);
}

#[test]
fn a_crash_fails_the_branch_and_a_crash_of_the_baseline_passes_nothing() {
    let main = simulate(&closed(), healthy);
    for code in [WarningCode::TargetDied, WarningCode::Outage] {
        let crashed = second_run(&closed(), |plan| warned(healthy(plan), code));
        gate("5%", &main, &crashed).exits(3).says("in 1 of 3 runs");
        gate("5%", &crashed, &main).exits(4).says("a baseline that died");
    }
    let broken = simulate(&closed(), |plan| answered(plan, 502, 100.0, 1.0));
    gate("5%", &main, &broken).exits(3).says("outage that lasted for several runs");
    gate("5%", &broken, &main).exits(4);
}

#[test]
fn what_throng_itself_could_have_caused_is_undecided() {
    for study in [closed(), paced(closed())] {
        let fast = |plan: &Plan| answered(plan, 200, 100.0, 10.0);
        let slow = |plan: &Plan| answered(plan, 200, 50.0, 20.0);
        for code in [WarningCode::GeneratorBound, WarningCode::GeneratorPaused] {
            let [held_fast, held_slow] =
                [fast, slow].map(|run| simulate(&study, |plan| warned(run(plan), code)));
            let [fast, slow] = [fast, slow].map(|run| simulate(&study, run));
            gate("5%", &fast, &held_slow).exits(4).says("throng's own limit");
            gate("5%", &held_slow, &slow).exits(4);
            gate("5%", &held_fast, &held_fast).exits(4);
            gate("5%", &fast, &held_fast).exits(0);
            gate("5%", &held_fast, &slow).exits(3);
        }
    }
    let paused = second_run(&closed(), |plan| {
        warned(warned(healthy(plan), WarningCode::Outage), WarningCode::GeneratorPaused)
    });
    gate("5%", &simulate(&closed(), healthy), &paused).exits(4);
}

#[test]
fn only_like_is_gated_against_like() {
    let both = || study(&["api"], &[10, 100]);
    let main = simulate(&both(), healthy);
    let changed = |change: fn(&mut Study)| {
        let mut study = both();
        change(&mut study);
        simulate(&study, healthy)
    };
    let fewer = changed(|study| study.connections = vec![10]);
    gate("5%", &main, &fewer).exits(4).says("main at 100 connections has no like in branch");
    gate("5%", &fewer, &main).exits(4).says("no like in the baseline");
    let path = changed(|study| study.cases[0].path = Some("/health".into()));
    gate("5%", &main, &path).exits(4).says("path: /health against /");
    let method = changed(|study| study.cases[0].settings.set("method", ["HEAD"]).unwrap());
    gate("5%", &main, &method).exits(4).says("method: HEAD against GET");
    let redirects = simulate(&both(), |plan| answered(plan, 301, 100.0, 10.0));
    gate("5%", &main, &redirects).exits(4).says("another kind of answer");
    let mut killed = main.clone();
    killed.runs.truncate(5);
    gate("5%", &main, &killed).exits(4).says("unfinished sweep");
    let moved = changed(|study| study.targets[0].url = "other.invalid:81".parse().unwrap());
    gate("5%", &main, &moved).exits(0);
}

/// The share of sweeps with each outcome, when runs vary by 1% and the branch has this speed.
fn outcomes(speed: f64, wanted: Gate) -> f64 {
    const SWEEPS: usize = 100;
    let (mut random, noise) = (fastrand::Rng::with_seed(3), Normal::new(1.0, 0.01).unwrap());
    let mut study = study(&["main", "branch"], &[10]);
    study.targets[1].url = "branch.invalid/v2".parse().unwrap();
    (study.repeats, study.max_regression) = (4, vec!["5%".parse().unwrap()]);
    let mut run = |plan: &Plan| {
        let rate = if name(plan) == "main" { 1000.0 } else { 1000.0 * speed };
        answered(plan, 200, rate * noise.inverse_cdf(random.f64()), 0.001)
    };
    let count = (0..SWEEPS).filter(|_| simulate(&study, &mut run).outcome() == wanted).count();
    count as f64 / SWEEPS as f64
}

#[test]
fn equal_servers_pass_and_a_slowdown_at_the_limit_is_seldom_decided() {
    let shares = [(1.0, Gate::Pass), (0.9, Gate::Fail), (0.95, Gate::Undecided)]
        .map(|(a, b)| outcomes(a, b));
    println!("{shares:?}");
    assert!(shares.iter().all(|share| *share >= 0.9), "{shares:?}");
}

#[test]
fn a_sweep_is_gated_on_real_sockets() {
    let [quick, slow] = [5, 200].map(|delay| Server::always(Response::ok().after(ms(delay))));
    let sweep = |main: &Server, branch: &Server| {
        throng("sweep -c 2 -n 4 --warmup 0 --repeats 5 --max-regression 20%")
            .args([format!("main={}", main.url()), format!("branch={}", branch.url())])
            .run()
    };
    sweep(&quick, &slow).exits(3).says("FAIL: --max-regression 20% (branch at 2 connections");
    sweep(&slow, &quick).exits(0).says("pass: --max-regression 20%");
}

#[test]
fn a_bad_limit_is_refused_before_any_load() {
    let server = Server::always(Response::ok());
    for (limit, message) in [
        ("5", "such as 5%"),
        ("100%", "below 100%"),
        ("p98=5%", "name a figure"),
        ("errors=", "give a percentage"),
        ("5%", "give two targets"),
    ] {
        throng("sweep --max-regression").args([limit, &server.url()]).run().refuses(message);
    }
    assert_eq!(server.seen().connections, 0);
}
