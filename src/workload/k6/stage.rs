//! One run of the engine for a script, and what its users share: across workers, and within one.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::task::Waker;
use std::time::Duration;

use super::failure::{Failure, Reason};
use super::options::{Options, assign_users};
use super::origins::{Found, Origin, Origins};
use super::samples::Samples;
use super::script::Script;
use super::sources::locked;
use crate::net::Moment;
use crate::plan::Plan;

/// What the users of a stage do.
#[derive(PartialEq)]
pub enum Job {
    /// One runs the top-level code, and gives the options and the names of the functions.
    Inspect,
    Setup,
    /// All follow the script's scenarios.
    Scenarios,
    /// All repeat the default function until the engine ends them.
    Repeat,
    Teardown,
    /// One turns this JSON into the summary's texts. It runs the script if that has a say.
    Summary {
        input: String,
        is_custom: bool,
    },
}

/// How far a scenario has come.
#[derive(Default)]
pub struct Progress {
    /// The iterations that have begun.
    pub begun: AtomicU64,
    /// The shared iterations that users have taken besides their first.
    pub taken: AtomicU64,
    pub arrivals: Mutex<Arrivals>,
}

#[derive(Default)]
pub struct Arrivals {
    /// The number of the next iteration that is due.
    pub next: u64,
    /// The users that wait for one, and how many of those have been made.
    pub idle: usize,
    pub idle_and_made: usize,
}

#[derive(Default)]
pub struct Counts {
    pub made: AtomicU64,
    pub active: AtomicU64,
    pub completed: AtomicU64,
    pub interrupted: AtomicU64,
    pub threw: AtomicU64,
}

pub struct Stage {
    pub script: Arc<Script>,
    pub options: Arc<Options>,
    pub plan: Arc<Plan>,
    pub job: Job,
    /// For each user, its scenarios with its index in each.
    pub assignments: Vec<Vec<(usize, usize)>>,
    /// There is one for each scenario.
    pub progress: Vec<Progress>,
    pub counts: Counts,
    /// `__ENV`, as JSON.
    pub environment: String,
    /// What ended the stage early.
    pub failure: OnceLock<Failure>,
    /// What a single user's job gave, as JSON.
    pub output: OnceLock<String>,
    pub reached_target: AtomicBool,
    began: OnceLock<Moment>,
    origins: Origins,
    /// Under `rps`, the moment from which the next request may go, in nanoseconds.
    next_slot: AtomicU64,
}

impl Stage {
    pub fn new(script: &Arc<Script>, options: &Arc<Options>, plan: &Plan, job: Job) -> Arc<Self> {
        let scenarios = if job == Job::Scenarios { &options.scenarios[..] } else { &[] };
        Arc::new(Self {
            assignments: assign_users(scenarios),
            progress: (0..scenarios.len().max(1)).map(|_| Progress::default()).collect(),
            environment: serde_json::json!(script.environment).to_string(),
            script: script.clone(),
            options: options.clone(),
            plan: plan.clone().into(),
            job,
            counts: Counts::default(),
            failure: OnceLock::new(),
            output: OnceLock::new(),
            reached_target: AtomicBool::new(false),
            began: OnceLock::new(),
            origins: Origins::default(),
            next_slot: AtomicU64::new(0),
        })
    }

    /// When the first user was let go.
    pub fn began(&self) -> Moment {
        *self.began.get_or_init(Moment::now)
    }

    pub fn first_origin(&self) -> Option<String> {
        self.origins.first()
    }

    /// Ends the stage. The message must be masked.
    pub fn fail(&self, reason: Reason, message: impl ToString) {
        self.failure.get_or_init(|| reason.because(message));
    }

    /// The moment at which `rps` lets one more request go.
    pub fn take_slot(&self) -> Option<Moment> {
        let gap = Duration::from_secs(1).as_nanos().checked_div(self.options.rps.into())? as u64;
        let now = Moment::now().as_nanos();
        let slot = self.next_slot.update(Relaxed, Relaxed, |slot| slot.max(now) + gap);
        Some(Moment::from_nanos(slot))
    }
}

/// Ends a user's [`Action::Await`](crate::workload::user::Action::Await), from the same thread.
#[derive(Default)]
pub struct Signal {
    is_raised: Cell<bool>,
    waker: Cell<Option<Waker>>,
}

impl Signal {
    pub fn raise(&self) {
        self.is_raised.set(true);
        self.waker.take().into_iter().for_each(Waker::wake);
    }

    pub fn take(&self, waker: &Waker) -> bool {
        self.waker.set(Some(waker.clone()));
        self.is_raised.take()
    }
}

/// What the users of one worker share.
pub struct Worker {
    pub stage: Arc<Stage>,
    /// Only this thread locks it.
    samples: Arc<Mutex<Samples>>,
    origins: RefCell<HashMap<String, Arc<Origin>>>,
    /// For each scenario, the users who wait for an arrival: those that have been made, and the rest.
    pub idle: Vec<RefCell<[VecDeque<Rc<Signal>>; 2]>>,
}

impl Worker {
    pub fn new(stage: Arc<Stage>, samples: Arc<Mutex<Samples>>) -> Rc<Self> {
        let idle = stage.progress.iter().map(|_| RefCell::default()).collect();
        Rc::new(Self { stage, samples, origins: RefCell::default(), idle })
    }

    pub fn samples(&self) -> MutexGuard<'_, Samples> {
        locked(&self.samples)
    }

    /// As [`Origins::find`], without a lock once the origin is known.
    pub fn origin(&self, url: &str) -> Option<Found> {
        if let Some(origin) = self.origins.borrow().get(url) {
            return Some(Ok(origin.clone()));
        }
        let Stage { origins, plan, options, reached_target, .. } = &*self.stage;
        Some(origins.find(url, plan, options)?.inspect(|origin| {
            reached_target.fetch_or(origin.index == 0, Relaxed);
            self.origins.borrow_mut().insert(url.into(), origin.clone());
        }))
    }
}

/// The tags that a user's samples have at some moment.
#[derive(Clone, Default)]
pub struct Scope {
    /// The open groups, each after `::`.
    pub group: Rc<str>,
    /// The tags of the test, the scenario and the user. Later ones go over earlier ones.
    pub tags: Rc<Vec<(String, String)>>,
}

impl Scope {
    /// Whether a sample with these tags of its `own` has a tag.
    pub fn has(&self, own: &[(String, String)], name: &str, value: &str) -> bool {
        match self.tags.iter().chain(own).rfind(|(theirs, _)| theirs == name) {
            Some((_, theirs)) => theirs == value,
            None => name == "group" && *self.group == *value,
        }
    }
}
