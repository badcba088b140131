//! Starts the workers together, receives their reports, and makes the result.
//!
//! It never waits. Its owner calls [`Coordinator::handle`] with each report, and with none at
//! [`Coordinator::wake_at`], until that says that the run is over.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, SystemTime};

use super::collector::Collector;
use super::machine;
use super::message::{Reporter, WorkerMessage};
use super::phases::{GRACE, NOTICE};
use super::sample::{self, Unmasked};
use super::timeline::Timeline;
use super::worker::Worker;
use crate::net::Moment;
use crate::pace::Schedule;
use crate::plan::{self, IoDriver, Plan};
use crate::proto::{Client, ConnectError, Route, with_client};
use crate::results::{Generator, RunResult, SampledRequest, ShardRecord, Warning, WarningCode};
use crate::run::{Event, RunError, Stop};
use crate::workload::{Users, Workload};

/// How often the stop handle is looked at.
pub const POLL: Duration = Duration::from_millis(20);
/// A worker that has been silent for this long is stuck in a script.
const STUCK_AFTER: Duration = Duration::from_secs(10);
/// After the deadline it is stuck sooner, since it has only the requests in flight to wait for.
const STUCK_AT_THE_END: Duration = GRACE.saturating_add(Duration::from_secs(1));
/// A run that only a count would end is given up once requests have failed for this long, with no
/// reply in between.
const DEAD_AFTER: Duration = Duration::from_secs(10);
/// The observer is told this long before a set start, so that what it prints delays nothing.
const TIME_TO_ANNOUNCE: Duration = Duration::from_millis(250);

/// A run whose load has ended.
pub struct Measured {
    pub result: RunResult,
    /// What ended it early.
    pub error: Option<RunError>,
    pub workload: Box<dyn Workload>,
    pub samples: Vec<SampledRequest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkerState {
    /// It has not reported for this long, leaving out time in which the whole process was stopped.
    Running {
        silent: Duration,
    },
    Finished,
    /// Its thread is left behind, and what it had not handed over is lost.
    Lost,
}

pub struct Coordinator {
    plan: Arc<Plan>,
    workload: Box<dyn Workload>,
    stop: Stop,
    pub timeline: Arc<Timeline>,
    pub reports: Receiver<(usize, WorkerMessage)>,
    pub workers: Vec<WorkerState>,
    collector: Collector,
    samples: Vec<Unmasked>,
    /// What is dialled, for messages.
    address: String,
    /// How the first connection of each worker that is ready fared.
    ready: Vec<Result<(), ConnectError>>,
    /// The time of day at which the load began, once it has.
    began: Option<SystemTime>,
    /// The events that the observer has yet to hear, the next one last.
    milestones: Vec<Event<'static>>,
    last_look: Moment,
    /// The machine before any connection was opened.
    before: Option<machine::MachineLoad>,
    interrupted: bool,
    server_died: bool,
    error: Option<RunError>,
}

/// A worker, with its users.
pub type Assignment = (Worker, Users);

impl Coordinator {
    /// Prepares all that can fail before a connection is opened. The plan is valid and seeded.
    pub fn new(
        plan: Plan,
        mut workload: Box<dyn Workload>,
        stop: &Stop,
    ) -> Result<(Self, Vec<Assignment>), RunError> {
        let users = (0..plan.workers()).map(|_| workload.users()).collect::<Result<Vec<_>, _>>()?;
        let sample = workload.sample();
        if !sample.is_none_or(|it| with_client!(plan.client, C => C::can_send(it.request(0)))) {
            return Err(RunError::setup(
                "--client hyper and --http2 need a valid URL and Host header",
            ));
        }
        let others = workload.other_origins().into_iter().map(|it| Route::to_other(&plan, it));
        let routes = std::iter::once(Route::new(&plan, sample)).chain(others);
        let routes: Vec<Route> = routes.collect::<Result<_, _>>().map_err(RunError::Setup)?;
        let depth = workload.depth().unwrap_or(plan.pipeline) as u64;
        let timeline = Arc::new(Timeline::new(plan.workers(), plan.time_limit()));
        let (plan, (sender, reports)) = (Arc::new(plan), channel());
        let worker = |worker| Worker {
            plan: plan.clone(),
            routes: routes.clone(),
            depth,
            timeline: timeline.clone(),
            reporter: Reporter { worker, sender: sender.clone() },
        };
        let assignments = (0..plan.workers()).map(worker).zip(users).collect();
        let coordinator = Self {
            collector: Collector::new(&plan, &workload.steps()),
            workload,
            stop: stop.clone(),
            timeline,
            reports,
            workers: vec![WorkerState::Running { silent: Duration::ZERO }; plan.workers()],
            address: routes[0].addresses.name.clone(),
            samples: Vec::new(),
            ready: Vec::new(),
            began: None,
            milestones: vec![Event::Measured, Event::Measuring],
            last_look: Moment::now(),
            before: machine::MachineLoad::now(),
            interrupted: false,
            server_died: false,
            error: None,
            plan,
        };
        Ok((coordinator, assignments))
    }

