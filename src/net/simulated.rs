//! A driver for tests, with connections in memory. Its clock stands still while any task can run,
//! and then jumps to the next timer, so a test of minutes is exact and takes milliseconds.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::runtime::{Builder, LocalOptions};

use super::clock::{Moment, SIMULATED_TIME};
use super::driver::{Address, Dial, Driver, Queues, Received, Socket};
use super::timers::Timers;
use crate::plan::IoDriver;

type Listener = Box<dyn Fn(&Address, Peer) -> io::Result<()>>;

thread_local! {
    /// tokio's hook takes no argument and must be `Send`, so it finds its driver here.
    static CURRENT: RefCell<Option<(Rc<Simulated>, Waker)>> = const { RefCell::new(None) };
}

#[derive(Default)]
pub struct Simulated {
    timers: Timers,
    listener: RefCell<Option<Listener>>,
    replies: Rc<Replies>,
}

/// Wakes the readers of replies together, as the ring does when it gathers.
#[derive(Default)]
struct Replies {
    gather: Cell<Duration>,
    readers: RefCell<Vec<Waker>>,
    /// Until this moment no reader is woken.
    held_until: Cell<Option<Moment>>,
}

impl Simulated {
    /// `accept` gets the server's end of each new connection, or refuses it with an error.
    pub fn listen(&self, accept: impl Fn(&Address, Peer) -> io::Result<()> + 'static) {
        self.listener.replace(Some(Box::new(accept)));
    }

    /// Moves the clock on while no task runs, as a stopped process or a blocking call does.
    pub fn block_for(length: Duration) {
        SIMULATED_TIME.set(Some(Moment::now() + length));
    }
}

impl Driver for Simulated {
    const IO: Option<IoDriver> = None;
    type Seed = ();
    type Socket = Peer;

    fn seed() -> io::Result<()> {
        Ok(())
    }

    fn block_on<T>((): (), main: impl AsyncFnOnce(Rc<Self>) -> T) -> io::Result<T> {
        SIMULATED_TIME.set(Some(Moment::from_nanos(1_000_000_000)));
        let driver = Rc::new(Self::default());
        let runtime = Builder::new_current_thread()
            .on_thread_park(on_idle)
            .build_local(LocalOptions::default())?;
        let registered = driver.clone();
        runtime.spawn_local(poll_fn(move |cx| {
            CURRENT.set(Some((registered.clone(), cx.waker().clone())));
            Poll::<()>::Pending
        }));
        let output = runtime.block_on(main(driver));
        drop(runtime);
        CURRENT.set(None);
        SIMULATED_TIME.set(None);
        Ok(output)
    }

    fn timers(&self) -> &Timers {
        &self.timers
    }

    async fn connect(self: &Rc<Self>, dial: Dial<'_>) -> io::Result<Peer> {
        let there = Rc::new(Pipe::default());
        let back = Rc::new(Pipe { replies: Some(self.replies.clone()), ..Pipe::default() });
        let theirs = Peer { incoming: there.clone(), outgoing: back.clone(), sent: 0 };
        self.listener.borrow().as_ref().expect("the test listens")(dial.to, theirs)?;
        Ok(Peer { incoming: back, outgoing: there, sent: 0 })
    }

    fn gather_for(&self, gather: Duration) {
        self.replies.gather.set(gather);
    }
}

fn on_idle() {
    CURRENT.with_borrow(|current| {
        let Some((driver, idler)) = current else { return };
        let Replies { gather, readers, held_until } = &*driver.replies;
        let is_holding = !readers.borrow().is_empty();
        let release =
            if is_holding { held_until.get().unwrap_or(Moment::now()) } else { Moment::NEVER };
        let next = driver.timers.earliest().min(release);
        assert!(next != Moment::NEVER, "every task waits, and none for a timer");
        SIMULATED_TIME.set(Some(next.max(Moment::now())));
        driver.timers.fire(Moment::now());
        if Moment::now() >= release {
            held_until.set(Some(Moment::now() + gather.get()));
            readers.take().into_iter().for_each(Waker::wake);
        }
        idler.wake_by_ref();
    });
}

/// One direction of a connection.
#[derive(Default)]
struct Pipe {
    bytes: RefCell<Vec<u8>>,
    is_closed: Cell<bool>,
    reader: Cell<Option<Waker>>,
    /// Only the direction from the server has this.
    replies: Option<Rc<Replies>>,
}

impl Pipe {
    fn wake(&self) {
        match self.replies.as_ref().filter(|replies| !replies.gather.get().is_zero()) {
            Some(replies) => replies.readers.borrow_mut().extend(self.reader.take()),
            None => self.reader.take().into_iter().for_each(Waker::wake),
        }
    }
}

impl Queues for Pipe {
    fn unread(&self) -> u64 {
        self.bytes.borrow().len() as u64
    }

    fn unacknowledged(&self) -> Option<u64> {
        None
    }
}

/// Either end of a connection. Bytes take no time to cross it.
pub struct Peer {
    incoming: Rc<Pipe>,
    outgoing: Rc<Pipe>,
    sent: u64,
}

impl Peer {
    /// All that has arrived, or `None` once the other end has closed.
    pub async fn read(&mut self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut keep = |more: &[u8]| bytes.extend_from_slice(more);
        let received = poll_fn(|cx| self.poll_receive(cx, 0, &mut keep)).await;
        matches!(received, Ok(Received::Data)).then_some(bytes)
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.outgoing.bytes.borrow_mut().extend_from_slice(bytes);
        self.sent += bytes.len() as u64;
        self.outgoing.wake();
    }
}

impl Socket for Peer {
    fn poll_receive(
        &mut self,
        cx: &mut Context<'_>,
        _: u64,
        consume: &mut impl FnMut(&[u8]),
    ) -> Poll<io::Result<Received>> {
        let bytes = self.incoming.bytes.take();
        if !bytes.is_empty() {
            consume(&bytes);
            return Poll::Ready(Ok(Received::Data));
        }
        self.incoming.reader.set(Some(cx.waker().clone()));
        if self.incoming.is_closed.get() { Poll::Ready(Ok(Received::End)) } else { Poll::Pending }
    }

    fn poll_send(&mut self, _: &mut Context<'_>, parts: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        parts.iter().for_each(|part| self.write(part));
        Poll::Ready(Ok(parts.iter().map(|part| part.len()).sum()))
    }

    fn sent(&self) -> u64 {
        self.sent
    }

    fn queues(&self) -> Weak<dyn Queues> {
        Rc::<Pipe>::downgrade(&self.incoming)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.outgoing.is_closed.set(true);
        self.outgoing.wake();
    }
}
