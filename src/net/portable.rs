//! Sockets on tokio's own driver: epoll or kqueue.

use std::cell::RefCell;
use std::io::{self, IoSlice};
use std::ops::Range;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, ready};

use rustix::net::{RecvFlags, recv};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::runtime::{Builder, LocalOptions};

use super::alarm::Alarm;
use super::driver::{self, Dial, Driver, Queues, Received};
use super::kernel_socket::{self, KernelSocket, LowWater, ReceiveMode, SocketKind, send};
use super::pages::Pages;
use super::timers::Timers;
use crate::plan::IoDriver;

/// Most of the buffer only gives a discard its length, and is never touched.
const BUFFER_SIZE: usize = 4 << 20;
const LARGEST_COPY: usize = 64 * 1024;

pub struct Portable {
    timers: Timers,
    /// All of a worker's sockets read into this one buffer, so that an idle socket holds none.
    buffer: RefCell<Box<[u8]>>,
}

impl Driver for Portable {
    const IO: Option<IoDriver> = Some(IoDriver::Portable);
    type Seed = ();
    /// It is boxed, or it would set the size of the other drivers' connections too.
    type Socket = Box<Socket>;

    fn seed() -> io::Result<()> {
        Ok(())
    }

    fn block_on<T>((): (), main: impl AsyncFnOnce(Rc<Self>) -> T) -> io::Result<T> {
        let mut builder = Builder::new_current_thread();
        // Between these ticks the driver is polled only when no task can run.
        builder.enable_io().event_interval(256);
        builder.build_local(LocalOptions::default())?.block_on(async {
            let timers = Timers::with_alarm(Alarm::new()?);
            let driver =
                Rc::new(Self { timers, buffer: RefCell::new(vec![0; BUFFER_SIZE].into()) });
            let followed = driver.clone();
            tokio::task::spawn_local(async move { followed.timers.follow_alarm().await });
            Ok(main(driver).await)
        })
    }

    fn timers(&self) -> &Timers {
        &self.timers
    }

    async fn connect(self: &Rc<Self>, dial: Dial<'_>) -> io::Result<Box<Socket>> {
        let adopt = |socket, kind| {
            Ok(Box::new(Socket {
                fd: super::kernel::register(socket, Interest::READABLE | Interest::WRITABLE)?,
                driver: self.clone(),
                kind,
                last_mode: ReceiveMode::Copy(0),
                low_water: LowWater::default(),
                sent: 0,
            }))
        };
        kernel_socket::connect(dial, &self.timers, adopt).await
    }
}

pub struct Socket {
    fd: AsyncFd<Rc<socket2::Socket>>,
    driver: Rc<Portable>,
    kind: SocketKind,
    last_mode: ReceiveMode,
    low_water: LowWater,
    sent: u64,
}

impl driver::Socket for Box<Socket> {
    fn poll_receive(
        &mut self,
        cx: &mut Context<'_>,
        unwanted: u64,
        consume: &mut impl FnMut(&[u8]),
    ) -> Poll<io::Result<Received>> {
        let this = &mut **self;
        loop {
            let mode = this.last_mode.next(this.kind, unwanted);
            let Poll::Ready(mut readiness) = this.fd.poll_read_ready(cx)? else {
                // Lowering it to what has already come makes the socket ready (`tcp_set_rcvlowat`).
                this.low_water.fit(this.fd.get_ref(), mode, unwanted);
                return Poll::Pending;
            };
            let mut buffer = this.driver.buffer.borrow_mut();
            let (room, flags) = match mode {
                ReceiveMode::Copy(most) => (most.min(LARGEST_COPY), RecvFlags::empty()),
                ReceiveMode::Discard(most) => (most.min(buffer.len()), DISCARD),
            };
            let Ok(outcome) =
                readiness.try_io(|fd| Ok(recv(fd.get_ref(), &mut buffer[..room], flags)?.0))
            else {
                continue;
            };
            let length = outcome?;
            // A short read drained the socket: asking again would only cost a system call.
            if length < room {
                readiness.clear_ready();
            }
            this.last_mode = mode;
            return Poll::Ready(Ok(match mode {
                _ if length == 0 => Received::End,
                ReceiveMode::Discard(_) => Received::Discarded(length),
                ReceiveMode::Copy(_) => {
                    consume(&buffer[..length]);
                    Received::Data
                }
            }));
        }
    }

    fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_writing(cx, |socket| send(socket, parts))
    }

    fn poll_send_pages(
        &mut self,
        cx: &mut Context<'_>,
        pages: &Pages,
        range: Range<usize>,
    ) -> Poll<io::Result<usize>> {
        self.poll_writing(cx, |socket| pages.send(socket, range.clone()))
    }

    fn sent(&self) -> u64 {
        self.sent
    }

    fn queues(&self) -> Weak<dyn Queues> {
        Rc::<socket2::Socket>::downgrade(self.fd.get_ref())
    }
}

impl KernelSocket for Box<Socket> {
    fn poll_writing(
        &mut self,
        cx: &mut Context<'_>,
        mut call: impl FnMut(&socket2::Socket) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        // A socket is nearly always writable, so the call comes before the question.
        loop {
            match call(self.fd.get_ref()) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    ready!(self.fd.poll_write_ready(cx))?.clear_ready();
                }
                outcome => {
                    return Poll::Ready(outcome.inspect(|length| self.sent += *length as u64));
                }
            }
        }
    }

    fn is_connected(&self) -> bool {
        self.fd.get_ref().peer_addr().is_ok()
    }
}

#[cfg(target_os = "linux")]
const DISCARD: RecvFlags = RecvFlags::TRUNC;
#[cfg(not(target_os = "linux"))]
const DISCARD: RecvFlags = RecvFlags::empty();
