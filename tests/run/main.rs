//! One run of the real binary against servers that keep their own counts.
//!
//! Counts are exact. Times have a tight bound only on the side that a busy machine cannot cross.

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod counting;
mod drivers;
mod failures;
mod http2;
mod latency;
mod library;
mod output;
mod pipelining;
mod rates;
mod replies;
mod requests;
mod requirements;
mod routes;
mod saved_files;
mod schema;
mod secrets;
mod settings;
mod shape;
mod single_requests;
mod tls;
mod verdicts;
