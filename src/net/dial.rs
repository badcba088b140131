//! Chooses the address and the source of each of a worker's connections.

use std::cell::Cell;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use super::address::Addresses;
use super::clock::Moment;
use super::driver::{Address, Dial};
use super::reactor::{AnySocket, Reactor};

/// How long an address may stay silent while there are others to try.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(2);
const LEAST_REDIAL_DELAY: Duration = Duration::from_millis(20);

pub struct Dialer {
    reactor: Reactor,
    addresses: Addresses,
    short_lived: bool,
    /// The index of the address that answered, once one has.
    chosen: Cell<Option<usize>>,
    /// The address that a script has put in its place.
    redirection: Cell<Option<SocketAddr>>,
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
            chosen: Cell::default(),
            redirection: Cell::default(),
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
        self.redirection.set(Some(address));
    }

    pub(super) async fn dial(&self) -> io::Result<AnySocket> {
        let redirection = self.redirection.get().map(Address::Ip);
        let chosen = self.chosen.get().map(|index| &self.addresses.remote[index]);
        let Some(address) = redirection.as_ref().or(chosen) else { return self.choose().await };
        // A full backlog drops the SYN, and the kernel would wait a second to send it again.
        // Dialling anew keeps the opening in step with the server's accepting.
        while self.opening.get() {
            let delay = LEAST_REDIAL_DELAY.max(4 * self.round_trip.get());
            match self.connect(address, Moment::now() + delay).await {
                Err(error) if error.kind() == io::ErrorKind::TimedOut => {}
                outcome => return outcome,
            }
        }
        self.connect(address, Moment::NEVER).await
    }

    /// Tries each address in turn. If none answers, the first one's error tells most.
    async fn choose(&self) -> io::Result<AnySocket> {
        let mut first_error = None;
        for (index, address) in self.addresses.remote.iter().enumerate() {
            let began = Moment::now();
            let is_last = index + 1 == self.addresses.remote.len();
            let give_up = if is_last { Moment::NEVER } else { began + ADDRESS_TIMEOUT };
            match self.connect(address, give_up).await {
                Ok(socket) => {
                    self.round_trip.set(Moment::now().since(began));
                    self.chosen.set(Some(index));
                    return Ok(socket);
                }
                Err(error) => drop(first_error.get_or_insert(error)),
            }
        }
        Err(first_error.expect("resolving gives at least one address"))
    }

    async fn connect(&self, to: &Address, give_up: Moment) -> io::Result<AnySocket> {
        let sources = (self.addresses.sources.iter().copied())
            .filter(|source| matches!(to, Address::Ip(to) if to.is_ipv4() == source.is_ipv4()));
        let turn = self.next_source.replace(self.next_source.get().wrapping_add(1));
        let from = sources.clone().nth(turn % sources.count().max(1));
        self.reactor.connect(Dial { to, from, short_lived: self.short_lived, give_up }).await
    }
}
