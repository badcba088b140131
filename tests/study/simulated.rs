//! What a sweep concludes, from runs whose truth is known.

use statrs::distribution::{ContinuousCDF, Normal};
use throng::results::{Bound, Document, Load, Verdict, WarningCode};
use throng::study::{Case, sweep};
use throng::{Plan, RunError, Stop};

use crate::simulator::*;

#[test]
fn the_interval_of_identical_targets_covers_one_95_times_in_100() {
    const PAIRS: usize = 600;
    let (mut random, rate) = (fastrand::Rng::with_seed(7), Normal::new(1000.0, 50.0).unwrap());
    let study = study(&["a", "b"], &(1..=PAIRS).collect::<Vec<_>>());
    let result =
        simulate(&study, |plan| answered(plan, 200, rate.inverse_cdf(random.f64()), 0.001));
    let covering = (result.points.iter().filter(|point| point.target == "b"))
        .filter(|point| point.ratio.low <= Some(1.0) && point.ratio.high >= Some(1.0))
        .inspect(|point| assert_eq!(point.verdict, Verdict::Inconclusive))
        .count();
    let share = covering as f64 / PAIRS as f64;
    println!("covered: {share}");
    assert!((0.93..0.985).contains(&share), "{share}");
}

#[test]
fn pools_of_8_and_16_workers_have_their_peaks_knees_and_ratios() {
    let result = simulate(&study(&["8", "16"], &[32, 4, 8, 16]), |plan| {
        let busy = plan.connections.min(name(plan).parse().unwrap());
        answered(plan, 200, busy as f64 * 50.0, 20.0)
    });
    let small = &result.targets[0];
    assert_eq!((small.peak_ok_per_sec, small.peak_ok_per_day), (Some(400.0), Some(34_560_000.0)));
    assert_eq!((small.knee, small.first_errors), (Some(Load::Connections(8)), None));
    assert_eq!(result.targets[1].knee, Some(Load::Connections(16)));
    let at = |place: usize| (result.points[place].ratio.value, result.points[place].verdict);
    assert_eq!([at(3), at(7)], [(Some(1.0), Verdict::Inconclusive), (Some(2.0), Verdict::Faster)]);
    assert!(text(&result).contains("8 peaks at 400 ok requests a second (34.6 million a day)"));
}

#[test]
fn answering_502_under_load_is_no_improvement() {
    let result = simulate(&study(&["steady", "fpm"], &[100, 1000]), |plan| {
        match (name(plan), plan.connections) {
            ("fpm", 1000) => {
                warned(answered(plan, 502, 16_563.0, 1.0), WarningCode::GeneratorBound)
            }
            _ => answered(plan, 200, 6347.0, 1.0),
        }
    });
    assert_eq!(
        (result.points[3].ratio.value, result.points[3].verdict),
        (Some(0.0), Verdict::Slower)
    );
    assert_eq!(result.targets[1].peak_ok_per_sec, Some(6347.0));
    assert_eq!(result.targets[1].first_errors, Some(Load::Connections(1000)));
}

#[test]
fn a_ratio_that_throng_held_back_is_a_bound() {
    let run = |plan: &Plan| match name(plan) {
        "fast" => warned(answered(plan, 200, 1440.0, 1.0), WarningCode::GeneratorBound),
        "unknown" => warned(answered(plan, 200, 500.0, 1.0), WarningCode::GeneratorBound),
        _ => answered(plan, 200, 1000.0, 1.0),
    };
    let result = simulate(&study(&["slow", "fast", "unknown"], &[10]), run);
    assert_eq!(
        (result.points[1].ratio.bound, result.points[1].verdict),
        (Some(Bound::AtLeast), Verdict::Faster)
    );
    assert_eq!(result.points[2].verdict, Verdict::Inconclusive);
    assert!(
        text(&result).contains("at least 1.43x") && text(&result).contains("throng was the limit")
    );
    assert!(text(&simulate(&study(&["fast", "slow"], &[10]), run)).contains("at most 0.70x"));
}

#[test]
fn a_machine_that_slows_down_does_not_make_a_winner() {
    let mut order = String::new();
    let result = simulate(&study(&["a", "b"], &[10]), |plan| {
        assert_eq!(plan.warmup.as_secs(), 2);
        order += name(plan);
        answered(plan, 200, 1000.0 - 80.0 * order.len() as f64, 1.0)
    });
    assert_eq!((order.as_str(), result.points[1].verdict), ("abbaab", Verdict::Inconclusive));
}

