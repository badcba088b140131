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
    /// The connections of the whole run.
    connections: usize,
    /// The group that answered, once one has, and the place in it of connection 0's address.
    chosen: Cell<Option<(usize, usize)>>,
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
        connections: usize,
        first_source: usize,
    ) -> Self {
        Self {
            reactor,
            addresses,
            short_lived,
            connections,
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

    /// The addresses that connections are spread over, if there are several.
    #[inline]
    pub fn spread(&self) -> Option<&[Address]> {
        let group = &self.addresses.groups[self.chosen.get()?.0];
        (group.len() > 1 && self.redirection.get().is_none()).then_some(group)
    }

    /// The place in its group of the address of connection `number`. It never moves, or a dead
    /// server's share would go to the others unseen.
    #[inline]
    pub fn place_of(&self, number: u32) -> usize {
        let (group, first) = self.chosen.get().unwrap_or_default();
        (first + number as usize) % self.addresses.groups[group].len()
    }

    pub(super) async fn dial(&self, number: u32) -> io::Result<AnySocket> {
        let redirection = self.redirection.get().map(Address::Ip);
        let own = (self.chosen.get())
            .map(|(group, _)| &self.addresses.groups[group][self.place_of(number)]);
        let Some(address) = redirection.as_ref().or(own) else {
            return self.choose(number as usize).await;
        };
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

    /// Tries each group, beginning at the connection's own address. If none answers, the first
    /// error tells most.
    async fn choose(&self, number: usize) -> io::Result<AnySocket> {
        let mut untried: usize = self.addresses.groups.iter().map(Vec::len).sum();
        let mut first_error = None;
        for (index, group) in self.addresses.groups.iter().enumerate() {
            let mut own_error = None;
            for passed in 0..group.len() {
                untried -= 1;
                let began = Moment::now();
                let give_up = if untried == 0 { Moment::NEVER } else { began + ADDRESS_TIMEOUT };
                match self.connect(&group[(number + passed) % group.len()], give_up).await {
                    Ok(socket) => {
                        self.round_trip.set(Moment::now().since(began));
                        // Too few connections to reach every address may as well use one that works.
                        let moves = self.connections < group.len();
                        self.chosen.set(Some((index, if moves { passed } else { 0 })));
                        return own_error.filter(|_| !moves).map_or(Ok(socket), Err);
                    }
                    Err(error) => drop(own_error.get_or_insert(error)),
                }
            }
            first_error = first_error.or(own_error);
        }
        Err(first_error.unwrap_or(io::ErrorKind::NotFound.into()))
    }

    async fn connect(&self, to: &Address, give_up: Moment) -> io::Result<AnySocket> {
        let sources = (self.addresses.sources.iter().copied())
            .filter(|source| matches!(to, Address::Ip(to) if to.is_ipv4() == source.is_ipv4()));
        let turn = self.next_source.replace(self.next_source.get().wrapping_add(1));
        let from = sources.clone().nth(turn % sources.count().max(1));
        self.reactor.connect(Dial { to, from, short_lived: self.short_lived, give_up }).await
    }
}
