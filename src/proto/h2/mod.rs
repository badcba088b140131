//! The tuned HTTP/2 client (RFC 9113). Only `client` and `task` know of tasks and sockets.

mod client;
mod connection;
mod frame;
mod hpack;
mod output;
mod state;
mod streams;
mod task;
#[cfg(test)]
mod tests;
mod via_hyper;

pub use client::Http2;
pub use via_hyper::HyperHttp2;
