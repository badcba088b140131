//! Starts the live outputs that the command line asks for.

use anyhow::Result;

use super::feed::{Live, Output};
use super::view;
use crate::cli::outputs::Outputs;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct LiveFlags {}

impl LiveFlags {
    pub fn start(&self, outputs: &mut Outputs) -> Result<Live> {
        outputs.keep_stdout_whole()?;
        let mut all: Vec<Box<dyn Output>> = outputs.stream_lines()?;
        if outputs.allows_live_view() {
            all.extend(view::start()?);
        }
        Ok(Live::start(all)?)
    }
}
