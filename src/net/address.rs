//! Where a run's connections go, resolved once.

use std::io;
use std::net::{IpAddr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};

use super::driver::Address;
use crate::plan::{Endpoint, Plan};

#[derive(Debug, thiserror::Error)]
pub enum ResolveError {
    #[error("cannot resolve {host}: {reason}; check the name's spelling")]
    Name { host: String, reason: io::Error },
    #[error("--unix-socket cannot be used: {0}; give the path of a socket file")]
    UnixPath(io::Error),
    #[error("--bind {address} cannot be used: {reason}; give an address of this machine")]
    Source { address: IpAddr, reason: io::Error },
    #[error(
        "--bind has no address of the same family as {0}: give an IPv4 source for IPv4, IPv6 for IPv6"
    )]
    Family(String),
}

/// The addresses to try in turn, and those to connect from.
#[derive(Debug, Clone)]
pub struct Addresses {
    /// What is dialled, for messages.
    pub name: String,
    pub(super) remote: Vec<Address>,
    pub(super) sources: Vec<IpAddr>,
}

impl Addresses {
    pub fn resolve(plan: &Plan) -> Result<Self, ResolveError> {
        let route = &plan.route;
        if let Some(path) = &route.unix_socket {
            std::os::unix::net::SocketAddr::from_pathname(path).map_err(ResolveError::UnixPath)?;
            let remote = vec![Address::Unix(path.clone())];
            return Ok(Self { name: path.display().to_string(), remote, sources: Vec::new() });
        }
        let (endpoint, role) = match &route.proxy {
            Some(proxy) => (proxy.endpoint(), "the proxy "),
            None => (route.connect_to.as_ref().unwrap_or(plan.target.endpoint()), ""),
        };
        let name = format!("{role}{endpoint}");
        for &address in &route.bind {
            // Binding tells whether the address is this machine's.
            UdpSocket::bind((address, 0))
                .map_err(|reason| ResolveError::Source { address, reason })?;
        }
        let mut remote = Self::lookup(endpoint)?;
        if !route.bind.is_empty() {
            remote.retain(|remote| {
                route.bind.iter().any(|source| source.is_ipv4() == remote.is_ipv4())
            });
        }
        if remote.is_empty() {
            return Err(ResolveError::Family(name));
        }
        Ok(Self {
            name,
            remote: remote.into_iter().map(Address::Ip).collect(),
            sources: route.bind.clone(),
        })
    }

    /// Those of the addresses to try that are not Unix sockets.
    pub fn internet(&self) -> impl Iterator<Item = SocketAddr> {
        self.remote.iter().filter_map(|address| match address {
            Address::Ip(address) => Some(*address),
            Address::Unix(_) => None,
        })
    }

    pub fn lookup(Endpoint { host, port }: &Endpoint) -> Result<Vec<SocketAddr>, ResolveError> {
        // As in curl and browsers (RFC 6761): many hosts files list only one of the two.
        if host.eq_ignore_ascii_case("localhost")
            || host.to_ascii_lowercase().ends_with(".localhost")
        {
            return Ok(vec![([127, 0, 0, 1], *port).into(), (Ipv6Addr::LOCALHOST, *port).into()]);
        }
        let found = (host.as_str(), *port).to_socket_addrs();
        Ok(found.map_err(|reason| ResolveError::Name { host: host.clone(), reason })?.collect())
    }
}
