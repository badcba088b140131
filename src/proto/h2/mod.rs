//! The tuned HTTP/2 client (RFC 9113). Only `client` and `driver` know of tasks and sockets.

mod client;
mod connection;
mod driver;
mod frame;
mod hpack;
mod output;
mod streams;
#[cfg(test)]
mod tests;

pub use client::{Http2, open_for_http2, preface_error};
pub use connection::{CONNECTION_WINDOW, STREAM_WINDOW};
pub use frame::{LARGEST_FRAME, cause_of_reset};
