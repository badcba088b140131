//! One worker thread: opens its connections, runs a task for each, and keeps their time.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use tokio::sync::Notify;

use super::collect::Report;
use super::connection::Connection;
use super::drain::{Drained, drain};
use super::gate::{Gate, drains, set_aside};
use super::lane::{Crew, Lane, Leash};
use super::opening::{Opening, open};
use super::recorder::Recorder;
use super::timeline::{GRACE, POLL, Start, Timeline};
use crate::net::{Moment, Reactor, ReactorSeed};
use crate::plan::{self, Plan};
use crate::proto::{Client, Connector, Http2, Hyper, HyperHttp2, Route, Tuned};
use crate::workload::{Source, SourceSeed};

pub struct Worker {
    pub index: usize,
    pub plan: Arc<Plan>,
    pub route: Route,
    pub timeline: Arc<Timeline>,
    pub reports: Sender<Report>,
}

/// Counts lanes down, and remembers when the last one ended.
struct Running {
    lanes: Cell<usize>,
    last_ended: Cell<Moment>,
    changed: Notify,
}

impl Worker {
    pub fn run(self, reactor: ReactorSeed, source: Box<dyn SourceSeed>) {
        let source = source.start();
        let ran = reactor.block_on(async |reactor| match self.plan.client {
            plan::Client::Tuned => self.work::<Tuned>(reactor, source).await,
            plan::Client::Hyper => self.work::<Hyper>(reactor, source).await,
            plan::Client::Http2 => self.work::<Http2>(reactor, source).await,
            plan::Client::HyperHttp2 => self.work::<HyperHttp2>(reactor, source).await,
        });
        if let Err(error) = ran {
            self.report(Report::CannotStart(error));
        }
    }

    fn report(&self, report: Report) {
        // The coordinator stops listening only to a worker that it has given up on.
        let _ = self.reports.send(report);
    }

    async fn work<C: Client>(&self, reactor: Reactor, source: Rc<dyn Source>) {
        let plan = &*self.plan;
        let numbers = (self.index..plan.connections_to_open()).step_by(plan.workers());
        let connector =
            Rc::new(Connector::new(reactor.clone(), self.route.clone(), self.index, numbers.len()));
        if let Some(address) = source.redirection() {
            connector.dialer.redirect(address);
        }
        let connections: Vec<Rc<Connection>> = numbers.clone().map(|_| Rc::default()).collect();
        let new_client =
            |connection: &Rc<Connection>| C::new(connector.clone(), connection.meter.clone());
        let Opening { clients, mut totals, first } =
            open(connections.iter().map(new_client), &reactor, &self.timeline, plan.timeout).await;
        connector.dialer.end_opening();
        self.report(Report::Ready(first));
        let Some(start) = self.await_start(&reactor).await else { return };

        let streams = plan.streams.min(connector.stream_limit.get());
        totals.streams = Some(streams as u64);
        let recorder = Recorder::new(
            self.index,
            self.reports.clone(),
            self.timeline.clone(),
            connections.clone(),
            plan.rate.is_some(),
            totals,
        );
        let lanes = connections.len() * streams;
        let crew = Rc::new(Crew {
            gate: Gate::new(
                plan,
                self.timeline.clone(),
                reactor.clone(),
                self.index,
                source.depth(),
            ),
            recorder: RefCell::new(recorder),
            connector: connector.clone(),
            batch_latency: plan.batch_latency,
            // At most 2,000 attempts a second per worker, however many lanes it has.
            longest_backoff: Duration::from_millis(100)
                .max(Duration::from_micros(500) * lanes as u32),
            source,
            reactor,
        });

        let running = Rc::new(Running {
            lanes: Cell::new(lanes),
            last_ended: Cell::new(start.load),
            changed: Notify::new(),
        });
        let mut leashes = Vec::with_capacity(lanes);
        crew.reactor.sleep_until(start.load).await;
        for ((number, client), connection) in numbers.zip(clients).zip(&connections) {
            let client = client.unwrap_or_else(|| Box::new(new_client(connection)));
            let siblings = client.siblings(streams).into_iter().map(Box::new);
            let number_in_run = plan.part().number(number as u64) as usize;
            for (stream, client) in std::iter::once(client).chain(siblings).enumerate() {
                let lane = Lane {
                    client,
                    user: crew.source.clone().user(number_in_run + stream * plan.connections),
                    connection: connection.clone(),
                    leash: Rc::default(),
                    crew: crew.clone(),
                    reserved: if stream == 0 {
                        set_aside(plan, crew.source.depth(), number)
                    } else {
                        0
                    },
                };
                leashes.push(lane.leash.clone());
                spawn(lane, running.clone());
            }
        }

        if drains(plan) {
            let (crew, leashes, timeline, reports) =
                (crew.clone(), leashes.clone(), self.timeline.clone(), self.reports.clone());
            let (running, drained) = (running.clone(), Drained::new(timeline, reports));
            tokio::task::spawn_local(async move {
                drain(&crew, &leashes, drained).await;
                running.changed.notify_one();
            });
        }
        self.keep_time(&crew, &leashes, &running, start).await;
        crew.source.finish();
        let mut totals = crew.recorder.borrow_mut().finish(running.last_ended.get());
        totals.error = crew.source.error();
        self.report(Report::Finished { worker: self.index, totals: Box::new(totals) });
    }

