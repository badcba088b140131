//! How the target is reached.

use std::net::IpAddr;
use std::path::PathBuf;

use serde::Serialize;

use super::{Endpoint, Target, as_text};

/// Where connections go and come from. By default, straight to the URL's host.
#[derive(Debug, Clone, Default, clap::Args, Serialize)]
#[command(next_help_heading = "Where to connect")]
#[non_exhaustive]
pub struct Route {
    /// Connect to this socket file
    #[arg(long, value_name = "PATH")]
    #[serde(serialize_with = "as_text::path")]
    pub unix_socket: Option<PathBuf>,
    /// Connect here, or spread over several; Host and the TLS name still come from the URL
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    #[serde(serialize_with = "as_text::each_displayed")]
    pub connect_to: Vec<Endpoint>,
    /// Go through this HTTP proxy. Proxy variables in the environment are ignored
    #[arg(long, value_name = "URL")]
    pub proxy: Option<Target>,
    /// Source addresses, repeatable or with commas. Each adds a range of ports
    #[arg(long, value_name = "IP", value_delimiter = ',')]
    pub bind: Vec<IpAddr>,
}

/// How `https://` is verified and negotiated.
#[derive(Debug, Clone, Default, clap::Args, Serialize)]
#[command(next_help_heading = "TLS")]
#[non_exhaustive]
pub struct TlsOptions {
    /// Trust the certificates in this PEM file, not the system's
    #[arg(long, value_name = "FILE")]
    #[serde(serialize_with = "as_text::path")]
    pub cacert: Option<PathBuf>,
    /// Accept any certificate
    #[arg(long)]
    pub insecure: bool,
    /// Present this client certificate (PEM)
    #[arg(long, value_name = "FILE")]
    #[serde(serialize_with = "as_text::path")]
    pub cert: Option<PathBuf>,
    /// Its private key, if that is in another file
    #[arg(long, value_name = "FILE")]
    #[serde(serialize_with = "as_text::path")]
    pub key: Option<PathBuf>,
    /// Make every handshake a full one
    #[arg(long)]
    pub no_resume: bool,
}
