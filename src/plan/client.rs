//! The clients, and what other code needs to know of each.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The protocol and the client that speaks it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Client {
    /// HTTP/1.1 from prebuilt bytes.
    #[default]
    Tuned,
    /// HTTP/1.1 through hyper's client.
    Hyper,
    /// HTTP/2 from prebuilt frames.
    Http2,
    /// HTTP/2 through h2, hyper's implementation of it.
    HyperHttp2,
}

// Each `match` is whole, so a new one cannot be missed.
impl Client {
    /// The protocol's name in a TLS handshake.
    pub(crate) fn alpn(self) -> &'static str {
        match self {
            Self::Tuned | Self::Hyper => "http/1.1",
            Self::Http2 | Self::HyperHttp2 => "h2",
        }
    }

    /// Whether it writes requests as they are given, so that several can go together.
    pub(crate) fn pipelines(self) -> bool {
        match self {
            Self::Tuned => true,
            Self::Hyper | Self::Http2 | Self::HyperHttp2 => false,
        }
    }

    /// Whether requests share a connection as streams.
    pub(crate) fn has_streams(self) -> bool {
        match self {
            Self::Tuned | Self::Hyper => false,
            Self::Http2 | Self::HyperHttp2 => true,
        }
    }

    /// The flags that choose it.
    pub(crate) fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Tuned => &[],
            Self::Hyper => &["--client", "hyper"],
            Self::Http2 => &["--http2"],
            Self::HyperHttp2 => &["--http2", "--client", "hyper"],
        }
    }
}
