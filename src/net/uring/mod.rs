//! The io_uring driver. tokio schedules the tasks; when none can run, the thread waits in the ring.

mod slot;
mod socket;
mod table;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use tokio::runtime::{Builder, LocalOptions};

use super::clock::Moment;
use super::driver::{Dial, Driver};
use super::kernel::Ring;
use super::kernel_socket::{self, SocketKind};
use super::timers::Timers;
use crate::plan::IoDriver;
use socket::Socket;
use table::Table;

thread_local! {
    /// tokio's hook takes no argument and must be `Send`, so it finds its driver here.
    static CURRENT: RefCell<Option<(Rc<Uring>, Waker)>> = const { RefCell::new(None) };
}

pub struct Uring {
    table: Rc<RefCell<Table>>,
    timers: Timers,
    gather: Cell<Duration>,
    woke: Cell<Moment>,
}

impl Driver for Uring {
    const IO: Option<IoDriver> = Some(IoDriver::Uring);
    type Seed = Box<Ring>;
    type Socket = Socket;

    fn seed() -> io::Result<Box<Ring>> {
        Ring::new().map(Box::new)
    }

    fn block_on<T>(ring: Box<Ring>, main: impl AsyncFnOnce(Rc<Self>) -> T) -> io::Result<T> {
        let driver = Self::start(*ring)?;
        driver.run(main(driver.clone()))
    }

    fn timers(&self) -> &Timers {
        &self.timers
    }

    async fn connect(self: &Rc<Self>, dial: Dial<'_>) -> io::Result<Socket> {
        kernel_socket::connect(dial, &self.timers, |socket, kind| Ok(self.adopt(socket, kind)))
            .await
    }

    fn gather_for(&self, gather: Duration) {
        self.gather.set(gather);
    }
}

impl Uring {
    fn start(mut ring: Ring) -> io::Result<Rc<Self>> {
        ring.enable()?;
        let table = Rc::new(RefCell::new(Table::new(ring)));
        let (timers, gather) = Default::default();
        Ok(Rc::new(Self { table, timers, gather, woke: Cell::new(Moment::now()) }))
    }

    /// By the time this returns, every socket that was dropped is closed.
    fn run<T>(self: &Rc<Self>, main: impl Future<Output = T>) -> io::Result<T> {
        let runtime = Builder::new_current_thread()
            .on_thread_park(on_idle)
            .build_local(LocalOptions::default())?;
        let mut unregistered = Some(self.clone());
        runtime.spawn_local(poll_fn(move |cx| {
            if let Some(driver) = unregistered.take() {
                CURRENT.set(Some((driver, cx.waker().clone())));
            }
            Poll::<()>::Pending
        }));
        let output = runtime.block_on(main);
        drop(runtime);
        CURRENT.set(None);
        self.table.borrow_mut().finish();
        Ok(output)
    }

    fn adopt(&self, socket: socket2::Socket, kind: SocketKind) -> Socket {
        Socket::new(self.table.clone(), self.table.borrow_mut().insert(socket, kind))
    }

    /// Makes one system call, which submits what tasks queued, and wakes those whose wait is over.
    fn wait(&self) {
        // Replies have been gathering while the tasks ran, so a busy worker waits no longer.
        let gather = match self.gather.get() {
            Duration::ZERO => Duration::ZERO,
            gather => (self.woke.get() + gather).since(Moment::now()),
        };
        self.table.borrow_mut().wait(self.timers.earliest(), gather);
        self.woke.set(Moment::now());
        self.timers.fire(self.woke.get());
    }
}

fn on_idle() {
    CURRENT.with_borrow(|current| {
        if let Some((driver, idler)) = current {
            driver.wait();
            // With a task to run, tokio comes back here. Without, it would sleep on its own, for ever.
            idler.wake_by_ref();
        }
    });
}
