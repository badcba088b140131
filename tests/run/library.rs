//! The same run from Rust.

use throng::{Event, Plan, RunError, RunResult, Stop};

use crate::support::{Port, Response, Server, ms};

#[test]
fn a_plan_runs_and_its_result_survives_json() {
    let server = Server::always(Response::ok());
    let mut plan = Plan::new(&server.url()).unwrap();
    plan.requests = Some(50);
    plan.requirements.push("errors<1%".parse().unwrap());
    let result = throng::run(&plan).unwrap();
    assert_eq!((result.requests.ok, server.seen().requests.len()), (50, 50));
    assert!(result.passed() && result.requirements.len() == 1);
    assert_eq!(RunResult::from_json(&result.to_json()).unwrap(), result);
}

#[test]
fn an_observer_sees_intervals_and_can_stop_the_run() {
    let server = Server::always(Response::ok().after(ms(10)));
    let mut plan = Plan::new(&server.url()).unwrap();
    plan.duration = Some(ms(50_000));
    let (stop, mut observed) = (Stop::default(), Vec::new());
    let finished = throng::run_with(&plan, &stop, |event| {
        if let Event::Interval(interval) = event {
            observed.push(interval.clone());
            stop.request();
        }
    });
    let result = finished.unwrap().conclude().unwrap();
    assert!(result.interrupted && result.intervals.len() < 50);
    assert_eq!(observed[0], result.intervals[0]);
}

#[test]
fn what_cannot_run_is_an_error() {
    let port = Port::reserve();
    let mut plan = Plan::new(&port.address().to_string()).unwrap();
    assert!(matches!(throng::run(&plan), Err(RunError::Unreachable(_))));
    plan.connections = 0;
    assert!(matches!(throng::run(&plan), Err(RunError::Plan(_))));
}
