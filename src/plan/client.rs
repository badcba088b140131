//! The clients, and what other code needs to know of each.

use clap::{ArgMatches, Args, Command, FromArgMatches, ValueEnum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

/// The protocol and the client that speaks it.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema, ValueEnum,
)]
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

/// How a client keeps several requests in flight on one connection.
#[derive(PartialEq)]
enum Concurrency {
    None,
    Pipelining,
    Streams,
}

impl Client {
    /// Each client's flags, its concurrency, and the protocols that it offers in a TLS handshake.
    fn properties(self) -> (ClientFlags, Concurrency, &'static [&'static str]) {
        use Library::{Auto, Hyper};
        let flags = |http2, client| ClientFlags { http2, client };
        match self {
            Self::Tuned => (flags(false, Auto), Concurrency::Pipelining, &["http/1.1"]),
            Self::Hyper => (flags(false, Hyper), Concurrency::None, &["http/1.1"]),
            Self::Http2 => (flags(true, Auto), Concurrency::Streams, &["h2"]),
            Self::HyperHttp2 => (flags(true, Hyper), Concurrency::Streams, &["h2"]),
            Self::Negotiating => (flags(false, Auto), Concurrency::None, &["h2", "http/1.1"]),
        }
    }

    /// The flags that choose it. Of clients with the same flags, they choose the first.
    pub(crate) fn flags(self) -> ClientFlags {
        self.properties().0
    }

    /// Whether it writes requests as they are given, so that several can go together.
    pub(crate) fn pipelines(self) -> bool {
        self.properties().1 == Concurrency::Pipelining
    }

    pub(crate) fn has_streams(self) -> bool {
        self.properties().1 == Concurrency::Streams
    }

    pub(crate) fn alpn(self) -> &'static [&'static str] {
        self.properties().2
    }

    pub(super) fn serialize_flags<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.flags().serialize(to)
    }
}

#[derive(PartialEq, Args, Serialize)]
#[command(next_help_heading = "Protocol")]
pub(crate) struct ClientFlags {
    /// HTTP/2: by ALPN for https, by prior knowledge for http
    #[arg(long)]
    pub http2: bool,
    /// The client: auto is the tuned one, hyper a second opinion
    #[arg(long, value_name = "NAME", default_value = "auto")]
    pub client: Library,
}

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize)]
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
        let chosen = Self::value_variants().iter().find(|client| client.flags() == flags);
        *self = *chosen.ok_or(clap::Error::new(clap::error::ErrorKind::ArgumentConflict))?;
        Ok(())
    }
}
