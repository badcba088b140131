//! Starts the live outputs that the command line asks for.

use std::net::SocketAddr;

use anyhow::Result;

use super::feed::{Live, Output};
use super::{prometheus, view};
use crate::cli::outputs::Outputs;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct LiveFlags {
    /// Serve live counters and histograms at /metrics. A bare port means loopback
    #[arg(long, value_name = "[IP:]PORT", value_parser = prometheus::parse_address)]
    prometheus: Option<SocketAddr>,
}

impl LiveFlags {
    pub fn start(&self, outputs: &mut Outputs) -> Result<Live> {
        outputs.keep_stdout_whole()?;
        let mut all: Vec<Box<dyn Output>> = outputs.stream_lines()?;
        all.extend(self.prometheus.map(prometheus::start).transpose()?);
        if outputs.allows_live_view() {
            all.extend(view::start()?);
        }
        Ok(Live::start(all)?)
    }
}
