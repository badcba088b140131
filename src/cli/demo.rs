//! `throng demo`: the main job against a built-in server.

use anyhow::{Result, anyhow};

use super::run::RunFlags;
use super::{Exit, say};
use crate::demo::Server;

#[derive(clap::Args)]
pub struct Args {
    /// Send no load: print the server's URL and leave it up until Ctrl-C
    #[arg(long)]
    serve: bool,
    /// The server's port [default: a free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    #[command(flatten)]
    flags: RunFlags,
}

pub fn main(args: Args) -> Result<Exit> {
    // The server holds a file for each connection too.
    rlimit::increase_nofile_limit(u64::MAX)?;
    let server = Server::start(args.port).map_err(|error| {
        anyhow!("cannot listen on --port {}: {error}; choose another", args.port)
    })?;
    if !args.serve {
        return args.flags.run(&server.url(), &[]);
    }
    println!("{}", server.url());
    say(&format!("Serving until Ctrl-C. Try: throng -c100 -d5s --latency {}\n", server.url()));
    loop {
        std::thread::park();
    }
}
