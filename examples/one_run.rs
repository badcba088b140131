//! One run from Rust: `cargo run --release --example one_run [URL]`.
//! Without a URL it loads a built-in server.

use std::time::Duration;

use throng::render::{self, TextOptions};
use throng::{Plan, demo};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = demo::Server::start(0)?;
    let url = std::env::args().nth(1).unwrap_or_else(|| server.url());

    let mut plan = Plan::new(&url)?;
    plan.connections = 50;
    plan.duration = Some(Duration::from_secs(2));
    plan.requirements.push("p99<500ms".parse()?);

    let result = throng::run(&plan)?;
    print!("{}", render::text(&result, TextOptions::default())?);
    eprint!("{}", render::notes(&result));
    if result.passed() { Ok(()) } else { Err("the run did not pass".into()) }
}
