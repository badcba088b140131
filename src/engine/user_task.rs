//! The request loop. A user task has a connection, or a stream of one, to each origin that it uses.

use std::cell::Cell;
use std::mem::replace;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use super::canceller::Canceller;
use super::connection::Connection;
use super::context::WorkerContext;
use super::phases::Phase;
use super::recorder::{Answer, InFlight};
use super::scheduler::Permit;
use super::tracer::Sent;
use crate::message::{Batch, Keep, Reply};
use crate::metrics::{Cause, ErrorKind, Outcome};
use crate::net::Moment;
use crate::plan::Profile;
use crate::proto::{Client, Fault};
use crate::workload::{Action, User};

pub struct UserTask<C> {
    /// The client of the last requests. It is boxed since the opening, so that no second copy of
    /// every client is ever made.
    pub client: Box<C>,
    /// Only a user who has left the plan's server has this.
    pub origins: Option<Box<Origins<C>>>,
    pub user: Box<dyn User>,
    pub connection: Rc<Connection>,
    pub canceller: Rc<Canceller>,
    /// The requests of `-n` that are set aside for this user.
    pub reserved: u64,
}

/// A user's clients by origin. The one in use is taken out.
pub struct Origins<C> {
    current: usize,
    clients: Vec<Option<Box<C>>>,
}

/// Requests on their way. All that a task holds while it waits is memory for each connection, so
/// the steps that never wait are plain functions, and this is all that they share.
struct Delivery {
    batch: Rc<Batch>,
    requests: InFlight,
    /// How many of the batch's requests are sent, and how many of those have their reply.
    count: u32,
    answered: Cell<u32>,
}

impl Delivery {
    #[inline]
    fn unanswered(&self) -> u32 {
        self.count - self.answered.get()
    }

    /// Has the next reply judged, and counts it.
    #[inline(always)]
    fn answer(
        &self,
        context: &WorkerContext,
        user: &mut dyn User,
        connection: &Connection,
        reply: &Reply,
        at: Moment,
    ) {
        let Self { batch, requests, answered, .. } = self;
        let index = answered.replace(answered.get() + 1) as usize;
        let phase = context.keeper.advance_with(at, || connection.forget_late_reply());
        // A reply that stays unfinished is not judged, so a script sees what is counted.
        let verdict = (phase < Phase::Finishing).then(|| user.judge(reply));
        if batch.keep == Keep::All {
            context.after_workload(at);
        }
        let timed = !context.batch_latency || self.unanswered() == 0;
        let answer = Answer { began: reply.began, at, status: reply.status, verdict, timed };
        context.keeper.recorder.borrow_mut().answered(requests, connection, answer);
        if context.tracer.is_some() {
            let outcome = match verdict {
                Some(verdict) => verdict.map_or_else(Outcome::NotOk, |()| Outcome::Ok),
                None => Outcome::Unfinished,
            };
            let sent = Sent { batch, index, reply: Some(reply), user };
            context.trace(requests, reply.began..at, outcome, sent);
        }
    }
}

impl<C: Client> UserTask<C> {
    /// Sends until the deadline, or until there is no more to send. It returns early with a
    /// helper that needs a task, and can then be called again.
    pub async fn run(&mut self, context: &WorkerContext) -> Option<Box<dyn User>> {
        let canceller = self.canceller.clone();
        context.keeper.await_sending().await?;
        let mut backoff = Duration::ZERO;
        // Nothing would end a wait that began after the deadline.
        while !context.keeper.is_past_deadline() && !context.scheduler.is_exhausted(self.reserved) {
            if let Some(users) = context.users.as_ref().filter(|_| !self.user.is_helper()) {
                canceller
                    .unless_cancelled(pin!(Box::pin(self.await_turn(context, users))))
                    .await??;
            }
            let continues = match self.user.next() {
                Action::Send { continues } => continues,
                action @ (Action::Sleep(pause) | Action::Wait(pause)) => {
                    if action == Action::Sleep(pause) {
                        context.keeper.recorder.borrow_mut().thought(pause);
                    }
                    canceller.unless_cancelled(pin!(context.pause(pause, self.reserved))).await?;
                    continue;
                }
                Action::Await(until) => {
                    let mut signal =
                        Box::pin(context.await_signal(&*self.user, until, self.reserved));
                    canceller.unless_cancelled(signal.as_mut()).await??;
                    continue;
                }
                Action::Fork => return self.user.helper(),
                Action::Disconnect => {
                    self.leave(context);
                    continue;
                }
                Action::Done => break,
            };
            if !backoff.is_zero() {
                canceller.unless_cancelled(pin!(context.pause(backoff, self.reserved))).await?;
            }
            let permit = canceller
                .unless_cancelled(pin!(context.scheduler.next(
                    &context.keeper,
                    &mut self.reserved,
                    continues
                )))
                .await??;
            let delivery = self.begin(context, permit)?;
            let outcome = canceller.unless_cancelled(pin!(self.deliver(context, &delivery))).await;
            backoff = match outcome {
                Some(Ok(())) => Duration::ZERO,
                _ => self.fail(context, &delivery, outcome.and_then(Result::err), backoff),
            };
            context.keeper.in_flight.update(|users| users - 1);
            canceller.reset();
        }
        None
    }

