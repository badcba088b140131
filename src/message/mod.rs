//! What workloads and protocols exchange: requests in their parts, and the events of a reply.

mod batch;
mod fields;
mod parse;
mod reply;
mod request;

pub use batch::{Batch, BatchWriter};
pub use fields::{Fields, decimal};
pub use parse::parse_requests;
pub use reply::{IDLE_BUFFER_BYTES, Keep, MAX_HEAD_BYTES, MAX_HEAD_FIELDS, MAX_KEPT_BODY, Reply};
pub use request::Request;
