//! Header compression (RFC 7541).

mod decoder;
mod encoder;
mod huffman;
mod table;
#[cfg(test)]
mod tests;

pub use decoder::{Decoder, Head};
pub use encoder::Encoder;
