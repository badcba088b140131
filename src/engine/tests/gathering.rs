//! Waiting for more replies: when it happens, and that it changes no figure.

use std::collections::BTreeSet;

use super::*;

fn us(micros: u64) -> Duration {
    Duration::from_micros(micros)
}

fn closed_loop() -> Plan {
    Plan { threads: 1, ..plan(200, 400) }
}

/// Runs `plan`, and counts the moments at which requests left in its last 200 ms.
fn wake_ups(plan: Plan, behave: impl FnMut(Arrival) -> Then + 'static) -> (Outcome, usize) {
    let run = simulate(plan, behave);
    let late = run.arrivals.iter().map(|request| request.at).filter(|at| *at >= ms(200));
    let moments = late.collect::<BTreeSet<_>>().len();
    (run, moments)
}

#[test]
fn a_saturated_server_needs_few_wake_ups_and_keeps_its_figures() {
    let (run, wake_ups) = wake_ups(closed_loop(), one_worker(us(50)));
    // The server answers 4,000 requests in 200 ms, and each waits 10 ms for the other 199.
    assert!((400..450).contains(&wake_ups), "{wake_ups}");
    // Only the replies of the last wait, and the one at the deadline, are left unfinished.
    assert!((7989..=8000).contains(&run.requests.ok), "{:?}", run.requests);
    let latency = run.latency_ms;
    for figure in [latency.p50, latency.p75, latency.p90, latency.p99, latency.p99_9, latency.max] {
        assert!((9.5..=10.5).contains(&figure.unwrap()), "{latency:?}");
    }
}

#[test]
fn no_reply_is_held_unless_the_server_is_saturated() {
    let servers: [fn(&mut fastrand::Rng) -> u64; 4] = [
        |_| 5000,
        |random| random.u64(100..10_000),
        // A bell curve, whose quickest reply is far below most.
        |random| (0..3).map(|_| random.u64(0..3000)).sum(),
        // A cache answers some requests at once.
        |random| if random.u8(..20) == 0 { 50 } else { random.u64(5000..5010) },
    ];
    for delay in servers {
        let (mut random, due) = (fastrand::Rng::with_seed(7), Rc::new(RefCell::new([ms(0); 200])));
        let run = simulate(closed_loop(), move |request| {
            let (due, delay) = (&mut due.borrow_mut()[request.connection], us(delay(&mut random)));
            // Each request leaves in the very moment of the reply before it.
            let is_on_time = request.at == std::mem::replace(due, request.at + delay);
            Then::Reply(if is_on_time { OK } else { UNAVAILABLE }, delay)
        });
        assert!(run.requests.ok > 10_000, "{:?}", run.requests);
        assert_eq!(run.requests.ok, run.requests.completed);
    }
}

#[test]
fn no_reply_is_held_under_a_rate() {
    let plan = Plan { rate: Some("40000".parse().unwrap()), ..closed_loop() };
    assert_eq!(wake_ups(plan, one_worker(us(50))).1, 4000);
}
