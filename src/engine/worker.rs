//! One worker: opens its connections, runs a task for each user, and keeps their time.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::spawn_local;

use super::connection::Connection;
use super::context::WorkerContext;
use super::message::{Reporter, WorkerMessage};
use super::opening::{Opening, open};
use super::recorder::Recorder;
use super::scheduler::Scheduler;
use super::task_group::run_together;
use super::timekeeper::Timekeeper;
use super::timeline::Timeline;
use super::tracer::Tracer;
use super::user_task::UserTask;
use crate::metrics::{self, Snapshot};
use crate::net::{Moment, Reactor};
use crate::plan::{Plan, Tracing};
use crate::proto::{Client, Connector, Route, with_client};
use crate::run::RunError;
use crate::workload::{User, Users};

pub struct Worker {
    pub plan: Arc<Plan>,
    /// The way to each origin.
    pub routes: Vec<Route>,
    /// How many requests a user usually writes together.
    pub depth: u64,
    pub timeline: Arc<Timeline>,
    pub reporter: Reporter,
}

/// A worker's user tasks, as the worker sees them.
struct Tasks {
    context: WorkerContext,
    running: Cell<usize>,
    last_ended: Cell<Moment>,
    /// The first error that ended a task. It ends the run.
    error: OnceCell<RunError>,
}

/// Counts a task as ended when it is dropped, which happens in a panic too.
struct Running<'a>(&'a Tasks);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let tasks = self.0;
        if std::thread::panicking() {
            tasks.error.get_or_init(|| RunError::Panic("a request's task"));
        }
        tasks.last_ended.set(Moment::now());
        tasks.running.update(|running| running - 1);
        tasks.context.needs_attention.notify_one();
    }
}

impl Worker {
    pub async fn run(&self, reactor: Reactor, users: Users) {
        with_client!(self.plan.client, C => self.work::<C>(reactor, users).await)
    }

    async fn work<C: Client>(&self, reactor: Reactor, users: Users) {
        let (plan, index) = (&*self.plan, self.reporter.worker);
        let numbers = (index..plan.connections_to_open()).step_by(plan.workers());
        let connectors: Vec<_> = (self.routes.iter().cloned())
            .map(|route| Rc::new(Connector::new(reactor.clone(), route, index, numbers.len())))
            .collect();
        let connector = connectors[0].clone();
        users.address.into_iter().for_each(|address| connector.dialer.redirect(address));
        let connections: Vec<Rc<Connection>> = (numbers.clone())
            .map(|number| Connection::new(plan.part().number(number as u64) as u32).into())
            .collect();
        // Under stages a user connects when it joins, as a real one would.
        let profile = plan.user_profile();
        let at_start = profile.as_ref().map_or(f64::INFINITY, |users| users.at(0.0));
        let ahead = connections.partition_point(|it| f64::from(it.meter.number) < at_start).max(1);
        let new_client =
            |connection: &Rc<Connection>| C::new(connector.clone(), connection.meter.clone());
        let Opening { clients, mut snapshot, first } = open(
            connections[..if plan.has_target() { ahead } else { 0 }].iter().map(new_client),
            &connector.dialer,
            &reactor,
            &self.timeline,
            plan.timeout,
        )
        .await;
        if first.is_ok()
            && let Err(error) =
                Box::pin(self.try_others::<C>(&connectors[1..], &reactor, &mut snapshot)).await
        {
            return self.reporter.send(WorkerMessage::Lost(error));
        }
        connectors.iter().for_each(|connector| connector.dialer.end_opening());

        let streams = plan.streams.min(connector.stream_limit.get());
        snapshot.http2 =
            plan.client.has_streams().then_some(metrics::Http2 { streams: streams as u64 });
        let count = connections.len() * streams;
        let mut recorder = Recorder::new(connections.clone(), plan, snapshot);
        (recorder.users, recorder.take_metrics) = (count as i64, users.take_metrics);
        let context = WorkerContext {
            keeper: Timekeeper::new(recorder, self.timeline.clone(), self.reporter.clone()),
            scheduler: Scheduler::new(
                plan,
                self.timeline.clone(),
                reactor.clone(),
                index,
                self.depth,
            ),
            connectors,
            later_connectors: Default::default(),
            index,
            next_sweep: Cell::new(Moment::now() + plan.timeout),
            needs_attention: Notify::new(),
            has_one_address: self.routes[0].addresses.internet().count() <= 1,
            batch_latency: plan.batch_latency,
            users: profile,
            tracer: (plan.tracing != Tracing::default())
                .then(|| Tracer::new(plan.tracing, self.reporter.clone()).into()),
            streams: streams as u16,
            requests_per_connection: plan.requests_per_connection.map(|limit| limit as u32),
            // A worker makes at most 2,000 attempts a second, however many users it has.
            longest_backoff: Duration::from_millis(100)
                .max(Duration::from_micros(500) * count as u32),
            reactor,
        };
        let tasks = Rc::new(Tasks {
            context,
            running: Cell::new(count),
            last_ended: Cell::new(Moment::now()),
            error: OnceCell::new(),
        });
        let context = &tasks.context;
        let mut make_user = (users.start)();
        let mut clients = clients.into_iter();
        for (number, connection) in numbers.zip(&connections) {
            let client =
                clients.next().flatten().unwrap_or_else(|| Box::new(new_client(connection)));
            let siblings = client.siblings(streams).into_iter().map(Box::new);
            let number_in_run = connection.meter.number as usize;
            let users =
                std::iter::once(client).chain(siblings).enumerate().map(|(stream, client)| {
                    let task = UserTask {
                        client,
                        origins: None,
                        user: make_user(number_in_run + stream * plan.connections),
                        connection: connection.clone(),
                        canceller: context.keeper.add_canceller(),
                        reserved: if stream == 0 {
                            context.scheduler.reserved_for(number)
                        } else {
                            0
                        },
                    };
                    run_user(task, tasks.clone())
                });
            match streams {
                1 => users.for_each(|user| drop(spawn_local(user))),
                _ => drop(spawn_local(run_together(users.collect()))),
            }
        }
        self.reporter.send(WorkerMessage::Ready(first));

        self.supervise(&tasks).await;
        context.tracer.iter().for_each(|tracer| tracer.borrow_mut().finish());
        let rest = context.keeper.finish(tasks.last_ended.get());
        self.reporter
            .send(WorkerMessage::Finished { rest: rest.into(), error: tasks.error.get().cloned() });
    }

