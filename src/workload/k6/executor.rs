//! What a user does from start to end: one job, or iterations as its scenarios call for them.

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::call::millis;
use super::failure::Reason;
use super::interpreter::{Interpreter, Unfinished};
use super::options::{Pace, Scenario, Tags, Window};
use super::samples::BuiltIn;
use super::sources::locked;
use super::stage::{Job, Scope};
use super::vu::{Interrupted, Position, Vu};
use crate::net::Moment;
use crate::workload::user::Action;

/// Under throng's own flags, a user who makes this many iterations without a request never will.
const MOST_SILENT_ITERATIONS: u32 = 10_000;
const SUMMARY_TIMEOUT: Duration = Duration::from_secs(120);
/// A user who has yet to be made leaves an iteration to those of other workers for this long.
const STEP_IN: Duration = Duration::from_millis(1);

pub struct Executor {
    vu: Rc<Vu>,
    /// A user who is not preallocated has none until it is needed.
    interpreter: Option<Interpreter>,
    /// `__ENV` has variables of a scenario.
    has_own_environment: bool,
}

impl Executor {
    /// The body of a user's coroutine. It first suspends when the user is ready for the load.
    pub fn run(vu: Rc<Vu>) -> Result<(), Interrupted> {
        let stage = vu.worker.stage.clone();
        let parts = stage.assignments.get(vu.number.wrapping_sub(1)).map_or(&[][..], Vec::as_slice);
        let scenarios = &stage.options.scenarios;
        let mut this = Self { vu, interpreter: None, has_own_environment: false };
        if parts.is_empty() || parts.iter().any(|(it, index)| *index < scenarios[*it].preallocated)
        {
            this.make()?;
        }
        this.vu.ask(Action::Done)?;
        let options = &stage.options;
        match &stage.job {
            Job::Scenarios => parts.iter().try_for_each(|(it, index)| this.follow(*it, *index)),
            Job::Repeat => this.repeat(),
            Job::Inspect => this.once("inspect", "null", SUMMARY_TIMEOUT, Reason::Exception),
            Job::Setup => this.once("setup", "null", options.setup_timeout, Reason::SetupTimeout),
            Job::Teardown => {
                this.once("teardown", "null", options.teardown_timeout, Reason::TeardownTimeout)
            }
            Job::Summary { input, .. } => {
                this.once("summary", input, SUMMARY_TIMEOUT, Reason::Exception)
            }
        }
    }

    fn make(&mut self) -> Result<&Interpreter, Interrupted> {
        if self.interpreter.is_none() {
            let stage = self.vu.stage();
            let needs_script = !matches!(stage.job, Job::Summary { is_custom: false, .. });
            let main = if needs_script { &stage.script.sources.main } else { "./globals.js" };
            self.interpreter = Interpreter::load(&self.vu, main);
        }
        self.interpreter.as_ref().ok_or(Interrupted)
    }

    fn set_scope(&self, group: &str, own: impl IntoIterator<Item = (String, String)>) {
        let tags = self.vu.stage().options.tags.iter().cloned().chain(own);
        self.vu.scope.replace(Scope { group: group.into(), tags: Tags::from_iter(tags).into() });
    }

    fn once(
        &mut self,
        job: &str,
        input: &str,
        timeout: Duration,
        late: Reason,
    ) -> Result<(), Interrupted> {
        let (vu, limit) = (self.vu.clone(), Moment::now() + timeout);
        self.set_scope(&format!("::{job}"), []);
        vu.limit.set(Some(limit));
        let module = if job == "summary" { "./summary.js" } else { "./globals.js" };
        match self.make()?.call(module, job, input) {
            Ok(output) => output.into_iter().for_each(|json| drop(vu.stage().output.set(json))),
            Err(Unfinished::Threw(why)) => vu.stage().fail(Reason::Exception, why),
            Err(Unfinished::Interrupted) if Moment::now() < limit => {}
            Err(Unfinished::Interrupted) => vu.stage().fail(
                late,
                format!("{job}() took over {timeout:?}; make it quicker, or raise {job}Timeout"),
            ),
        }
        Ok(())
    }

