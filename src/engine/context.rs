//! What the user tasks of one worker have in common.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::ops::Range;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::Notify;

use super::connection::Connection;
use super::recorder::InFlight;
use super::scheduler::Scheduler;
use super::timekeeper::Timekeeper;
use super::tracer::{Sent, Tracer};
use crate::metrics::{Outcome, Row};
use crate::net::{Address, Moment, Reactor};
use crate::plan::Profile;
use crate::proto::Connector;
use crate::workload::User;

/// A call into a workload that takes this long has kept the worker's other users waiting.
const BLOCKING_CALL: Duration = Duration::from_millis(1);

pub struct WorkerContext {
    pub reactor: Reactor,
    pub keeper: Timekeeper,
    pub scheduler: Scheduler,
    /// There is one for each origin.
    pub connectors: Vec<Rc<Connector>>,
    /// Those of the origins that users have come upon since.
    pub later_connectors: RefCell<BTreeMap<usize, Rc<Connector>>>,
    /// The worker's number.
    pub index: usize,
    /// When the worker next looks for requests to give up.
    pub next_sweep: Cell<Moment>,
    /// A task has ended, or the next sweep has come nearer.
    pub needs_attention: Notify,
    pub tracer: Option<RefCell<Tracer>>,
    pub has_one_address: bool,
    pub batch_latency: bool,
    /// How many connections are in use over time, if stages set that.
    pub users: Option<Profile>,
    /// The users of each connection.
    pub streams: u16,
    pub requests_per_connection: Option<u32>,
    /// After failures, a user reconnects no less often than this.
    pub longest_backoff: Duration,
}

impl WorkerContext {
    /// Ends early once no request is left to follow it, or the run would last longer for nothing.
    pub async fn pause(&self, length: Duration, reserved: u64) {
        let mut sleep = pin!(self.reactor.sleep_until(Moment::now() + length));
        let is_in_vain = || reserved == 0 && self.scheduler.has_run_out();
        poll_fn(|cx| if is_in_vain() { Poll::Ready(()) } else { sleep.as_mut().poll(cx) }).await;
    }

    /// It gives `None` once no request is left that the user could be waiting for.
    pub async fn await_signal(&self, user: &dyn User, until: Moment, reserved: u64) -> Option<()> {
        /// The driver has its turn only while every task waits, so even a moment past is waited for.
        const LEAST: Duration = Duration::from_micros(20);
        let mut sleep = pin!(self.reactor.sleep_until(until.max(Moment::now() + LEAST)));
        poll_fn(|cx| match user.is_woken(cx.waker()) {
            true => Poll::Ready(Some(())),
            false if reserved == 0 && self.scheduler.has_run_out() => Poll::Ready(None),
            false => sleep.as_mut().poll(cx).map(Some),
        })
        .await
    }

    pub fn connector(&self, origin: usize, user: &dyn User) -> Rc<Connector> {
        let new = || {
            let users = self.keeper.cancellers.borrow().len();
            let connector = Connector::new(self.reactor.clone(), user.route(), self.index, users);
            connector.dialer.end_opening();
            Rc::new(connector)
        };
        let later = || self.later_connectors.borrow_mut().entry(origin).or_insert_with(new).clone();
        self.connectors.get(origin).cloned().unwrap_or_else(later)
    }

    pub fn sweep_by(&self, moment: Moment) {
        if moment < self.next_sweep.get() {
            self.next_sweep.set(moment);
            self.needs_attention.notify_one();
        }
    }

    /// Which of several addresses of the plan's server the connection goes to.
    #[inline(always)]
    pub fn address_of(&self, connection: &Connection) -> Option<u16> {
        if self.has_one_address { None } else { self.look_up_address(connection) }
    }

    fn look_up_address(&self, connection: &Connection) -> Option<u16> {
        let dialer = &self.connectors[0].dialer;
        let group = dialer.spread()?;
        let known = &mut self.keeper.recorder.borrow_mut().addresses;
        if known.is_empty() {
            known.extend(group.iter().filter_map(Address::ip));
        }
        Some(dialer.place_of(connection.meter.number) as u16)
    }

    /// `reply` runs from the first byte, if one came, to the request's end.
    #[inline]
    pub fn trace(
        &self,
        requests: &InFlight,
        reply: Range<Moment>,
        outcome: Outcome,
        sent: Sent<'_>,
    ) {
        let Some(tracer) = &self.tracer else { return };
        let Some(start) = self.keeper.measured_time(requests.due) else { return };
        let row = Row {
            start,
            latency: reply.end.since(requests.due),
            ttfb: (reply.start <= reply.end).then(|| reply.start.since(requests.due)),
            status: sent.reply.map(|reply| reply.status),
            bytes: sent.reply.map_or(0, |reply| reply.body_bytes),
            outcome,
            step: requests.step,
        };
        tracer.borrow_mut().note(row, sent);
    }

    /// Gives the time, and notes a pause if the workload has been running for long since `began`.
    #[inline]
    pub fn after_workload(&self, began: Moment) -> Moment {
        let now = Moment::now();
        if now >= began + BLOCKING_CALL {
            self.keeper.recorder.borrow_mut().paused(began, now);
        }
        now
    }
}
