//! Drives one worker's state machine of phases: it passes in the time, and acts on each change.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::canceller::Canceller;
use super::message::{Reporter, WorkerMessage};
use super::phases::{Change, Moments, Phase, Phases};
use super::recorder::Recorder;
use super::timeline::Timeline;
use crate::metrics::{Snapshot, TICK};
use crate::net::Moment;

const SECOND: Duration = Duration::from_secs(1);
/// A worker that is this late for a tick was paused. A busy machine delays one by less.
const PAUSED_IF_LATE_BY: Duration = Duration::from_millis(50);

pub struct Timekeeper {
    pub recorder: RefCell<Recorder>,
    /// There is one for each user task.
    pub cancellers: RefCell<Vec<Rc<Canceller>>>,
    /// How many of those have requests in flight.
    pub in_flight: Cell<usize>,
    phases: RefCell<Phases>,
    /// These three are copies that the request path reads without a lock or a borrow.
    phase: Cell<Phase>,
    moments: Cell<Moments>,
    wake_at: Cell<Moment>,
    phase_changed: Notify,
    timeline: Arc<Timeline>,
    reporter: Reporter,
    next_sign_of_life: Cell<Moment>,
}

impl Timekeeper {
    pub fn new(recorder: Recorder, timeline: Arc<Timeline>, reporter: Reporter) -> Self {
        Self {
            recorder: RefCell::new(recorder),
            cancellers: RefCell::default(),
            in_flight: Cell::new(0),
            phases: RefCell::new(Phases::new()),
            phase: Cell::new(Phase::Ready),
            moments: Cell::new(Moments::UNKNOWN),
            wake_at: Cell::new(Moment::now()),
            phase_changed: Notify::new(),
            timeline,
            reporter,
            next_sign_of_life: Cell::new(Moment::now()),
        }
    }

    /// The canceller of a new task.
    pub fn add_canceller(&self) -> Rc<Canceller> {
        let mut cancellers = self.cancellers.borrow_mut();
        // Helpers come and go, so those of tasks that have ended make room.
        if cancellers.len() == cancellers.capacity() {
            cancellers.retain(|canceller| Rc::strong_count(canceller) > 1);
        }
        cancellers.push_mut(Rc::default()).clone()
    }

    pub fn moments(&self) -> Moments {
        self.moments.get()
    }

    /// How far into the measured time `moment` is, once the warm-up is over.
    #[inline]
    pub fn measured_time(&self, moment: Moment) -> Option<Duration> {
        let began = self.moments.get().measuring;
        (self.phase.get() >= Phase::Measuring && began != Moment::NEVER)
            .then(|| moment.since(began))
    }

    pub fn wake_at(&self) -> Moment {
        self.wake_at.get()
    }

    #[inline]
    pub fn is_past_deadline(&self) -> bool {
        self.phase.get() >= Phase::Finishing
    }

    /// Makes every change that is due by `now`, and gives the phase.
    #[inline]
    pub fn advance(&self, now: Moment) -> Phase {
        self.advance_with(now, || {})
    }

    /// As [`advance`](Self::advance). If it passes the deadline, it calls `at_deadline` first.
    #[inline]
    pub fn advance_with(&self, now: Moment, at_deadline: impl FnOnce()) -> Phase {
        if now >= self.wake_at.get() {
            let moments = self.timeline.moments();
            if now >= moments.deadline {
                at_deadline();
            }
            self.catch_up(now, moments);
        }
        self.phase.get()
    }

    /// Waits for a phase in which requests are sent, and gives it with the time. There is none
    /// after the deadline.
    #[inline]
    pub async fn await_sending(&self) -> Option<(Moment, Phase)> {
        loop {
            let now = Moment::now();
            match self.advance(now) {
                phase @ (Phase::WarmingUp | Phase::Measuring) => return Some((now, phase)),
                Phase::Finishing | Phase::Finished => return None,
                _ => self.phase_changed.notified().await,
            }
        }
    }

    #[cold]
    fn catch_up(&self, now: Moment, moments: Moments) {
        self.moments.set(moments);
        let was_due = self.wake_at.get().max(moments.measuring);
        let mut phases = self.phases.borrow_mut();
        while let Some(change) = phases.poll(now, &moments, self.in_flight.get()) {
            self.apply(change, now, &moments);
        }
        self.wake_at.set(phases.wake_at(now, &moments));
        if now.since(was_due) >= PAUSED_IF_LATE_BY {
            self.recorder.borrow_mut().paused(was_due, now);
        }
        if now >= self.next_sign_of_life.get() {
            self.next_sign_of_life.set(now + SECOND);
            self.reporter.send(WorkerMessage::Alive);
        }
    }

    fn apply(&self, change: Change, now: Moment, moments: &Moments) {
        let mut recorder = self.recorder.borrow_mut();
        let hand_over = |second: Option<Snapshot>| {
            second
                .into_iter()
                .for_each(|second| self.reporter.send(WorkerMessage::Second(second.into())));
        };
        match change {
            Change::TickEnded(number) => {
                let end = TICK * (number + 1);
                // A worker that was paused cannot tell whether its requests had to wait.
                let was_watching = now < moments.measuring + end + TICK;
                recorder.end_tick(number, was_watching && self.in_flight.get() > 0);
                if end.subsec_nanos() == 0 {
                    hand_over(recorder.take_second(end));
                }
            }
            Change::DrainProgressed => self.timeline.note_drain_progress(now),
            Change::DrainTimedOut | Change::Entered(Phase::Finished) => self.cancel(true),
            Change::Entered(Phase::Drained) => self.note_drained(),
            Change::Entered(Phase::Measuring) => recorder.begin_measuring(moments.measuring),
            Change::Entered(Phase::Finishing) => {
                match self.phase.get() {
                    Phase::Measuring => {
                        hand_over(recorder.end_measuring(moments.measuring, moments.deadline));
                    }
                    Phase::Drained => {}
                    // This worker has no more to send, and must not hold the others up.
                    _ => self.note_drained(),
                }
                self.cancel(false);
            }
            Change::Entered(_) => {}
        }
        if let Change::Entered(phase) = change {
            self.phase.set(phase);
            self.phase_changed.notify_waiters();
        }
    }

    fn note_drained(&self) {
        self.timeline.note_drained();
        // This makes the coordinator look whether measuring begins.
        self.reporter.send(WorkerMessage::Alive);
    }

    /// Cancels the tasks that have requests in flight, or those that have none.
    fn cancel(&self, in_flight: bool) {
        let cancellers = self.cancellers.borrow();
        let chosen = cancellers.iter().filter(|it| it.sent.get().is_some() == in_flight);
        chosen.for_each(|canceller| canceller.cancel());
    }

    /// Gives what has not been handed over yet. The last user task ended at `last_activity`, which
    /// is this worker's deadline if the run's has not come.
    pub fn finish(&self, last_activity: Moment) -> Snapshot {
        let moments = self.timeline.moments();
        let deadline = moments.deadline.min(last_activity);
        self.catch_up(last_activity, Moments { deadline, ..moments });
        self.recorder.borrow_mut().finish()
    }
}
