//! The outputs that follow the load second by second. Each is a file here, and a line in `flags.rs`.

mod feed;
mod flags;
pub mod lines;
mod prometheus;
mod view;

pub use feed::Output;
pub use flags::LiveFlags;
