use super::*;
use crate::metrics::Tick;

fn plan(seconds: Option<u64>, requirement: &str) -> Plan {
    Plan {
        connections: 1,
        duration: seconds.map(Duration::from_secs),
        requests: seconds.is_none().then_some(1_000_000),
        requirements: vec![requirement.parse().unwrap()],
        ..Plan::new("localhost").unwrap()
    }
}

/// So many ok replies took 100 ms each, and one request still waits.
fn tally(ok: u64) -> Tally {
    let mut tally = Tally::default();
    for _ in 0..ok {
        tally.complete(200, Ok(()));
        tally.timings[Timing::Latency].record(100_000_000, 1);
    }
    tally.requests.started = ok + 1;
    tally
}

/// The first `seconds` of a run, in the last `silent` of which no reply came.
fn so_far(ok: u64, seconds: u64, silent: u64) -> Snapshot {
    let span = Some(Duration::ZERO..Duration::from_secs(seconds));
    let mut snapshot = Snapshot { span, tally: tally(ok), ..Snapshot::default() };
    for tick in 0..10 * seconds {
        let state = if tick < 10 * (seconds - silent) { Tick::Ok } else { Tick::Waiting };
        snapshot.activity.record(tick as usize, state);
    }
    snapshot
}

#[test]
fn a_step_that_has_yet_to_answer_is_no_outage() {
    let (plan, mut snapshot) = (plan(Some(10), "errors<1"), so_far(10, 4, 3));
    assert!(is_lost(&plan, &snapshot));
    snapshot.step_names = vec!["quick".into(), "slow".into()];
    snapshot.steps = [(0, tally(10)), (1, tally(0))].into();
    assert!(!is_lost(&plan, &snapshot));
    // It has answered once, and its second request waits.
    let slow = snapshot.steps.get_mut(&1).unwrap();
    slow.complete(200, Ok(()));
    slow.timings[Timing::Latency].record(3_000_000_000, 1);
    slow.requests.started = 2;
    assert!(!is_lost(&plan, &snapshot));
}

#[test]
fn a_run_of_unknown_length_is_allowed_the_longest_break() {
    let plan = plan(None, "errors<1");
    assert!(!is_lost(&plan, &so_far(10, 4, 3)) && is_lost(&plan, &so_far(10, 12, 11)));
}

#[test]
fn a_script_that_pipelines_is_taken_at_its_rate() {
    let plan = plan(Some(10), "rps>350");
    assert!(!is_lost(&plan, &so_far(1500, 3, 0)) && is_lost(&plan, &so_far(30, 3, 0)));
}
