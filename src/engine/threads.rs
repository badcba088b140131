//! Runs the workers on threads of their own, and the coordinator on the calling thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use super::coordinator::{Assignment, Coordinator, Measured, POLL, WorkerState};
use super::machine;
use super::message::WorkerMessage;
use crate::net::{Moment, ReactorSeed};
use crate::plan::Plan;
use crate::run::{Event, RunError, Stop};
use crate::workload::{Workload, WorkloadError};

pub fn measure(
    plan: &Plan,
    prepare: impl FnOnce(&Plan) -> Result<Box<dyn Workload>, WorkloadError>,
    stop: &Stop,
    observer: &mut dyn FnMut(Event<'_>),
) -> Result<Measured, RunError> {
    plan.validate()?;
    let plan = plan.seeded();
    machine::make_room_for(&plan)?;
    let (io, reactors) = ReactorSeed::for_workers(plan.io, plan.workers()).map_err(|error| {
        RunError::Setup(format!(
            "--io uring does not work here: {error}; it needs Linux 6.1, leave to use io_uring and some locked memory, so use --io auto"
        ))
    })?;
    let (mut coordinator, assignments) = Coordinator::new(plan.clone(), prepare(&plan)?, stop)?;
    await_time_to_connect(&plan, stop)?;

    let mut threads = Threads { coordinator: &mut coordinator, handles: Vec::new() };
    let handles = &mut threads.handles;
    machine::on_own_cores(&plan, || {
        (assignments.into_iter().zip(reactors)).try_for_each(|(assignment, reactor)| {
            spawn(assignment, reactor).map(|it| handles.push(it))
        })
    })??;
    loop {
        let wait = threads.coordinator.wake_at().since(Moment::now());
        let report = threads.coordinator.reports.recv_timeout(wait).ok();
        if !threads.coordinator.handle(report, observer)? {
            drop(threads);
            return Ok(coordinator.finish(Some(io)));
        }
    }
}

/// Connections are opened shortly before a set start. Any sooner, a server might close them as idle.
fn await_time_to_connect(plan: &Plan, stop: &Stop) -> Result<(), RunError> {
    let Some(start) = plan.start_at else { return Ok(()) };
    let ahead = Duration::from_secs(10) + Duration::from_millis(plan.connections_to_open() as u64);
    while let Ok(left) = (start - ahead).duration_since(SystemTime::now()) {
        if stop.is_requested() {
            return Err(RunError::Interrupted);
        }
        std::thread::sleep(left.min(POLL));
    }
    Ok(())
}

fn spawn((worker, users): Assignment, reactor: ReactorSeed) -> Result<JoinHandle<()>, RunError> {
    let thread = std::thread::Builder::new().name(format!("throng-{}", worker.reporter.worker));
    let spawned = thread.spawn(move || {
        let work = || reactor.block_on(async |reactor| worker.run(reactor, users).await);
        worker.reporter.send(WorkerMessage::Lost(match catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(())) => return,
            Ok(Err(error)) => RunError::Setup(format!(
                "cannot start a worker: {error}; lower -t, or try --io portable"
            )),
            Err(_) => RunError::Panic("a worker thread"),
        }));
    });
    spawned.map_err(|error| RunError::Setup(format!("cannot start a thread: {error}; lower -t")))
}

/// Dropping it ends the workers, so every connection is closed however the run ends.
struct Threads<'a> {
    coordinator: &'a mut Coordinator,
    handles: Vec<JoinHandle<()>>,
}

impl Drop for Threads<'_> {
    fn drop(&mut self) {
        self.coordinator.timeline.cut_short();
        for (handle, state) in self.handles.drain(..).zip(&self.coordinator.workers) {
            if *state != WorkerState::Lost {
                // The thread has caught and reported any panic of its own.
                let _ = handle.join();
            }
        }
    }
}
