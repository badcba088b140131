//! Requests in flight at a run's end count for no rate, which must make no verdict.

use throng::results::{Outcome, StudyResult, Verdict};
use throng::study::Study;

use crate::gate::paced;
use crate::simulator::{answered, name, simulate, study};

/// Healthy servers a and b that take these times, in runs of ten seconds.
fn gated(mut study: Study, limit: &str, latencies_s: [f64; 2]) -> StudyResult {
    study.max_regression = vec![limit.parse().unwrap()];
    simulate(&study, |plan| {
        let latency_s = latencies_s[usize::from(name(plan) == "b")];
        let (ok, in_flight) = match plan.rate {
            Some(_) => (100.0 * (10.0 - latency_s), 100.0 * latency_s),
            None => (10.0 * (10.0 / latency_s).floor(), 10.0),
        };
        let mut run = answered(plan, 200, ok / 10.0, 1000.0 * latency_s);
        run.requests.unfinished = in_flight as u64;
        run.requests.started += run.requests.unfinished;
        run
    })
}

#[test]
fn a_closed_loops_interval_holds_the_true_ratio() {
    for times @ [a, b] in [[0.99, 1.01], [1.01, 0.99], [0.92, 0.99], [0.01, 1.7], [1.7, 0.01]] {
        let point = &gated(study(&["a", "b"], &[10]), "5%", times).points[1];
        let (ratio, rate) = (point.ratio, point.ok_per_sec);
        assert!(ratio.low <= Some(a / b) && ratio.high >= Some(a / b), "{times:?}: {ratio:?}");
        assert!(rate.high >= Some(10.0 / b), "{times:?}: {rate:?}");
    }
}

#[test]
fn they_neither_fail_nor_pass_a_gate_that_a_real_difference_does() {
    let closed = |times| gated(study(&["a", "b"], &[10]), "5%", times);
    // These read 10% slower and no slower, where the truth is 2% and 7%.
    for result in [closed([0.99, 1.01]), closed([0.92, 0.99])] {
        let point = &result.points[1];
        assert_eq!((result.outcome(), point.verdict), (Outcome::Undecided, Verdict::Inconclusive));
        assert!(point.regression[0].reason.ends_with("lengthen -d"), "{point:?}");
    }
    assert_eq!(closed([0.5, 1.01]).outcome(), Outcome::Fail);
    assert_eq!(closed([0.099, 0.101]).outcome(), Outcome::Pass);

    let fixed_rate = |limit| gated(paced(study(&["a", "b"], &[200])), limit, [0.01, 1.0]).outcome();
    assert_eq!([fixed_rate("rps=5%"), fixed_rate("5%")], [Outcome::Undecided, Outcome::Fail]);
}
