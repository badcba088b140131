//! The servers that a script turns out to use, and the ways to them.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::options::Options;
use super::sources::locked;
use crate::net::Negotiated;
use crate::plan::{Endpoint, Plan, Target};
use crate::proto::Route;

/// The origin of requests that cannot be sent. They fail in the engine, which counts them.
pub const NOWHERE: usize = 1;
const MOST_ORIGINS: usize = 1000;
/// A name that did not resolve is looked up again after this long.
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// k6's code for an error, and its text.
pub type RequestError = (u16, String);

pub struct Origin {
    /// Its number in the engine, where 0 is the plan's server.
    pub index: usize,
    pub route: Option<Route>,
    pub address: Option<SocketAddr>,
    /// What its first handshake settled on.
    pub tls: OnceLock<Negotiated>,
    /// Its requests go to a proxy, with their whole URLs.
    pub is_forwarded: bool,
    /// The header that the URL's `user:password@` stands for.
    pub authorization: Option<String>,
}

pub type Found = Result<Arc<Origin>, RequestError>;

struct Lookup {
    index: usize,
    outcome: Arc<OnceLock<(Found, Instant)>>,
}

#[derive(Default)]
pub struct Origins(Mutex<HashMap<String, Lookup>>);

impl Origins {
    /// The first that was asked for, with its credentials masked.
    pub fn first(&self) -> Option<String> {
        let lookups = locked(&self.0);
        let (url, _) = lookups.iter().min_by_key(|(_, lookup)| lookup.index)?;
        Some(url.parse::<Target>().ok()?.to_string())
    }

    /// `origin` is a URL without its path. It gives `None` until a thread has resolved the name, so
    /// that no worker waits for that.
    pub fn find(&self, origin: &str, plan: &Arc<Plan>, options: &Arc<Options>) -> Option<Found> {
        let is_http = |scheme: &str| ["http", "https"].contains(&&*scheme.to_ascii_lowercase());
        let scheme = origin.split_once("://").map_or("", |(scheme, _)| scheme);
        if !is_http(scheme) {
            return Some(Err((1000, format!("unsupported protocol scheme \"{scheme}\""))));
        }
        let mut lookups = locked(&self.0);
        let index = match lookups.get(origin).map(|it| (it.index, it.outcome.get())) {
            Some((index, Some((Err(_), at)))) if at.elapsed() > RETRY_AFTER => index,
            Some((_, outcome)) => return outcome.map(|(found, _)| found.clone()),
            None if lookups.len() == MOST_ORIGINS => {
                return Some(Err((1000, format!("a script uses at most {MOST_ORIGINS} servers"))));
            }
            None => NOWHERE + 1 + lookups.len(),
        };
        let outcome = Arc::new(OnceLock::new());
        let shared = (origin.to_owned(), plan.clone(), options.clone(), outcome.clone());
        let resolving = std::thread::Builder::new().spawn(move || {
            let (origin, plan, options, outcome) = shared;
            let found = resolve(&origin, index, &plan, &options).map(Arc::new);
            outcome.get_or_init(|| (found, Instant::now()));
        });
        if let Err(error) = resolving {
            return Some(Err((1100, format!("lookup: {error}"))));
        }
        lookups.insert(origin.into(), Lookup { index, outcome });
        None
    }
}

fn resolve(
    url: &str,
    index: usize,
    plan: &Plan,
    options: &Options,
) -> Result<Origin, RequestError> {
    let target: Target = url.parse().map_err(|error| (1000, format!("{error}")))?;
    let (authorization, Endpoint { host, port }) = (target.basic_auth(), target.endpoint().clone());
    if options.blocked_hosts.iter().any(|pattern| matches(pattern, &host)) {
        return Err((1111, "hostname is blocked".into()));
    }
    if plan.has_target() && plan.target.is_same_server(&target) {
        let is_forwarded = plan.proxy_forwards();
        return Ok(Origin {
            index: 0,
            route: None,
            address: None,
            is_forwarded,
            authorization,
            tls: OnceLock::new(),
        });
    }
    let mut plan = Plan { target, ..plan.clone() };
    let by_length = |(pattern, _): &&(String, String)| (!pattern.starts_with('*'), pattern.len());
    let names = [format!("{host}:{port}"), host];
    let entries = options.hosts.iter().filter(|it| names.iter().any(|name| matches(&it.0, name)));
    let replacement = entries
        .max_by_key(by_length)
        .map(|(_, to)| to.parse().unwrap_or_else(|_| Endpoint { host: to.clone(), port }));
    (plan.route.connect_to, plan.route.unix_socket) = (replacement.into_iter().collect(), None);
    let route = Route::new(&plan, None).map_err(|why| match why.starts_with("cannot resolve") {
        true => (1101, "lookup: no such host".into()),
        false => (1000, why),
    })?;
    let is_blocked = |ip| options.blocked_networks.iter().any(|network| contains(*network, ip));
    if route.addresses.internet().any(|address| is_blocked(address.ip())) {
        return Err((1110, "ip is blacklisted".into()));
    }
    let address = route.addresses.internet().next();
    Ok(Origin {
        index,
        route: Some(route),
        address,
        is_forwarded: plan.proxy_forwards(),
        authorization,
        tls: OnceLock::new(),
    })
}

/// A pattern may start with `*`.
fn matches(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.to_ascii_lowercase(), name.to_ascii_lowercase());
    pattern.strip_prefix('*').map_or(pattern == name, |end| name.ends_with(end))
}

fn contains((network, prefix): (IpAddr, u32), address: IpAddr) -> bool {
    match (network, address.to_canonical()) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= prefix,
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros() >= prefix,
        _ => false,
    }
}