    /// Connects once to each other server, which also finds the address of it that answers.
    async fn try_others<C: Client>(
        &self,
        connectors: &[Rc<Connector>],
        reactor: &Reactor,
        snapshot: &mut Snapshot,
    ) -> Result<(), RunError> {
        for (connector, route) in connectors.iter().zip(&self.routes[1..]) {
            let client = std::iter::once(C::new(connector.clone(), Rc::default()));
            let opening =
                open(client, &connector.dialer, reactor, &self.timeline, self.plan.timeout).await;
            opening.first.map_err(|error| {
                let name = &route.addresses.name;
                RunError::Unreachable(format!("cannot connect to {name}: {}", error.detail))
            })?;
            snapshot.merge(&opening.snapshot);
        }
        Ok(())
    }

    /// Tells the timekeeper the time and gives up overdue requests, until every task has ended.
    async fn supervise(&self, tasks: &Tasks) {
        let WorkerContext { keeper, scheduler, reactor, next_sweep, .. } = &tasks.context;
        let mut has_run_out = false;
        while tasks.running.get() > 0 {
            let now = Moment::now();
            if tasks.error.get().is_some() {
                self.timeline.cut_short();
            }
            keeper.advance(now);
            tasks.context.tracer.iter().for_each(|tracer| tracer.borrow_mut().hand_over_rows());
            if let Some(gathering) = &mut keeper.recorder.borrow_mut().gathering
                && let Some(gather) = gathering.decide(now)
            {
                reactor.gather_for(gather);
            }
            // Once -n has run out, the users' pauses would only drag the run on.
            if !has_run_out && scheduler.has_run_out() {
                has_run_out = true;
                keeper.cancellers.borrow().iter().for_each(|canceller| canceller.wake());
            }
            if now >= next_sweep.get() {
                next_sweep.set(cancel_overdue(keeper, now, self.plan.timeout));
            }
            reactor
                .until(
                    keeper.wake_at().min(next_sweep.get()),
                    tasks.context.needs_attention.notified(),
                )
                .await;
        }
    }
}

/// Cancels the requests that have waited for `timeout`, and says when to look again.
fn cancel_overdue(keeper: &Timekeeper, now: Moment, timeout: Duration) -> Moment {
    // Each look visits every task, so a timeout may be late by a hundredth of itself.
    let least_gap = (timeout / 100).clamp(Duration::from_micros(250), Duration::from_millis(10));
    let mut next = now + timeout;
    for canceller in keeper.cancellers.borrow().iter() {
        match canceller.sent.get().map(|sent| canceller.give_up_at.get().unwrap_or(sent + timeout))
        {
            Some(moment) if moment > now => next = next.min(moment.max(now + least_gap)),
            Some(_) => canceller.cancel(),
            None => {}
        }
    }
    next
}

#[expect(clippy::manual_async_fn, reason = "an async fn would hold its arguments twice")]
fn run_user<C: Client>(mut task: UserTask<C>, tasks: Rc<Tasks>) -> impl Future<Output = ()> {
    async move {
        let running = Running(&tasks);
        task.canceller.attach().await;
        while let Some(helper) = task.run(&tasks.context).await {
            spawn_helper(&task, helper, &tasks);
        }
        tasks.context.tracer.iter().for_each(|tracer| tracer.borrow_mut().user_ended(&*task.user));
        if let Some(error) = task.user.error() {
            tasks.error.get_or_init(|| error.into());
        }
        if !tasks.context.keeper.is_past_deadline() && !task.user.is_helper() {
            tasks.context.keeper.recorder.borrow_mut().users -= 1;
        }
        drop(running);
        // After the deadline, closing connections would slow the replies that are still timed.
        // Before it, a server may need this one closed to get to the others.
        if tasks.context.keeper.is_past_deadline() {
            std::future::pending::<()>().await;
        }
    }
}

/// A helper has connections of its own, whose bytes count as those of its user's.
#[cold]
fn spawn_helper<C: Client>(owner: &UserTask<C>, user: Box<dyn User>, tasks: &Rc<Tasks>) {
    let (context, connection) = (&tasks.context, owner.connection.clone());
    let client = Box::new(C::new(context.connectors[0].clone(), connection.meter.clone()));
    let canceller = context.keeper.add_canceller();
    let task = UserTask { client, origins: None, user, connection, canceller, reserved: 0 };
    tasks.running.update(|running| running + 1);
    spawn_local(run_user(task, tasks.clone()));
}

/// tokio adds about 100 bytes to a task, and rounds it up to a multiple of 128.
#[test]
fn a_users_task_stays_small() {
    fn size_of_task<C, F>(_: fn(UserTask<C>, Rc<Tasks>) -> F) -> usize {
        size_of::<F>()
    }
    let size = with_client!(crate::plan::Client::default(), C => size_of_task(run_user::<C>));
    assert!(size <= 400, "{size}");
}
