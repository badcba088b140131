//! The URL under load. Its path is sent as typed, so it is split here and never normalised.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::{Serialize, Serializer};

use super::redact::looks_random;
use super::secret::serialize_masked;
use super::{PlanError, REDACTED, Secret, redact_query};

/// A host and a port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint {
    /// A name or an address, without the brackets of IPv6.
    pub host: String,
    /// The TCP port.
    pub port: u16,
}

impl FromStr for Endpoint {
    type Err = PlanError;

    fn from_str(text: &str) -> Result<Self, PlanError> {
        match split_authority(text) {
            Ok((host, Some(port))) => Ok(Self { host: host.to_owned(), port }),
            _ => Err(PlanError::new("give HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080")),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// An `http://` or `https://` URL. Printing it masks its secrets.
#[derive(Clone, PartialEq, Eq)]
pub struct Target {
    tls: bool,
    userinfo: Option<Secret<String>>,
    authority: String,
    endpoint: Endpoint,
    /// Path and query, without the fragment; empty if the URL had neither.
    rest: String,
}

impl Target {
    /// Whether the scheme is `https`.
    pub fn is_tls(&self) -> bool {
        self.tls
    }

    /// `http` or `https`.
    pub fn scheme(&self) -> &'static str {
        if self.tls { "https" } else { "http" }
    }

    /// The host and port.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The host, and the port if the URL spelled one out: the default `Host` header.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    /// The path and query, as sent.
    pub fn path(&self) -> String {
        let slash = if self.rest.starts_with('/') { "" } else { "/" };
        format!("{slash}{}", self.rest)
    }

    /// The same server with another path and query.
    pub fn with_path(&self, path: &str) -> Result<Self, PlanError> {
        let slash = if path.starts_with('/') { "" } else { "/" };
        Ok(Self { rest: parse_rest(&format!("{slash}{path}"))?, ..self.clone() })
    }

    /// The path as the start of other paths: without its query or a last slash.
    pub(crate) fn base_path(&self) -> &str {
        self.rest.split('?').next().unwrap_or_default().trim_end_matches('/')
    }

    /// Whether `other` is at this server, and names no other user.
    pub(crate) fn is_same_server(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.endpoint, &other.endpoint);
        self.tls == other.tls
            && ours.host.eq_ignore_ascii_case(&theirs.host)
            && ours.port == theirs.port
            && (self.userinfo.is_none() || self.userinfo == other.userinfo)
    }

    /// The value of the header that `user:password@` stands for.
    pub(crate) fn basic_auth(&self) -> Option<String> {
        let userinfo = self.userinfo.as_ref()?.expose();
        let mut credentials: Vec<u8> = percent_decode_str(userinfo).collect();
        if !userinfo.contains(':') {
            credentials.push(b':');
        }
        Some(format!("Basic {}", BASE64_STANDARD.encode(credentials)))
    }

    /// Whether a result that saved `url` was of this URL. Release 0.1.0 masked less.
    pub(crate) fn is_saved_as(&self, url: &str) -> bool {
        url.parse::<Self>().is_ok_and(|saved| saved.to_string() == self.to_string())
    }

    /// The URL with its secrets, for a script. Never print it.
    pub(crate) fn unmasked(&self) -> String {
        let userinfo =
            self.userinfo.as_ref().map(|info| format!("{}@", info.expose())).unwrap_or_default();
        format!("{}://{userinfo}{}{}", self.scheme(), self.authority, self.rest)
    }
}

impl FromStr for Target {
    type Err = PlanError;

    /// Errors never repeat the URL: one that does not parse cannot be masked.
    fn from_str(url: &str) -> Result<Self, PlanError> {
        let is_scheme = |text: &str| text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'+');
        let split = url.split_once("://").filter(|(scheme, _)| is_scheme(scheme));
        let (scheme, after_scheme) = split.unwrap_or(("http", url));
        let tls = scheme.eq_ignore_ascii_case("https");
        if !tls && !scheme.eq_ignore_ascii_case("http") {
            return Err(invalid("its scheme is not HTTP: start it with http:// or https://"));
        }
        let authority_end = after_scheme.find(['/', '?', '#']).unwrap_or(after_scheme.len());
        let (authority, rest) = after_scheme.split_at(authority_end);
        let (userinfo, authority) = match authority.rsplit_once('@') {
            Some((userinfo, authority)) => (Some(userinfo.to_owned().into()), authority),
            None => (None, authority),
        };
        let authority = to_ascii(authority.strip_suffix(':').unwrap_or(authority));
        let (host, port) = split_authority(&authority)?;
        // A name lookup would send a misplaced key to the resolver. Real names are in lower case.
        let is_domain = host.contains('.') && !host.contains(char::is_uppercase);
        if split.is_none() && port.is_none() && !is_domain && host.split('.').any(looks_random) {
            return Err(invalid(
                "it looks like a key: put quotes around values with spaces, or http:// before a host",
            ));
        }
        Ok(Self {
            tls,
            userinfo,
            endpoint: Endpoint {
                host: host.to_owned(),
                port: port.unwrap_or(if tls { 443 } else { 80 }),
            },
            authority,
            rest: parse_rest(rest)?,
        })
    }
}

