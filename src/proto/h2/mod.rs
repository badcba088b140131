//! The tuned HTTP/2 client (RFC 9113). Only `client` and `driver` know of tasks and sockets.

mod client;
mod connection;
mod driver;
mod frame;
mod hpack;
mod output;
mod state;
mod streams;
#[cfg(test)]
mod tests;
mod via_hyper;

pub use client::Http2;
pub use via_hyper::HyperHttp2;
