//! Runs a plan: its phases, the scheduling of requests, the user tasks, and what they measured.

mod affinity;
mod canceller;
mod collector;
mod connection;
mod context;
mod coordinator;
mod cpu;
mod gathering;
mod machine;
mod message;
mod opening;
mod phases;
mod recorder;
mod sample;
mod scheduler;
mod task_group;
#[cfg(test)]
mod tests;
mod threads;
mod timekeeper;
mod timeline;
mod tracer;
mod user_task;
mod worker;

pub use affinity::on_cores;
pub use coordinator::Measured;
pub use machine::make_room_for;
pub use threads::measure;
