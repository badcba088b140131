//! The clients, and what other code needs to know of each.

use clap::{ArgMatches, Args, Command, FromArgMatches, ValueEnum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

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
    /// `tuned` or `http2`, as each server chooses in the TLS handshake. `throng run` has this.
    Negotiating,
}

// Each `match` is whole, so a new one cannot be missed.
impl Client {
    /// The protocols that it offers in a TLS handshake.
    pub(crate) fn alpn(self) -> &'static [&'static str] {
        match self {
            Self::Tuned | Self::Hyper => &["http/1.1"],
            Self::Http2 | Self::HyperHttp2 => &["h2"],
            Self::Negotiating => &["h2", "http/1.1"],
        }
    }

    /// Whether it writes requests as they are given, so that several can go together.
    pub(crate) fn pipelines(self) -> bool {
        match self {
            Self::Tuned => true,
            Self::Hyper | Self::Http2 | Self::HyperHttp2 | Self::Negotiating => false,
        }
    }

    /// Whether requests share a connection as streams.
    pub(crate) fn has_streams(self) -> bool {
        match self {
            Self::Tuned | Self::Hyper | Self::Negotiating => false,
            Self::Http2 | Self::HyperHttp2 => true,
        }
    }

    pub(super) fn serialize_flags<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.flags().serialize(to)
    }

    /// The flags that choose it.
    pub(crate) fn flags(self) -> ClientFlags {
        let (http2, client) = match self {
            Self::Tuned | Self::Negotiating => (false, Library::Auto),
            Self::Hyper => (false, Library::Hyper),
            Self::Http2 => (true, Library::Auto),
            Self::HyperHttp2 => (true, Library::Hyper),
        };
        ClientFlags { http2, client }
    }
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Protocol")]
pub(crate) struct ClientFlags {
    /// HTTP/2: by ALPN for https, by prior knowledge for http
    #[arg(long)]
    pub http2: bool,
    /// The client: auto is the tuned one, hyper a second opinion
    #[arg(long, value_name = "NAME", default_value = "auto")]
    pub client: Library,
}

#[derive(Clone, Copy, ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Library {
    Auto,
    Hyper,
}

impl Args for Client {
    fn augment_args(command: Command) -> Command {
        ClientFlags::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        ClientFlags::augment_args_for_update(command)
    }
}

impl FromArgMatches for Client {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut client = Self::default();
        client.update_from_arg_matches(matches).map(|()| client)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        let mut flags = self.flags();
        flags.update_from_arg_matches(matches)?;
        *self = match (flags.http2, flags.client) {
            (false, Library::Auto) => Self::Tuned,
            (false, Library::Hyper) => Self::Hyper,
            (true, Library::Auto) => Self::Http2,
            (true, Library::Hyper) => Self::HyperHttp2,
        };
        Ok(())
    }
}