    pub fn wake_at(&self) -> Moment {
        self.next_milestone().min(Moment::now() + POLL)
    }

    fn next_milestone(&self) -> Moment {
        match self.milestones.last() {
            Some(Event::Measuring) => self.timeline.moments().measuring,
            Some(_) => self.timeline.moments().deadline,
            None => Moment::NEVER,
        }
    }

    /// Says whether the run goes on. An error means that no load was sent.
    pub fn handle(
        &mut self,
        report: Option<(usize, WorkerMessage)>,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<bool, RunError> {
        match report {
            Some((worker, report)) => self.receive(worker, report, observer),
            None => self.look_for_stuck_workers(),
        }
        if self.began.is_none() {
            return self.begin_if_ready(observer).map(|()| true);
        }
        self.interrupted |= self.stop.is_requested();
        self.server_died |= self.plan.time_limit().is_none()
            && self.collector.failing_for() >= DEAD_AFTER
            && self.scheduled().is_none_or(|scheduled| self.collector.elapsed() > scheduled);
        if self.error.is_none() {
            self.error = self.workload.reason_to_end(&self.collector.total).map(RunError::from);
        }
        if self.interrupted || self.server_died || self.error.is_some() {
            self.timeline.cut_short();
        }
        let goes_on = self.workers.iter().any(|state| matches!(state, WorkerState::Running { .. }));
        while (!goes_on || Moment::now() >= self.next_milestone())
            && let Some(milestone) = self.milestones.pop()
        {
            observer(milestone);
        }
        self.collector.close_seconds(self.started_at(), observer);
        Ok(goes_on)
    }

    fn receive(
        &mut self,
        worker: usize,
        report: WorkerMessage,
        observer: &mut dyn FnMut(Event<'_>),
    ) {
        if self.workers[worker] == WorkerState::Lost {
            return;
        }
        self.workers[worker] = WorkerState::Running { silent: Duration::ZERO };
        match report {
            WorkerMessage::Ready(outcome) => self.ready.push(outcome),
            WorkerMessage::Alive => {}
            WorkerMessage::Rows(rows) => observer(Event::Rows(&rows)),
            WorkerMessage::Samples(samples) => self.samples.extend(samples),
            WorkerMessage::Second(second) => self.collector.seconds.add(worker, *second),
            WorkerMessage::Finished { rest, error } => {
                self.workers[worker] = WorkerState::Finished;
                self.collector.seconds.end(worker);
                self.collector.rest.merge(&rest);
                self.error = self.error.take().or(error);
            }
            WorkerMessage::Lost(error) => {
                self.workers[worker] = WorkerState::Lost;
                self.error.get_or_insert(error);
            }
        }
    }

    fn look_for_stuck_workers(&mut self) {
        let (now, deadline) = (Moment::now(), self.timeline.moments().deadline);
        let watched = now.since(std::mem::replace(&mut self.last_look, now)).min(5 * POLL);
        let limit = if now >= deadline + STUCK_AT_THE_END { STUCK_AT_THE_END } else { STUCK_AFTER };
        for state in self.workers.iter_mut().filter(|_| self.began.is_some()) {
            let WorkerState::Running { silent } = state else { continue };
            *silent += watched;
            if *silent >= limit
                && let Some(error) = self.workload.stuck()
            {
                *state = WorkerState::Lost;
                self.error.get_or_insert(error.into());
            }
        }
    }

    /// The load begins once every worker is ready, if any of them could connect.
    fn begin_if_ready(&mut self, observer: &mut dyn FnMut(Event<'_>)) -> Result<(), RunError> {
        if self.stop.is_requested() {
            return Err(RunError::Interrupted);
        }
        self.error.take().map_or(Ok(()), Err)?;
        if self.ready.len() < self.workers.len() {
            return Ok(());
        }
        if let Some(Err(error)) = self.ready.iter().cloned().reduce(Result::or) {
            let message = format!("cannot connect to {}: {}", self.address, error.detail);
            return Err(RunError::Unreachable(message));
        }
        if self.plan.start_at.is_some_and(|at| SystemTime::now() + TIME_TO_ANNOUNCE < at) {
            return Ok(());
        }
        observer(Event::Starting);
        let (soonest, soonest_of_day) = (Moment::now() + NOTICE, SystemTime::now() + NOTICE);
        let began = self.plan.start_at.map_or(soonest_of_day, |at| at.max(soonest_of_day));
        let wait = began.duration_since(soonest_of_day).unwrap_or_default();
        self.timeline.begin(soonest + wait, self.plan.warmup);
        self.began = Some(began);
        Ok(())
    }

    /// The time of day at which measuring began.
    fn started_at(&self) -> SystemTime {
        let at = self.timeline.moments();
        self.began.expect("the load has begun") + at.measuring.min(Moment::now()).since(at.load)
    }

    /// With a rate and a count, the time that the schedule gives the run.
    fn scheduled(&self) -> Option<Duration> {
        let length = Schedule::measured(&self.plan)?.due(self.plan.own_requests()?);
        Some(length.min(self.plan.duration.unwrap_or(Duration::MAX)))
    }

    pub fn finish(mut self, io: Option<IoDriver>) -> Measured {
        let plan = &*self.plan;
        let began = self.began.expect("the run is over");
        let started_at = self.started_at();
        let late = plan.start_at.map(|at| began.duration_since(at).unwrap_or_default());
        let total = self.collector.take_total(plan, !self.workers.contains(&WorkerState::Lost));
        let shard = ShardRecord::of(plan).map(|record| ShardRecord {
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            started_unix_s: plan::unix_seconds(started_at),
            late_s: late.map(|late| late.as_secs_f64()),
            interval_latency_ns: self.collector.interval_latencies.take().unwrap_or_default(),
            ..record
        });
        let died = self.server_died.then(|| death_warning(total.tally.requests.started));
        let result = RunResult {
            label: plan.label.clone().unwrap_or_else(|| plan.target.to_string()),
            url: plan.target.to_string(),
            started_at: humantime::format_rfc3339_millis(started_at).to_string(),
            interrupted: self.interrupted,
            aborted: self.server_died || self.error.is_some(),
            scheduled_s: self.scheduled().map(|length| length.as_secs_f64()),
            warnings: late
                .and_then(late_warning)
                .into_iter()
                .chain(died)
                .chain(self.workload.end())
                .collect(),
            generator: Generator::new(io, &total),
            environment: machine::environment(plan, self.before),
            intervals: self.collector.intervals,
            shard,
            ..RunResult::from_snapshot(plan.into(), &total, &self.workload.steps())
        };
        let samples = sample::choose(plan, self.samples, &self.workload.steps());
        Measured { result, error: self.error, workload: self.workload, samples }
    }
}

fn death_warning(started: u64) -> Warning {
    let message = format!(
        "the server answered nothing for {}s, so the run ended after {started} requests; see the server's log",
        DEAD_AFTER.as_secs()
    );
    Warning::new(WarningCode::TargetDied, message)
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
