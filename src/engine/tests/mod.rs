//! The whole engine on the simulated driver. Time is exact, so every figure has one right value.

mod failures;
mod gathering;
mod pauses;
mod phases;
mod rates;
mod stages;
mod users;
mod verdicts;

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::time::Duration;

use super::coordinator::Coordinator;
use super::phases::NOTICE;
use crate::net::simulated::{Peer, Simulated};
use crate::net::{Moment, Reactor, ReactorSeed};
use crate::plan::Plan;
use crate::results::{RunResult, WarningCode};
use crate::run::{Event, RunError, Stop};
use crate::workload::{self, Workload};

const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
const UNAVAILABLE: &str = "HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n";

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A closed loop of two threads. It lasts for `duration_ms`, or with 0 until its count is reached.
fn plan(connections: usize, duration_ms: u64) -> Plan {
    let mut plan = Plan::new("127.0.0.1").unwrap();
    plan.connections = connections;
    plan.duration = (duration_ms > 0).then(|| ms(duration_ms));
    plan
}

fn paced(rate: &str, connections: usize, duration_ms: u64) -> Plan {
    Plan { rate: Some(rate.parse().unwrap()), ..plan(connections, duration_ms) }
}

/// A request, as the server saw it.
#[derive(Debug, Clone, Copy)]
struct Arrival {
    number: usize,
    connection: usize,
    /// The time since the load began.
    at: Duration,
}

/// What the server does with a request.
#[derive(Clone, Copy)]
enum Then {
    Reply(&'static str, Duration),
    Hang,
    Close,
    /// It closes the connection, and refuses new ones from now on.
    Die,
    /// The generator is stopped for this long, and then gets its reply.
    StopGenerator(Duration),
    /// The user presses Ctrl-C, and the reply comes after this long.
    Interrupt(Duration),
}

fn ok_after(millis: u64) -> Then {
    Then::Reply(OK, ms(millis))
}

/// A server whose one worker takes `each` for a request, and serves them in order.
fn one_worker(each: Duration) -> impl FnMut(Arrival) -> Then {
    let mut free_at = Duration::ZERO;
    move |request| {
        free_at = free_at.max(request.at) + each;
        Then::Reply(OK, free_at - request.at)
    }
}

struct Server {
    reactor: Reactor,
    behave: RefCell<Box<dyn FnMut(Arrival) -> Then>>,
    load_began: Cell<Moment>,
    is_dead: Cell<bool>,
    stop: Stop,
    arrivals: RefCell<Vec<Arrival>>,
    /// When each attempt to connect came, since the load began.
    dials: RefCell<Vec<Duration>>,
}

impl Server {
    fn now(&self) -> Duration {
        Moment::now().since(self.load_began.get())
    }

    fn accept(self: Rc<Self>, peer: Peer) -> io::Result<()> {
        let connection = self.dials.borrow().len();
        self.dials.borrow_mut().push(self.now());
        if self.is_dead.get() {
            return Err(rustix::io::Errno::CONNREFUSED.into());
        }
        tokio::task::spawn_local(async move { self.serve(peer, connection).await });
        Ok(())
    }

    async fn serve(&self, mut peer: Peer, connection: usize) -> Option<()> {
        loop {
            peer.read().await.filter(|_| !self.is_dead.get())?;
            let number = self.arrivals.borrow().len();
            let arrival = Arrival { number, connection, at: self.now() };
            self.arrivals.borrow_mut().push(arrival);
            let then = self.behave.borrow_mut()(arrival);
            let (reply, delay) = match then {
                Then::Reply(reply, delay) => (reply, delay),
                Then::Hang => continue,
                Then::Close => return None,
                Then::Die => return self.is_dead.replace(true).then_some(()),
                Then::StopGenerator(length) => {
                    Simulated::block_for(length);
                    (OK, Duration::ZERO)
                }
                Then::Interrupt(delay) => {
                    self.stop.request();
                    (OK, delay)
                }
            };
            self.reactor.sleep_until(Moment::now() + delay).await;
            peer.write(reply.as_bytes());
        }
    }
}

struct Outcome {
    result: RunResult,
    error: Option<RunError>,
    arrivals: Vec<Arrival>,
    dials: Vec<Duration>,
    /// The time from the start of the load until the result was there.
    took: Duration,
}

impl std::ops::Deref for Outcome {
    type Target = RunResult;

    fn deref(&self) -> &RunResult {
        &self.result
    }
}

impl Outcome {
    fn warned(&self, code: WarningCode) -> bool {
        crate::analysis::has(&self.warnings, code)
    }

    /// The started, completed, failed, unfinished and unsent requests.
    fn counts(&self) -> [u64; 5] {
        let counts = self.requests;
        [counts.started, counts.completed, counts.failed, counts.unfinished, counts.unsent]
    }

    fn samples(&self) -> u64 {
        self.histograms.latency_ns.as_ref().map_or(0, |samples| samples.count)
    }
}

fn simulate(plan: Plan, behave: impl FnMut(Arrival) -> Then + 'static) -> Outcome {
    let workload = workload::prepare(&plan).unwrap();
    simulate_workload(plan, workload, behave)
}

/// Runs the workers and the coordinator as tasks of one thread.
fn simulate_workload(
    plan: Plan,
    workload: Box<dyn Workload>,
    behave: impl FnMut(Arrival) -> Then + 'static,
) -> Outcome {
    let run = async |reactor: Reactor| {
        let server = Rc::new(Server {
            reactor: reactor.clone(),
            behave: RefCell::new(Box::new(behave)),
            load_began: Cell::new(Moment::NEVER),
            is_dead: Cell::new(false),
            stop: Stop::default(),
            arrivals: RefCell::default(),
            dials: RefCell::default(),
        });
        let (Reactor::Simulated(driver), listener) = (&reactor, server.clone()) else { panic!() };
        driver.listen(move |_, peer| listener.clone().accept(peer));
        let (mut coordinator, assignments) =
            Coordinator::new(plan.seeded(), workload, &server.stop).unwrap();
        for (worker, users) in assignments {
            let reactor = reactor.clone();
            tokio::task::spawn_local(async move { worker.run(reactor, users).await });
        }
        let observer = &mut |event: Event<'_>| {
            if let Event::Starting = event {
                server.load_began.set(Moment::now() + NOTICE);
            }
        };
        loop {
            let report = coordinator.reports.try_recv().ok();
            if report.is_none() {
                reactor.sleep_until(coordinator.wake_at()).await;
            }
            if !coordinator.handle(report, observer).unwrap() {
                break;
            }
        }
        let measured = coordinator.finish(None);
        Outcome {
            result: crate::analysis::judge(measured.result, &plan.requirements),
            error: measured.error,
            arrivals: server.arrivals.take(),
            dials: server.dials.take(),
            took: server.now(),
        }
    };
    ReactorSeed::Simulated(()).block_on(run).unwrap()
}
