//! Opens a worker's first connections, before the clock starts.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::collect::WorkerTotals;
use super::timeline::Timeline;
use crate::net::{Moment, Reactor};
use crate::proto::{Client, ConnectError};
use crate::results::Cause;

/// Handshakes under way at once, per worker: few enough for a small backlog.
const AT_ONCE: usize = 32;
/// When no connection has opened for this long, the server is taking no more. The rest are left
/// to the requests that need them, where their wait is measured.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);
/// For the very first connection, unless the timeout is shorter.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
const CHECK_EVERY: Duration = Duration::from_millis(20);

struct Progress<C> {
    /// Each is taken out while it connects.
    clients: Vec<Cell<Option<Box<C>>>>,
    next: Cell<usize>,
    last_opened: Cell<Moment>,
    totals: RefCell<WorkerTotals>,
    openers: Cell<usize>,
    done: Notify,
}

pub struct Opening<C> {
    /// `None` for one whose handshake was given up.
    pub clients: Vec<Option<Box<C>>>,
    pub totals: WorkerTotals,
    /// How the first connection fared.
    pub first: Result<(), ConnectError>,
}

pub async fn open<C: Client>(
    clients: impl Iterator<Item = C>,
    reactor: &Reactor,
    timeline: &Timeline,
    timeout: Duration,
) -> Opening<C> {
    let progress = Rc::new(Progress {
        clients: clients.map(|client| Cell::new(Some(Box::new(client)))).collect(),
        next: Cell::new(0),
        last_opened: Cell::new(Moment::now()),
        totals: RefCell::default(),
        openers: Cell::new(AT_ONCE),
        done: Notify::new(),
    });
    // The first goes alone: it finds the address that answers, and any fault that all would share.
    let began = Moment::now();
    let patience = timeout.min(FIRST_PATIENCE);
    let first =
        while_progressing(progress.open_next(), &progress, patience, reactor, timeline).await;
    let first = first.unwrap_or_else(|| {
        let detail = format!("no answer within {patience:?}; check the address, and that the server speaks this protocol");
        Err(ConnectError { cause: Cause::TimedOut, detail })
    });

    if first.is_ok() {
        let mut openers = JoinSet::new();
        for progress in std::iter::repeat_n(progress.clone(), AT_ONCE) {
            openers.spawn_local(async move { progress.open_rest().await });
        }
        let patience = LEAST_PATIENCE.max(4 * Moment::now().since(began));
        while_progressing(progress.done.notified(), &progress, patience, reactor, timeline).await;
        openers.shutdown().await;
    }
    Opening {
        clients: progress.clients.iter().map(Cell::take).collect(),
        totals: progress.totals.take(),
        first,
    }
}

async fn while_progressing<C, T>(
    work: impl Future<Output = T>,
    progress: &Progress<C>,
    patience: Duration,
    reactor: &Reactor,
    timeline: &Timeline,
) -> Option<T> {
    let mut work = pin!(work);
    loop {
        let output = reactor.until(Moment::now() + CHECK_EVERY, work.as_mut()).await;
        if output.is_some()
            || timeline.is_called_off()
            || Moment::now() >= progress.last_opened.get() + patience
        {
            return output;
        }
    }
}

impl<C: Client> Progress<C> {
    async fn open_next(&self) -> Result<(), ConnectError> {
        let place = &self.clients[self.next.replace(self.next.get() + 1)];
        let mut client = place.take().expect("each client is opened once");
        let began = Moment::now();
        let outcome = client.connect().await;
        place.set(Some(client));
        if let Some(opened) = outcome? {
            self.last_opened.set(Moment::now());
            self.totals.borrow_mut().opened(opened, self.last_opened.get().nanos_since(began));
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
