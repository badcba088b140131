//! One worker's runtime, I/O driver and timers.

use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;

use tokio::runtime::{Builder, LocalOptions};

use super::alarm::Alarm;
use super::socket::{Link, Socket};
use super::timers::{Sleep, Timers};
use super::{Moment, portable};
#[cfg(target_os = "linux")]
use super::{kernel::Ring, uring};
use crate::plan::IoDriver;

/// What a worker thread builds its [`Reactor`] from.
pub enum ReactorSeed {
    Portable,
    #[cfg(target_os = "linux")]
    Uring(Box<Ring>),
}

impl ReactorSeed {
    /// One seed per worker, all for the same driver. It fails only if io_uring was demanded.
    pub fn for_workers(wanted: Option<IoDriver>, workers: usize) -> io::Result<Vec<Self>> {
        let portable = || (0..workers).map(|_| Self::Portable).collect();
        let rings = || (0..workers).map(|_| Self::uring()).collect::<io::Result<_>>();
        match wanted {
            Some(IoDriver::Portable) => Ok(portable()),
            Some(IoDriver::Uring) => rings(),
            None => Ok(rings().unwrap_or_else(|_| portable())),
        }
    }

    #[cfg(target_os = "linux")]
    fn uring() -> io::Result<Self> {
        Ok(Self::Uring(Box::new(Ring::new()?)))
    }

    #[cfg(not(target_os = "linux"))]
    fn uring() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn driver(&self) -> IoDriver {
        match self {
            Self::Portable => IoDriver::Portable,
            #[cfg(target_os = "linux")]
            Self::Uring(_) => IoDriver::Uring,
        }
    }

    /// Runs `main` on this thread. Tasks that it spawned are dropped when it ends.
    pub fn block_on<T>(self, main: impl AsyncFnOnce(Reactor) -> T) -> io::Result<T> {
        match self {
            Self::Portable => {
                let mut builder = Builder::new_current_thread();
                // Between these ticks the driver is polled only when no task can run.
                builder.enable_io().event_interval(256);
                builder.build_local(LocalOptions::default())?.block_on(async {
                    let timers = Rc::new(Timers::with_alarm(Alarm::new()?));
                    let followed = timers.clone();
                    tokio::task::spawn_local(async move { followed.follow_alarm().await });
                    Ok(main(Reactor { timers, driver: Driver::Portable(Rc::default()) }).await)
                })
            }
            #[cfg(target_os = "linux")]
            Self::Uring(ring) => {
                let timers = Rc::new(Timers::default());
                let driver = uring::Driver::start(*ring, timers.clone())?;
                driver.block_on(main(Reactor { timers, driver: Driver::Uring(driver.clone()) }))
            }
        }
    }
}

#[derive(Clone)]
enum Driver {
    Portable(Rc<portable::Scratch>),
    #[cfg(target_os = "linux")]
    Uring(Rc<uring::Driver>),
}

/// A handle to the current worker's driver and timers.
#[derive(Clone)]
pub struct Reactor {
    timers: Rc<Timers>,
    driver: Driver,
}

impl Reactor {
    pub fn sleep_until(&self, deadline: Moment) -> Sleep<'_> {
        self.timers.sleep_until(deadline)
    }

    /// Runs `work`, and gives it up at `deadline`. Too costly for every request.
    pub async fn until<T>(&self, deadline: Moment, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, mut sleep) = (pin!(work), pin!(self.sleep_until(deadline)));
        std::future::poll_fn(|cx| match work.as_mut().poll(cx) {
            Poll::Ready(output) => Poll::Ready(Some(output)),
            Poll::Pending => sleep.as_mut().poll(cx).map(|()| None),
        })
        .await
    }

    /// Lets the driver wait this long for more events before it wakes tasks, if it is able to.
    pub fn gather_for(&self, _gather: Duration) {
        #[cfg(target_os = "linux")]
        if let Driver::Uring(driver) = &self.driver {
            driver.gather_for(_gather);
        }
    }

    /// Hands a non-blocking socket to the driver.
    pub(super) fn adopt(&self, socket: socket2::Socket, link: Link) -> io::Result<Socket> {
        Ok(match &self.driver {
            Driver::Portable(scratch) => {
                Socket::Portable(portable::Socket::new(socket, link, scratch.clone())?.into())
            }
            #[cfg(target_os = "linux")]
            Driver::Uring(driver) => Socket::Uring(driver.adopt(socket, link)),
        })
    }
}
