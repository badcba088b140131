//! HTTP/1.1. The tuned client sends prebuilt bytes, and decodes replies in the driver's buffers.

mod chunks;
mod client;
mod decoder;
mod head;
#[cfg(test)]
mod tests;
mod via_hyper;

pub use client::Tuned;
pub use decoder::Decoder;
pub use via_hyper::Hyper;
