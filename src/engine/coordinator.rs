//! The calling thread's part of a run: prepares it, starts the workers together and hears them out.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use super::collect::{Collector, Report};
use super::timeline::{GRACE, NOTICE, Start, Timeline};
use super::worker::Worker;
use super::{Event, RunError, Stop, gate, machine};
use crate::net::{Addresses, Moment, ReactorSeed, TlsClient};
use crate::plan::{self, Plan};
use crate::proto::{Route, check_convertible};
use crate::results::{RunResult, ShardRecord, Warning, WarningCode};
use crate::workload::{self, Workload, WorkloadError};

/// How often the stop handle is looked at.
const POLL: Duration = Duration::from_millis(20);
/// A worker that is this late at the end of a run is stuck in a script.
const STUCK_AFTER: Duration = Duration::from_secs(1);
/// How long before a set start the observer is told, so that what it prints delays nothing.
const TIME_TO_ANNOUNCE: Duration = Duration::from_millis(250);

/// A run whose load has ended.
pub struct Measured {
    pub result: RunResult,
    /// What ended it early.
    pub error: Option<RunError>,
    pub workload: Box<dyn Workload>,
}

impl From<WorkloadError> for RunError {
    fn from(error: WorkloadError) -> Self {
        Self::Script(error.0)
    }
}

fn setup(error: impl ToString) -> RunError {
    RunError::Setup(error.to_string())
}

pub fn measure(
    plan: &Plan,
    stop: &Stop,
    observer: &mut dyn FnMut(Event<'_>),
) -> Result<Measured, RunError> {
    plan.validate()?;
    let plan = plan.seeded();
    machine::make_room_for(&plan)?;
    let tls = TlsClient::for_plan(&plan).map_err(setup)?;
    let addresses = Addresses::resolve(&plan).map_err(setup)?;
    let reactors = ReactorSeed::for_workers(plan.io, plan.workers()).map_err(|error| {
        setup(format!(
            "--io uring does not work here: {error}; it needs Linux 6.1, leave to use io_uring and some locked memory, so use --io auto"
        ))
    })?;
    let io = reactors[0].driver();
    let mut workload = workload::prepare(&plan)?;
    let sources = reactors.iter().map(|_| workload.source()).collect::<Result<Vec<_>, _>>()?;
    if let Some(sample) = workload.sample() {
        check_convertible(sample, plan.client).map_err(setup)?;
    }
    let route = Route::new(&plan, addresses, tls, workload.sample());
    await_start(&plan, time_to_connect(&plan), stop)?;

    let (sender, reports) = channel();
    let mut run = Run {
        plan: Arc::new(plan),
        timeline: Arc::new(Timeline::new()),
        reports,
        threads: Vec::new(),
        stop,
    };
    for (index, (reactor, source)) in reactors.into_iter().zip(sources).enumerate() {
        let (plan, timeline) = (run.plan.clone(), run.timeline.clone());
        let worker =
            Worker { index, plan, route: route.clone(), timeline, reports: sender.clone() };
        let thread = std::thread::Builder::new().name(format!("throng-{index}"));
        let spawned = thread.spawn(move || worker.run(reactor, source));
        run.threads.push(
            spawned.map_err(|error| setup(format!("cannot start a thread: {error}; lower -t")))?,
        );
    }
    drop(sender);

    run.await_connections(&route.addresses.name)?;
    await_start(&run.plan, TIME_TO_ANNOUNCE, stop)?;
    observer(Event::Starting);
    let (load_began, late) = run.begin();
    let (mut collector, interrupted) = run.collect(observer);
    let load = run.timeline.start().expect("the run has begun").load;
    let started_at = load_began + run.timeline.measuring().min(Moment::now()).since(load);
    let error = collector.totals.error.take().map(RunError::from);

    let mut result = collector.into_result(&run.plan, io);
    result.started_at = humantime::format_rfc3339_millis(started_at).to_string();
    result.interrupted = interrupted;
    result.aborted = error.is_some();
    result.environment = machine::environment();
    result.warnings.extend(late.and_then(late_warning));
    if let Some(shard) = &mut result.shard {
        shard.host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        shard.started_unix_s = plan::unix_seconds(started_at);
        shard.late_s = late.map(|late| late.as_secs_f64());
    }
    Ok(Measured { result, error, workload })
}

/// Sleeps until `ahead` before the plan's start, if it names one.
fn await_start(plan: &Plan, ahead: Duration, stop: &Stop) -> Result<(), RunError> {
    let Some(start) = plan.start_at else { return Ok(()) };
    while let Ok(left) = (start - ahead).duration_since(SystemTime::now()) {
        if stop.is_requested() {
            return Err(RunError::Interrupted);
        }
        std::thread::sleep(left.min(POLL));
    }
    Ok(())
}

/// How long before the start connections are opened. Any sooner, a server might close them as idle.
fn time_to_connect(plan: &Plan) -> Duration {
    Duration::from_secs(10) + Duration::from_millis(plan.connections_to_open() as u64)
}

fn late_warning(late: Duration) -> Option<Warning> {
    (late >= Duration::from_millis(1)).then(|| {
        let message = format!(
            "the load began {:.3}s late; set the start further ahead (--start-at, or --start-in for a cluster)",
            late.as_secs_f64()
        );
        Warning::new(WarningCode::LateStart, message)
    })
}

struct Run<'a> {
    plan: Arc<Plan>,
    timeline: Arc<Timeline>,
    reports: Receiver<Report>,
    threads: Vec<JoinHandle<()>>,
    stop: &'a Stop,
}