    fn repeat(&mut self) -> Result<(), Interrupted> {
        let scenario = Scenario { function: "default".into(), ..Scenario::default() };
        self.set_scope("", [("scenario".into(), "default".into())]);
        self.vu.stage().counts.active.fetch_add(1, Relaxed);
        let mut silent = 0;
        while silent < MOST_SILENT_ITERATIONS {
            self.iterate(&scenario, Moment::NEVER)?;
            silent = if self.vu.has_sent.get() { 0 } else { silent + 1 };
        }
        let name = self.vu.stage().script.name();
        let why = format!(
            "{name}: {silent} iterations in a row sent no request; see the warnings above, or try throng run"
        );
        self.vu.stage().fail(Reason::Exception, why);
        Ok(())
    }

    /// Takes part in a scenario, as its user with this index.
    fn follow(&mut self, number: usize, index: usize) -> Result<(), Interrupted> {
        let vu = self.vu.clone();
        let (stage, scenario) = (vu.stage(), &vu.stage().options.scenarios[number]);
        let (start, progress) = (stage.began() + scenario.start, &stage.progress[number]);
        let name = ("scenario".to_owned(), scenario.name.clone());
        self.set_scope("", [name].into_iter().chain(scenario.tags.clone()));
        vu.position.update(|it| Position { scenario: number, in_user_and_scenario: 0, ..it });
        for Window { opens, closes, limit } in scenario.windows(index) {
            vu.wait_until(start + opens)?;
            let (closes, mut made) = (start + closes, 0);
            let is_arrival = matches!(scenario.pace, Pace::Arrivals { .. });
            stage.counts.active.fetch_add((!is_arrival).into(), Relaxed);
            while match scenario.pace {
                Pace::Arrivals { .. } => self.await_arrival(number, start)?,
                _ if Moment::now() >= closes => false,
                // Each user has its first for certain, so that the quickest cannot take them all.
                Pace::Shared(all) => {
                    made == 0 || progress.taken.fetch_add(1, Relaxed) < all - scenario.users as u64
                }
                Pace::PerUser(each) => made < each,
                _ => true,
            } {
                stage.counts.active.fetch_add(is_arrival.into(), Relaxed);
                self.iterate(scenario, start + limit)?;
                stage.counts.active.fetch_sub(is_arrival.into(), Relaxed);
                made += 1;
            }
            stage.counts.active.fetch_sub((!is_arrival).into(), Relaxed);
            self.drop_iterations(match scenario.pace {
                Pace::Shared(all) => {
                    let others = all - scenario.users as u64;
                    others.saturating_sub(progress.taken.fetch_max(others, Relaxed))
                        + u64::from(made == 0)
                }
                Pace::PerUser(each) => each - made,
                _ => 0,
            });
        }
        Ok(())
    }

    fn drop_iterations(&self, count: u64) {
        if count > 0 {
            self.vu.add(BuiltIn::DroppedIterations, count as f64);
        }
    }

