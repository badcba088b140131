//! A workload, which is prepared once for a run, and the virtual users that it makes.

use std::net::SocketAddr;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use crate::message::{Batch, Reply};
use crate::metrics::{ByteCounts, Cause, Rejection, ScriptMetrics, Snapshot};
use crate::net::Moment;
use crate::plan::Target;
use crate::proto::{Opened, Route};
use crate::results::{Exchange, RunResult, Warning};

/// A workload that cannot be prepared or cannot go on. The message names the file and line.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct WorkloadError(pub String);

pub trait Workload {
    /// This is called once for each worker, in order, before any load.
    fn users(&mut self) -> Result<Users, WorkloadError>;

    /// Requests like those that will be sent. They tell whether the client can send them.
    fn sample(&self) -> Option<&Batch> {
        None
    }

    /// How many requests usually go together, where that is not the plan's choice.
    fn depth(&self) -> Option<usize> {
        self.sample().map(Batch::count)
    }

    /// The servers besides the plan's that its batches name, as origins 1, 2 and so on.
    fn other_origins(&self) -> Vec<Target> {
        Vec::new()
    }

    /// The names of the steps that its batches name.
    fn steps(&self) -> Vec<&str> {
        Vec::new()
    }

    /// This is asked often while the load runs, with the seconds that have been measured.
    fn reason_to_end(&self, _so_far: &Snapshot) -> Option<WorkloadError> {
        None
    }

    /// What to say if a worker stops responding. Only a workload that runs users' code has this.
    fn stuck(&self) -> Option<WorkloadError> {
        None
    }

    /// This is called when the load has ended, and gives what the workload saw that weakens the
    /// figures.
    fn end(&self) -> Vec<Warning> {
        Vec::new()
    }

    /// What a dry run sent and received.
    fn exchanges(&self) -> Vec<Exchange> {
        Vec::new()
    }

    /// This is called after the report has been printed.
    fn done(&mut self, _result: &RunResult) -> Result<(), WorkloadError> {
        Ok(())
    }
}

/// Makes the user with this number, which counts from 0 over the whole run.
type MakeUser = Box<dyn FnMut(usize) -> Box<dyn User>>;

/// Gives what one worker's users have measured since the last call, with the bytes of that time.
pub type TakeMetrics = Box<dyn FnMut(ByteCounts) -> ScriptMetrics + Send>;

/// One worker's users, on their way to its thread.
pub struct Users {
    /// This is called on that thread, so the users may share what cannot be sent.
    pub start: Box<dyn FnOnce() -> MakeUser + Send>,
    /// Where their first connections go, if not to the plan's address.
    pub address: Option<SocketAddr>,
    pub take_metrics: Option<TakeMetrics>,
}

impl Users {
    /// Each user is made by `make`, from the one value that `start` gives on the worker's thread.
    pub fn sharing<S: 'static, U: User + 'static>(
        start: impl FnOnce() -> S + Send + 'static,
        make: fn(&S, usize) -> U,
    ) -> Self {
        let start = move || -> MakeUser {
            let shared = start();
            Box::new(move |number| Box::new(make(&shared, number)))
        };
        Self { start: Box::new(start), address: None, take_metrics: None }
    }
}

/// What a user does next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// It has requests to send. If they continue an iteration, they go ahead of users who would
    /// begin one.
    Send {
        continues: bool,
    },
    /// It thinks for this long, which never counts as latency, and is then asked again.
    Sleep(Duration),
    /// It waits for this long without thinking, and is then asked again.
    Wait(Duration),
    /// It waits until this moment, or until it [is woken](User::is_woken), and is then asked again.
    Await(Moment),
    /// It has a [helper](User::helper) that needs a task.
    Fork,
    /// It wants its connections closed.
    Disconnect,
    Done,
}

pub trait User {
    fn next(&mut self) -> Action {
        Action::Send { continues: false }
    }

    /// The requests of an [`Action::Send`]. They are asked for only once they may be sent, so
    /// none is made in vain. `None` ends the user.
    fn requests(&mut self) -> Option<Rc<Batch>>;

    /// The way to the origin of those requests, if the workload did not name it in advance.
    fn route(&self) -> Route {
        Route::nowhere()
    }

    /// When to give those requests up, if not after the plan's timeout.
    fn give_up_at(&self) -> Option<Moment> {
        None
    }

    /// Whether it gave them up because its own time is over. They are then unfinished, not failed.
    fn is_leaving(&self) -> bool {
        false
    }

    /// A connection has been opened for them.
    fn connected(&mut self, _opened: Opened) {}

    /// Whether its [`Action::Await`] is over. If not, `waker` is woken when it is.
    fn is_woken(&self, _waker: &Waker) -> bool {
        false
    }

    /// After an [`Action::Fork`], another task of the same user, so that requests can overlap.
    fn helper(&self) -> Option<Box<dyn User>> {
        None
    }

    fn is_helper(&self) -> bool {
        false
    }

    /// Takes a reply, and says whether it is ok.
    fn judge(&mut self, reply: &Reply) -> Result<(), Rejection> {
        reply.judged_by_status()
    }

    /// The requests that had no reply yet will get none.
    fn failed(&mut self, _cause: Cause) {}

    /// The same after the run's deadline, when such requests count as unfinished.
    fn failed_late(&mut self, cause: Cause) {
        self.failed(cause);
    }

    /// The secrets that it may have sent, where no name or place gives them away.
    fn secrets(&self) -> Vec<Vec<u8>> {
        Vec::new()
    }

    /// Where a new connection goes, if not to the address that the last one went to.
    fn address(&self) -> Option<SocketAddr> {
        None
    }

    /// This is asked when the user has ended. An error ends the whole run.
    fn error(&self) -> Option<WorkloadError> {
        None
    }
}