fn invalid(reason: &str) -> PlanError {
    PlanError::new(format!("invalid URL: {reason}"))
}

/// An international host name in the form that DNS and `Host` take. Any other stays as typed.
fn to_ascii(authority: &str) -> String {
    let (host, port) = authority.split_at(authority.find(':').unwrap_or(authority.len()));
    match url::Host::parse(host) {
        Ok(ascii) if !host.is_ascii() || host.contains('%') => format!("{ascii}{port}"),
        _ => authority.into(),
    }
}

fn parse_rest(rest: &str) -> Result<String, PlanError> {
    if rest.contains(|c: char| c == ' ' || c.is_control()) {
        return Err(invalid("it holds a space or a control character: write a space as %20"));
    }
    let sent = rest.split('#').next().unwrap_or_default();
    Ok(utf8_percent_encode(sent, CONTROLS).to_string())
}

fn split_authority(authority: &str) -> Result<(&str, Option<u16>), PlanError> {
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => (host, Some(port)),
        _ => (authority, None),
    };
    let is_name = |name: &&str| {
        !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b))
    };
    let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => Some(address).filter(|address| address.parse::<Ipv6Addr>().is_ok()),
        None => Some(host).filter(is_name),
    }
    .ok_or_else(|| {
        invalid("it has no valid host: write it as http://localhost:8080/ or http://[::1]:8080/")
    })?;
    let port = port
        .map(|port| port.parse().ok().filter(|port| *port > 0))
        .map(|port| port.ok_or_else(|| invalid("its port is wrong: give a number from 1 to 65535")))
        .transpose()?;
    Ok((host, port))
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The user name goes too: many APIs take their key in its place.
        let userinfo = self.userinfo.as_ref().map(|_| format!("{REDACTED}@")).unwrap_or_default();
        write!(f, "{}://{userinfo}{}{}", self.scheme(), self.authority, redact_query(&self.rest))
    }
}

impl Serialize for Target {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_masked(self, &self.unmasked(), serializer)
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_split_into_what_is_dialled_and_what_is_sent() {
        for (url, endpoint, host, path) in [
            ("localhost:8080", "localhost:8080", "localhost:8080", "/"),
            ("http://h?x=1", "h:80", "h", "/?x=1"),
            ("HTTPS://h:443/a/../b?c[]=1#top", "h:443", "h:443", "/a/../b?c[]=1"),
            ("http://[::1]/é", "[::1]:80", "[::1]", "/%C3%A9"),
            ("http://Bücher.test:81", "xn--bcher-kva.test:81", "xn--bcher-kva.test:81", "/"),
            ("http://h:/?f={\"a\":1}", "h:80", "h", "/?f={\"a\":1}"),
            ("h/go?to=http://x/", "h:80", "h", "/go?to=http://x/"),
        ] {
            let target: Target = url.parse().unwrap();
            assert_eq!(target.endpoint().to_string(), endpoint);
            assert_eq!((target.authority(), target.path().as_str()), (host, path));
        }
    }

    #[test]
    fn bad_urls_are_refused_without_being_repeated() {
        for url in [
            "",
            "ftp://h",
            "http://",
            "http://h:0",
            "http://h:70000",
            "h/a b",
            "::1",
            "Zq7mK2xV9rT4wB8nL5cY1dH6",
            "http://u:hunter2/@h",
        ] {
            let error = url.parse::<Target>().unwrap_err().to_string();
            assert!(error.starts_with("invalid URL") && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn a_password_becomes_basic_authentication_and_is_masked() {
        let target: Target = "http://ann:p%40ss@h/?token=t".parse().unwrap();
        assert_eq!(target.basic_auth().unwrap(), "Basic YW5uOnBAc3M=");
        assert_eq!(target.to_string(), "http://REDACTED@h/?token=REDACTED");
    }
}
