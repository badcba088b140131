//! Sockets on tokio's own driver: epoll or kqueue.

use std::cell::RefCell;
use std::io::{self, IoSlice};
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use rustix::net::{RecvFlags, recv};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::socket::{Intake, Link, LowWater, Received, send};

/// The one buffer that all of a worker's sockets read into, so that an idle one holds none.
pub struct Scratch(RefCell<Box<[u8]>>);

impl Default for Scratch {
    fn default() -> Self {
        // Most of it only gives a discard its length, and is never touched.
        Self(RefCell::new(vec![0; 4 << 20].into()))
    }
}

const LARGEST_COPY: usize = 64 * 1024;

pub struct Socket {
    fd: AsyncFd<Rc<socket2::Socket>>,
    scratch: Rc<Scratch>,
    link: Link,
    last_intake: Intake,
    low_water: LowWater,
    sent: u64,
}

impl Socket {
    pub fn new(socket: socket2::Socket, link: Link, scratch: Rc<Scratch>) -> io::Result<Self> {
        let fd = super::kernel::register(socket, Interest::READABLE | Interest::WRITABLE)?;
        Ok(Self {
            fd,
            scratch,
            link,
            last_intake: Intake::Copy(0),
            low_water: LowWater::default(),
            sent: 0,
        })
    }

    pub fn poll_receive(
        &mut self,
        cx: &mut Context<'_>,
        unwanted: u64,
        consume: &mut impl FnMut(&[u8]),
    ) -> Poll<io::Result<Received>> {
        loop {
            let intake = self.last_intake.next(self.link, unwanted);
            let Poll::Ready(mut readiness) = self.fd.poll_read_ready(cx)? else {
                // Lowering it to what has already come makes the socket ready (`tcp_set_rcvlowat`).
                self.low_water.fit(self.fd.get_ref(), intake, unwanted);
                return Poll::Pending;
            };
            let mut scratch = self.scratch.0.borrow_mut();
            let (room, flags) = match intake {
                Intake::Copy(most) => (most.min(LARGEST_COPY), RecvFlags::empty()),
                Intake::Discard(most) => (most.min(scratch.len()), DISCARD),
            };
            let Ok(outcome) =
                readiness.try_io(|fd| Ok(recv(fd.get_ref(), &mut scratch[..room], flags)?.0))
            else {
                continue;
            };
            let length = outcome?;
            // A short read drained the socket: asking again would only cost a system call.
            if length < room {
                readiness.clear_ready();
            }
            self.last_intake = intake;
            return Poll::Ready(Ok(match intake {
                _ if length == 0 => Received::End,
                Intake::Discard(_) => Received::Discarded(length),
                Intake::Copy(_) => {
                    consume(&scratch[..length]);
                    Received::Data
                }
            }));
        }
    }

    pub fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_writing(cx, |socket| send(socket, parts))
    }

    pub fn poll_writing(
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

    pub fn sent(&self) -> u64 {
        self.sent
    }

    pub fn inspect<T>(&self, look: impl FnOnce(&Rc<socket2::Socket>, Link) -> T) -> T {
        look(self.fd.get_ref(), self.link)
    }
}

#[cfg(target_os = "linux")]
const DISCARD: RecvFlags = RecvFlags::TRUNC;
#[cfg(not(target_os = "linux"))]
const DISCARD: RecvFlags = RecvFlags::empty();
