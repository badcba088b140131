//! Timeouts, backoff, and runs that cannot go on.

use super::users::Scripted;
use super::*;

#[test]
fn a_request_times_out_at_its_age_and_the_next_follows_at_once() {
    let run = simulate(Plan { timeout: ms(300), ..plan(2, 1000) }, |_| Then::Hang);
    assert_eq!((run.counts(), run.errors.timeout), ([8, 0, 6, 2, 0], 6));
    assert_eq!((run.latency_ms.min, run.latency_ms.max), (Some(300.0), Some(300.0)));
}

#[test]
fn reconnects_back_off_to_a_tenth_of_a_second() {
    let run = simulate(plan(1, 1000), |_| Then::Die);
    let gaps = run.dials[1..].windows(2).map(|pair| (pair[1] - pair[0]).as_millis());
    assert_eq!(Vec::from_iter(gaps.take(9)), [1, 2, 4, 8, 16, 32, 64, 100, 100]);
    assert_eq!((run.elapsed_s, run.errors.connect), (1.0, run.dials.len() as u64 - 1));
}

#[test]
fn one_closed_connection_barely_dents_the_load() {
    let run = simulate(
        plan(1, 100),
        |request| if request.number == 3 { Then::Close } else { ok_after(10) },
    );
    assert_eq!((run.errors.read, run.dials[1]), (1, ms(30) + Duration::from_micros(100)));
}

#[test]
fn a_count_is_given_up_once_the_server_has_answered_nothing_for_ten_seconds() {
    for (end, took_s) in [(Then::Die, 11), (Then::Hang, 61)] {
        let plan = Plan { requests: Some(100_000), ..plan(10, 0) };
        let run =
            simulate(plan, move |request| if request.number < 50 { ok_after(1) } else { end });
        assert!(run.aborted && !run.passed() && run.warned(WarningCode::TargetDied));
        assert_eq!(run.requests.ok, 50);
        assert!((took_s..took_s + 3).contains(&run.took.as_secs()), "{:?}", run.took);
    }
}

#[test]
fn a_count_goes_on_through_error_pages_and_a_single_timeout() {
    let run = simulate(Plan { requests: Some(30), ..plan(1, 0) }, |request| match request.number {
        3 => Then::Hang,
        _ => Then::Reply(UNAVAILABLE, ms(1000)),
    });
    assert_eq!((run.aborted, run.counts()), (false, [30, 29, 1, 0, 0]));
}

#[test]
fn a_panic_in_a_task_ends_the_run_with_an_error_and_the_result_so_far() {
    let plan = Plan { requests: Some(1_000_000), ..plan(4, 0) };
    let workload = Scripted::before_each(&plan, |number, _| assert!(number < 5, "a planted fault"));
    let run = simulate_workload(plan, workload, |_| ok_after(10));
    assert!(matches!(run.error, Some(RunError::Panic(_))) && run.aborted);
    assert_eq!(run.requests.ok, 20);
}

#[test]
fn a_workload_that_blocks_is_named_as_throngs_own_pause() {
    let plan = Plan { threads: 1, ..paced("100", 10, 5000) };
    let workload = Scripted::before_each(&plan, |_, _| Simulated::block_for(ms(4)));
    let run = simulate_workload(plan, workload, |_| ok_after(1));
    assert!(run.warned(WarningCode::GeneratorPaused));
    assert!((run.generator.workers[0].paused_s - 2.0).abs() < 1e-9);
}