    /// Waits until an iteration is due for this user, and says whether one was before the end.
    ///
    /// In each worker, only the user at the head of the queue watches the clock. Iterations that
    /// fell due while no user of any worker was idle are dropped by the first to come back.
    fn await_arrival(&self, number: usize, start: Moment) -> Result<bool, Interrupted> {
        let (vu, stage) = (&self.vu, self.vu.stage());
        let scenario = &stage.options.scenarios[number];
        let Pace::Arrivals { rate, first } = &scenario.pace else { return Ok(false) };
        let (end, is_made) = (start + scenario.length, self.interpreter.is_some());
        let due = |number: u64| {
            let time = Duration::try_from_secs_f64(rate.time_of_area(first + number as f64));
            time.map_or(Moment::NEVER, |time| start + time.min(scenario.length))
        };
        let (shared, queues) = (&stage.progress[number].arrivals, &vu.worker.idle[number]);
        let head = || queues.borrow().iter().flatten().next().cloned();
        let (mut arrivals, now) = (locked(shared), Moment::now());
        if arrivals.idle == 0 && vu.position.get().in_user_and_scenario > 0 {
            let missed = count_while(|count| due(arrivals.next + count) < now.min(end));
            arrivals.next += missed;
            self.drop_iterations(missed);
        }
        arrivals.idle += 1;
        arrivals.idle_and_made += usize::from(is_made);
        queues.borrow_mut()[usize::from(!is_made)].push_back(vu.signal.clone());
        let has_one = loop {
            let (now, next) = (Moment::now(), due(arrivals.next));
            let is_head = head().is_some_and(|head| Rc::ptr_eq(&head, &vu.signal));
            let wake = match is_head {
                _ if next >= end && now >= end => break false,
                true if now >= next && (is_made || arrivals.idle_and_made == 0) => break true,
                true if now >= next => now + STEP_IN,
                true => next.min(end),
                false => Moment::NEVER,
            };
            drop(arrivals);
            vu.ask(Action::Await(wake))?;
            arrivals = locked(shared);
        };
        arrivals.next += u64::from(has_one);
        arrivals.idle -= 1;
        arrivals.idle_and_made -= usize::from(is_made);
        {
            let queue = &mut queues.borrow_mut()[usize::from(!is_made)];
            let place = queue.iter().position(|it| Rc::ptr_eq(it, &vu.signal));
            queue.remove(place.expect("it joined the queue"));
        }
        head().into_iter().for_each(|head| head.raise());
        Ok(has_one)
    }

    /// An iteration that is still running at `limit` is interrupted, and is not counted.
    fn iterate(&mut self, scenario: &Scenario, limit: Moment) -> Result<(), Interrupted> {
        let (vu, position) = (self.vu.clone(), self.vu.position.get());
        let (stage, options) = (vu.stage(), &vu.stage().options);
        let sets_environment = position.in_user_and_scenario == 0
            && std::mem::replace(&mut self.has_own_environment, !scenario.environment.is_empty())
                | self.has_own_environment;
        let interpreter = self.make()?;
        if sets_environment {
            interpreter.set_environment(&scenario.environment).or(Err(Interrupted))?;
        }
        if !options.no_cookies_reset && !vu.jar.borrow().borrow().is_empty() {
            vu.jar.take();
        }
        let in_scenario = stage.progress[position.scenario].begun.fetch_add(1, Relaxed);
        vu.position.set(Position { in_scenario, ..position });
        vu.has_sent.set(false);
        vu.limit.set(Some(limit));
        let began = Moment::now();
        let outcome = interpreter.iterate(&scenario.function, position.in_user);
        if let Err(Unfinished::Threw(why)) = &outcome {
            stage.counts.threw.fetch_add(1, Relaxed);
            stage.script.warn(why.clone());
            vu.has_failed.set(true);
        }
        if matches!(outcome, Err(Unfinished::Interrupted)) && !vu.has_aborted.get() {
            stage.counts.interrupted.fetch_add(1, Relaxed);
        } else {
            stage.counts.completed.fetch_add(1, Relaxed);
            vu.add(BuiltIn::Iterations, 1.0);
            vu.add(BuiltIn::IterationDuration, millis(began, Moment::now()));
            if !options.min_iteration_duration.is_zero() {
                let _ = vu.sleep((began + options.min_iteration_duration).since(Moment::now()));
            }
        }
        vu.limit.set(None);
        vu.position.update(|it| Position {
            in_user: it.in_user + 1,
            in_user_and_scenario: it.in_user_and_scenario + 1,
            ..it
        });
        if options.no_vu_connection_reuse {
            vu.dismiss_helpers();
            vu.ask(Action::Disconnect)?;
        }
        vu.computing.update(|(since, _)| (since, Duration::ZERO));
        vu.share_thread()
    }
}

/// The first number for which `holds` is false. It is true for all below that, and false above.
fn count_while(holds: impl Fn(u64) -> bool) -> u64 {
    let mut step = 1;
    while step < 1 << 52 && holds(step - 1) {
        step *= 2;
    }
    let mut count = 0;
    while step > 1 {
        step /= 2;
        count += if holds(count + step - 1) { step } else { 0 };
    }
    count
}
