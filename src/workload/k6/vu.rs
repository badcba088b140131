//! A virtual user as its script's functions see it: its state, and its ways to wait.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use super::call::{Call, Expected, Jar};
use super::failure::Reason;
use super::quickjs::Suspender;
use super::samples::BuiltIn;
use super::stage::{Scope, Signal, Stage, Worker};
use crate::net::Moment;
use crate::workload::user::Action;

/// A script that computes for this long lets the worker's other users have a turn.
const TIME_SLICE: Duration = Duration::from_millis(2);
/// One that computes for this long, without a request or a pause, is in an endless loop.
const LONGEST_COMPUTING: Duration = Duration::from_secs(10);
/// Top-level code may have large files to parse.
const LONGEST_LOADING: Duration = Duration::from_secs(60);
/// The most requests that one user has in flight. Further ones wait.
const MOST_HELPERS: usize = 1000;

/// The iteration, or the whole stage, is over.
pub struct Interrupted;

/// The calls that a user makes in the background. Each is made by a helper, which is a task of the
/// engine with its own connections.
#[derive(Default)]
pub struct Background {
    pub queued: VecDeque<(u32, Call)>,
    pub finished: VecDeque<(u32, Call)>,
    pub idle_helpers: Vec<Rc<Signal>>,
    pub helpers: usize,
    /// A helper ends when this has changed.
    pub generation: u32,
    last_id: u32,
}

#[derive(Default, Clone, Copy)]
pub struct Position {
    /// The index of the scenario.
    pub scenario: usize,
    /// The number of the iteration: among the user's, the user's in this scenario, and the scenario's.
    pub in_user: u64,
    pub in_user_and_scenario: u64,
    pub in_scenario: u64,
}

#[derive(Default)]
pub struct State {
    pub suspender: Suspender,
    pub signal: Rc<Signal>,
    /// The call that the script is blocked in.
    pub call: RefCell<Option<Call>>,
    pub background: RefCell<Background>,
    pub scope: RefCell<Scope>,
    pub jar: RefCell<Rc<Jar>>,
    pub expected: RefCell<Expected>,
    pub random: RefCell<fastrand::Rng>,
    pub position: Cell<Position>,
    /// It runs top-level code, which holds the thread.
    pub is_loading: Cell<bool>,
    /// The modules that are being loaded, or are in a call of `require`.
    pub unfinished_modules: RefCell<Vec<String>>,
    /// How many of the script's functions were running at the innermost such call.
    pub outer_frames: Cell<usize>,
    /// The script has loaded the event loop.
    pub has_events: Cell<bool>,
    /// The iteration has sent a request.
    pub has_sent: Cell<bool>,
    /// A check has failed, or the script has thrown, since this was last cleared.
    pub has_failed: Cell<bool>,
    /// It has called `exec.test.abort`. As in k6, that iteration counts.
    pub has_aborted: Cell<bool>,
    pub is_dropped: Cell<bool>,
    pub is_out_of_memory: Rc<Cell<bool>>,
    pub is_looping: Cell<bool>,
    /// When the iteration is interrupted.
    pub limit: Cell<Option<Moment>>,
    /// When its turn began, and how long it had computed before that.
    pub computing: Cell<(Moment, Duration)>,
}

pub struct Vu {
    pub worker: Rc<Worker>,
    /// `__VU`.
    pub number: usize,
    state: State,
}

impl std::ops::Deref for Vu {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl Vu {
    pub fn new(worker: Rc<Worker>, number: usize) -> Self {
        let state = State::default();
        *state.expected.borrow_mut() = Some(vec![200..=399].into());
        if let Some(seed) = worker.stage.plan.seed.filter(|_| number > 0) {
            state
                .random
                .borrow_mut()
                .seed(fastrand::Rng::with_seed(seed).u64(..) ^ (number as u64) << 32);
        }
        Self { worker, number, state }
    }

    pub fn stage(&self) -> &Stage {
        &self.worker.stage
    }

    pub fn limit(&self) -> Moment {
        self.limit.get().unwrap_or(Moment::NEVER)
    }

    /// Whether the user has to end.
    pub fn is_over(&self) -> bool {
        self.is_dropped.get()
            || self.is_out_of_memory.get()
            || self.is_looping.get()
            || self.stage().failure.get().is_some()
    }

