//! Where a run's connections go, resolved once.

use std::io;
use std::net::{IpAddr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::slice::from_ref;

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

/// The addresses to connect to, and those to connect from.
#[derive(Debug, Clone)]
pub struct Addresses {
    /// What is dialled, for messages.
    pub name: String,
    /// Connections are spread over the first group in which an address answers. A name has a group
    /// for IPv4 and one for IPv6, which usually lead to the same servers.
    pub(super) groups: Vec<Vec<Address>>,
    pub(super) sources: Vec<IpAddr>,
}

impl Addresses {
    /// No address, so that every connect fails.
    pub fn none() -> Self {
        Self { name: String::new(), groups: Vec::new(), sources: Vec::new() }
    }

    pub fn resolve(plan: &Plan) -> Result<Self, ResolveError> {
        let route = &plan.route;
        if let Some(path) = &route.unix_socket {
            std::os::unix::net::SocketAddr::from_pathname(path).map_err(ResolveError::UnixPath)?;
            let groups = vec![vec![Address::Unix(path.clone())]];
            return Ok(Self { name: path.display().to_string(), groups, sources: Vec::new() });
        }
        let (endpoints, role) = match &route.proxy {
            Some(proxy) => (from_ref(proxy.endpoint()), "the proxy "),
            None if route.connect_to.is_empty() => (from_ref(plan.target.endpoint()), ""),
            None => (route.connect_to.as_slice(), ""),
        };
        let names = Vec::from_iter(endpoints.iter().map(Endpoint::to_string));
        for &address in &route.bind {
            // Binding tells whether the address is this machine's.
            UdpSocket::bind((address, 0))
                .map_err(|reason| ResolveError::Source { address, reason })?;
        }
        let families = endpoints.iter().map(|endpoint| Self::families(endpoint, &route.bind));
        let mut families = families.collect::<Result<Vec<_>, _>>()?;
        let groups = match families.len() {
            1 => families.remove(0),
            _ => vec![families.into_iter().flat_map(|mut each| each.remove(0)).collect()],
        };
        Ok(Self {
            name: format!("{role}{}", names.join(", ")),
            groups,
            sources: route.bind.clone(),
        })
    }

    /// The addresses by family, with the family that the resolver prefers first. Each is sorted, so
    /// that shards agree however their name servers rotate the answers.
    fn families(endpoint: &Endpoint, bind: &[IpAddr]) -> Result<Vec<Vec<Address>>, ResolveError> {
        let mut found = Self::lookup(endpoint)?;
        found
            .retain(|to| bind.is_empty() || bind.iter().any(|from| from.is_ipv4() == to.is_ipv4()));
        let first = *found.first().ok_or_else(|| ResolveError::Family(endpoint.to_string()))?;
        found.sort_by_key(|address| (address.is_ipv4() != first.is_ipv4(), *address));
        found.dedup();
        let families = found.chunk_by(|a, b| a.is_ipv4() == b.is_ipv4());
        Ok(families.map(|family| family.iter().copied().map(Address::Ip).collect()).collect())
    }

    /// Those of the addresses to try that are not Unix sockets.
    pub fn internet(&self) -> impl Iterator<Item = SocketAddr> {
        self.groups.iter().flatten().filter_map(Address::ip)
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
