//! Tests that need other programs, root or minutes. `.ci/run` installs what they need, and runs
//! them with `cargo test --test outside -- --ignored`.
#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod certificates;
mod machine;
mod nginx;
mod pairs;
mod proxy;
mod soak;
mod valgrind;
