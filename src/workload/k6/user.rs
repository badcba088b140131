//! A script's user and its helpers, as the engine sees them.

use std::rc::Rc;
use std::task::Waker;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};

use super::call::Call;
use super::executor::Executor;
use super::failure::Reason;
use super::interpreter::STACK_BYTES;
use super::stage::{Job, Signal, Worker};
use super::vu::Vu;
use crate::message::{Batch, Reply};
use crate::metrics::{Cause, Rejection};
use crate::net::Moment;
use crate::proto::{Opened, Route};
use crate::workload::user::{Action, User, WorkloadError};

/// One task of the engine. It makes the calls that a script blocks in, or is a helper.
pub struct ScriptUser {
    vu: Rc<Vu>,
    call: Option<Call>,
    role: Role,
}

enum Role {
    /// `asked` is what the script wanted when it was last suspended, until the engine has heard.
    Main { coroutine: Option<Coroutine<(), Action, ()>>, asked: Option<Action> },
    /// `id` is that of its call.
    Helper { signal: Rc<Signal>, generation: u32, id: u32 },
}

impl ScriptUser {
    /// Runs the script's top-level code. `number` counts from 0.
    pub fn new(worker: &Rc<Worker>, number: usize) -> Self {
        let is_load = matches!(worker.stage.job, Job::Scenarios | Job::Repeat);
        let vu = Rc::new(Vu::new(worker.clone(), if is_load { number + 1 } else { 0 }));
        let stack = DefaultStack::new(STACK_BYTES).inspect_err(|error| {
            let why = format!(
                "there is no room for user {}: {error}; use fewer, or raise vm.max_map_count",
                number + 1
            );
            worker.stage.fail(Reason::Other, why);
        });
        let inner = vu.clone();
        let coroutine = stack.ok().map(|stack| {
            Coroutine::with_stack(stack, move |yielder, ()| {
                inner.suspender.lend(yielder, || drop(Executor::run(inner.clone())));
            })
        });
        let mut user = Self { vu, call: None, role: Role::Main { coroutine, asked: None } };
        user.resume();
        user
    }

    /// Runs a job that needs no engine.
    pub fn run_alone(mut self) {
        self.resume();
    }

    /// Runs the script until it has to wait, and gives what for.
    fn resume(&mut self) -> Action {
        let Role::Main { coroutine: Some(coroutine), .. } = &mut self.role else {
            return Action::Done;
        };
        if coroutine.done() {
            return Action::Done;
        }
        let outcome = coroutine.resume(());
        self.call = self.vu.call.take();
        match outcome {
            CoroutineResult::Yield(action) => action,
            CoroutineResult::Return(()) => {
                self.vu.dismiss_helpers();
                Action::Done
            }
        }
    }

    /// Hands a call that has ended to the script.
    fn conclude(&mut self) {
        let Some(call) = self.call.take_if(|call| call.response.is_some()) else { return };
        if let Role::Helper { id, .. } = self.role {
            self.vu.background.borrow_mut().finished.push_back((id, call));
            return self.vu.signal.raise();
        }
        self.vu.call.replace(Some(call));
        let action = self.resume();
        if let Role::Main { asked, .. } = &mut self.role {
            *asked = self.call.is_none().then_some(action);
        }
    }
}

/// No unwinding may cross QuickJS's frames, so a script is interrupted and left to end.
impl Drop for ScriptUser {
    fn drop(&mut self) {
        if let Role::Main { .. } = self.role {
            self.vu.is_dropped.set(true);
            self.resume();
        }
    }
}

impl User for ScriptUser {
    fn next(&mut self) -> Action {
        let action = match &mut self.role {
            _ if self.vu.is_over() && self.call.is_some() => return Action::Done,
            _ if self.call.is_some() => Action::Done,
            Role::Main { asked, .. } => asked.take().unwrap_or_else(|| self.resume()),
            Role::Helper { signal, generation, id } => {
                let mut background = self.vu.background.borrow_mut();
                if background.generation != *generation {
                    return Action::Done;
                }
                match background.queued.pop_front() {
                    Some((next_id, call)) => (*id, self.call) = (next_id, Some(call)),
                    None => background.idle_helpers.push(signal.clone()),
                }
                Action::Await(Moment::NEVER)
            }
        };
        let Some(call) = &mut self.call else { return action };
        call.next(&self.vu.worker, self.vu.has_sent.get())
    }

    fn is_woken(&self, waker: &Waker) -> bool {
        match &self.role {
            Role::Main { .. } => self.vu.signal.take(waker),
            Role::Helper { signal, .. } => signal.take(waker),
        }
    }

    fn helper(&self) -> Option<Box<dyn User>> {
        let generation = self.vu.background.borrow().generation;
        let role = Role::Helper { signal: Rc::default(), generation, id: 0 };
        Some(Box::new(Self { vu: self.vu.clone(), call: None, role }))
    }

    fn is_helper(&self) -> bool {
        matches!(self.role, Role::Helper { .. })
    }

    fn requests(&mut self) -> Option<Rc<Batch>> {
        Some(self.call.as_mut()?.batch(&self.vu.worker))
    }

    fn route(&self) -> Route {
        self.call.as_ref().map_or_else(Route::nowhere, Call::route)
    }

    fn give_up_at(&self) -> Option<Moment> {
        self.call.as_ref().map(Call::give_up_at)
    }

    fn is_leaving(&self) -> bool {
        self.call.as_ref().is_some_and(|call| Moment::now() >= call.request.limit)
    }

    fn connected(&mut self, opened: Opened) {
        self.call.iter_mut().for_each(|call| call.connected(opened));
    }

    /// The script goes on at once, so that the checks that it makes next count against this reply.
    fn judge(&mut self, reply: &Reply) -> Result<(), Rejection> {
        let call = self.call.as_mut().expect("a request is in flight");
        let verdict = call.answered(&self.vu.worker, reply);
        self.vu.has_failed.set(false);
        self.conclude();
        verdict.and(if self.vu.has_failed.get() { Err(Rejection::Check) } else { Ok(()) })
    }

    fn failed(&mut self, cause: Cause) {
        self.call.iter_mut().for_each(|call| call.failed(&self.vu.worker, cause));
        self.conclude();
    }

    /// The script never sees this request's end, so it enters no metric and fails no check.
    fn failed_late(&mut self, _cause: Cause) {}

    fn secrets(&self) -> Vec<Vec<u8>> {
        self.vu.stage().script.secrets()
    }

    fn error(&self) -> Option<WorkloadError> {
        self.vu.stage().failure.get().map(|failure| WorkloadError(failure.message.clone()))
    }
}
