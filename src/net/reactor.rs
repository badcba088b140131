//! The list of drivers, and one worker's handle to whichever of them it runs on.

use std::io::{self, IoSlice};
use std::ops::{Deref, Range};
use std::rc::{Rc, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use super::driver::{Dial, Driver, Queues, Received, Socket};
use super::pages::Pages;
use super::timers::Timers;
use crate::plan::IoDriver;

/// Makes an enum of the drivers, their seeds and their sockets. A call on one is a branch and then
/// a direct call, so nothing above this module is generic over the driver.
macro_rules! drivers {
    ($($(#[$cfg:meta])? $name:ident($driver:ty);)*) => {
        /// What a worker thread builds its [`Reactor`] from.
        pub enum ReactorSeed {
            $($(#[$cfg])? $name(<$driver as Driver>::Seed),)*
        }

        /// A handle to the current worker's driver. It derefs to the driver's timers.
        #[derive(Clone)]
        pub enum Reactor {
            $($(#[$cfg])? $name(Rc<$driver>),)*
        }

        pub enum AnySocket {
            $($(#[$cfg])? $name(<$driver as Driver>::Socket),)*
        }

        macro_rules! on_driver {
            ($enum:ident, $self:ident, $inner:ident => $call:expr) => {
                match $self {
                    $($(#[$cfg])? $enum::$name($inner) => $call,)*
                }
            };
        }

        impl ReactorSeed {
            fn new(io: IoDriver) -> io::Result<Self> {
                $($(#[$cfg])? if <$driver>::IO == Some(io) {
                    return <$driver>::seed().map(Self::$name);
                })*
                Err(io::ErrorKind::Unsupported.into())
            }

            /// Runs `main` on this thread. Tasks that it spawned are dropped when it ends.
            pub fn block_on<T>(self, main: impl AsyncFnOnce(Reactor) -> T) -> io::Result<T> {
                match self {
                    $($(#[$cfg])? Self::$name(seed) => {
                        <$driver>::block_on(seed, async |driver| main(Reactor::$name(driver)).await)
                    })*
                }
            }
        }

        impl Reactor {
            pub(super) async fn connect(&self, dial: Dial<'_>) -> io::Result<AnySocket> {
                match self {
                    $($(#[$cfg])? Self::$name(it) => it.connect(dial).await.map(AnySocket::$name),)*
                }
            }
        }
    };
}

drivers! {
    #[cfg(target_os = "linux")]
    Uring(super::uring::Uring);
    Portable(super::portable::Portable);
    #[cfg(test)]
    Simulated(super::simulated::Simulated);
}

impl ReactorSeed {
    /// One seed per worker, all for the same driver. Without a wish, that is io_uring if it works.
    pub fn for_workers(
        wanted: Option<IoDriver>,
        workers: usize,
    ) -> io::Result<(IoDriver, Vec<Self>)> {
        let seeds = |io| Ok((io, (0..workers).map(|_| Self::new(io)).collect::<io::Result<_>>()?));
        wanted.map_or_else(|| seeds(IoDriver::Uring).or_else(|_| seeds(IoDriver::Portable)), seeds)
    }
}

impl Reactor {
    /// See [`Driver::gather_for`].
    pub fn gather_for(&self, gather: Duration) {
        on_driver!(Reactor, self, driver => driver.gather_for(gather))
    }
}

impl Deref for Reactor {
    type Target = Timers;

    fn deref(&self) -> &Timers {
        on_driver!(Reactor, self, driver => driver.timers())
    }
}

impl Socket for AnySocket {
    #[inline]
    fn poll_receive(
        &mut self,
        cx: &mut Context<'_>,
        unwanted: u64,
        consume: &mut impl FnMut(&[u8]),
    ) -> Poll<io::Result<Received>> {
        on_driver!(AnySocket, self, socket => socket.poll_receive(cx, unwanted, consume))
    }

    #[inline]
    fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        on_driver!(AnySocket, self, socket => socket.poll_send(cx, parts))
    }

    fn poll_send_pages(
        &mut self,
        cx: &mut Context<'_>,
        pages: &Pages,
        range: Range<usize>,
    ) -> Poll<io::Result<usize>> {
        on_driver!(AnySocket, self, socket => socket.poll_send_pages(cx, pages, range))
    }

    #[inline]
    fn sent(&self) -> u64 {
        on_driver!(AnySocket, self, socket => socket.sent())
    }

    fn queues(&self) -> Weak<dyn Queues> {
        on_driver!(AnySocket, self, socket => socket.queues())
    }
}
