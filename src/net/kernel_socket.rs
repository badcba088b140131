//! What the two drivers on the kernel's sockets share: connecting, and how to receive.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::Duration;

use rustix::io::Errno;
use socket2::{SockAddr, Type};

use super::clock::Moment;
use super::driver::{Address, Dial, Queues};
use super::timers::Timers;

/// Below this many unwanted bytes, copying them is cheaper than a call of their own.
const WORTH_DISCARDING: u64 = 16 * 1024;
/// What is read after a discard. A head comes next, and most likely another large body after it.
const HEAD_SIZED_READ: usize = 1024;

/// What a driver needs to know about a connection.
#[derive(Debug, Clone, Copy)]
pub struct SocketKind {
    /// TCP, and not a Unix socket.
    pub tcp: bool,
    /// It will carry one request.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub short_lived: bool,
}

/// How to receive next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReceiveMode {
    /// Copy up to this many bytes.
    Copy(usize),
    /// Drop up to this many with `MSG_TRUNC`, which only Linux's TCP does.
    Discard(usize),
}

impl ReceiveMode {
    /// The step after `self`, when the next `unwanted` bytes need not be seen.
    pub fn next(self, kind: SocketKind, unwanted: u64) -> Self {
        let discarding = matches!(self, Self::Discard(_));
        let worth_it = unwanted >= WORTH_DISCARDING || (discarding && unwanted > 0);
        if cfg!(target_os = "linux") && kind.tcp && worth_it {
            Self::Discard(unwanted.min(i32::MAX as u64) as usize)
        } else if discarding {
            Self::Copy(HEAD_SIZED_READ)
        } else {
            Self::Copy(usize::MAX)
        }
    }
}

/// A socket's `SO_RCVLOWAT`. Waking for each segment of a large body costs more than dropping it.
pub struct LowWater(u32);

impl Default for LowWater {
    fn default() -> Self {
        Self(1)
    }
}

impl LowWater {
    /// Call it before waiting. The `unwanted` bytes are sure to come, so it delays nothing.
    #[inline]
    pub fn fit(&mut self, socket: &socket2::Socket, mode: ReceiveMode, unwanted: u64) {
        const MOST: u64 = 512 * 1024;
        let is_owed = matches!(mode, ReceiveMode::Discard(_)) && unwanted != u64::MAX;
        let bytes = if is_owed { unwanted.clamp(1, MOST) as u32 } else { 1 };
        if bytes != std::mem::replace(&mut self.0, bytes) {
            // Some sandboxes refuse the option, which only saves wake-ups.
            let _ = super::kernel::set_low_water(socket, bytes);
        }
    }
}

/// A driver's handle to a socket of the kernel.
pub trait KernelSocket {
    /// Makes a system call that needs the socket to be writable, again until it does not block.
    /// What it returns counts as bytes sent.
    fn poll_writing(
        &mut self,
        cx: &mut Context<'_>,
        call: impl FnMut(&socket2::Socket) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>>;

    fn is_connected(&self) -> bool;
}

/// Opens a connection. `adopt` hands the non-blocking socket to the driver.
pub async fn connect<S: KernelSocket>(
    dial: Dial<'_>,
    timers: &Timers,
    adopt: impl FnOnce(socket2::Socket, SocketKind) -> io::Result<S>,
) -> io::Result<S> {
    let address = match dial.to {
        Address::Ip(address) => SockAddr::from(*address),
        Address::Unix(path) => SockAddr::unix(path)?,
    };
    let socket = nonblocking_socket(&address)?;
    if let Address::Ip(address) = dial.to {
        set_up_tcp(&socket, address, dial)?;
    }
    loop {
        match socket.connect(&address) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::INPROGRESS) => break,
            // A Unix socket's backlog is full, and no event will say when it has room.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                timers.sleep_until(Moment::now() + Duration::from_millis(1)).await;
            }
            outcome => break outcome?,
        }
    }
    let mut socket =
        adopt(socket, SocketKind { tcp: !address.is_unix(), short_lived: dial.short_lived })?;
    let established = poll_fn(|cx| socket.poll_writing(cx, connection_state));
    match timers.until(dial.give_up, established).await {
        Some(outcome) => outcome.map(|_| socket),
        // It may be this thread that was slow, and the server has the connection.
        None if socket.is_connected() => Ok(socket),
        None => Err(io::ErrorKind::TimedOut.into()),
    }
}

#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn set_up_tcp(socket: &socket2::Socket, address: &SocketAddr, dial: Dial<'_>) -> io::Result<()> {
    socket.set_tcp_nodelay(true)?;
    // These options only make the generator faster, so a kernel may refuse them.
    #[cfg(target_os = "linux")]
    {
        let _ = super::kernel::use_every_port(socket);
        // Loopback has no congestion, and the pacing of BBR, where that is the default, halves the
        // rate of large uploads. Reno is always there, unless an administrator has forbidden it.
        if address.ip().is_loopback() {
            let _ = socket.set_tcp_congestion(b"reno");
        }
        if dial.from.is_some() {
            let _ = super::kernel::defer_port_choice(socket);
        }
    }
    dial.from.map_or(Ok(()), |source| socket.bind(&SocketAddr::new(source, 0).into()))
}

#[cfg(target_os = "linux")]
fn nonblocking_socket(address: &SockAddr) -> io::Result<socket2::Socket> {
    socket2::Socket::new(address.domain(), Type::STREAM.nonblocking(), None)
}

#[cfg(not(target_os = "linux"))]
fn nonblocking_socket(address: &SockAddr) -> io::Result<socket2::Socket> {
    let socket = socket2::Socket::new(address.domain(), Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    Ok(socket)
}

/// `WouldBlock` while the handshake goes on. On loopback it is over when `connect` returns.
fn connection_state(socket: &socket2::Socket) -> io::Result<usize> {
    match socket.peer_addr() {
        Ok(_) => Ok(0),
        Err(_) => Err(socket.take_error()?.unwrap_or(io::ErrorKind::WouldBlock.into())),
    }
}

impl Queues for socket2::Socket {
    fn unread(&self) -> u64 {
        rustix::io::ioctl_fionread(self).unwrap_or(0)
    }

    fn unacknowledged(&self) -> Option<u64> {
        #[cfg(target_os = "linux")]
        if !self.local_addr().ok()?.is_unix() {
            return super::kernel::unacknowledged(self).ok();
        }
        None
    }
}

/// One `send`, or `sendmsg` for several parts.
pub fn send(socket: &socket2::Socket, parts: &[IoSlice<'_>]) -> io::Result<usize> {
    match parts {
        [only] => socket.send(only),
        _ => socket.send_vectored(parts),
    }
}
