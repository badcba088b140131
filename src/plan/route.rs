//! How the target is reached.

use std::net::IpAddr;
use std::path::PathBuf;

use super::{Endpoint, Target};

/// Where connections go and come from. By default, straight to the URL's host.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Route {
    /// Connect to this socket file.
    pub unix_socket: Option<PathBuf>,
    /// Connect here; `Host` and the TLS name still come from the URL.
    pub connect_to: Option<Endpoint>,
    /// Go through this HTTP proxy.
    pub proxy: Option<Target>,
    /// Source addresses, used in turn. Each has its own range of ports.
    pub bind: Vec<IpAddr>,
}

/// How `https://` is verified and negotiated.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct TlsOptions {
    /// Accept any certificate.
    pub insecure: bool,
    /// Trust the certificates in this PEM file in place of the system's roots.
    pub cacert: Option<PathBuf>,
    /// Present the certificate chain in this PEM file.
    pub cert: Option<PathBuf>,
    /// The private key, if `cert` does not hold it.
    pub key: Option<PathBuf>,
    /// Make every handshake a full one.
    pub no_resume: bool,
}
