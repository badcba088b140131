//! Sweeps that choose their own rounds, in simulated time, against servers whose truth is known.

use std::time::{Duration, Instant, UNIX_EPOCH};

use throng::import::Found;
use throng::metrics::{Snapshot, Timing, WorkerLoad};
use throng::results::{Document, Outcome, Point, StudyResult, StudyRun, Verdict, WarningCode};
use throng::study::{Case, Runner, Saved, Study, SweepEvent, compare, sweep};
use throng::{Event, Finished, Plan, RunError, RunResult, Stop};

use crate::gate::{paced, with_errors};
use crate::simulator::{answered, name, simulate, study, warned};

/// Answers each plan with a function of it and of the second at which measuring begins.
struct Clocked<F> {
    server: F,
    start: Instant,
    seconds: f64,
}

impl<F: FnMut(&Plan, f64) -> RunResult> Runner for Clocked<F> {
    fn measure(
        &mut self,
        plan: &Plan,
        _: &Stop,
        _: &mut dyn FnMut(Event<'_>),
    ) -> Result<Finished, RunError> {
        self.seconds += plan.warmup.as_secs_f64();
        let mut run = (self.server)(plan, self.seconds);
        let began = UNIX_EPOCH + Duration::from_secs_f64(self.seconds);
        run.started_at = humantime::format_rfc3339_millis(began).to_string();
        self.seconds += run.elapsed_s + 0.005;
        Ok(run.into())
    }

    fn probe(&mut self, _: &Plan, _: &Stop) -> Result<RunResult, RunError> {
        let mut run = RunResult::default();
        run.status.insert(200, 1);
        run.latency_ms.max = Some(0.1);
        Ok(run)
    }

    fn now(&self) -> Instant {
        self.start + Duration::from_secs_f64(self.seconds)
    }
}

fn resumed(
    study: &Study,
    earlier: Vec<StudyRun>,
    stop_after: usize,
    server: impl FnMut(&Plan, f64) -> RunResult,
) -> (StudyResult, f64) {
    let (mut runner, stop) =
        (Clocked { server, start: Instant::now(), seconds: 0.0 }, Stop::default());
    let result = sweep(study, earlier, &mut runner, &stop, &mut |event| match event {
        SweepEvent::Added(so_far) if so_far.runs_made() >= stop_after => stop.request(),
        _ => {}
    });
    (result.unwrap(), runner.seconds)
}

/// The result, and the seconds that the sweep took.
fn timed(study: &Study, server: impl FnMut(&Plan, f64) -> RunResult) -> (StudyResult, f64) {
    resumed(study, Vec::new(), usize::MAX, server)
}

/// A sweep without `-d` and `--repeats`.
fn open(names: &[&str]) -> Study {
    let mut study = study(names, &[10]);
    study.chooses_repeats = true;
    study
}

fn length(plan: &Plan) -> f64 {
    plan.time_limit().unwrap().as_secs_f64()
}

/// A run with `ok` replies, and the given counts of each latency in nanoseconds.
fn with_latencies(plan: &Plan, ok: f64, latencies: &[(u64, u64)]) -> RunResult {
    let (mut snapshot, ok) = (Snapshot::default(), ok.round() as u64);
    snapshot.span = Some(Duration::ZERO..plan.time_limit().unwrap());
    let tally = &mut snapshot.tally;
    (tally.requests.started, tally.requests.completed, tally.requests.ok) = (ok, ok, ok);
    tally.status.insert(200, ok);
    for (nanos, count) in latencies.iter().filter(|(_, count)| *count > 0) {
        tally.timings[Timing::Latency].record(*nanos, *count);
    }
    let mut run = RunResult::from_snapshot(plan.into(), &snapshot, &[]);
    run.url = plan.target.to_string();
    run
}

/// A run of quick replies. It has no histogram, which would take most of a simulation's time.
fn at_rate(plan: &Plan, per_sec: f64) -> RunResult {
    let mut run = with_latencies(plan, per_sec * length(plan), &[]);
    (run.latency_ms.mean, run.latency_ms.p99, run.latency_ms.max) =
        (Some(1.0), Some(1.0), Some(1.0));
    run
}

fn has(point: &Point, code: WarningCode) -> bool {
    point.warnings.iter().any(|warning| warning.code == code)
}

#[derive(Debug, Clone, Copy)]
enum Noise {
    /// Another process takes up to half of the core, and changes its share every few seconds.
    Drift,
    /// Besides, each server has spells of a second or so at 70% of its speed.
    Bursts,
    /// Besides the drift, one run in 25 loses any part of its time, up to all.
    HeavyTails,
}

struct Machine {
    noise: Noise,
    random: fastrand::Rng,
    /// The share of the core in each tenth of a second, and each server's own speed.
    ticks: Vec<(f64, [f64; 2])>,
}

impl Machine {
    fn new(noise: Noise, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        Self { noise, random, ticks: Vec::new() }
    }

