//! `throng demo`: a sweep of two built-in servers.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::checkpoint::Checkpoint;
use super::signals::Signals;
use super::stdout::Stdout;
use super::sweep::SweepFlags;
use super::{Exit, say};
use crate::demo::{SIMULATED_IO, Server};
use crate::render::dry_run;
use crate::study::{Study, Target};

const WORKERS: usize = 8;
/// One below the pool's size, its size, and two above.
const CONNECTIONS: [usize; 4] = [4, 8, 16, 32];
const RUN_LENGTH: Duration = Duration::from_millis(750);

#[derive(clap::Args)]
#[command(
    args_override_self = true,
    mut_arg("connections", |arg| arg.default_value(None).help("Load levels, as connections [default: 4,8,16,32]")),
    mut_arg("duration", |arg| arg.help("How long each run measures [default: 750ms]"))
)]
pub struct Args {
    /// Send no load: print the URLs, async's then pool's, and leave the servers up until Ctrl-C
    #[arg(long)]
    serve: bool,
    /// The async server's port; the pool takes the next if it is free [default: free ones]
    #[arg(long)]
    port: Option<u16>,
    #[command(flatten)]
    flags: SweepFlags,
}

pub fn main(args: Args) -> Result<Exit> {
    // The servers hold a file for each connection too.
    rlimit::increase_nofile_limit(u64::MAX)?;
    let port = args.port.unwrap_or(0);
    let asynchronous = Server::start(port)
        .map_err(|error| anyhow!("cannot listen on --port {port}: {error}; choose another"))?;
    let next_port = if port == 0 { 0 } else { port.wrapping_add(1) };
    let pool =
        Server::start_pool(next_port, WORKERS).or_else(|_| Server::start_pool(0, WORKERS))?;
    let (async_url, pool_url) = (asynchronous.url(), pool.url());
    if args.serve {
        // A container's first process gets only the signals that it handles.
        let _signals = Signals::install()?;
        Stdout::open()?.print(format!("{async_url}\n{pool_url}\n").as_bytes())?;
        say(&format!(
            "Serving until Ctrl-C. Try: throng sweep -c 4,8,32 -d1s pool={pool_url} async={async_url}\n"
        ));
        loop {
            std::thread::park();
        }
    }

    let targets =
        vec![Target::new("pool", pool_url.parse()?), Target::new("async", async_url.parse()?)];
    let mut study = Study::new(targets)?;
    study.connections = CONNECTIONS[if args.flags.has_rates() { 3.. } else { 0.. }].into();
    study.base.duration = Some(RUN_LENGTH);
    let mut outputs = args.flags.apply(&mut study, None, &[], Vec::new())?;
    outputs.banner(&format!(
        "Two built-in servers wait {}ms for a pretend database on each request. \"pool\" has {WORKERS} workers\n\
         that block while they wait; \"async\" has no such limit. Comparing them: {}.\n\n",
        SIMULATED_IO.as_millis(),
        dry_run::length(&study.outline(study.schedule().len(), study.goal()?)?)
    ));
    let exit = args.flags.run(&study, Vec::new(), Checkpoint::NONE, &mut outputs)?;
    if io::stderr().is_terminal() {
        say("\nNow your own: throng sweep -c 10,100,1000 old=URL new=URL\n");
    }
    Ok(exit)
}
