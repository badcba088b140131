//! Users who go to several origins, and who take several steps.

use super::*;
use crate::message::Batch;
use crate::plan::Target;
use crate::workload::{Action, User, Users, WorkloadError};

/// The fixed request, with a call before each that gets the request's number for its user.
/// Three requests make an iteration.
#[derive(Clone)]
pub struct Scripted {
    batch: Batch,
    call: fn(usize, &mut Batch),
    sent: usize,
}

impl Scripted {
    pub fn before_each(plan: &Plan, call: fn(usize, &mut Batch)) -> Box<dyn Workload> {
        let mut batch = workload::prepare(plan).unwrap().sample().unwrap().clone();
        batch.fixed = false;
        Box::new(Self { batch, call, sent: 0 })
    }
}

impl Workload for Scripted {
    fn users(&mut self) -> Result<Users, WorkloadError> {
        let user = self.clone();
        Ok(Users::sharing(|| user, |user, _| user.clone()))
    }

    fn other_origins(&self) -> Vec<Target> {
        vec!["127.0.0.2".parse().unwrap()]
    }

    fn steps(&self) -> Vec<&str> {
        vec!["a", "b", "c"]
    }
}

impl User for Scripted {
    fn next(&mut self) -> Action {
        Action::Send { continues: !self.sent.is_multiple_of(3) }
    }

    fn requests(&mut self) -> Option<Rc<Batch>> {
        (self.call)(self.sent, &mut self.batch);
        self.sent += 1;
        Some(Rc::new(self.batch.clone()))
    }
}

#[test]
fn a_user_keeps_a_connection_to_each_origin() {
    let plan = Plan { requests: Some(6), ..plan(1, 0) };
    let workload = Scripted::before_each(&plan, |number, batch| batch.origin = number % 2);
    let run = simulate_workload(plan, workload, |_| ok_after(1));
    // Connection 1 only showed that the second server can be reached.
    assert_eq!(Vec::from_iter(run.arrivals.iter().map(|it| it.connection)), [0, 2, 0, 2, 0, 2]);
    assert_eq!((run.connections.opened, run.bytes.read), (3, 6 * OK.len() as u64));
}

#[test]
fn spare_users_do_not_take_each_step_together() {
    let plan = paced("30", 200, 2000);
    let workload = Scripted::before_each(&plan, |number, batch| batch.step = Some(number % 3));
    let run = simulate_workload(plan, workload, |_| ok_after(1));
    assert!(
        run.steps.values().all(|step| (18..=22).contains(&step.requests.ok)),
        "{:?}",
        run.steps
    );
}

/// A run of 200 users with these steps, against a server that takes 1 ms.
fn thinking(steps: &str, duration_ms: u64) -> Outcome {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, steps).unwrap();
    let mut plan = Plan { seed: Some(7), ..plan(200, duration_ms) };
    plan.source.scenario = Some(file.path().into());
    simulate(plan.load().unwrap(), |_| ok_after(1))
}

fn arrivals_in_each(part_ms: u128, run: &Outcome) -> Vec<usize> {
    let parts =
        run.arrivals.chunk_by(|a, b| a.at.as_millis() / part_ms == b.at.as_millis() / part_ms);
    parts.map(<[Arrival]>::len).collect()
}

#[test]
fn users_who_think_spread_over_the_think_time_from_the_start() {
    let run = thinking("[[step]]\npath='/'\nthink='1s'", 3000);
    let tenths = arrivals_in_each(100, &run);
    assert!(tenths.len() == 30 && tenths.iter().all(|it| (18..=22).contains(it)), "{tenths:?}");
    let think = run.histograms.think_ns.as_ref().unwrap();
    assert_eq!((think.min, think.max), (1_000_000_000, 1_000_000_000));
}

#[test]
fn users_spread_over_a_whole_iteration_and_a_seed_repeats_it() {
    let steps = "[[step]]\npath='/a'\nthink='1s'\n[[step]]\npath='/b'\nthink='2900ms..3100ms'";
    let [first, second] = [0, 1].map(|_| thinking(steps, 8000));
    let halves = arrivals_in_each(500, &first);
    assert!(halves[2..].iter().all(|it| (42..=58).contains(it)), "{halves:?}");
    assert!(first.arrivals.iter().map(|it| it.at).eq(second.arrivals.iter().map(|it| it.at)));
}