    /// The share of its full speed that the plan's server has during a run.
    fn speed(&mut self, plan: &Plan, from: f64) -> f64 {
        let span = (from * 10.0) as usize..=((from + length(plan)) * 10.0) as usize;
        while self.ticks.len() <= *span.end() {
            let (mut share, mut own) = self.ticks.last().copied().unwrap_or((0.75, [1.0; 2]));
            if self.random.f64() < 1.0 / 30.0 {
                share = 0.5 + self.random.f64() / 2.0;
            }
            for speed in own.iter_mut().filter(|_| matches!(self.noise, Noise::Bursts)) {
                let (chance, other) = if *speed < 1.0 { (0.1, 1.0) } else { (0.02, 0.7) };
                *speed = if self.random.f64() < chance { other } else { *speed };
            }
            self.ticks.push((share, own));
        }
        let (ticks, server) = (&self.ticks[span], usize::from(name(plan) == "b"));
        let mean =
            ticks.iter().map(|(share, own)| share * own[server]).sum::<f64>() / ticks.len() as f64;
        let is_hit = matches!(self.noise, Noise::HeavyTails) && self.random.f64() < 0.04;
        let lost = if is_hit { (1.2 * self.random.f64()).min(1.0) } else { 0.0 };
        mean * (1.0 - lost) * (1.0 + 0.05 * (self.random.f64() - self.random.f64()))
    }
}

const NOISES: [Noise; 3] = [Noise::Drift, Noise::Bursts, Noise::HeavyTails];

/// Of `sweeps` under each noise, in which b has `speed` times a's, the share that `holds`.
fn shares(
    study: &Study,
    speed: f64,
    sweeps: u64,
    holds: impl Fn(&StudyResult) -> bool,
) -> [f64; 3] {
    let share = |noise| {
        let one = |seed: &u64| {
            let mut machine = Machine::new(noise, *seed);
            let (result, _) = timed(study, |plan, at| {
                let full = if name(plan) == "b" { 10_000.0 * speed } else { 10_000.0 };
                at_rate(plan, full * machine.speed(plan, at))
            });
            holds(&result)
        };
        (1..=sweeps).filter(one).count() as f64 / sweeps as f64
    };
    let shares = NOISES.map(share);
    println!("{NOISES:?}: {shares:?}");
    shares
}

fn covers(truth: f64) -> impl Fn(&StudyResult) -> bool {
    move |result| {
        let ratio = result.points[1].ratio;
        (ratio.low.unwrap()..=ratio.high.unwrap()).contains(&truth)
    }
}

#[test]
fn the_default_sweeps_interval_covers_the_truth_93_times_in_100() {
    assert!(shares(&open(&["a", "b"]), 0.95, 150, covers(0.95)).iter().all(|it| *it >= 0.93));
}

#[test]
fn so_does_that_of_long_runs_which_stop_at_a_precision() {
    let mut study = open(&["a", "b"]);
    (study.base.duration, study.precision) = (Some(Duration::from_secs(2)), Some(0.15));
    assert!(shares(&study, 0.95, 150, covers(0.95)).iter().all(|it| *it >= 0.93));
}

#[test]
fn equal_targets_fail_a_gate_at_most_3_times_in_100() {
    let mut study = open(&["a", "b"]);
    study.budget = Some(Duration::from_secs(72));
    study.max_regression = vec!["0.5%".parse().unwrap()];
    let failed = shares(&study, 1.0, 100, |result| result.outcome() == Outcome::Fail);
    assert!(failed.iter().all(|share| *share <= 0.03));
}

#[test]
fn a_gate_runs_until_it_can_decide() {
    let mut study = open(&["a", "b"]);
    study.max_regression = vec!["5%".parse().unwrap()];
    for (speed, outcome) in [(1.0, Outcome::Pass), (0.88, Outcome::Fail)] {
        assert!(
            shares(&study, speed, 10, |it| it.outcome() == outcome).iter().all(|it| *it >= 0.9)
        );
    }
    let steady = |speed: f64| {
        timed(&study, |plan, _| at_rate(plan, if name(plan) == "b" { 1e4 * speed } else { 1e4 }))
    };
    let ((clear, soon), (close, late)) = (steady(1.0), steady(0.95));
    assert!(clear.outcome() == Outcome::Pass && soon < 50.0, "{soon}");
    assert!(close.outcome() == Outcome::Undecided && (350.0..=360.0).contains(&late), "{late}");
}

#[test]
fn a_gate_on_latency_or_errors_decides_in_short_runs() {
    let outcome = |limit: &str, change: fn(&Plan, f64) -> RunResult| {
        let mut study = open(&["a", "b"]);
        study.max_regression = vec![limit.parse().unwrap()];
        let (result, seconds) = timed(&study, |plan, at| match name(plan) {
            "a" => with_latencies(plan, 1000.0, &[(1000, 1000)]),
            _ => change(plan, at),
        });
        assert!(seconds < 72.0 && result.runs[1].count() > 3, "{seconds}");
        result.outcome()
    };
    let longer_tail = |plan: &Plan, _| with_latencies(plan, 1000.0, &[(1000, 980), (1500, 20)]);
    assert_eq!(outcome("p99=10%", longer_tail), Outcome::Fail);
    assert_eq!(outcome("p50=10%", longer_tail), Outcome::Pass);
    let failing =
        |plan: &Plan, _| with_errors(with_latencies(plan, 1000.0, &[(1000, 1000)]), 0.005);
    assert_eq!(outcome("errors=0.1%", failing), Outcome::Fail);
    let out_for_a_while = |plan: &Plan, at| {
        let share = if (20.0..24.0).contains(&at) { 1.0 } else { 0.0 };
        with_errors(with_latencies(plan, 1000.0, &[(1000, 1000)]), share)
    };
    assert_eq!(outcome("errors=90%", out_for_a_while), Outcome::Fail);
}

#[test]
fn a_gate_does_not_pass_a_target_that_leaves_requests_unanswered() {
    use WarningCode::{StalledRequests, StreamLimit, UnservedConnections};
    let mut study = paced(study(&["a", "b"], &[10]));
    study.max_regression = vec!["5%".parse().unwrap()];
    for (code, per_sec, outcome) in [
        (StalledRequests, 67.0, Outcome::Fail),
        (UnservedConnections, 67.0, Outcome::Fail),
        (StalledRequests, 100.0, Outcome::Undecided),
        (UnservedConnections, 100.0, Outcome::Undecided),
        (StreamLimit, 100.0, Outcome::Undecided),
    ] {
        let result = simulate(&study, |plan| match name(plan) {
            "a" => answered(plan, 200, 100.0, 0.001),
            _ => warned(answered(plan, 200, per_sec, 0.001), code),
        });
        assert_eq!(result.outcome(), outcome, "{code:?}");
        assert_eq!(result.points[1].verdict == Verdict::Slower, per_sec < 100.0, "{code:?}");
    }
}

#[test]
fn the_ratios_of_p50_and_p99_cover_the_truth() {
    const SWEEPS: u64 = 60;
    let mut study = study(&["a", "b"], &[10]);
    (study.base.duration, study.repeats) = (Some(Duration::from_millis(250)), 16);
    let mut covered = 0;
    for seed in 1..=SWEEPS {
        let mut machine = Machine::new(Noise::Drift, seed);
        let (result, _) = timed(&study, |plan, at| {
            let usual = if name(plan) == "b" { 220.0 } else { 200.0 } / machine.speed(plan, at);
            let pareto = |_| ((usual * machine.random.f64().max(1e-4).powf(-0.3)) as u64, 1);
            with_latencies(plan, 200.0, &Vec::from_iter((0..200).map(pareto)))
        });
        let ratios = [result.points[1].p50_ratio, result.points[1].p99_ratio];
        covered += ratios.iter().filter(|it| it.low <= Some(1.1) && it.high >= Some(1.1)).count();
    }
    println!("covered: {covered} of {}", 2 * SWEEPS);
    assert!(covered as f64 >= 0.93 * 2.0 * SWEEPS as f64);
}

#[test]
fn rounds_go_only_where_they_are_needed_and_stop_within_the_budget() {
    let mut study = open(&["a", "b", "noisy"]);
    (study.precision, study.budget) = (Some(0.01), Some(Duration::from_secs(200)));
    study.cases = vec![Case::new("first"), Case::new("calm")];
    study.cases[1].path = Some("/calm".into());
    let mut random = fastrand::Rng::with_seed(1);
    let (result, seconds) = timed(&study, |plan, _| {
        let is_noisy = name(plan) == "noisy" && plan.target.path() == "/";
        at_rate(plan, 1e4 * (1.0 + if is_noisy { random.f64() } else { 0.0 }))
    });
    let runs = Vec::from_iter(result.points.iter().map(|point| point.runs));
    assert!(
        runs[0] == runs[2] && runs[2] > 100 && runs[1] <= 40 && runs[3..] == [runs[1]; 3],
        "{runs:?}"
    );
    assert!((198.0..=200.0).contains(&seconds) && !result.interrupted, "{seconds}");
    assert_eq!((result.runs.len(), result.warnings[0].code), (6, WarningCode::Imprecise));
}

#[test]
fn a_tight_budget_gives_every_row_its_rounds_or_says_that_it_did_not() {
    let within = |budget_s, between_runs_s: f64| {
        let mut study = open(&["a", "b"]);
        (study.connections, study.budget) = (vec![1, 2, 4, 8], Some(Duration::from_secs(budget_s)));
        timed(&study, |plan, _| {
            let mut run = at_rate(plan, 1e4);
            run.elapsed_s += between_runs_s;
            run
        })
    };
    for (budget_s, between_runs_s) in [(13, 0.0), (40, 0.35)] {
        let (result, seconds) = within(budget_s, between_runs_s);
        let runs = Vec::from_iter(result.points.iter().map(|point| point.runs));
        assert!(
            runs.iter().all(|runs| *runs >= 3) && seconds <= budget_s as f64,
            "{runs:?} {seconds}"
        );
        assert_eq!(result.warnings, []);
    }
    let (result, _) = within(13, 0.35);
    assert!(result.warnings[0].message.contains("8 of the 8 rows had 3 runs"), "{result:?}");
}

#[test]
fn a_finer_precision_gets_runs_of_more_response_times() {
    let mut study = open(&["a"]);
    study.precision = Some(0.01);
    let (result, _) = timed(&study, |plan, _| {
        let ok = 2000.0 * length(plan);
        with_latencies(plan, ok, &[(5_000_000, ok as u64)])
    });
    assert_eq!(result.runs[0].record.whole().unwrap().plan.duration_s, Some(1.0));
}

#[test]
fn given_lengths_and_repeats_are_obeyed() {
    let lengths = |change: fn(&mut Study)| {
        let (mut study, mut lengths) = (open(&["a"]), Vec::new());
        change(&mut study);
        timed(&study, |plan, _| at_rate(plan, 1e4 + 0.0 * *lengths.push_mut(length(plan))));
        lengths
    };
    assert_eq!(lengths(|study| study.base.duration = Some(Duration::from_secs(1))), [1.0; 3]);
    assert_eq!(lengths(|study| (study.repeats, study.chooses_repeats) = (2, false)), [10.0; 2]);
    assert_eq!(lengths(|_| {}), [&[6.0][..], &[0.25; 40]].concat());
}

#[test]
fn a_run_lasts_100_response_times_and_a_sweep_no_longer_than_three_plain_runs() {
    for (latency_ms, least_s) in [(10, 1.0), (40, 4.0)] {
        let (result, seconds) = timed(&open(&["a"]), |plan, _| {
            let ok = 10_000.0 / latency_ms as f64 * length(plan);
            with_latencies(plan, ok, &[(latency_ms * 1_000_000, ok as u64)])
        });
        let plan = &result.runs[0].record.whole().unwrap().plan;
        assert!(plan.duration_s >= Some(least_s) && seconds <= 36.0, "{plan:?} {seconds}");
    }
}

#[test]
fn a_pause_after_every_five_seconds_of_work_shows_in_the_tail_and_the_rate() {
    let mut worked = 0.0;
    let (result, _) = timed(&open(&["steady", "pausing"]), |plan, _| {
        // Ten connections get a reply every millisecond. A pause goes on past the run's end.
        let (mut left, mut ok, mut pauses) = (length(plan), 0.0, 0);
        if name(plan) == "pausing" {
            worked = (worked + plan.warmup.as_secs_f64()) % 5.0;
            while worked + left > 5.0 {
                (ok, left) = (ok + 1e4 * (5.0 - worked), (left - (5.0 - worked) - 0.2).max(0.0));
                (worked, pauses) = (0.0, pauses + 1);
            }
            worked += left;
        }
        ok += 1e4 * left;
        with_latencies(plan, ok, &[(1_000_000, ok as u64), (200_000_000, 10 * pauses)])
    });
    let pausing = &result.points[1];
    assert!(pausing.latency_ms.p99_99 >= Some(199.0), "{pausing:?}");
    // It works for 5 s in every 5.2.
    assert!((pausing.ratio.value.unwrap() - 5.0 / 5.2).abs() < 0.01, "{pausing:?}");
}

#[test]
fn a_server_is_warmed_first_and_a_lasting_trend_is_reported() {
    let with_speed = |speed: fn(f64) -> f64| {
        let mut worked = 0.0;
        let (mut result, _) = timed(&open(&["a", "b"]), |plan, _| match name(plan) {
            "a" => at_rate(plan, 1e4),
            _ => {
                let before = worked + plan.warmup.as_secs_f64();
                worked = before + length(plan);
                at_rate(plan, 1e4 * speed(before))
            }
        });
        result.points.remove(1)
    };
    let warming = with_speed(|worked| (0.5 + worked / 10.0).min(1.0));
    assert!(warming.ratio.value == Some(1.0) && warming.warnings.is_empty(), "{warming:?}");
    let leaking = with_speed(|worked| 1.0 - worked / 100.0);
    assert!(has(&leaking, WarningCode::Trend) && leaking.warnings[0].message.contains("fell by"));
}

#[test]
fn work_that_one_target_leaves_behind_is_not_billed_to_the_next() {
    // For 300 ms after its load ends, a takes half of the machine.
    let mut busy_until = 0.0;
    let (result, seconds) = timed(&open(&["a", "b"]), |plan, at| {
        if name(plan) == "a" {
            busy_until = at + length(plan) + 0.3;
            return at_rate(plan, 1e4);
        }
        at_rate(plan, 1e4 * (1.0 - 0.5 * ((busy_until - at) / length(plan)).clamp(0.0, 1.0)))
    });
    assert!(
        result.points[1].ratio.value == Some(1.0) && seconds <= 72.5,
        "{:?} {seconds}",
        result.points
    );
}

#[test]
fn targets_that_are_reset_get_long_runs() {
    let mut study = open(&["a", "b"]);
    study.targets[1].reset = Some("true".into());
    let (result, _) = timed(&study, |plan, _| at_rate(plan, 1e4));
    let lengths = result.runs.iter().map(|run| run.record.whole().unwrap().elapsed_s);
    assert_eq!(Vec::from_iter(lengths), [10.0; 6]);
}

#[test]
fn one_paused_or_bound_run_does_not_hold_a_side_back() {
    let mut given = study(&["a", "b"], &[10]);
    (given.base.duration, given.repeats) = (Some(Duration::from_millis(250)), 20);
    for study in [open(&["a", "b"]), given] {
        let with_load = |is_hit: fn(usize) -> bool, cpu_s: f64, paused_s: f64| {
            let mut made = 0;
            let (mut result, _) = timed(&study, |plan, _| {
                let mut run = at_rate(plan, if name(plan) == "b" { 5e3 } else { 1e4 });
                made += usize::from(name(plan) == "b");
                let hit =
                    WorkerLoad { cpu_s, cpu_wait_s: None, paused_s, longest_pause_s: paused_s };
                let is_hit = name(plan) == "b" && is_hit(made);
                run.generator.workers = vec![if is_hit { hit } else { WorkerLoad::default() }];
                run
            });
            result.points.remove(1)
        };
        for (cpu_s, paused_s) in [(0.25, 0.0), (0.0, 0.2)] {
            let once = with_load(|made| made == 7, cpu_s, paused_s);
            assert!(once.verdict == Verdict::Slower && once.warnings.is_empty(), "{once:?}");
            assert!(with_load(|_| true, cpu_s, paused_s).ratio.bound.is_some());
        }
    }
}

#[test]
fn a_requirement_judges_the_pooled_row_but_never_passes_over_an_outage() {
    let mut study = open(&["a", "b"]);
    study.base.requirements = ["rps>5000", "errors<50%"].map(|it| it.parse().unwrap()).into();
    let out_for = |runs: usize| {
        let mut made = 0;
        let (result, _) = timed(&study, |plan, _| {
            made += usize::from(name(plan) == "b");
            let mut run = at_rate(plan, 1e4);
            if name(plan) == "b" && (20..20 + runs).contains(&made) {
                (run.requests.ok, run.ok_per_sec) = (0, Some(0.0));
            }
            run
        });
        assert!(result.points[1].errors > Some(0));
        result
    };
    assert_eq!(out_for(1).outcome(), Outcome::Pass);
    let out = out_for(4);
    assert!(has(&out.points[1], WarningCode::Outage) && out.outcome() == Outcome::Fail);

    let mut made = 0;
    let (died, _) = timed(&study, |plan, _| {
        made += 1;
        if made == 30 {
            warned(at_rate(plan, 1e4), WarningCode::TargetDied)
        } else {
            at_rate(plan, 1e4)
        }
    });
    assert_eq!(died.outcome(), Outcome::Fail);
}

#[test]
fn a_rate_that_was_missed_gets_long_runs_and_passes_nothing() {
    let mut study = paced(open(&["a"]));
    study.base.requirements = vec!["errors<1%".parse().unwrap()];
    let (result, _) = timed(&study, |plan, _| {
        let mut run = at_rate(plan, 90.0);
        run.requests.unsent = (10.0 * length(plan)) as u64;
        run
    });
    assert!(result.runs[0].short_runs().is_empty() && result.outcome() == Outcome::Fail);
}

#[test]
fn a_sweep_resumes_its_rounds_and_its_budget() {
    let mut study = open(&["a", "b"]);
    (study.precision, study.budget) = (Some(0.001), Some(Duration::from_secs(60)));
    let server = |plan: &Plan, _| at_rate(plan, 1e4);
    let (first, before) = resumed(&study, Vec::new(), 31, server);
    assert!(first.interrupted && first.lacks_runs() && first.runs_made() == 31);
    let notes =
        throng::render::markdown(&Document::Study(first.clone().into()), Default::default());
    assert!(notes.unwrap().contains("interrupted: the figures cover 31 runs"));
    let (whole, after) = resumed(&study, first.runs, usize::MAX, server);
    assert!((59.0..=60.0).contains(&(before + after)) && !whole.lacks_runs(), "{before} {after}");
    assert!(whole.points[0].runs > 50 && whole.runs.len() == 2);
    let (again, seconds) = resumed(&study, whole.runs.clone(), usize::MAX, server);
    assert_eq!((again.points, seconds), (whole.points, 0.0));
}

#[test]
fn an_empty_round_widens_the_interval_which_stays_above_zero() {
    let (mut study, mut made) = (study(&["a", "b"], &[10]), 0);
    study.repeats = 4;
    let (result, _) = timed(&study, |plan, _| {
        made += 1;
        at_rate(plan, if made == 3 { 0.0 } else { 1e4 })
    });
    let Point { ratio, ok_per_sec, verdict, .. } = &result.points[1];
    assert_eq!((ratio.value, *verdict), (Some(0.75), Verdict::Inconclusive));
    assert!(ratio.low > Some(0.0) && ok_per_sec.low > Some(0.0));
}

#[test]
fn runs_that_were_not_made_in_rounds_keep_students_and_welchs_intervals() {
    let mut rates = [90.0, 90.0, 100.0, 100.0, 110.0, 110.0].into_iter();
    let (mut result, _) =
        timed(&study(&["a", "b"], &[10]), |plan, _| at_rate(plan, rates.next().unwrap()));
    assert!(result.points[1].ratio.high < Some(1.01));
    result.runs.iter_mut().for_each(|run| run.turn = None);
    let found = vec![Found::Own(Document::Study(result.into()))];
    let saved = Saved { name: None, path: "old.json".into(), found };
    let result = compare(vec![saved], None, &[], &[]).unwrap();
    let Point { ratio, ok_per_sec, .. } = &result.points[1];
    assert!(
        (ok_per_sec.low.unwrap() - 75.159).abs() < 0.01
            && (ratio.high.unwrap() - 1.254).abs() < 0.001
    );
}