    /// Takes the user's next requests, and counts them as started.
    #[inline(always)]
    fn begin(&mut self, context: &WorkerContext, permit: Permit) -> Option<Delivery> {
        let mut batch = self.user.requests()?;
        context.tracer.iter().for_each(|tracer| tracer.borrow().before_sending(&mut batch));
        if batch.origin != self.origin() {
            self.switch_to(batch.origin, context);
        }
        let count = context.scheduler.settle(&permit, batch.count() as u64);
        let sent = if batch.fixed { permit.now } else { context.after_workload(permit.now) };
        if !batch.fixed
            && let Some(moment) = self.user.give_up_at()
        {
            self.canceller.give_up_at.set(Some(moment));
            context.sweep_by(moment);
        }
        let due = permit.due.map_or(sent, |due| due.min(sent));
        let address = if batch.origin == 0 { context.address_of(&self.connection) } else { None };
        let requests = InFlight { due, sent, step: batch.step.map(|it| it as u32), address };
        context.keeper.recorder.borrow_mut().started(&requests, &self.connection, count);
        self.canceller.sent.set(Some(sent));
        context.keeper.in_flight.update(|users| users + 1);
        Some(Delivery { batch, requests, count: count as u32, answered: Cell::new(0) })
    }

    /// Waits, without its connection, while the stages have no use for this user.
    async fn await_turn(&mut self, context: &WorkerContext, users: &Profile) -> Option<()> {
        let (keeper, connection) = (&context.keeper, self.connection.clone());
        let mut is_resting = false;
        loop {
            let (now, phase) = keeper.await_sending().await?;
            let at = keeper.moments();
            // The warm-up has the users that the run begins with.
            let (number, time) =
                (connection.meter.number.into(), now.since(at.measuring).as_secs_f64());
            let turn = users.next_over(number, time);
            let rests = match phase {
                Phase::Measuring => turn != Some(time),
                _ => users.at(0.0) <= number,
            };
            if replace(&mut is_resting, rests) != rests {
                let change = if rests { 1 } else { -1 };
                keeper.recorder.borrow_mut().users -= i64::from(change);
                connection.resting.update(|resting| resting.wrapping_add_signed(change));
                // One who has yet to send keeps the connection that proved the server reachable.
                if connection.resting.get() == context.streams && connection.meter.written.get() > 0
                {
                    self.leave(context);
                }
            }
            let wake = match (rests, phase, turn) {
                (false, ..) => return Some(()),
                (_, Phase::WarmingUp, _) => at.warmup_end,
                (.., Some(turn)) => at.measuring + Duration::from_secs_f64(turn + 1e-6),
                (.., None) => Moment::NEVER,
            };
            context.reactor.sleep_until(wake).await;
        }
    }

    /// Closes the user's connections.
    fn leave(&mut self, context: &WorkerContext) {
        if self.origin() != 0 {
            self.switch_to(0, context);
        }
        self.origins = None;
        self.client.close();
    }

    #[inline]
    fn origin(&self) -> usize {
        self.origins.as_ref().map_or(0, |origins| origins.current)
    }

    /// Sets the current client aside with its connection, and takes up the one for `origin`.
    #[cold]
    fn switch_to(&mut self, origin: usize, context: &WorkerContext) {
        let Origins { current, clients } = &mut **(self.origins)
            .get_or_insert_with(|| Box::new(Origins { current: 0, clients: Vec::new() }));
        clients.resize_with(clients.len().max(origin + 1), || None);
        let client = clients[origin].take().unwrap_or_else(|| {
            let connector = context.connector(origin, &*self.user);
            Box::new(C::new(connector, self.connection.meter.clone()))
        });
        clients[replace(current, origin)] = Some(replace(&mut self.client, client));
    }

