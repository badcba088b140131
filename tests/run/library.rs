//! The same run from Rust.

use throng::study::{Local, Runner, Search, Study, Target, sweep};
use throng::{Event, Finished, Plan, RunError, RunResult, Stop};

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

#[test]
fn errors_name_no_flag() {
    use throng::cluster::{Cluster, Launcher};
    let on = |host: &str, shards| {
        let cluster = Cluster::new(Launcher::Mpi { hosts: vec![host.into()] }, shards);
        cluster.describe(&Plan::new("localhost").unwrap()).unwrap_err().to_string()
    };
    let merged = |runs: &[_]| throng::results::merge(runs, false).unwrap_err().to_string();
    let compared = |baseline, prices: &[_], limits: &[_]| {
        throng::study::compare(Vec::new(), baseline, prices, limits).unwrap_err().to_string()
    };
    let mut search = Search::new(Plan::new("localhost").unwrap());
    search.base.requirements.push("p99<1s".parse().unwrap());
    search.watch.push("no-such-process".parse().unwrap());
    let searched = throng::study::search(&search, &mut Local, &Stop::default(), &mut |_, _| {});
    for message in [
        searched.unwrap_err().to_string().replace("ps -e", "ps"),
        compared(Some("a"), &[], &[]),
        compared(None, &[("a".into(), 1.0)], &[]),
        compared(None, &[], &["5%".parse().unwrap()]),
        on("localhost", 0),
        on("a b", 2),
        merged(&[]),
        merged(&[("whole".into(), RunResult::default())]),
        Study::new(Vec::new()).unwrap_err().to_string(),
    ] {
        assert!(!message.contains(" -") && !message.starts_with('-'), "{message}");
    }
}

/// Its server dies with the first load, after the last reply.
struct Fatal(Server);

impl Runner for Fatal {
    fn measure(
        &mut self,
        plan: &Plan,
        stop: &Stop,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<Finished, RunError> {
        Local.measure(plan, stop, observer).inspect(|_| self.0.stop())
    }

    fn probe(&mut self, plan: &Plan, stop: &Stop) -> Result<RunResult, RunError> {
        Local.probe(plan, stop)
    }
}

#[test]
fn a_run_is_judged_after_its_server_has_been_found_dead() {
    let server = Server::always(Response::ok());
    let mut study = Study::new(vec![Target::new("a", server.url().parse().unwrap())]).unwrap();
    (study.repeats, study.warmup, study.base.requests) = (1, Some(ms(0)), Some(50));
    study.base.requirements.push("errors<1%".parse().unwrap());
    let result = sweep(&study, Vec::new(), &mut Fatal(server), &Stop::default(), &mut |_| {});
    let verdict = result.unwrap().runs[0].record.whole().unwrap().requirements[0].clone();
    assert_eq!((verdict.passed, verdict.voided_by.as_deref()), (false, Some("the server died")));
}
