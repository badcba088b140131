//! Two hosts on one machine, which `two-hosts.sh` makes.

use std::fs::{File, read_to_string};
use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::thread::move_into_link_name_space;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/two-hosts.sh");
pub const SERVER_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 78, 0, 2);

pub struct TwoHosts {
    /// The kernel thread in which the generator's host receives.
    receiver: u32,
}

impl TwoHosts {
    pub fn create() -> Result<Self> {
        let made = Command::new(SCRIPT).arg("up").stderr(Stdio::inherit()).output()?;
        ensure!(made.status.success(), "they need root, iproute2 and ethtool");
        Ok(Self { receiver: String::from_utf8(made.stdout)?.trim().parse()? })
    }

    /// Moves this thread, and so the processes that it starts, to `server` or `generator`.
    pub fn enter(&self, host: &str) -> Result<()> {
        let namespace = File::open(format!("/run/netns/throng-{host}"))?;
        Ok(move_into_link_name_space(namespace.as_fd(), None)?)
    }

    /// The CPU time that the generator's host has spent on receiving so far.
    pub fn receiving_time(&self) -> Result<Duration> {
        let figures = read_to_string(format!("/proc/{}/schedstat", self.receiver))?;
        Ok(Duration::from_nanos(figures.split(' ').next().context("it is empty")?.parse()?))
    }
}

impl Drop for TwoHosts {
    fn drop(&mut self) {
        let _ = Command::new(SCRIPT).arg("down").status();
    }
}
