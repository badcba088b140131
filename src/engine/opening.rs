//! Opens a worker's first connections, before the clock starts.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::recorder::count_opened;
use super::timeline::Timeline;
use crate::metrics::Cause;
use crate::metrics::Snapshot;
use crate::net::{Dialer, Moment, Reactor};
use crate::proto::{Client, ConnectError};

/// A worker has this many handshakes under way at once, which is few enough for a small backlog.
const AT_ONCE: usize = 32;
/// When no connection has opened for this long, the server is taking no more. The rest are left
/// to the requests that need them, where their wait is measured.
const LEAST_TIMEOUT: Duration = Duration::from_secs(1);
/// The very first connection gets this long, unless the plan's timeout is shorter.
const FIRST_TIMEOUT: Duration = Duration::from_secs(10);
const CHECK_EVERY: Duration = Duration::from_millis(20);

struct Opener<C> {
    /// Each is taken out while it connects.
    clients: Vec<Cell<Option<Box<C>>>>,
    next: Cell<usize>,
    last_opened: Cell<Moment>,
    snapshot: RefCell<Snapshot>,
    openers: Cell<usize>,
    done: Notify,
}

pub struct Opening<C> {
    /// A client whose handshake was given up is `None`.
    pub clients: Vec<Option<Box<C>>>,
    pub snapshot: Snapshot,
    /// How the first connection fared.
    pub first: Result<(), ConnectError>,
}

pub async fn open<C: Client>(
    clients: impl Iterator<Item = C>,
    dialer: &Dialer,
    reactor: &Reactor,
    timeline: &Timeline,
    timeout: Duration,
) -> Opening<C> {
    let progress = Rc::new(Opener {
        clients: clients.map(|client| Cell::new(Some(Box::new(client)))).collect(),
        next: Cell::new(0),
        last_opened: Cell::new(Moment::now()),
        snapshot: RefCell::default(),
        openers: Cell::new(AT_ONCE),
        done: Notify::new(),
    });
    // The first goes alone: it finds the address that answers, and any fault that all would share.
    let began = Moment::now();
    let limit = timeout.min(FIRST_TIMEOUT);
    let first = while_progressing(progress.open_next(), &progress, limit, reactor, timeline).await;
    let first = first.unwrap_or_else(|| {
        let detail = format!("no answer within {limit:?}; check the address, and that the server speaks this protocol");
        Err(ConnectError { cause: Cause::TimedOut, detail })
    });

    // The wait for an address that is silent says nothing of how long the others take.
    let took = if first.is_ok() { Moment::now().since(began) } else { Duration::ZERO };
    // One dead address among several is for the run to show.
    let is_elsewhere = |error: &ConnectError| {
        dialer.spread().is_some()
            && matches!(error.cause, Cause::Refused | Cause::Unreachable | Cause::ConnectFailed)
    };
    let first = first.or_else(|error| if is_elsewhere(&error) { Ok(()) } else { Err(error) });

    if first.is_ok() {
        let mut openers = JoinSet::new();
        for progress in std::iter::repeat_n(progress.clone(), AT_ONCE) {
            openers.spawn_local(async move { progress.open_rest().await });
        }
        let limit = LEAST_TIMEOUT.max(4 * took);
        while_progressing(progress.done.notified(), &progress, limit, reactor, timeline).await;
        openers.shutdown().await;
    }
    Opening {
        clients: progress.clients.iter().map(Cell::take).collect(),
        snapshot: progress.snapshot.take(),
        first,
    }
}

async fn while_progressing<C, T>(
    work: impl Future<Output = T>,
    progress: &Opener<C>,
    limit: Duration,
    reactor: &Reactor,
    timeline: &Timeline,
) -> Option<T> {
    let mut work = pin!(work);
    loop {
        let output = reactor.until(Moment::now() + CHECK_EVERY, work.as_mut()).await;
        if output.is_some()
            || timeline.moments().deadline != Moment::NEVER
            || Moment::now() >= progress.last_opened.get() + limit
        {
            return output;
        }
    }
}

impl<C: Client> Opener<C> {
    async fn open_next(&self) -> Result<(), ConnectError> {
        let Some(place) = self.clients.get(self.next.replace(self.next.get() + 1)) else {
            return Ok(());
        };
        let mut client = place.take().expect("each client is opened once");
        let began = Moment::now();
        let outcome = client.connect().await;
        place.set(Some(client));
        if let Some(opened) = outcome? {
            self.last_opened.set(Moment::now());
            let nanos = self.last_opened.get().nanos_since(began);
            count_opened(&mut self.snapshot.borrow_mut(), opened, nanos);
        }
        Ok(())
    }

    async fn open_rest(&self) {
        while self.next.get() < self.clients.len() {
            // One that fails is tried again by its first request, which counts the error.
            let _ = self.open_next().await;
            // On loopback a connect never waits. This lets the driver and the timers have their turn.
            tokio::task::yield_now().await;
        }
        if self.openers.replace(self.openers.get() - 1) == 1 {
            self.done.notify_one();
        }
    }
}
