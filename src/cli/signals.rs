//! Ctrl-C and SIGTERM. While there is a report to be had, the first one asks for it.
//! At any other time, and the second time, the program ends at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::Exit;
use crate::Stop;

pub struct Signals {
    pub stop: Stop,
    exits_at_once: Arc<AtomicBool>,
    received: Arc<AtomicUsize>,
}

impl Signals {
    pub fn install() -> Result<Self> {
        let signals = Self {
            stop: Stop::default(),
            exits_at_once: Arc::new(true.into()),
            received: Arc::default(),
        };
        for signal in [SIGINT, SIGTERM] {
            // Handlers run in this order.
            flag::register_conditional_shutdown(
                signal,
                128 + signal,
                signals.exits_at_once.clone(),
            )
            .and_then(|_| flag::register(signal, signals.exits_at_once.clone()))
            .and_then(|_| flag::register_usize(signal, signals.received.clone(), signal as usize))
            .and_then(|_| flag::register(signal, signals.stop.flag()))
            .context("cannot handle signals")?;
        }
        Ok(signals)
    }

    /// Whether the next signal only requests [`stop`](Self::stop).
    pub fn set_graceful(&self, graceful: bool) {
        self.exits_at_once.store(!graceful, SeqCst);
    }

    /// How to end, if a signal came.
    pub fn exit(&self) -> Option<Exit> {
        Some(self.received.load(SeqCst) as u8).filter(|signal| *signal != 0).map(Exit::Signal)
    }
}
