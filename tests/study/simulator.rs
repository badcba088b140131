//! A runner without sockets or a clock.

use std::time::Duration;

use throng::metrics::{Snapshot, Timing};
use throng::results::{Warning, WarningCode};
use throng::study::{Runner, Study, Target, sweep};
use throng::{Event, Finished, Plan, RunError, RunResult, Stop};

/// Answers each plan with the given function. Probes find the server at rest.
pub struct Simulator<F>(pub F);

impl<F: FnMut(&Plan) -> Result<RunResult, RunError>> Runner for Simulator<F> {
    fn measure(
        &mut self,
        plan: &Plan,
        _: &Stop,
        _: &mut dyn FnMut(Event<'_>),
    ) -> Result<Finished, RunError> {
        self.0(plan).map(Finished::from)
    }

    fn probe(&mut self, plan: &Plan, _: &Stop) -> Result<RunResult, RunError> {
        Ok(answered(plan, 200, 0.1, 0.001))
    }
}

/// Ten seconds of replies that all have one status and one latency.
pub fn answered(plan: &Plan, status: u16, per_sec: f64, latency_ms: f64) -> RunResult {
    let (mut snapshot, count) = (Snapshot::default(), (per_sec * 10.0).round() as u64);
    snapshot.span = Some(Duration::ZERO..Duration::from_secs(10));
    let tally = &mut snapshot.tally;
    tally.requests.started = count;
    tally.requests.completed = count;
    tally.requests.ok = if status < 400 { count } else { 0 };
    tally.status.insert(status, count);
    for timing in [Timing::Latency, Timing::Service] {
        tally.timings[timing].record((latency_ms * 1e6) as u64, count);
    }
    let mut run = RunResult::from_snapshot(plan.into(), &snapshot, &[]);
    run.url = plan.target.to_string();
    run
}

pub fn warned(mut run: RunResult, code: WarningCode) -> RunResult {
    run.warnings.push(Warning { code, message: "simulated".into() });
    run
}

pub fn name(plan: &Plan) -> &str {
    plan.label.as_deref().unwrap()
}

pub fn study(names: &[&str], connections: &[usize]) -> Study {
    let target = |name: &&str| Target::new(*name, format!("{name}.invalid").parse().unwrap());
    let mut study = Study::new(names.iter().map(target).collect()).unwrap();
    study.connections = connections.into();
    study
}

pub fn simulate(
    study: &Study,
    mut server: impl FnMut(&Plan) -> RunResult,
) -> throng::results::StudyResult {
    let mut runner = Simulator(|plan: &Plan| Ok(server(plan)));
    sweep(study, Vec::new(), &mut runner, &Stop::default(), &mut |_| {}).unwrap()
}

pub fn text(study: &throng::results::StudyResult) -> String {
    let document = throng::results::Document::Study(study.clone().into());
    throng::render::document(&document, Default::default()).unwrap()
}