#[test]
fn percentiles_come_from_all_samples_and_one_run_gives_no_interval() {
    let (mut study, mut latencies) = (study(&["a"], &[10]), [1.0, 1.0, 100.0].into_iter());
    let merged = simulate(&study, |plan| answered(plan, 200, 10.0, latencies.next().unwrap()));
    let latency = merged.points[0].latency_ms;
    assert!(latency.p50 < Some(1.01) && latency.p99 == Some(100.0), "{latency:?}");

    study.repeats = 1;
    let single = simulate(&study, |plan| answered(plan, 200, 10.0, 1.0)).points[0].ok_per_sec;
    assert_eq!((single.mean, single.low, single.high), (Some(10.0), None, None));
}

#[test]
fn a_target_that_dies_is_a_marked_point_in_a_file_that_reads_back() {
    let mut runner = Simulator(|plan: &Plan| match (name(plan), plan.connections) {
        ("b", 1000) => Err(RunError::Unreachable("cannot connect".into())),
        _ => Ok(answered(plan, 200, 100.0, 1.0)),
    });
    let study = study(&["a", "b"], &[10, 1000]);
    let result = sweep(&study, Vec::new(), &mut runner, &Stop::default(), &mut |_| {}).unwrap();
    let dead = &result.points[3];
    assert_eq!((result.runs.len(), dead.ok_per_sec.mean, dead.ratio.value), (12, None, None));
    assert_eq!(dead.warnings[0].code, WarningCode::TargetDied);
    assert!(text(&result).contains("died"));
    assert_eq!(Document::from_json(&result.to_json()).unwrap(), Document::Study(result.into()));
}

#[test]
fn a_price_is_set_against_the_sum_of_the_cases() {
    let mut study = study(&["small", "large"], &[10]);
    (study.targets[0].price, study.targets[1].price) = (Some(3.85), Some(54.40));
    study.cases = (0..5).map(|number| Case::new(number.to_string())).collect();
    study.cases.iter_mut().for_each(|case| case.path = Some(case.name.clone()));
    let result = simulate(&study, |plan| {
        let rates = match name(plan) {
            "small" => [170.0, 427.0, 241.0, 106.0, 80.0],
            _ => [2140.0, 3841.0, 2106.0, 1311.0, 519.0],
        };
        answered(plan, 200, rates[plan.target.path()[1..].parse::<usize>().unwrap()], 1.0)
    });
    assert!(text(&result).contains("0.00376") && text(&result).contains("0.00549"));
    // 170 a second are 440.64 million in 30 days.
    assert!((result.targets[0].cost_per_million.unwrap() - 3.85 / 440.64).abs() < 1e-12);
}

#[test]
fn fpm_against_swoole_gives_the_published_ratios() {
    let mut study = study(&["fpm", "swoole"], &[100, 500, 1000]);
    study.repeats = 1;
    let mut rates = [3472.0, 9090.0, 3218.0, 9159.0, 3065.0, 9205.0].into_iter();
    let table = text(&simulate(&study, |plan| answered(plan, 200, rates.next().unwrap(), 1.0)));
    let places = ["2.62x", "2.85x", "3.00x"].map(|ratio| table.find(ratio).expect(&table));
    assert!(places.is_sorted());
}

#[test]
fn requests_that_only_queued_at_the_end_are_no_loss() {
    let cut_off = |quickest_ms| {
        let result = simulate(&study(&["a"], &[1000]), |plan| {
            let mut run = answered(plan, 200, 400.0, quickest_ms);
            (run.requests.started, run.requests.unfinished) = (5000, 1000);
            run
        });
        result.points[0].cut_off_share.unwrap()
    };
    assert!(cut_off(20.0) < 0.01 && (cut_off(2200.0) - 0.2).abs() < 1e-9);
}

#[test]
fn the_first_target_is_the_baseline_of_a_resumed_sweep_too() {
    let run = |plan: &Plan| answered(plan, 200, 10.0, 1.0);
    let earlier = simulate(&study(&["b"], &[10]), run).runs;
    let (study, mut runner) = (study(&["a", "b"], &[10]), Simulator(|plan: &Plan| Ok(run(plan))));
    let result = sweep(&study, earlier, &mut runner, &Stop::default(), &mut |_| {}).unwrap();
    assert_eq!((&*result.points[0].target, result.points[0].verdict), ("a", Verdict::Baseline));
}