    pub fn check(&self, now: Moment) -> Result<(), Interrupted> {
        if self.is_over() || now >= self.limit() { Err(Interrupted) } else { Ok(()) }
    }

    /// Has the engine do something, and returns when it has.
    pub fn ask(&self, action: Action) -> Result<(), Interrupted> {
        match action {
            _ if self.is_over() => return Err(Interrupted),
            _ if !self.is_loading.get() => self.suspender.suspend(action),
            Action::Sleep(length) => std::thread::sleep(length),
            Action::Await(until) => std::thread::sleep(until.since(Moment::now())),
            _ => {}
        }
        let now = Moment::now();
        self.computing.set((now, Duration::ZERO));
        self.check(now)
    }

    pub fn sleep(&self, length: Duration) -> Result<(), Interrupted> {
        self.ask(Action::Sleep(length.min(self.limit().since(Moment::now()))))
    }

    pub fn wait_until(&self, moment: Moment) -> Result<(), Interrupted> {
        while Moment::now() < moment {
            self.ask(Action::Await(moment.min(self.limit())))?;
        }
        Ok(())
    }

    /// This is called every so often while the script computes.
    pub fn share_thread(&self) -> Result<(), Interrupted> {
        let (now, (since, before)) = (Moment::now(), self.computing.get());
        if now.since(since) >= TIME_SLICE {
            // A process that was stopped has not computed.
            let total = before + now.since(since).min(Duration::from_secs(1));
            let longest = if self.is_loading.get() { LONGEST_LOADING } else { LONGEST_COMPUTING };
            self.is_looping.set(total >= longest);
            self.ask(Action::Await(now))?;
            self.computing.set((Moment::now(), total));
        }
        self.check(now)
    }

    /// Ends the stage if the user has met a limit. `place` is where its script was.
    pub fn report_limits(&self, place: &str) {
        let what = match (self.is_looping.get(), self.is_loading.get()) {
            _ if self.is_out_of_memory.get() => {
                "took over 1 GiB in one user, or half of this machine's memory in all; look for data that keeps growing, and put shared data in a SharedArray"
            }
            (true, true) => "took over 60s to load; look for a loop without an end",
            (true, false) => {
                "ran for 10s without a request or a pause; look for a loop without an end"
            }
            (false, _) => return,
        };
        self.stage().fail(Reason::Exception, format!("{place}: the script {what}"));
    }

    /// Makes a call and waits for its end.
    pub fn send(&self, call: Call) -> Result<Call, Interrupted> {
        self.call.replace(Some(call));
        // The call itself says what to do.
        let outcome = self.ask(Action::Done);
        self.has_sent.set(true);
        outcome.and(self.call.take().ok_or(Interrupted))
    }

    /// Has a helper make a call, and gives the call's id.
    pub fn start(&self, call: Call) -> Result<u32, Interrupted> {
        let mut background = self.background.borrow_mut();
        let id = background.last_id.wrapping_add(1);
        background.last_id = id;
        background.queued.push_back((id, call));
        self.has_sent.set(true);
        if let Some(helper) = background.idle_helpers.pop() {
            helper.raise();
        } else if background.helpers < MOST_HELPERS {
            background.helpers += 1;
            drop(background);
            self.ask(Action::Fork)?;
        }
        Ok(id)
    }

    /// The next call that a helper has ended, if there is one by `until`.
    pub fn finished(&self, until: Moment) -> Result<Option<(u32, Call)>, Interrupted> {
        loop {
            let (finished, now) =
                (self.background.borrow_mut().finished.pop_front(), Moment::now());
            self.check(now)?;
            if finished.is_some() || now >= until {
                return Ok(finished);
            }
            self.ask(Action::Await(until.min(self.limit())))?;
        }
    }

    /// Each ends, and closes its connections, when it has no request in flight.
    pub fn dismiss_helpers(&self) {
        let background = &mut *self.background.borrow_mut();
        (background.generation, background.helpers) = (background.generation.wrapping_add(1), 0);
        background.queued.clear();
        background.idle_helpers.drain(..).for_each(|helper| helper.raise());
    }

    pub fn add(&self, metric: BuiltIn, value: f64) {
        let scope = self.scope.borrow();
        self.worker.samples().add(metric as usize, value, &|name, it| scope.has(&[], name, it));
    }
}
