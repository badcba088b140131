//! What workloads and protocols exchange: requests in their parts, and the events of a reply.

mod batch;
pub mod decompress;
mod fields;
mod mask;
mod parse;
mod reply;
mod request;
mod secrets;

pub use batch::{Batch, BatchWriter};
pub use fields::{Fields, decimal};
pub use mask::Mask;
pub use parse::parse_requests;
pub use reply::{IDLE_BUFFER_BYTES, Keep, MAX_HEAD_BYTES, MAX_HEAD_FIELDS, Reply, is_error_status};
pub use request::Request;
