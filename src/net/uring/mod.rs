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

use super::Moment;
use super::kernel::Ring;
use super::socket::Link;
use super::timers::Timers;
pub use socket::Socket;
use table::Table;

thread_local! {
    /// tokio's hook takes no argument and must be `Send`, so it finds its driver here.
    static CURRENT: RefCell<Option<(Rc<Driver>, Waker)>> = const { RefCell::new(None) };
}

pub struct Driver {
    table: RefCell<Table>,
    timers: Rc<Timers>,
    gather: Cell<Duration>,
}

impl Driver {
    pub fn start(mut ring: Ring, timers: Rc<Timers>) -> io::Result<Rc<Self>> {
        ring.enable()?;
        Ok(Rc::new(Self { table: RefCell::new(Table::new(ring)), timers, gather: Cell::default() }))
    }

    /// Runs `main`. By the time this returns, every socket that was dropped is closed.
    pub fn block_on<T>(self: &Rc<Self>, main: impl Future<Output = T>) -> io::Result<T> {
        let runtime = Builder::new_current_thread()
            .on_thread_park(on_idle)
            .build_local(LocalOptions::default())?;
        let mut driver = Some(self.clone());
        runtime.spawn_local(poll_fn(move |cx| {
            if let Some(driver) = driver.take() {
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

    pub fn adopt(self: &Rc<Self>, socket: socket2::Socket, link: Link) -> Socket {
        Socket::new(self.clone(), self.table.borrow_mut().insert(socket, link))
    }

    pub fn gather_for(&self, gather: Duration) {
        self.gather.set(gather);
    }

    /// One system call: submits what tasks queued, and wakes those whose wait is over.
    fn wait(&self) {
        self.table.borrow_mut().wait(self.timers.earliest(), self.gather.get());
        self.timers.fire(Moment::now());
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
