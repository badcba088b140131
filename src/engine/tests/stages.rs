//! Users and rates that change over the run.

use super::*;

fn staged(stages: &str) -> Plan {
    let stages = stages.split(' ').map(|stage| stage.parse().unwrap()).collect();
    Plan { stages, ..plan(100, 0) }.load().unwrap()
}

fn started_by_stage(outcome: &Outcome) -> Vec<u64> {
    outcome.stages.iter().map(|stage| stage.figures.requests.started).collect()
}

#[test]
fn rate_stages_send_the_area_under_their_lines() {
    let outcome = simulate(staged("2s:100/s 3s:100/s 0s:10/s 2s:10/s 1s:0/s"), |_| ok_after(5));
    let arrived_before = |ms| outcome.arrivals.iter().filter(|it| it.at < super::ms(ms)).count();
    assert_eq!([1999, 4999, 6999, 8000].map(arrived_before), [100, 400, 420, 425]);
    // A request that is due as a stage begins leaves a moment early, in the stage before.
    assert_eq!(started_by_stage(&outcome), [101, 300, 0, 20, 4]);
    assert_eq!(outcome.stages[1].figures.ok_per_sec, Some(100.0));
    assert_eq!((outcome.elapsed_s, outcome.counts()), (8.0, [425, 425, 0, 0, 0]));
    assert_eq!(outcome.warnings, []);
}

#[test]
fn a_stage_without_load_is_no_outage() {
    let outcome =
        simulate(staged("0s:10/s 1s:10/s 0s:0/s 5s:0/s 0s:10/s 1s:10/s"), |_| ok_after(5));
    assert!(outcome.arrivals.iter().all(|it| !(ms(950)..ms(5999)).contains(&it.at)));
    assert_eq!((outcome.requests.ok, outcome.warnings.len()), (20, 0));
}

#[test]
fn requests_that_were_never_sent_count_in_the_stage_in_which_they_were_due() {
    let plan = Plan { connections: 1, ..staged("0s:10/s 1s:10/s 2s:10/s") };
    let outcome = simulate(plan, |it| if it.number < 4 { ok_after(5) } else { Then::Hang });
    let unsent = outcome.stages.iter().map(|stage| stage.figures.requests.unsent);
    assert_eq!((Vec::from_iter(unsent), outcome.requests.unsent), (vec![0, 5, 20], 25));
    assert!(outcome.warned(WarningCode::RateMissed));
}

#[test]
fn users_connect_as_they_join_and_finish_their_request_as_they_leave() {
    let outcome = simulate(staged("4s:4 2s:4 4s:0"), |_| ok_after(300));
    let span_of = |connection| {
        let own = outcome.arrivals.iter().filter(|it| it.connection == connection);
        let times = Vec::from_iter(own.map(|it| it.at.as_millis()));
        (times[0], times[times.len() - 1])
    };
    assert_eq!([0, 1, 2, 3].map(span_of), [(0, 9900), (1000, 8800), (2000, 7700), (3000, 6900)]);
    assert_eq!(outcome.dials[2..].iter().map(Duration::as_secs).collect::<Vec<_>>(), [2, 3]);
    assert_eq!(outcome.counts(), [95, 94, 0, 1, 0]);
    assert_eq!(started_by_stage(&outcome), [35, 26, 34]);
    assert_eq!(outcome.warnings, []);
}

#[test]
fn a_user_who_comes_back_opens_a_new_connection() {
    let outcome = simulate(staged("0s:2 1s:2 0s:1 1s:1 0s:2 1s:2"), |_| ok_after(100));
    assert_eq!(started_by_stage(&outcome), [0, 20, 0, 10, 0, 20]);
    assert_eq!(outcome.connections.opened, 3);
}

#[test]
fn the_warmup_has_the_users_that_the_run_begins_with() {
    let plan = Plan { warmup: ms(1000), ..staged("0s:1 1s:1 0s:3 1s:3") };
    let outcome = simulate(plan, |_| ok_after(100));
    assert_eq!(started_by_stage(&outcome), [0, 10, 0, 30]);
    assert_eq!(outcome.arrivals.len(), 50);
}