    /// Gets a reply to each request. It is not `async`, which would hold each argument twice.
    #[expect(clippy::manual_async_fn)]
    #[inline]
    fn deliver(
        &mut self,
        context: &WorkerContext,
        delivery: &Delivery,
    ) -> impl Future<Output = Result<(), Cause>> {
        async move {
            loop {
                let limit = context.requests_per_connection.filter(|_| delivery.batch.origin == 0);
                let limit = limit.unwrap_or(0);
                if limit > 0 && self.connection.carried.get() >= limit {
                    self.client.close();
                }
                let opened_here =
                    !self.client.is_open().await && Box::pin(self.connect(context)).await?;
                let (first, mut end) = (delivery.answered.get(), delivery.count);
                if limit > 0 {
                    end = end.min(first + limit - self.connection.carried.get());
                    self.connection.carried.update(|carried| carried + end - first);
                    if end == first {
                        continue;
                    }
                }
                let (user, connection) = (&mut self.user, &*self.connection);
                let answered = move |reply: &Reply, at| {
                    delivery.answer(context, &mut **user, connection, reply, at)
                };
                match self
                    .client
                    .exchange(&delivery.batch, first as usize..end as usize, answered)
                    .await
                {
                    Ok(()) if delivery.unanswered() > 0 => {}
                    Ok(()) => return Ok(()),
                    Err(Fault::NotTaken(_)) if !opened_here || delivery.answered.get() > first => {
                        let count = delivery.unanswered().into();
                        context.keeper.recorder.borrow_mut().resent(&delivery.requests, count);
                    }
                    Err(Fault::NotTaken(cause) | Fault::Failed(cause)) => return Err(cause),
                }
            }
        }
    }

    /// Says whether it was this task that opened the connection.
    async fn connect(&mut self, context: &WorkerContext) -> Result<bool, Cause> {
        if let Some(address) = self.user.address() {
            context.connectors[self.origin()].dialer.redirect(address);
        }
        let began = Moment::now();
        let opened = self.client.connect().await.map_err(|error| error.cause)?;
        if let Some(opened) = opened {
            self.user.connected(opened);
            if self.origin() == 0 {
                self.connection.carried.set(0);
            }
            context.keeper.recorder.borrow_mut().opened(opened, Moment::now().nanos_since(began));
        }
        Ok(opened.is_some())
    }

    /// Counts the failure of the unanswered requests, and gives the pause before the next attempt.
    /// Without a cause they were given up.
    #[cold]
    fn fail(
        &mut self,
        context: &WorkerContext,
        Delivery { batch, requests, count, answered }: &Delivery,
        cause: Option<Cause>,
        backoff: Duration,
    ) -> Duration {
        const FIRST_BACKOFF: Duration = Duration::from_micros(100);
        let (keeper, now) = (&context.keeper, Moment::now());
        let unanswered = answered.get() as usize..*count as usize;
        // What began before these requests were sent is an earlier reply.
        let began = Some(self.client.reply_began()).filter(|began| *began >= requests.sent);
        let (reply, count) = (began.unwrap_or(Moment::NEVER)..now, unanswered.len());
        if cause.is_none() {
            self.client.abandon();
        }
        let (cause, phase) = (cause.unwrap_or(Cause::TimedOut), keeper.advance(now));
        let phase = if self.user.is_leaving() { Phase::Finishing } else { phase };
        let mut recorder = keeper.recorder.borrow_mut();
        if count == 0 {
            recorder.held(now.min(keeper.moments().deadline).since(requests.sent));
        } else {
            let outcome =
                if phase < Phase::Finishing { Outcome::Failed(cause) } else { Outcome::Unfinished };
            for index in unanswered {
                let sent = Sent { batch, index, reply: None, user: &*self.user };
                context.trace(requests, reply.clone(), outcome, sent);
            }
            if keeper.is_past_deadline() {
                self.user.failed_late(cause);
            } else {
                self.user.failed(cause);
            }
            self.connection.note_failed(now, cause);
            match phase {
                Phase::Finishing | Phase::Finished => {
                    recorder.failed_late(requests, reply, cause, count as u64);
                }
                _ => recorder.failed(requests, reply, cause, count as u64),
            }
        }
        let longest = context.longest_backoff;
        match cause.kind() {
            ErrorKind::Timeout => Duration::ZERO,
            ErrorKind::Connect => (2 * backoff).clamp(longest / 100, longest),
            // Something answers, so a single failure should barely dent the load.
            ErrorKind::Read | ErrorKind::Write => (2 * backoff).clamp(FIRST_BACKOFF, longest / 5),
        }
    }
}
