//! Opens one worker's sockets.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use rustix::io::Errno;
use socket2::{SockAddr, Type};

use super::socket::{Link, Socket};
use super::{Addresses, Moment, Reactor};

/// How long an address may stay silent while there are others to try.
const PATIENCE_PER_ADDRESS: Duration = Duration::from_secs(2);
const LEAST_REDIAL_DELAY: Duration = Duration::from_millis(20);

pub struct Dialer {
    reactor: Reactor,
    addresses: Addresses,
    short_lived: bool,
    /// The address that answered, once one has.
    chosen: RefCell<Option<SockAddr>>,
    round_trip: Cell<Duration>,
    next_source: Cell<usize>,
    /// The clock is not running yet.
    opening: Cell<bool>,
}

impl Dialer {
    /// `first_source` spreads workers over the source addresses.
    pub fn new(
        reactor: Reactor,
        addresses: Addresses,
        short_lived: bool,
        first_source: usize,
    ) -> Self {
        Self {
            reactor,
            addresses,
            short_lived,
            chosen: RefCell::default(),
            round_trip: Cell::default(),
            next_source: Cell::new(first_source),
            opening: Cell::new(true),
        }
    }

    /// From now on a slow connect is part of what is measured, and is waited for.
    pub fn end_opening(&self) {
        self.opening.set(false);
    }

    /// Sends later connections to `address`.
    pub fn redirect(&self, address: SocketAddr) {
        self.chosen.replace(Some(address.into()));
    }

    pub(super) async fn dial(&self) -> io::Result<Socket> {
        let chosen = self.chosen.borrow().clone();
        let Some(address) = chosen else { return self.choose().await };
        // A full backlog drops the SYN, and the kernel would wait a second to send it again.
        // Dialling anew keeps the opening in step with the server's accepting.
        while self.opening.get() {
            let delay = LEAST_REDIAL_DELAY.max(4 * self.round_trip.get());
            match self.connect(&address, Moment::now() + delay).await {
                Err(error) if error.kind() == io::ErrorKind::TimedOut => {}
                outcome => return outcome,
            }
        }
        self.connect(&address, Moment::NEVER).await
    }

    /// Tries each address in turn. If none answers, the first one's error tells most.
    async fn choose(&self) -> io::Result<Socket> {
        let mut first_error = None;
        for (index, address) in self.addresses.remote.iter().enumerate() {
            let began = Moment::now();
            let is_last = index + 1 == self.addresses.remote.len();
            let give_up = if is_last { Moment::NEVER } else { began + PATIENCE_PER_ADDRESS };
            match self.connect(address, give_up).await {
                Ok(socket) => {
                    self.round_trip.set(Moment::now().since(began));
                    self.chosen.replace(Some(address.clone()));
                    return Ok(socket);
                }
                Err(error) => drop(first_error.get_or_insert(error)),
            }
        }
        Err(first_error.expect("resolving gives at least one address"))
    }

    async fn connect(&self, address: &SockAddr, give_up: Moment) -> io::Result<Socket> {
        let socket = self.new_socket(address)?;
        loop {
            match socket.connect(address) {
                Err(error) if Errno::from_io_error(&error) == Some(Errno::INPROGRESS) => break,
                // A Unix socket's backlog is full, and no event will say when it has room.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.reactor.sleep_until(Moment::now() + Duration::from_millis(1)).await;
                }
                outcome => break outcome?,
            }
        }
        let link = Link { tcp: !address.is_unix(), short_lived: self.short_lived };
        let mut socket = self.reactor.adopt(socket, link)?;
        let established = poll_fn(|cx| socket.poll_writing(cx, connection_state));
        match self.reactor.until(give_up, established).await {
            Some(outcome) => outcome.map(|_| socket),
            // It may be this thread that was slow, and the server has the connection.
            None if socket.is_connected() => Ok(socket),
            None => Err(io::ErrorKind::TimedOut.into()),
        }
    }

    fn new_socket(&self, address: &SockAddr) -> io::Result<socket2::Socket> {
        let socket = nonblocking_socket(address)?;
        if address.is_unix() {
            return Ok(socket);
        }
        socket.set_tcp_nodelay(true)?;
        #[cfg(target_os = "linux")]
        let _ = super::kernel::use_every_port(&socket);
        // Loopback has no congestion, and the pacing of BBR, where that is the default, halves the
        // rate of large uploads. Reno is always there, unless an administrator has forbidden it.
        #[cfg(target_os = "linux")]
        if address.as_socket().is_some_and(|address| address.ip().is_loopback()) {
            let _ = socket.set_tcp_congestion(b"reno");
        }
        let sources =
            self.addresses.sources.iter().filter(|source| source.is_ipv4() == address.is_ipv4());
        let turn = self.next_source.replace(self.next_source.get().wrapping_add(1));
        if let Some(&source) = sources.clone().nth(turn % sources.count().max(1)) {
            #[cfg(target_os = "linux")]
            super::kernel::defer_port_choice(&socket)?;
            socket.bind(&SocketAddr::new(source, 0).into())?;
        }
        Ok(socket)
    }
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