    async fn await_start(&self, reactor: &Reactor) -> Option<Start> {
        while !self.timeline.is_called_off() {
            if let Some(start) = self.timeline.start() {
                return Some(start);
            }
            reactor.sleep_until(Moment::now() + POLL).await;
        }
        None
    }

    /// Closes ticks, gives up overdue requests and ends the waits at the deadline, until every
    /// lane has ended.
    async fn keep_time(&self, crew: &Crew, leashes: &[Rc<Leash>], running: &Running, start: Start) {
        let timeout = self.plan.timeout;
        // A sweep visits every lane, so a timeout may be late by a hundredth of itself.
        let least_gap =
            (timeout / 100).clamp(Duration::from_micros(250), Duration::from_millis(10));
        let mut next_sweep = Moment::now() + timeout;
        let mut was_on = true;
        let mut has_run_out = false;
        while running.lanes.get() > 0 {
            let now = Moment::now();
            if crew.source.error().is_some() {
                self.timeline.cut_short();
            }
            let (is_on, end, next_boundary) = {
                let mut recorder = crew.recorder.borrow_mut();
                (recorder.advance(now), recorder.end(), recorder.next_boundary())
            };
            if self.plan.streams > 1
                && self.plan.rate.is_none()
                && let Some(gather) = gathering(&crew.recorder.borrow())
            {
                crew.reactor.gather_for(gather);
            }
            // Once -n has run out, pauses and what is left of the warm-up only drag on.
            if !has_run_out && crew.gate.has_run_out() {
                has_run_out = true;
                for leash in leashes {
                    let is_leftover = leash.in_flight.get().is_some_and(|sent| sent < start.warmed);
                    if is_leftover { leash.pull() } else { leash.nudge() }
                }
            }
            if now >= next_sweep || is_on != std::mem::replace(&mut was_on, is_on) {
                let give_up_at = |sent: Moment| (sent + timeout).min(end + GRACE);
                next_sweep = now + timeout;
                for leash in leashes {
                    match leash.in_flight.get().map(give_up_at) {
                        Some(moment) if moment > now => {
                            next_sweep = next_sweep.min(moment.max(now + least_gap))
                        }
                        None if is_on => {}
                        _ => leash.pull(),
                    }
                }
            }
            crew.reactor.until(next_boundary.min(next_sweep), running.changed.notified()).await;
        }
    }
}

/// Streams share a socket, so waiting a moment for more replies lets their next requests share a
/// write. The wait is kept to a small part of the latency, and to rates at which it gains anything.
fn gathering(recorder: &Recorder) -> Option<Duration> {
    const LONGEST: Duration = Duration::from_micros(40);
    const PARTS_OF_LATENCY: u32 = 16;
    let gather = LONGEST.min(recorder.recent_mean_latency()? / PARTS_OF_LATENCY);
    let replies_meanwhile = recorder.recent_per_sec * gather.as_secs_f64();
    Some(if replies_meanwhile >= 2.0 { gather } else { Duration::ZERO })
}

fn spawn<C: Client>(mut lane: Lane<C>, running: Rc<Running>) {
    tokio::task::spawn_local(async move {
        lane.run().await;
        running.last_ended.set(Moment::now());
        running.lanes.update(|lanes| lanes - 1);
        running.changed.notify_one();
        // After the deadline, closing connections would slow the replies that are still timed.
        // Before it, a server may need this one closed to get to the others.
        if lane.crew.recorder.borrow().is_over() {
            std::future::pending::<()>().await;
        }
    });
}
