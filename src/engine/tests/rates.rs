//! The open loop: when requests leave, and what their latency holds.

use super::*;
use crate::plan::Arrivals;

/// A request leaves this long before it is due.
const LEAD: Duration = Duration::from_micros(100);

#[test]
fn requests_leave_at_even_gaps_whatever_the_threads() {
    for threads in [1, 4] {
        let run = simulate(Plan { threads, ..paced("5", 10, 2000) }, |_| ok_after(10));
        let due = (0..10).map(|number| ms(200 * number).saturating_sub(LEAD));
        assert!(run.arrivals.iter().map(|request| request.at).eq(due), "{:?}", run.arrivals);
        // Waiting for a turn is no latency.
        assert_eq!((run.counts(), run.latency_ms.max), ([10, 10, 0, 0, 0], Some(10.0)));
    }
}

#[test]
fn a_count_lasts_as_long_as_its_schedule() {
    let run = simulate(Plan { requests: Some(10), ..paced("10", 4, 0) }, |_| ok_after(1));
    assert_eq!((run.elapsed_s, run.ok_per_sec), (1.0, Some(10.0)));
}

#[test]
fn a_ramp_sends_the_area_under_its_line() {
    let run = simulate(paced("20..180", 10, 2000), |_| ok_after(1));
    // The sixty-first is due at one second, and leaves and ends just around it.
    assert_eq!((run.counts(), run.intervals[0].completed), ([200, 200, 0, 0, 0], 60));
}

#[test]
fn a_seed_repeats_poisson_arrivals_whatever_the_threads() {
    let times = |seed, threads| {
        let plan = Plan {
            seed: Some(seed),
            threads,
            arrivals: Arrivals::Poisson,
            ..paced("20", 10, 3000)
        };
        Vec::from_iter(simulate(plan, |_| ok_after(1)).arrivals.iter().map(|request| request.at))
    };
    assert_eq!(times(1, 1), times(1, 3));
    assert_ne!(times(1, 1), times(2, 1));
}

#[test]
fn a_due_request_goes_to_any_free_connection() {
    let plan = Plan { requests: Some(20), timeout: ms(1500), ..paced("20", 2, 0) };
    let run = simulate(plan, |request| if request.number == 0 { Then::Hang } else { ok_after(1) });
    assert_eq!((run.requests.ok, run.errors.timeout), (19, 1));
    // The other thread steps in a quarter of a millisecond late.
    assert!((1.25..1.26).contains(&run.latency_ms.p90.unwrap()), "{:?}", run.latency_ms);
}

#[test]
fn a_freeze_shows_in_the_latency_and_not_in_the_service_time() {
    let run = simulate(paced("100", 4, 4000), |request| match request.at.as_millis() {
        1000..2000 => Then::Reply(OK, ms(2000) - request.at),
        _ => ok_after(0),
    });
    assert_eq!(run.counts(), [400, 400, 0, 0, 0]);
    assert_eq!((run.latency_ms.p90.unwrap().round(), run.service_ms.p90), (590.0, Some(0.0)));
}

#[test]
fn requests_that_were_never_sent_enter_the_latency_at_their_age() {
    let run = simulate(paced("2000", 10, 10_000), |request| match request.at < ms(2000) - LEAD {
        true => ok_after(1),
        false => Then::Hang,
    });
    assert_eq!((run.counts(), run.samples()), ([4010, 4000, 0, 10, 15_990], 20_000));
    assert_eq!(run.histograms.service_ns.as_ref().unwrap().count, 4010);
    // Their ages lie evenly from 0 to 8 s, below the 10 that were given 9 s.
    for (figure, right) in [(run.latency_ms.p50, 3000.0), (run.latency_ms.p99, 7905.0)] {
        assert!((figure.unwrap() / right - 1.0).abs() < 0.002, "{:?}", run.latency_ms);
    }
    assert_eq!(run.latency_ms.min, Some(1.0));
}

#[test]
fn billions_of_unsent_requests_are_all_counted() {
    let run = simulate(paced("1G", 1, 10_000), |_| ok_after(1000));
    assert_eq!(
        (run.samples(), run.latency_ms.p50.map(|it| (it / 10.0).round())),
        (10_000_000_000, Some(500.0))
    );
}

#[test]
fn a_missed_rate_ends_on_time_and_names_the_connections_needed() {
    let run = simulate(paced("100", 2, 1000), |_| ok_after(200));
    assert_eq!((run.elapsed_s, run.requests.started, run.requests.unsent), (1.0, 10, 90));
    assert!(
        run.warnings.iter().any(|it| it.message.contains("about -c 25;")),
        "{:?}",
        run.warnings
    );
}
