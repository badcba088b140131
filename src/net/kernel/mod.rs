//! The kernel calls that need `unsafe`. Each is wrapped so that no caller can misuse it.
#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod ring;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::rc::Rc;

#[cfg(target_os = "linux")]
pub use ring::{BUFFERS, Buffer, Completion, Ring, Then};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Hands a file to tokio's own driver.
pub fn register<F: AsRawFd + Into<OwnedFd>>(
    file: F,
    interest: Interest,
) -> io::Result<AsyncFd<Rc<F>>> {
    // SAFETY: a type that converts into an `OwnedFd` owns its descriptor, which so stays open and
    // the same for as long as the `AsyncFd` holds it.
    Ok(unsafe { AsyncFd::register_with_interest(Rc::new(file), interest) }?)
}

pub fn is_signal_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zero is valid for each field. Given no new action, the call only fills in the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// The bytes written to a TCP socket that the peer has not acknowledged.
#[cfg(target_os = "linux")]
pub fn unacknowledged(socket: &socket2::Socket) -> io::Result<u64> {
    let mut count: libc::c_int = 0;
    // SAFETY: `SIOCOUTQ`, which shares `TIOCOUTQ`'s number, writes one `int` to the pointer.
    match unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut count) } {
        0 => Ok(count as u64),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Lets `connect` pick the port of a bound socket. Picked by `bind`, it could not be one that a
/// closed connection still holds.
#[cfg(target_os = "linux")]
pub fn defer_port_choice(socket: &socket2::Socket) -> io::Result<()> {
    set_option(socket, libc::IPPROTO_IP, libc::IP_BIND_ADDRESS_NO_PORT, 1)
}

/// Lets `connect` take any free port. Otherwise it searches all the even ones first, which is slow
/// once they are in use. It fails before Linux 6.3.
#[cfg(target_os = "linux")]
pub fn use_every_port(socket: &socket2::Socket) -> io::Result<()> {
    const IP_LOCAL_PORT_RANGE: libc::c_int = 51;
    // The highest port is in the upper half. The system's own range still applies.
    set_option(socket, libc::IPPROTO_IP, IP_LOCAL_PORT_RANGE, 0xffff_0000)
}

/// The socket counts as readable only once this many bytes are there, or it has ended.
pub fn set_low_water(socket: &socket2::Socket, bytes: u32) -> io::Result<()> {
    set_option(socket, libc::SOL_SOCKET, libc::SO_RCVLOWAT, bytes)
}

fn set_option(
    socket: &socket2::Socket,
    level: libc::c_int,
    name: libc::c_int,
    value: u32,
) -> io::Result<()> {
    let (pointer, size) = ((&raw const value).cast(), size_of_val(&value) as libc::socklen_t);
    // SAFETY: the kernel only reads the value, and no more than its size.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, pointer, size) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