impl Run<'_> {
    fn next_report(&mut self, until: Moment) -> Option<Report> {
        match self.reports.recv_timeout(until.since(Moment::now()).min(POLL)) {
            Ok(report) => Some(report),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => {
                panic!("a worker thread ended without its report")
            }
        }
    }

    /// The run goes ahead if any worker could connect.
    fn await_connections(&mut self, address: &str) -> Result<(), RunError> {
        let mut outcomes = Vec::new();
        while outcomes.len() < self.threads.len() {
            match self.next_report(Moment::NEVER) {
                _ if self.stop.is_requested() => return Err(RunError::Interrupted),
                Some(Report::Ready(outcome)) => outcomes.push(outcome),
                Some(Report::CannotStart(error)) => {
                    return Err(setup(format!(
                        "cannot start a worker: {error}; lower -t, or try --io portable"
                    )));
                }
                _ => {}
            }
        }
        let any = outcomes.into_iter().reduce(Result::or).expect("there is a worker");
        any.map_err(|error| {
            RunError::Unreachable(format!("cannot connect to {address}: {}", error.detail))
        })
    }

    /// Gives the time of day at which the load begins, and how long that is after the plan's start.
    fn begin(&self) -> (SystemTime, Option<Duration>) {
        let (soonest, soonest_of_day) = (Moment::now() + NOTICE, SystemTime::now() + NOTICE);
        let of_day = self.plan.start_at.map_or(soonest_of_day, |at| at.max(soonest_of_day));
        let load = soonest + of_day.duration_since(soonest_of_day).unwrap_or_default();
        let start = Start { load, warmed: load + self.plan.warmup, length: self.plan.time_limit() };
        self.timeline.begin(start, if gate::drains(&self.plan) { self.threads.len() } else { 0 });
        (of_day, self.plan.start_at.map(|at| of_day.duration_since(at).unwrap_or_default()))
    }

    /// Also says whether the run was interrupted.
    fn collect(&mut self, observer: &mut dyn FnMut(Event<'_>)) -> (Collector, bool) {
        let mut collector = Collector::new(self.threads.len(), ShardRecord::of(&self.plan));
        let mut milestones = [Event::Measuring, Event::Measured].into_iter().peekable();
        let mut interrupted = false;
        while !collector.is_complete() {
            let milestone = match milestones.peek() {
                Some(Event::Measuring) => self.timeline.measuring(),
                Some(_) => self.timeline.end(),
                None => Moment::NEVER,
            };
            let report = self.next_report(milestone);
            let now = Moment::now();
            if now >= milestone {
                milestones.next().into_iter().for_each(&mut *observer);
            }
            if self.stop.is_requested() && !interrupted {
                interrupted = true;
                self.timeline.cut_short();
            }
            match report {
                Some(Report::Interval { worker, index, share }) => {
                    collector.add_interval(worker, index, *share);
                }
                Some(Report::Finished { worker, totals }) => {
                    if totals.error.is_some() {
                        self.timeline.cut_short();
                    }
                    collector.add_totals(worker, *totals);
                }
                None if now >= self.timeline.end() + GRACE + STUCK_AFTER => {
                    self.give_up_on_script(&mut collector)
                }
                _ => {}
            }
            while let Some(interval) = collector.close_interval() {
                observer(Event::Interval(interval));
            }
        }
        milestones.for_each(observer);
        (collector, interrupted)
    }

    /// Compiled Lua cannot be interrupted, so its thread is left behind.
    fn give_up_on_script(&mut self, collector: &mut Collector) {
        if let plan::Workload::Script(script) = &self.plan.workload {
            let message = format!(
                "{}: a function did not return by the end of the run, so the figures stop at the last whole second before it; look for a loop without an end",
                script.path.display()
            );
            collector.totals.error.get_or_insert(WorkloadError(message));
            collector.give_up();
            self.threads.clear();
        }
    }
}

/// Every connection is closed by the time the run returns, however it ends.
impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.timeline.cut_short();
        for thread in self.threads.drain(..) {
            if let Err(panic) = thread.join()
                && !std::thread::panicking()
            {
                std::panic::resume_unwind(panic);
            }
        }
    }
}
