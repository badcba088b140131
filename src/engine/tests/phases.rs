//! The warm-up, the drain, the deadline and the time after it.

use super::*;

#[test]
fn the_deadline_is_exact_and_replies_after_it_are_timed_but_unfinished() {
    let run = simulate(plan(4, 2500), |_| ok_after(300));
    assert_eq!((run.elapsed_s, run.counts()), (2.5, [36, 32, 0, 4, 0]));
    assert_eq!(
        (run.samples(), run.latency_ms.min, run.latency_ms.max),
        (36, Some(300.0), Some(300.0))
    );
    assert_eq!(run.bytes.read, 32 * OK.len() as u64);
    let seconds = run.intervals.iter().map(|it| (it.start_s, it.duration_s, it.ok));
    assert_eq!(Vec::from_iter(seconds), [(0.0, 1.0, 12), (1.0, 1.0, 12), (2.0, 0.5, 8)]);
}

#[test]
fn a_request_that_hangs_is_given_one_second_after_the_deadline() {
    let run = simulate(
        plan(5, 1000),
        |request| if request.number == 0 { Then::Hang } else { ok_after(30) },
    );
    assert_eq!((run.elapsed_s, run.latency_ms.max), (1.0, Some(2000.0)));
    assert_eq!((run.stalls.unanswered, run.connections.served, run.connections.starved), (1, 4, 1));
    assert!(
        run.warned(WarningCode::StalledRequests) && run.warned(WarningCode::UnservedConnections)
    );
}

#[test]
fn a_count_ends_the_run_with_its_last_reply_unless_the_deadline_comes_first() {
    let counted = |duration_ms| Plan { requests: Some(50), ..plan(5, duration_ms) };
    let run = simulate(counted(50_000), |_| ok_after(7));
    assert_eq!((run.elapsed_s, run.counts()), (0.07, [50, 50, 0, 0, 0]));
    let run = simulate(counted(30), |_| ok_after(7));
    assert_eq!((run.elapsed_s, run.counts()), (0.03, [25, 20, 0, 5, 0]));
}

#[test]
fn one_pause_is_one_sample() {
    let plan = Plan { requests: Some(100), ..plan(1, 0) };
    let run = simulate(plan, |request| ok_after(if request.number == 30 { 300 } else { 5 }));
    assert_eq!(
        (run.samples(), run.latency_ms.mean, run.latency_ms.max),
        (100, Some(7.95), Some(300.0))
    );
}

#[test]
fn the_warmup_is_absent_from_every_figure() {
    for plan in [plan(2, 0), paced("40", 2, 0)] {
        let plan = Plan { requests: Some(20), warmup: ms(600), ..plan };
        // The second of these is still in flight when the warm-up ends.
        let run = simulate(plan, |request| match request.number {
            0 => Then::Reply(UNAVAILABLE, ms(20)),
            1 => Then::Reply(UNAVAILABLE, ms(900)),
            _ => ok_after(5),
        });
        assert_eq!((run.counts(), run.requests.ok), ([20, 20, 0, 0, 0], 20));
        assert_eq!((run.latency_ms.max, run.bytes.read), (Some(5.0), 20 * OK.len() as u64));
        assert_eq!((run.connections.opened, run.dials.len()), (2, 2));
    }
}

#[test]
fn measuring_waits_for_the_backlog_of_the_warmup() {
    // The server does 400 a second. The faster rates leave it seconds of work.
    for plan in [
        plan(3000, 5000),
        paced("400", 3000, 5000),
        paced("800", 3000, 5000),
        paced("1200", 3000, 5000),
    ] {
        let run = simulate(Plan { warmup: ms(1000), ..plan }, one_worker(ms(5) / 2));
        assert_eq!(run.elapsed_s, 5.0);
        assert!((1999..=2000).contains(&run.requests.ok), "{:?}", run.requests);
    }
}

#[test]
fn a_request_that_hangs_from_the_warmup_is_given_up_and_its_connection_asks_again() {
    for plan in [plan(3, 2000), paced("50", 3, 2000)] {
        let plan = Plan { warmup: ms(200), ..plan };
        let run =
            simulate(plan, |request| if request.number == 0 { Then::Hang } else { ok_after(5) });
        assert_eq!(
            (run.connections.served, run.connections.opened, run.requests.failed),
            (3, 4, 0)
        );
        // It is waited for a second after the other replies are in.
        assert!((ms(1200)..ms(1250)).contains(&run.dials[3]), "{:?}", run.dials);
    }
}

#[test]
fn connections_that_starve_in_the_warmup_enter_the_latency_after_it() {
    let plan = Plan { warmup: ms(200), ..plan(3, 1000) };
    let run =
        simulate(plan, |request| if request.connection == 0 { ok_after(5) } else { Then::Hang });
    assert_eq!((run.connections.starved, run.latency_ms.max), (2, Some(2000.0)));
}

#[test]
fn a_stop_ends_all_threads_at_the_next_tick() {
    let run = simulate(plan(4, 60_000), |request| match request.at.as_millis() {
        1230 => Then::Interrupt(ms(10)),
        _ => ok_after(10),
    });
    assert_eq!((run.interrupted, run.elapsed_s, run.intervals.len()), (true, 1.3, 2));
    assert_eq!(run.requests.started, run.arrivals.len() as u64);
}

#[test]
fn a_stop_in_the_warmup_measures_nothing() {
    let run = simulate(Plan { warmup: ms(60_000), ..plan(4, 1000) }, |_| Then::Interrupt(ms(10)));
    assert_eq!(
        (run.interrupted, run.elapsed_s, run.counts(), run.samples()),
        (true, 0.0, [0; 5], 0)
    );
    assert!(run.took < ms(200));
}
