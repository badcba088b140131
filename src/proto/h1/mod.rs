//! The tuned HTTP/1.1 client: prebuilt bytes out, a decoder on the driver's buffers in.

mod chunks;
mod client;
mod decoder;
mod head;
#[cfg(test)]
mod tests;

pub use client::Tuned;
pub use decoder::Decoder;
