//! The request loop. A lane is one connection, or one stream of an HTTP/2 connection.

use std::cell::{Cell, OnceCell, RefCell};
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::connection::Connection;
use super::gate::Gate;
use super::recorder::{Answer, Flight, Recorder};
use crate::net::{Moment, Reactor};
use crate::proto::{Client, Connector, Fault};
use crate::results::{Cause, ErrorKind};
use crate::workload::{Batch, Source, User};

/// What the lanes of one worker have in common.
pub struct Crew {
    pub reactor: Reactor,
    pub gate: Gate,
    pub recorder: RefCell<Recorder>,
    pub source: Rc<dyn Source>,
    pub connector: Rc<Connector>,
    pub batch_latency: bool,
    /// Reconnects after failures never come more often than this per lane.
    pub longest_backoff: Duration,
}

impl Crew {
    /// Ends early once no request is left to follow it, or the run would last longer for nothing.
    async fn pause(&self, length: Duration, reserved: u64) {
        let mut sleep = pin!(self.reactor.sleep_until(Moment::now() + length));
        let is_in_vain = || reserved == 0 && self.gate.has_run_out();
        poll_fn(|cx| if is_in_vain() { Poll::Ready(()) } else { sleep.as_mut().poll(cx) }).await;
    }
}

/// How the worker's one timer reaches a lane, in place of a timer per request.
#[derive(Default)]
pub struct Leash {
    /// When the requests in flight were sent.
    pub in_flight: Cell<Option<Moment>>,
    pulled: Cell<bool>,
    waker: OnceCell<Waker>,
}

impl Leash {
    /// Makes the lane give up what it is waiting for.
    pub fn pull(&self) {
        self.pulled.set(true);
        self.nudge();
    }

    /// Makes the lane look whether its wait is over.
    pub fn nudge(&self) {
        self.waker.get().into_iter().for_each(Waker::wake_by_ref);
    }

    #[inline]
    fn unless_pulled<F: Future>(
        &self,
        mut work: Pin<&mut F>,
    ) -> impl Future<Output = Option<F::Output>> {
        poll_fn(move |cx| match work.as_mut().poll(cx) {
            Poll::Pending if self.pulled.get() => Poll::Ready(None),
            outcome => outcome.map(Some),
        })
    }
}

pub struct Lane<C> {
    /// Boxed since the opening, so that no second copy of every client exists while lanes are made.
    pub client: Box<C>,
    pub user: Box<dyn User>,
    pub connection: Rc<Connection>,
    pub leash: Rc<Leash>,
    pub crew: Rc<Crew>,
    /// Requests of `-n` that are set aside for this lane.
    pub reserved: u64,
}

impl<C: Client> Lane<C> {
    /// Sends until the deadline, or until there is no more to send.
    pub async fn run(&mut self) -> Option<()> {
        let (crew, leash) = (self.crew.clone(), self.leash.clone());
        poll_fn(|cx| Poll::Ready(leash.waker.set(cx.waker().clone())))
            .await
            .expect("a lane runs once");
        let mut backoff = Duration::ZERO;
        while !crew.gate.is_exhausted(self.reserved) {
            let pause = self.user.pause().ok()?.max(backoff);
            if !pause.is_zero() {
                leash.unless_pulled(pin!(crew.pause(pause, self.reserved))).await?;
            }
            let turn = leash.unless_pulled(pin!(crew.gate.next(&mut self.reserved))).await??;
            if !crew.recorder.borrow_mut().advance(turn.now) {
                break;
            }

            let batch = self.user.next().ok()?;
            let count = crew.gate.settle(&turn, batch.parts.len() as u64) as usize;
            let sent = if batch.lasting { turn.now } else { Moment::now() };
            let flight = Flight {
                due: turn.due.map_or(sent, |due| due.min(sent)),
                sent,
                measured: turn.measured,
                step: batch.step,
            };
            crew.recorder.borrow_mut().started(&flight, &self.connection, count as u64);

            let mut answered = 0;
            leash.in_flight.set(Some(sent));
            let outcome = leash
                .unless_pulled(pin!(self.deliver(&flight, &batch, count, &mut answered)))
                .await;
            leash.in_flight.set(None);
            leash.pulled.set(false);

            backoff = match outcome {
                Some(Ok(())) => Duration::ZERO,
                Some(Err(cause)) => self.fail(&flight, cause, count - answered, backoff),
                None => {
                    self.client.abandon();
                    self.fail(&flight, Cause::TimedOut, count - answered, backoff)
                }
            };
            // Nothing would end a wait that began after the deadline.
            if crew.recorder.borrow().is_over() {
                break;
            }
        }
        Some(())
    }

    /// Gets a reply to each of the first `count` requests of `batch`, counting them in `answered`.
    #[inline]
    async fn deliver(
        &mut self,
        flight: &Flight,
        batch: &Batch,
        count: usize,
        answered: &mut usize,
    ) -> Result<(), Cause> {
        loop {
            let opened_here =
                !self.client.is_open().await && Box::pin(self.connect(flight)).await?;
            let Self { client, user, connection, crew, .. } = self;
            let answered_before = *answered;
            let outcome = client.exchange(batch, *answered..count, |reply, at| {
                *answered += 1;
                let timed = !crew.batch_latency || *answered == count;
                let answer = Answer { at, status: reply.status, timed };
                crew.recorder
                    .borrow_mut()
                    .answered(flight, connection, answer, || user.judge(reply));
            });
            match outcome.await {
                Ok(()) => return Ok(()),
                Err(Fault::NotTaken(_)) if !opened_here || *answered > answered_before => {
                    crew.recorder.borrow_mut().resent(flight, (count - *answered) as u64);
                }
                Err(Fault::NotTaken(cause) | Fault::Failed(cause)) => return Err(cause),
            }
        }
    }

    /// Says whether it was this lane that opened the connection.
    async fn connect(&mut self, flight: &Flight) -> Result<bool, Cause> {
        if let Some(address) = self.crew.source.redirection() {
            self.crew.connector.dialer.redirect(address);
        }
        let began = Moment::now();
        let opened = self.client.connect().await.map_err(|error| error.cause)?;
        if let Some(opened) = opened.filter(|_| flight.measured) {
            self.crew.recorder.borrow_mut().totals.opened(opened, Moment::now().nanos_since(began));
        }
        Ok(opened.is_some())
    }

    /// Counts the failure, and gives the pause before the next attempt.
    #[cold]
    fn fail(&mut self, flight: &Flight, cause: Cause, count: usize, backoff: Duration) -> Duration {
        const FIRST_BACKOFF: Duration = Duration::from_micros(100);
        let (mut recorder, now) = (self.crew.recorder.borrow_mut(), Moment::now());
        if count == 0 {
            recorder.held(flight.sent, now);
        } else {
            self.user.failed(cause);
            recorder.failed(flight, &self.connection, now, cause, count as u64);
        }
        let longest = self.crew.longest_backoff;
        match cause.kind() {
            ErrorKind::Timeout => Duration::ZERO,
            ErrorKind::Connect => (2 * backoff).clamp(longest / 100, longest),
            // Something answers, so a single failure should barely dent the load.
            ErrorKind::Read | ErrorKind::Write => (2 * backoff).clamp(FIRST_BACKOFF, longest / 5),
        }
    }
}
