//! One exchange with the server, in each protocol. Nothing here retries, paces or records.

mod client;
mod connect;
mod convert;
pub mod h1;
pub mod h2;
pub mod negotiating;

pub use client::{Client, Fault};
use client::{fault_at_end, now_or_never, read_cause};
pub use connect::{ConnectError, Connector, Opened, Route};

/// Evaluates `$body` with `$type` as the [`Client`] that a plan chose. This is the list of clients.
macro_rules! with_client {
    ($chosen:expr, $type:ident => $body:expr) => {
        with_client!($chosen, $type => $body;
            Tuned: h1::Tuned,
            Hyper: h1::Hyper,
            Http2: h2::Http2,
            HyperHttp2: h2::HyperHttp2,
            Negotiating: negotiating::Negotiating,
        )
    };
    ($chosen:expr, $type:ident => $body:expr; $($name:ident: $folder:ident::$client:ident,)*) => {
        match $chosen {
            $(crate::plan::Client::$name => {
                type $type = crate::proto::$folder::$client;
                $body
            })*
        }
    };
}
pub(crate) use with_client;
